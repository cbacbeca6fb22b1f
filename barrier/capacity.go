package barrier

import "time"

func (b *Barrier) full() bool {
	return b.Options.Capacity > 0 && b.ready.count+b.leases.count >= b.Options.Capacity
}

// mustWait holds back only an insert that helps no incomplete key. Holding back the others could
// deadlock producers that send their keys in different orders.
func (b *Barrier) mustWait(p plan) bool {
	return p.newKeys > 0 && p.newKeys == len(p.steps) && b.full()
}

func (in *Insert) bytes() (size int64) {
	for i, key := range in.Keys {
		size += int64(len(key)+len(in.Values[i].Bytes())) + entryOverhead
	}
	return size
}

// admitInsert looks at one waiting insert that may be able to pass, and reports whether there was one.
func (b *Barrier) admitInsert(now time.Duration, room Room) bool {
	ticket, _, found := b.inserts.Min()
	if b.full() {
		ticket, found = b.recheck.PopMin()
	}
	in, waiting := b.inserts.Get(ticket)
	if !found || !waiting {
		return found
	}
	p, err := b.plan(*in)
	if err == nil && b.mustWait(p) {
		return true
	}
	if b.unparkInsert(ticket); err == nil {
		err = b.checkRoom(*in, p, room)
	}
	outcome := Outcome{Ticket: ticket, Err: err}
	if err == nil {
		outcome.Inserted, outcome.Skipped = true, b.apply(now, *in, p)
	}
	b.outcomes = append(b.outcomes, outcome)
	return true
}
