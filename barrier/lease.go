package barrier

import (
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/dfnode/dfnode/internal/fault"
	"github.com/dfnode/dfnode/internal/ordered"
)

// A lease lasts until its end, or until its last loan is settled.
type lease struct {
	end   time.Duration
	loans int
}

// loan is a tuple out on a lease, at its position in the take.
type loan struct {
	token    uint64
	position int64
	tuple    *Tuple
}

func newLoans() *btree.BTreeG[loan] {
	return ordered.NewSet(func(a, b loan) bool {
		return a.token < b.token || a.token == b.token && a.position < b.position
	})
}

func (b *Barrier) lend(token uint64, end time.Duration, tuples []*Tuple) {
	for position, t := range tuples {
		b.addLoan(loan{token, int64(position), t})
	}
	b.openLease(token, lease{end, len(tuples)})
}

func (b *Barrier) addLoan(l loan) {
	b.loans.Set(l)
	b.loanBytes += l.tuple.Bytes
}

func (b *Barrier) openLease(token uint64, l lease) {
	b.leases.Set(token, l)
	b.leaseEnds.Move(token, ordered.Never, l.end)
}

// Acknowledge ends the life of the leased tuples at the positions, or of all if none is given.
func (b *Barrier) Acknowledge(token uint64, positions []int64) (count int, err error) {
	settled, err := b.settle(token, positions)
	b.acknowledged += int64(len(settled))
	return len(settled), err
}

// Release gives back the leased tuples at the positions, or all if none is given.
func (b *Barrier) Release(token uint64, positions []int64) (count int, err error) {
	settled, err := b.settle(token, positions)
	for _, l := range settled {
		returned := *l.tuple
		if returned.Returns++; returned.Returns == b.MaxDeliveries {
			b.setAside.put(&returned)
		} else {
			b.ready.put(&returned)
		}
	}
	return len(settled), err
}

// Extend makes a lease last until end at least.
func (b *Barrier) Extend(token uint64, end time.Duration) error {
	l, err := b.lease(token)
	if err == nil && end > l.end {
		b.leaseEnds.Move(token, l.end, end)
		b.leases.Set(token, lease{end, l.loans})
	}
	return err
}

func (b *Barrier) lease(token uint64) (lease, error) {
	l, found := b.leases.Get(token)
	if !found {
		return l, fault.LeaseLost.Errorf("barrier %q has no lease %d: it ran out, was settled, or never was", b.Name, token)
	}
	return l, nil
}

// settle removes loans from a lease, all that are named or none.
func (b *Barrier) settle(token uint64, positions []int64) ([]loan, error) {
	positions = slices.Sorted(slices.Values(positions))
	for i, position := range positions {
		if position < 0 || i > 0 && position == positions[i-1] {
			return nil, fault.Invalid.Errorf("position %d is negative or repeated", position)
		}
	}
	l, err := b.lease(token)
	if err != nil {
		return nil, err
	}
	var settled []loan
	if len(positions) == 0 {
		settled = b.loansOf(token)
	}
	for _, position := range positions {
		found, held := b.loans.Get(loan{token: token, position: position})
		if !held {
			return nil, fault.LeaseLost.Errorf("lease %d holds no tuple at position %d: it was settled, or never was", token, position)
		}
		settled = append(settled, found)
	}
	for _, found := range settled {
		b.loans.Delete(found)
		b.loanBytes -= found.tuple.Bytes
	}
	if l.loans -= len(settled); l.loans > 0 {
		b.leases.Set(token, l)
	} else {
		b.leases.Delete(token)
		b.leaseEnds.Move(token, l.end, ordered.Never)
	}
	return settled, nil
}

func (b *Barrier) loansOf(token uint64) (loans []loan) {
	b.loans.Ascend(loan{token: token}, func(l loan) bool {
		if l.token == token {
			loans = append(loans, l)
		}
		return l.token == token
	})
	return loans
}

func (b *Barrier) endLeases(now time.Duration) {
	for token := range b.leaseEnds.Due(now) {
		_, _ = b.Release(token, nil) // a lease with a timer exists
	}
}

// isolateLastChance shortens a batch so that a tuple which has come back, and will be set aside if it
// does again, travels alone. Otherwise one that crashes its reader would take its neighbours with it.
func (b *Barrier) isolateLastChance(count int) int {
	position := 0
	b.ready.Scan(func(t *Tuple) bool {
		if t.Returns > 0 && t.Returns == b.MaxDeliveries-1 {
			count = max(position, 1)
		}
		position++
		return position < count
	})
	return count
}

// TakeSetAside removes up to count of the tuples that reached the delivery limit, as many as fit a reply.
func (b *Barrier) TakeSetAside(count int64) ([]*Tuple, error) {
	if count < 0 {
		return nil, fault.Invalid.Errorf("cannot take a negative count of tuples: %d", count)
	}
	return b.setAside.popOldest(b.fitting(&b.setAside, count, 0)), nil
}
