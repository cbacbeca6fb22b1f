package barrier

import (
	"iter"
	"time"
)

// Estimates of the memory that bookkeeping takes. They count against a replicated limit, so they
// are part of the log format.
const (
	barrierOverhead   = 2048
	entryOverhead     = 160 // a tuple in a run of its own, or an entry of any other table
	componentOverhead = 104 // each value of a tuple
)

// Stats are a barrier's state and sizes. The Barrier message of the gRPC API describes them.
type Stats struct {
	Closed, Cancelled                   bool
	Ready, Incomplete, Leased, SetAside int64
	WaitingTakes, WaitingInserts        int64
	Expired, Acknowledged               int64
	OldestIncompleteAge                 time.Duration
	MinVersion, Dropped, Late           int64
	Shared, Rounds, InUnfilledGroups    int64
}

// Stats returns the state and sizes.
func (b *Barrier) Stats(now time.Duration) Stats {
	s := Stats{
		Closed: b.closed, Cancelled: b.cancelled,
		Ready: b.ready.count, Incomplete: b.incomplete.count,
		Leased: b.leases.count, SetAside: b.setAside.count,
		WaitingTakes: int64(b.takes.Len()), WaitingInserts: int64(b.inserts.Len()),
		Expired: b.expired, Acknowledged: b.acknowledged,
		MinVersion: b.minVersion, Dropped: b.dropped, Late: b.late,
		Shared: b.rounds.shared, Rounds: int64(b.rounds.byNumber.Len()), InUnfilledGroups: b.groups.unfilled,
	}
	if oldest := b.incomplete.oldest(); oldest != nil {
		s.OldestIncompleteAge = now - oldest.Born
	}
	return s
}

// Size estimates the bytes of memory that the barrier takes.
func (b *Barrier) Size() int64 {
	held := b.incomplete.count + b.ready.count + b.setAside.count + b.leases.count + b.rounds.count
	return barrierOverhead + held*b.tupleOverhead() +
		b.incomplete.bytes + b.ready.bytes + b.setAside.bytes + b.leases.bytes + b.insertBytes + b.recent.bytes +
		b.rounds.bytes + b.claims.bytes + int64(len(b.stages)+len(b.Names))*entryOverhead
}

// Incomplete yields the incomplete keys, oldest first, from a place on.
// Each is a run and a position in it.
func (b *Barrier) Incomplete(from Place) iter.Seq2[*Run, int] {
	return b.incomplete.from(from)
}

// SetAside yields the tuples that reached the delivery limit, as Incomplete does.
func (b *Barrier) SetAside(from Place) iter.Seq2[*Run, int] {
	return b.setAside.from(from)
}

// FirstTake returns the take at the head of the line, or a ticket of zero.
func (l *takeLine) FirstTake() (ticket uint64, take Take) {
	ticket, waiting, _ := l.takes.Min()
	return ticket, waiting.Take
}

// FirstInsert returns the ticket of the insert that has waited longest for room, or zero.
func (l *insertLine) FirstInsert() uint64 {
	ticket, _, _ := l.inserts.Min()
	return ticket
}
