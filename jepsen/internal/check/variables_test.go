package check

import (
	"testing"

	"github.com/dfnode/dfnode/jepsen/internal/history"
	"github.com/dfnode/dfnode/jepsen/internal/model"
)

func TestBank(t *testing.T) {
	pay := func(amount int64, outcome string) history.Op {
		return op(model.Transfer, model.Payment{From: 0, To: 1, Amount: amount}, outcome, nil)
	}
	see := func(first, second int64) history.Op { return op(model.Read, nil, ok, []int64{first, second, 20, 20}) }
	run(t, Totals, "bank", []scenario{
		{"whole", "", ops(see(20, 20), see(15, 25))},
		{"half a transfer", "total of 75", ops(see(20, 20), see(15, 20))},
		{"no snapshot", "no snapshots", ops(pay(5, ok))},
	})
	const illegal = "not linearizable"
	run(t, Bank, "bank", []scenario{
		{"in order", "", ops(pay(15, ok), pay(6, model.Overdrawn), pay(1, model.Conflict), see(5, 35))},
		{"unknown, and late", "", ops(pay(5, unknown), see(20, 20), see(15, 25))},
		{"lost", illegal, ops(pay(5, ok), see(20, 20))},
		{"made twice", illegal, ops(pay(5, unknown), see(10, 30))},
		{"refused, and made", illegal, ops(pay(5, model.LeaseLost), see(15, 25))},
		{"overdrawn", illegal, ops(pay(21, ok))},
		{"refused despite the funds", illegal, ops(pay(20, model.Overdrawn))},
	})
}

func TestList(t *testing.T) {
	push := func(length int, values ...int64) history.Op {
		return op(model.Push, values, ok, model.ListResult{Length: length})
	}
	got := func(kind string, values ...int64) history.Op {
		return op(kind, nil, ok, model.ListResult{Elements: values})
	}
	const illegal = "not linearizable"
	run(t, List, "list", []scenario{
		{"a stack", "", ops(op(model.Pop, nil, model.Empty, nil), push(3, 1, 2, 3), op(model.Push, []int64{4, 5}, model.Full, nil), got(model.Pop, 3), got(model.Read, 1, 2))},
		{"a pop waits", "", ops(during(1, 99, got(model.WaitingPop, 2)), push(2, 1, 2), got(model.Read, 1))},
		{"an unknown pop", "", ops(op(model.WaitingPop, nil, unknown, nil), push(1, 1), got(model.Read))},
		{"a queue", illegal, ops(push(2, 1, 2), got(model.Pop, 1))},
		{"popped twice", illegal, ops(push(1, 1), got(model.Pop, 1), got(model.Pop, 1))},
		{"past the capacity", illegal, ops(push(5, 1, 2, 3, 4, 5))},
		{"half a push", illegal, ops(push(3, 1, 2, 3), op(model.Push, []int64{4, 5}, model.Full, nil), got(model.Pop, 4))},
		{"a pop that gave up took one", illegal, ops(push(1, 1), op(model.WaitingPop, nil, noEffect, nil), got(model.Read))},
	})
}

func TestLocks(t *testing.T) {
	x := []string{"x"}
	acquire := func(token uint64, writes ...string) history.Op {
		return op(Acquire, LockRequest{Names: x, Writes: writes, Lease: 18}, ok, token)
	}
	mark := func(token uint64, mark int64, outcome string) history.Op {
		return op(Mark, LockUse{token, mark, x}, outcome, nil)
	}
	unlock := func(token uint64) history.Op { return op(Unlock, LockUse{Token: token}, ok, nil) }
	final := func(marks ...int64) history.Op { return op(ReadMarks, nil, ok, map[string][]int64{"x": marks}) }
	pause := op("pause", nil, ok, nil)
	run(t, Locks, "locks", []scenario{
		{"in turn", "", ops(acquire(1, "x"), mark(1, 1, ok), unlock(1), acquire(2, "x"), mark(2, 2, unknown), final(1, 2))},
		{"shared", "", ops(acquire(1), acquire(2), unlock(1))},
		{"a paused holder is refused", "", ops(acquire(1, "x"), pause, acquire(2, "x"), mark(1, 1, model.LeaseLost), final())},
		{"a paused holder writes", "after it was replaced", ops(acquire(1, "x"), pause, acquire(2), mark(1, 1, ok))},
		{"within the lease", "held at once", ops(acquire(1), acquire(2, "x"))},
		{"a token falls", "token fell", ops(acquire(2), acquire(1))},
		{"a token repeats", "granted twice", ops(acquire(1), acquire(1))},
		{"a write passes a lock", "lost a write", ops(acquire(1, "x"), mark(0, 1, ok), mark(1, 2, ok), final(2))},
		{"a refused write is made", "was refused", ops(acquire(1, "x"), mark(1, 1, model.LeaseLost), final(1))},
		{"a write is made twice", "more often", ops(acquire(1, "x"), mark(1, 1, ok), final(1, 1))},
		{"an unknown write is late", "under token 2", ops(acquire(1, "x"), mark(1, 1, unknown), acquire(2, "x"), mark(2, 2, ok), final(2, 1))},
	})
}
