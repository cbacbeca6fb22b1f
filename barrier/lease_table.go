package barrier

import (
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/dfnode/dfnode/internal/rpc/fault"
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

// leaseTable holds the tuples that are out on lease.
type leaseTable struct {
	byToken      btree.Map[uint64, lease]
	ends         ordered.Timers[uint64]
	loans        *btree.BTreeG[loan]
	count, bytes int64 // of the tuples
}

func (t *leaseTable) copy() leaseTable {
	return leaseTable{*t.byToken.Copy(), t.ends.Copy(), t.loans.Copy(), t.count, t.bytes}
}

func (t *leaseTable) lend(token uint64, end time.Duration, runs []*Run) {
	count := 0
	for _, r := range runs {
		t.addLoan(loan{token, int64(count), r})
		count += r.len()
	}
	t.openLease(token, lease{end, count})
}

// addLoan passes over a loan of no run.
func (t *leaseTable) addLoan(l loan) {
	if l.Run != nil {
		t.loans.Set(l)
		t.count, t.bytes = t.count+int64(l.len()), t.bytes+l.Bytes()
	}
}

func (t *leaseTable) removeLoan(l loan) {
	t.loans.Delete(l)
	t.count, t.bytes = t.count-int64(l.len()), t.bytes-l.Bytes()
}

// loanAt returns the loan that holds a position, if one does.
func (t *leaseTable) loanAt(token uint64, position int64) (found loan, held bool) {
	t.loans.Descend(loan{token: token, position: position}, func(l loan) bool {
		found, held = l, l.token == token && position < l.position+int64(l.len())
		return false
	})
	return found, held
}

func (t *leaseTable) openLease(token uint64, l lease) {
	t.byToken.Set(token, l)
	t.ends.Move(token, ordered.Never, l.end)
}

func (t *leaseTable) extend(barrier string, token uint64, end time.Duration) error {
	l, err := t.find(barrier, token)
	if err == nil && end > l.end {
		t.ends.Move(token, l.end, end)
		t.byToken.Set(token, lease{end, l.tuples})
	}
	return err
}

func (t *leaseTable) find(barrier string, token uint64) (lease, error) {
	l, found := t.byToken.Get(token)
	if !found {
		return l, fault.LeaseLost.Errorf("barrier %q has no lease %d: it ran out, was settled, or never was", barrier, token)
	}
	return l, nil
}

// settle removes tuples from a lease, all that are named or none.
func (t *leaseTable) settle(barrier string, token uint64, positions []int64) (settled []*Run, count int, err error) {
	positions = slices.Sorted(slices.Values(positions))
	for i, position := range positions {
		if position < 0 || i > 0 && position == positions[i-1] {
			return nil, 0, fault.Invalid.Errorf("position %d is negative or repeated", position)
		}
	}
	l, err := t.find(barrier, token)
	if err != nil {
		return nil, 0, err
	}
	for _, position := range positions {
		if _, held := t.loanAt(token, position); !held {
			return nil, 0, fault.LeaseLost.Errorf("lease %d holds no tuple at position %d: it was settled, or never was", token, position)
		}
	}
	for _, position := range positions {
		whole, _ := t.loanAt(token, position)
		before, part, after := whole.around(int(position-whole.position), 1)
		t.removeLoan(whole)
		t.addLoan(loan{token, whole.position, before})
		t.addLoan(loan{token, position + 1, after})
		settled = append(settled, part)
	}
	if count = len(positions); count == 0 {
		for _, whole := range t.loansOf(token) {
			t.removeLoan(whole)
			settled, count = append(settled, whole.Run), l.tuples
		}
	}
	if l.tuples -= count; l.tuples > 0 {
		t.byToken.Set(token, l)
	} else {
		t.byToken.Delete(token)
		t.ends.Move(token, l.end, ordered.Never)
	}
	return settled, count, nil
}

func (t *leaseTable) loansOf(token uint64) (loans []loan) {
	t.loans.Ascend(loan{token: token}, func(l loan) bool {
		if l.token == token {
			loans = append(loans, l)
		}
		return l.token == token
	})
	return loans
}
