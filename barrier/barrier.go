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
	"strings"
	"time"

	"github.com/tidwall/btree"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/consume"
)

// holdings are a barrier's tuples, but for those that a consumer has.
type holdings struct {
	Definition
	closed, cancelled bool
	// labelled says that tuples come with their groups and versions.
	labelled bool

	incomplete tuples
	byKey      keyIndex // of the incomplete ones
	groups     groupTable
	ready      tuples
	setAside   tuples
	expired    int64
	recent     recentKeys
	versions
}

// staged adds the workers that complete keys.
type staged struct {
	holdings
	stages []*knownStage
	claims claimTable
}

// Barrier is one keyed barrier. It adds the producers and consumers.
type Barrier struct {
	staged
	nextIndex int64

	leases       leaseTable
	acknowledged int64
	rounds       roundTable

	takeLine
	insertLine
	outcomes []Outcome // empty once Advance returns
}

// Outcome ends a waiting call.
type Outcome struct {
	Ticket uint64
	Err    error
	// Inserted marks an insert that went through.
	Inserted bool
	Passed
	// Taken holds the tuples of a take. If Leased, the ticket names their lease.
	Taken  []*Run
	Leased bool
	// Stage is that of a claim.
	Stage Stage
}

// New returns an open, empty barrier.
func New(definition Definition) (*Barrier, error) {
	if err := definition.check(); err != nil {
		return nil, err
	}
	definition.Options = withDefaults(definition.Options)
	if strings.Join(definition.Names, "") == "" {
		definition.Names = nil
	}
	b := &Barrier{leases: leaseTable{loans: newLoans()}}
	b.staged = staged{holdings: holdings{Definition: definition, ready: newTuples(), setAside: newTuples()}, claims: newClaimTable()}
	b.labelled = len(b.Names) > 0 || b.grouped()
	b.clearIncomplete()
	return b, nil
}

// Labelled reports whether tuples come with their groups and versions.
func (b *Barrier) Labelled() bool { return b.labelled }

// Copy returns, in constant time, a barrier that takes over from b. Afterwards b stays as it is,
// and is good only for Save.
func (b *Barrier) Copy() *Barrier {
	c := *b
	c.incomplete, c.ready, c.setAside = b.incomplete.copy(), b.ready.copy(), b.setAside.copy()
	c.leases, c.takeLine, c.insertLine, c.recent = b.leases.copy(), b.takeLine.copy(), b.insertLine.copy(), b.recent.copy()
	c.stages, c.claims, c.rounds = copyStages(b.stages), b.claims.copy(), b.rounds.copy()
	return &c
}

// Close refuses new keys from now on. With cancel it also drops the incomplete keys.
func (b *Barrier) Close(cancel bool) error {
	if b.cancelled || b.closed && !cancel {
		return fault.Closed.Errorf("barrier %q is closed already", b.Name)
	}
	b.closed, b.cancelled = true, cancel
	if cancel {
		b.clearIncomplete()
	}
	b.setAsideUnfilled()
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
	return min(b.leases.ends.Next(), b.claims.ends.Next(), b.ripening.Next(), b.recent.ends.Next(), b.nextExpiry())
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

// flow serves the lines until none moves: takes make room, and inserts make tuples.
func (b *Barrier) flow(now time.Duration, gate consume.Gate, room Room) {
	for b.serveShare(gate) || b.serveTake(now, gate) || b.admitInsert(now, room) || b.serveClaim(now, gate) { //nolint:revive // the conditions do the work
	}
}

// Withdraw removes a waiting call, and says what it was waiting for.
func (b *Barrier) Withdraw(ticket uint64) string {
	if take, waiting := b.takes.Get(ticket); waiting {
		b.unparkTake(ticket)
		return fmt.Sprintf("a take of %d from barrier %q took nothing: %s", take.Count, b.Name, b.supply())
	}
	for _, s := range b.stages {
		if _, waiting := s.line.Delete(ticket); waiting {
			return fmt.Sprintf("a claim from barrier %q got no key that lacks %s: %s", b.Name, strings.Join(b.Labels(s.Writes), " or "), b.supply())
		}
	}
	if b.unparkInsert(ticket); !b.full() && b.backlogged() {
		return fmt.Sprintf("nothing was inserted: barrier %q is at its incomplete capacity of %d: %s", b.Name, b.Options.IncompleteCapacity, b.supply())
	}
	return fmt.Sprintf("nothing was inserted: barrier %q is at its capacity of %d: %s", b.Name, b.Options.Capacity, b.supply())
}

func (b *Barrier) supply() string {
	text := fmt.Sprintf("%d ready, %d incomplete", b.ready.count, b.incomplete.count)
	if b.leases.count > 0 {
		text += fmt.Sprintf(", %d leased", b.leases.count)
	}
	return text
}
