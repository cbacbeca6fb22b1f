package barrier

import "time"

func (b *Barrier) full() bool {
	return b.Options.Capacity > 0 && b.ready.count+b.leases.count >= b.Options.Capacity
}

// backlogged leaves out the groups that lack members, which only new keys can move.
func (b *Barrier) backlogged() bool {
	return b.Options.IncompleteCapacity > 0 && b.incomplete.count-b.groups.unfilled >= b.Options.IncompleteCapacity
}

// lacksRoom never holds back the producer of a component that some key waits for, for the sake of those keys.
func (b *Barrier) lacksRoom(in *Insert) bool {
	return b.full() || b.backlogged() && b.incomplete.byState.lacking(in.components()) == 0
}

// mustWait holds back only an insert that helps no incomplete key. Holding back the others could
// deadlock producers that send their keys in different orders.
func (b *Barrier) mustWait(in *Insert, p plan) bool {
	return p.newKeys > 0 && p.newKeys == len(p.steps) && b.lacksRoom(in)
}

func (in *Insert) bytes() (size int64) {
	for i, key := range in.Keys {
		size += keyBytes(key) + keyBytes(in.group(i)) + in.bytesAt(i, in.components()) + entryOverhead
	}
	return size
}

// nextInsert returns the first that has room, or else one that may no longer need any.
func (b *Barrier) nextInsert() (ticket uint64, found bool) {
	if !b.full() {
		for ticket, in := range b.inserts.Scan {
			if !b.lacksRoom(in) {
				return ticket, true
			}
		}
	}
	return b.recheck.PopMin()
}

// admitInsert looks at one waiting insert that may be able to pass, and reports whether there was one.
func (b *Barrier) admitInsert(now time.Duration, room Room) bool {
	ticket, found := b.nextInsert()
	in, waiting := b.inserts.Get(ticket)
	if !found || !waiting {
		return found
	}
	p, err := b.plan(*in)
	if err == nil && b.mustWait(in, p) {
		return true
	}
	if b.unparkInsert(ticket); err == nil {
		err = b.checkRoom(*in, p, room)
	}
	outcome := Outcome{Ticket: ticket, Err: err}
	if err == nil {
		outcome.Inserted, outcome.Passed = true, b.apply(now, *in, p)
	}
	b.outcomes = append(b.outcomes, outcome)
	return true
}
