// Package lock holds the rules of locks: leases on sets of names, each shared or exclusive.
//
// A request joins the line of every one of its names at once, and is granted when no earlier request
// in those lines conflicts with it. The earliest waiting request waits only for holders, so there is no
// deadlock, and none is overtaken by one that conflicts, so none starves.
//
// A Table has no clock or goroutine. Its owner passes in the time, which never falls, and gives each
// request a ticket above all earlier ones. The owner calls Advance after every change, and when
// Deadline comes; that is where requests are granted. A failed call changes nothing.
//
// This package is a part of the server. Programs use package client.
package lock

import (
	"time"

	"github.com/tidwall/btree"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/ordered"
)

const tableOverhead = 1024

// Table holds all the locks, and the requests that wait.
type Table struct {
	entries btree.Map[uint64, entry]  // by ticket
	tickets btree.Map[uint64, uint64] // by token
	ends    ordered.Timers[uint64]    // by ticket
	bytes   int64

	// A name's line is its readers and its writers, whether they hold or wait.
	readers, writers line
	holding, waiting line
	counts           btree.Map[string, counts]

	// unblocked waits for Advance, and is empty once that returns.
	unblocked btree.Set[uint64]
}

// entry is a request in the table.
type entry struct {
	*Request
	// blocked counts the names on which an earlier request conflicts with it.
	blocked int
	// since is when it was granted, or else when it arrived.
	since time.Duration
	// Both are zero while it waits.
	token uint64
	end   time.Duration
}

type counts struct{ holders, waiters int64 }

// Grant ends the wait of a request.
type Grant struct{ Ticket, Token uint64 }

// New returns a table without locks.
func New() *Table {
	return &Table{readers: newLine(), writers: newLine(), holding: newLine(), waiting: newLine()}
}

// Copy returns an independent table, in constant time.
func (t *Table) Copy() *Table {
	return &Table{
		entries: *t.entries.Copy(), tickets: *t.tickets.Copy(), ends: t.ends.Copy(), bytes: t.bytes,
		readers: t.readers.copy(), writers: t.writers.copy(), holding: t.holding.copy(), waiting: t.waiting.copy(),
		counts: *t.counts.Copy(), unblocked: *t.unblocked.Copy(),
	}
}

// Empty reports whether nothing is held or waited for.
func (t *Table) Empty() bool { return t.entries.Len() == 0 }

// Size estimates its bytes of memory.
func (t *Table) Size() int64 { return tableOverhead + t.bytes }

// Deadline returns when the next lease ends, or ordered.Never.
func (t *Table) Deadline() time.Duration { return t.ends.Next() }

// Acquire puts a request in line, where a Grant ends its wait. Unless it may wait, it fails if it would.
func (t *Table) Acquire(now time.Duration, ticket uint64, r *Request, mayWait bool) error {
	if !mayWait {
		if obstacle := t.obstacle(ticket, r); obstacle != "" {
			return fault.Locked.Errorf("the lock is not free: %s", obstacle)
		}
	}
	e := entry{Request: r, since: now}
	for name, exclusive := range r.names() {
		if _, found := t.blocker(name, exclusive, ticket); found {
			e.blocked++
		}
		t.lineFor(exclusive).add(name, ticket)
		t.waiting.add(name, ticket)
		t.count(name, counts{waiters: 1})
	}
	t.bytes += r.Size()
	t.put(ticket, e)
	return nil
}

// Withdraw removes a waiting request, and says what it was waiting for.
func (t *Table) Withdraw(ticket uint64) string {
	e, found := t.entries.Get(ticket)
	text := "the lock was not acquired"
	if !found {
		return text
	}
	if obstacle := t.obstacle(ticket, e.Request); obstacle != "" {
		text += ": " + obstacle
	}
	t.remove(ticket)
	return text
}

// Advance ends the leases that are due, and then grants what it can, under tokens from nextToken.
func (t *Table) Advance(now time.Duration, nextToken func() uint64) (grants []Grant) {
	for ticket := range t.ends.Due(now) {
		t.remove(ticket)
	}
	for t.unblocked.Len() > 0 {
		ticket, _ := t.unblocked.Min()
		e, _ := t.entries.Get(ticket)
		token := nextToken()
		t.grant(ticket, token, now, now+e.lease)
		grants = append(grants, Grant{ticket, token})
	}
	return grants
}

// Extend makes the lock with a token and a name last until end at least.
func (t *Table) Extend(name string, token uint64, end time.Duration) error {
	ticket, e, err := t.heldOn(name, token)
	if err == nil && end > e.end {
		t.ends.Move(ticket, e.end, end)
		e.end = end
		t.entries.Set(ticket, e)
	}
	return err
}

// Release ends the lock with a token and a name.
func (t *Table) Release(name string, token uint64) error {
	ticket, _, err := t.heldOn(name, token)
	if err == nil {
		t.remove(ticket)
	}
	return err
}

// ReleaseAll ends every lock that is held.
func (t *Table) ReleaseAll() {
	for _, ticket := range t.tickets.Values() {
		t.remove(ticket)
	}
}

// CheckHeld fails unless a lock has the token.
func (t *Table) CheckHeld(token uint64) error {
	if _, held := t.tickets.Get(token); !held {
		return fault.LeaseLost.Errorf("lock %d is not held: it ran out, was released, or never was", token)
	}
	return nil
}

// CheckWrite fails if a lock holds the name, unless it has the token and holds it exclusively.
func (t *Table) CheckWrite(name string, token uint64) error {
	ticket := t.holding.first(name)
	if ticket == none {
		return nil
	}
	if e, _ := t.entries.Get(ticket); e.token != token || !e.writes(name) {
		return fault.Locked.Errorf("cannot write variable %q: it is %s", name, e.describe(name))
	}
	return nil
}

func (t *Table) heldOn(name string, token uint64) (uint64, entry, error) {
	if err := t.CheckHeld(token); err != nil {
		return 0, entry{}, err
	}
	ticket, _ := t.tickets.Get(token)
	e, _ := t.entries.Get(ticket)
	if !e.has(name) {
		return 0, e, fault.Invalid.Errorf("%.300q is not one of the names of lock %d", name, token)
	}
	return ticket, e, nil
}

func (t *Table) put(ticket uint64, e entry) {
	t.entries.Set(ticket, e)
	if e.blocked == 0 {
		t.unblocked.Insert(ticket)
	}
}

func (t *Table) grant(ticket, token uint64, since, end time.Duration) {
	e, _ := t.entries.Get(ticket)
	e.token, e.since, e.end = token, since, end
	t.entries.Set(ticket, e)
	t.unblocked.Delete(ticket)
	t.tickets.Set(token, ticket)
	t.ends.Move(ticket, ordered.Never, end)
	for name := range e.names() {
		t.waiting.remove(name, ticket)
		t.holding.add(name, ticket)
		t.count(name, counts{holders: 1, waiters: -1})
	}
}

func (t *Table) remove(ticket uint64) {
	e, _ := t.entries.Delete(ticket)
	t.unblocked.Delete(ticket)
	t.bytes -= e.Size()
	from, change := t.waiting, counts{waiters: -1}
	if e.token != 0 {
		t.tickets.Delete(e.token)
		t.ends.Move(ticket, e.end, ordered.Never)
		from, change = t.holding, counts{holders: -1}
	}
	for name, exclusive := range e.names() {
		from.remove(name, ticket)
		t.count(name, change)
		t.leaveLine(name, exclusive, ticket)
	}
}

func (t *Table) count(name string, change counts) {
	c, _ := t.counts.Get(name)
	if c = (counts{c.holders + change.holders, c.waiters + change.waiters}); c == (counts{}) {
		t.counts.Delete(name)
	} else {
		t.counts.Set(name, c)
	}
}
