package barrier

import (
	"iter"
	"time"
)

// Estimates of the memory that bookkeeping takes. They count against a replicated limit, so they
// are part of the log format.
const (
	barrierOverhead   = 2048
	entryOverhead     = 112 // a tuple, or an entry of any other table
	componentOverhead = 56  // each value of a tuple
)

// Stats are a barrier's state and sizes. The Barrier message of the gRPC API describes them.
type Stats struct {
	Closed, Cancelled                   bool
	Ready, Incomplete, Leased, SetAside int64
	WaitingTakes, WaitingInserts        int64
	Expired, Acknowledged               int64
	OldestIncompleteAge                 time.Duration
}

// Stats returns the state and sizes.
func (b *Barrier) Stats(now time.Duration) Stats {
	s := Stats{
		Closed: b.closed, Cancelled: b.cancelled,
		Ready: int64(b.ready.Len()), Incomplete: int64(b.incomplete.Len()),
		Leased: int64(b.loans.Len()), SetAside: int64(b.setAside.Len()),
		WaitingTakes: int64(b.takes.Len()), WaitingInserts: int64(b.inserts.Len()),
		Expired: b.expired, Acknowledged: b.acknowledged,
	}
	if oldest, found := b.incomplete.Min(); found {
		s.OldestIncompleteAge = now - oldest.Born
	}
	return s
}

// Size estimates the bytes of memory that the barrier takes.
func (b *Barrier) Size() int64 {
	held := int64(b.incomplete.Len() + b.ready.Len() + b.setAside.Len() + b.loans.Len())
	return barrierOverhead + held*(entryOverhead+componentOverhead*int64(len(b.Components))) +
		b.incomplete.bytes + b.ready.bytes + b.setAside.bytes + b.loanBytes + b.insertBytes + b.completedBytes
}

// Incomplete yields the incomplete keys, oldest first, from the place that index and key would have.
func (b *Barrier) Incomplete(index int64, key string) iter.Seq[*Tuple] {
	return func(yield func(*Tuple) bool) { b.incomplete.Ascend(&Tuple{Index: index, Key: key}, yield) }
}

// SetAside yields the tuples that reached the delivery limit, as Incomplete does.
func (b *Barrier) SetAside(index int64, key string) iter.Seq[*Tuple] {
	return func(yield func(*Tuple) bool) { b.setAside.Ascend(&Tuple{Index: index, Key: key}, yield) }
}
