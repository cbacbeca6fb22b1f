package lock

import (
	"iter"
	"math"

	"github.com/tidwall/btree"

	"github.com/dfnode/dfnode/internal/state/ordered"
)

// none is above every ticket.
const none = math.MaxUint64

type place struct {
	name   string
	ticket uint64
}

// line holds tickets in order, for every name.
type line struct{ places *btree.BTreeG[place] }

func newLine() line {
	return line{ordered.NewSet(func(a, b place) bool { return a.name < b.name || a.name == b.name && a.ticket < b.ticket })}
}

func (l line) copy() line                        { return line{l.places.Copy()} }
func (l line) add(name string, ticket uint64)    { l.places.Set(place{name, ticket}) }
func (l line) remove(name string, ticket uint64) { l.places.Delete(place{name, ticket}) }

// from yields a name's tickets, from the given one on.
func (l line) from(name string, ticket uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		l.places.Ascend(place{name, ticket}, func(p place) bool { return p.name == name && yield(p.ticket) })
	}
}

// first returns a name's first ticket, or none.
func (l line) first(name string) uint64 {
	for ticket := range l.from(name, 0) {
		return ticket
	}
	return none
}

func (t *Table) lineFor(exclusive bool) line {
	if exclusive {
		return t.writers
	}
	return t.readers
}

// blocker returns the first request for a name that is before the ticket and conflicts with it.
func (t *Table) blocker(name string, exclusive bool, ticket uint64) (first uint64, found bool) {
	if first = t.writers.first(name); exclusive {
		first = min(first, t.readers.first(name))
	}
	return first, first < ticket
}

// leaveLine unblocks those for whom the ticket was the last conflict. It visits no others, and each
// request is unblocked once for each name.
func (t *Table) leaveLine(name string, exclusive bool, ticket uint64) {
	t.lineFor(exclusive).remove(name, ticket)
	writer := t.writers.first(name)
	if writer < ticket {
		return
	}
	if writer < t.readers.first(name) {
		t.unblock(writer)
	} else if exclusive {
		for reader := range t.readers.from(name, ticket) {
			if reader > writer {
				break
			}
			t.unblock(reader)
		}
	}
}

func (t *Table) unblock(ticket uint64) {
	e, _ := t.entries.Get(ticket)
	e.blocked--
	t.put(ticket, e)
}
