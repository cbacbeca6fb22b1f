package barrier

import (
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/consume"
	"github.com/dfnode/dfnode/internal/state/ordered"
)

// A lease lasts until its end, or until its last tuple is settled.
type lease struct {
	end    time.Duration
	tuples int
}

// loan is tuples out on a lease, from a position in the take on.
type loan struct {
	token    uint64
	position int64
	*Run
}

func newLoans() *btree.BTreeG[loan] {
	return ordered.NewSet(func(a, b loan) bool {
		return a.token < b.token || a.token == b.token && a.position < b.position
	})
}

func (b *Barrier) lend(token uint64, end time.Duration, runs []*Run) {
	count := 0
	for _, r := range runs {
		b.addLoan(loan{token, int64(count), r})
		count += r.len()
	}
	b.openLease(token, lease{end, count})
}

// addLoan passes over a loan of no run.
func (b *Barrier) addLoan(l loan) {
	if l.Run != nil {
		b.loans.Set(l)
		b.leased, b.loanBytes = b.leased+int64(l.len()), b.loanBytes+l.Bytes()
	}
}

func (b *Barrier) removeLoan(l loan) {
	b.loans.Delete(l)
	b.leased, b.loanBytes = b.leased-int64(l.len()), b.loanBytes-l.Bytes()
}

// loanAt returns the loan that holds a position, if one does.
func (b *Barrier) loanAt(token uint64, position int64) (found loan, held bool) {
	b.loans.Descend(loan{token: token, position: position}, func(l loan) bool {
		found, held = l, l.token == token && position < l.position+int64(l.len())
		return false
	})
	return found, held
}

func (b *Barrier) openLease(token uint64, l lease) {
	b.leases.Set(token, l)
	b.leaseEnds.Move(token, ordered.Never, l.end)
}

// Acknowledge ends the life of the leased tuples at the positions, or of all if none is given.
func (b *Barrier) Acknowledge(token uint64, positions []int64) (count int, err error) {
	_, count, err = b.settle(token, positions)
	b.acknowledged += int64(count)
	return count, err
}

// Release gives back the leased tuples at the positions, or all if none is given.
func (b *Barrier) Release(token uint64, positions []int64) (count int, err error) {
	settled, count, err := b.settle(token, positions)
	for _, r := range settled {
		returned := *r
		if returned.Returns++; returned.Returns == b.MaxDeliveries {
			b.setAside.put(&returned)
		} else {
			b.ready.put(&returned)
		}
	}
	return count, err
}

// Extend makes a lease last until end at least.
func (b *Barrier) Extend(token uint64, end time.Duration) error {
	l, err := b.lease(token)
	if err == nil && end > l.end {
		b.leaseEnds.Move(token, l.end, end)
		b.leases.Set(token, lease{end, l.tuples})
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

// settle removes tuples from a lease, all that are named or none.
func (b *Barrier) settle(token uint64, positions []int64) (settled []*Run, count int, err error) {
	positions = slices.Sorted(slices.Values(positions))
	for i, position := range positions {
		if position < 0 || i > 0 && position == positions[i-1] {
			return nil, 0, fault.Invalid.Errorf("position %d is negative or repeated", position)
		}
	}
	l, err := b.lease(token)
	if err != nil {
		return nil, 0, err
	}
	for _, position := range positions {
		if _, held := b.loanAt(token, position); !held {
			return nil, 0, fault.LeaseLost.Errorf("lease %d holds no tuple at position %d: it was settled, or never was", token, position)
		}
	}
	for _, position := range positions {
		whole, _ := b.loanAt(token, position)
		before, part, after := whole.around(int(position-whole.position), 1)
		b.removeLoan(whole)
		b.addLoan(loan{token, whole.position, before})
		b.addLoan(loan{token, position + 1, after})
		settled = append(settled, part)
	}
	if count = len(positions); count == 0 {
		for _, whole := range b.loansOf(token) {
			b.removeLoan(whole)
			settled, count = append(settled, whole.Run), l.tuples
		}
	}
	if l.tuples -= count; l.tuples > 0 {
		b.leases.Set(token, l)
	} else {
		b.leases.Delete(token)
		b.leaseEnds.Move(token, l.end, ordered.Never)
	}
	return settled, count, nil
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
	for r := range b.ready.all() {
		if r.Returns > 0 && r.Returns == b.MaxDeliveries-1 {
			return max(position, 1)
		}
		if position++; position == count {
			break
		}
	}
	return count
}

// TakeSetAside removes up to count of the tuples that reached the delivery limit, as many as fit a reply.
func (b *Barrier) TakeSetAside(count int64, limit consume.Limit) ([]*Run, error) {
	if count < 0 {
		return nil, fault.Invalid.Errorf("cannot take a negative count of tuples: %d", count)
	}
	fit, err := b.receivable(&b.setAside, b.fitting(&b.setAside, count, 0), true, limit)
	return b.setAside.popOldest(fit), err
}
