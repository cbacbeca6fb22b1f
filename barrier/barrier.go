// Package barrier holds the rules of the keyed barrier, which joins tensors by key.
//
// A Barrier has no clock, goroutine or lock. Its owner passes in the time, which never falls, and
// gives each call that may wait a ticket above all earlier ones. The owner calls Advance after every
// change, and when Deadline comes; that is where waiting calls end. A failed call changes nothing.
//
// This package is a part of the server. Programs use package client.
package barrier

import (
	"fmt"
	"time"

	"github.com/tidwall/btree"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/consume"
)

// Barrier is one keyed barrier.
type Barrier struct {
	Definition
	closed, cancelled bool
	nextIndex         int64

	incomplete tuples
	byKey      keyIndex // of the incomplete ones
	ready      tuples
	setAside   tuples
	expired    int64

	leases       leaseTable
	acknowledged int64

	takeLine
	insertLine
	recent recentKeys

	outcomes []Outcome // empty once Advance returns
}

// Outcome ends a waiting take or insert.
type Outcome struct {
	Ticket uint64
	Err    error
	// Inserted marks an insert that went through, with the keys that it Skipped.
	Inserted bool
	Skipped  int
	// Taken holds the tuples of a take. If Leased, the ticket names their lease.
	Taken  []*Run
	Leased bool
}

// New returns an open, empty barrier.
func New(definition Definition) (*Barrier, error) {
	if err := definition.check(); err != nil {
		return nil, err
	}
	definition.Options = withDefaults(definition.Options)
	return &Barrier{
		Definition: definition,
		incomplete: newTuples(), byKey: newKeyIndex(), ready: newTuples(), setAside: newTuples(), leases: leaseTable{loans: newLoans()},
	}, nil
}

// Copy returns, in constant time, a barrier that takes over from b. Afterwards b stays as it is,
// and is good only for Save.
func (b *Barrier) Copy() *Barrier {
	c := *b
	c.incomplete, c.ready, c.setAside = b.incomplete.copy(), b.ready.copy(), b.setAside.copy()
	c.leases, c.takeLine, c.insertLine, c.recent = b.leases.copy(), b.takeLine.copy(), b.insertLine.copy(), b.recent.copy()
	return &c
}

// Close refuses new keys from now on. With cancel it also drops the incomplete keys.
func (b *Barrier) Close(cancel bool) error {
	if b.cancelled || b.closed && !cancel {
		return fault.Closed.Errorf("barrier %q is closed already", b.Name)
	}
	b.closed, b.cancelled = true, cancel
	if cancel {
		b.incomplete, b.byKey = newTuples(), newKeyIndex()
	}
	for _, ticket := range b.inserts.Keys() {
		b.unparkInsert(ticket)
		b.outcomes = append(b.outcomes, Outcome{
			Ticket: ticket, Err: fault.Closed.Errorf("barrier %q was closed while the insert waited for room", b.Name),
		})
	}
	return nil
}

// Deadline returns when time alone will next change the barrier, or ordered.Never.
func (b *Barrier) Deadline() time.Duration {
	return min(b.leases.ends.Next(), b.ripening.Next(), b.recent.ends.Next(), b.nextExpiry())
}

// Advance does all that is due by now, and returns the outcomes of the waits that have ended.
// Takes are served in order, each once the gate is open to it.
func (b *Barrier) Advance(now time.Duration, gate consume.Gate, room Room) []Outcome {
	b.endLeases(now)
	b.expireKeys(now)
	b.recent.forget(now)
	b.ripen(now)
	b.flow(now, gate, room)
	for ticket, found := b.overdue.Min(); found && !b.heldUp(); ticket, found = b.overdue.Min() {
		b.endTake(Outcome{Ticket: ticket})
		b.flow(now, gate, room)
	}
	outcomes := b.outcomes
	b.outcomes, b.recheck = nil, btree.Set[uint64]{}
	return outcomes
}

// flow serves both lines until neither moves: takes make room, and inserts make tuples.
func (b *Barrier) flow(now time.Duration, gate consume.Gate, room Room) {
	for b.serveTake(now, gate) || b.admitInsert(now, room) { //nolint:revive // the conditions do the work
	}
}

// Withdraw removes a waiting call, and says what it was waiting for.
func (b *Barrier) Withdraw(ticket uint64) string {
	if take, waiting := b.takes.Get(ticket); waiting {
		b.unparkTake(ticket)
		return fmt.Sprintf("a take of %d from barrier %q took nothing: %s", take.Count, b.Name, b.supply())
	}
	b.unparkInsert(ticket)
	return fmt.Sprintf("nothing was inserted: barrier %q is at its capacity of %d: %s", b.Name, b.Options.Capacity, b.supply())
}

func (b *Barrier) supply() string {
	text := fmt.Sprintf("%d ready, %d incomplete", b.ready.count, b.incomplete.count)
	if b.leases.count > 0 {
		text += fmt.Sprintf(", %d leased", b.leases.count)
	}
	return text
}
