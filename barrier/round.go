package barrier

import (
	"cmp"
	"slices"

	"github.com/tidwall/btree"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/consume"
	"github.com/dfnode/dfnode/internal/state/ordered"
)

const maxShares = 4096

// Share is a part of a round, unless it is zero. The gRPC API describes the fields.
type Share struct {
	Round, Index, Shares int64
	// Balance has at most one component.
	Balance Set
}

// round is a batch that was split. It is replaced, not changed.
type round struct {
	count   int64
	balance Set
	shares  [][]*Run
	taken   []bool
}

// roundTable holds the rounds that trainers may ask for again.
type roundTable struct {
	byNumber     btree.Map[int64, round]
	count, bytes int64 // of their tuples
	// forgotten is the latest round that is no longer kept, and shared counts the tuples ever put in one.
	forgotten *int64
	shared    int64
}

func (t *roundTable) copy() roundTable {
	return roundTable{*t.byNumber.Copy(), t.count, t.bytes, t.forgotten, t.shared}
}

// account counts a round in, or with a sign of -1 out.
func (t *roundTable) account(r round, sign int64) {
	t.count += sign * r.count
	for _, share := range r.shares {
		for _, run := range share {
			t.bytes += sign * run.Bytes()
		}
	}
}

func (b *Barrier) checkShare(t Take) error {
	s := t.Share
	switch {
	case s.Shares < 1 || s.Shares > maxShares || s.Index < 0 || s.Index >= s.Shares:
		return fault.Invalid.Errorf("there is no share %d of %d: they count from 0, and a round has 1 to %d", s.Index, s.Shares, maxShares)
	case t != Take{Count: t.Count, Share: s}:
		return fault.Invalid.Errorf("a share is whole and can be taken again, so it has no lease, longest wait, cap in bytes, follow or small batch")
	case t.Count == 0 || t.Count%s.Shares != 0:
		return fault.Invalid.Errorf("a round of %d cannot be split into %d equal shares", t.Count, s.Shares)
	case t.Count/s.Shares%b.unit() != 0:
		return fault.Invalid.Errorf("a round of %d cannot be split into %d equal shares of whole groups of %d", t.Count, s.Shares, b.unit())
	}
	return nil
}

// decided reports whether a round has been made, or can no longer be.
func (t *roundTable) decided(number int64) bool {
	_, kept := t.byNumber.Get(number)
	return kept || t.forgotten != nil && number <= *t.forgotten
}

func (b *Barrier) awaitShare(ticket uint64, t Take) error {
	switch err := b.checkShare(t); {
	case err != nil:
		return err
	case b.rounds.decided(t.Share.Round):
		b.answerable.Insert(ticket)
	case b.hopeless(t):
		return b.drainedError(t)
	}
	b.parkTake(ticket, waitingTake{Take: t, ripeAt: ordered.Never})
	return nil
}

// makeRound splits the oldest ready tuples, and answers all that wait for them.
func (b *Barrier) makeRound(ticket uint64, t Take) {
	batch := b.ready.popOldest(int(t.Count))
	made := round{t.Count, t.Share.Balance, b.split(batch, t.Share), make([]bool, t.Share.Shares)}
	for _, share := range made.shares {
		if set := setOf(share); b.fitting(&set, set.count, 0) < int(set.count) {
			for _, r := range slices.Concat(made.shares...) {
				b.ready.put(r)
			}
			b.endTake(Outcome{Ticket: ticket, Err: tooLarge(set.count)})
			return
		}
	}
	b.rounds.byNumber.Set(t.Share.Round, made)
	b.rounds.account(made, +1)
	b.rounds.shared += t.Count
	for _, ticket := range b.sharers.With(t.Share.Round) {
		b.answerable.Insert(ticket)
	}
}

func setOf(runs []*Run) tuples {
	set := newTuples()
	for _, r := range runs {
		set.put(r)
	}
	return set
}

// serveShare answers one take whose round is decided. That consumes nothing, so it needs no turn and no sign of life.
func (b *Barrier) serveShare(gate consume.Gate) bool {
	ticket, found := b.answerable.PopMin()
	if t, waiting := b.takes.Get(ticket); found && waiting {
		share, err := b.takeShare(t.Take, gate.Limit(ticket))
		b.endTake(Outcome{Ticket: ticket, Taken: share, Err: err})
	}
	return found
}

func (b *Barrier) takeShare(t Take, limit consume.Limit) ([]*Run, error) {
	s := t.Share
	r, kept := b.rounds.byNumber.Get(s.Round)
	switch {
	case !kept:
		return nil, fault.RoundOver.Errorf("barrier %q no longer keeps round %d: every trainer is past round %d", b.Name, s.Round, *b.rounds.forgotten)
	case r.count != t.Count || int64(len(r.shares)) != s.Shares || r.balance != s.Balance:
		return nil, fault.Precondition.Errorf("round %d of barrier %q is %d tuples in %d shares balanced by %v, not %d in %d by %v",
			s.Round, b.Name, r.count, len(r.shares), b.Labels(r.balance), t.Count, s.Shares, b.Labels(s.Balance))
	}
	if limit != 0 {
		set := setOf(r.shares[s.Index])
		if _, err := b.receivable(&set, int(set.count), false, limit); err != nil {
			return nil, err
		}
	}
	if !r.taken[s.Index] {
		r.taken = slices.Clone(r.taken)
		r.taken[s.Index] = true
		if b.rounds.byNumber.Set(s.Round, r); !slices.Contains(r.taken, false) {
			b.rounds.forgetBefore(s.Round, b.Options.KeptRounds)
		}
	}
	return r.shares[s.Index], nil
}

func (t *roundTable) forgetBefore(number, spared int64) {
	var earlier []int64
	for kept := range t.byNumber.Scan {
		if kept >= number {
			break
		}
		earlier = append(earlier, kept)
	}
	for _, old := range earlier[:max(int64(len(earlier))-spared, 0)] {
		r, _ := t.byNumber.Delete(old)
		t.account(r, -1)
		t.forgotten = &old
	}
}

// split gives each share as many groups, in their old order.
func (d *Definition) split(batch []*Run, s Share) [][]*Run {
	size := int(countTuples(batch) / s.Shares)
	if s.Balance == 0 {
		return chunk(batch, size)
	}
	type load struct {
		number int
		bytes  int64
	}
	component, units := s.Balance.Members()[0], chunk(batch, int(d.unit()))
	heaviest, lightest := make([]load, len(units)), make([]load, s.Shares)
	for i, unit := range units {
		heaviest[i].number = i
		for _, r := range unit {
			heaviest[i].bytes += r.columns[component].bytes
		}
	}
	for i := range lightest {
		lightest[i].number = i
	}
	// In each pass every share gets one, and the lightest so far gets the heaviest that is left.
	slices.SortStableFunc(heaviest, func(a, b load) int { return cmp.Compare(b.bytes, a.bytes) })
	owners := make([]int, len(units))
	for pass := range slices.Chunk(heaviest, len(lightest)) {
		slices.SortStableFunc(lightest, func(a, b load) int { return cmp.Compare(a.bytes, b.bytes) })
		for i, unit := range pass {
			owners[unit.number], lightest[i].bytes = lightest[i].number, lightest[i].bytes+unit.bytes
		}
	}
	shares := make([][]*Run, s.Shares)
	for i, owner := range owners {
		shares[owner] = append(shares[owner], units[i]...)
	}
	return shares
}

// chunk cuts runs into parts of size tuples.
func chunk(runs []*Run, size int) (parts [][]*Run) {
	room := 0
	for _, rest := range runs {
		for rest != nil {
			if room == 0 {
				parts, room = append(parts, nil), size
			}
			var head *Run
			head, rest = rest.split(min(room, rest.len()))
			parts[len(parts)-1], room = append(parts[len(parts)-1], head), room-head.len()
		}
	}
	return parts
}
