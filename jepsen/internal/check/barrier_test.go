package check

import (
	"fmt"
	"testing"

	"github.com/dfnode/dfnode/jepsen/internal/history"
	"github.com/dfnode/dfnode/jepsen/internal/model"
)

// The barriers here have one component, and each key's value is "v" and the key.
func insert(key, outcome string) history.Op {
	return op(model.Insert, model.BarrierCall{Components: 1, Keys: []string{key}, Values: []string{"v" + key}}, outcome, nil)
}

func tuple(index int64, key string, deliveries int) model.Tuple {
	return model.Tuple{Index: index, Key: key, Values: []string{"v" + key}, Deliveries: deliveries}
}

func take(number, count int, outcome string, tuples ...model.Tuple) history.Op {
	return op(model.Take, model.BarrierCall{Take: number, Count: count}, outcome, model.BarrierResult{Tuples: tuples})
}

func lease(number int, tuples ...model.Tuple) history.Op {
	return op(model.Take, model.BarrierCall{Take: number, Count: len(tuples), Leased: true}, ok, model.BarrierResult{Tuples: tuples})
}

func settle(kind string, take int, outcome string) history.Op {
	return op(kind, model.BarrierCall{Take: take}, outcome, nil)
}

func sizes(result model.BarrierResult) history.Op { return op(model.Sizes, nil, ok, result) }

func TestBarrier(t *testing.T) {
	const bad = "not linearizable"
	a, b, again := tuple(0, "a", 1), tuple(1, "b", 1), tuple(0, "a", 2)
	empty, one, closed := sizes(model.BarrierResult{}), sizes(model.BarrierResult{Ready: 1}), op(model.Close, nil, ok, nil)
	waiting := func(n int) history.Op { return sizes(model.BarrierResult{Waiting: n}) }
	run(t, Barrier, "barrier", []scenario{
		{"in and out", "", ops(insert("a", ok), one, take(1, 1, ok, a), empty)},
		{"a lost insert", bad, ops(insert("a", ok), empty)},
		{"a read beside the insert", "", ops(during(1, 30, insert("a", ok)), empty)},
		{"taken twice", bad, ops(insert("a", ok), take(1, 1, ok, a), take(2, 1, ok, a))},
		{"out of order", bad, ops(insert("a", ok), insert("b", ok), take(1, 1, ok, b))},
		{"a wrong value", bad, ops(insert("a", ok), take(1, 1, ok, model.Tuple{Key: "a", Values: []string{"w"}, Deliveries: 1}))},
		{"a short batch", bad, ops(insert("a", ok), take(1, 2, ok, a))},
		{"an insert after the close", bad, ops(closed, insert("a", ok))},
		{"drained with a tuple ready", bad, ops(insert("a", ok), closed, take(1, 1, model.Drained))},
		{"an error that no rule gives", bad, ops(insert("a", history.Failed))},

		{"an unknown insert never acts", "", ops(insert("a", unknown), empty)},
		{"an unknown insert acts late", "", ops(insert("a", unknown), empty, one)},
		{"an unknown insert acts and is undone", bad, ops(insert("a", unknown), one, empty)},
		{"an unknown insert acts twice", bad, ops(insert("a", unknown), sizes(model.BarrierResult{Ready: 2}))},
		{"an insert without effect acts", bad, ops(insert("a", noEffect), one)},
		{"an unknown take consumes", "", ops(take(1, 1, unknown), insert("a", ok), empty)},
		{"a take without effect consumes", bad, ops(during(1, 25, take(1, 1, noEffect)), insert("a", ok), empty)},
		{"a take without effect waits a while", "", ops(during(1, 25, take(1, 1, noEffect)), waiting(1), waiting(0))},
		{"a take waits after it gave up", bad, ops(take(1, 1, noEffect), waiting(1))},

		{"the line is kept", "", ops(during(1, 99, take(1, 1, ok, a)), waiting(1), during(26, 99, take(2, 1, ok, b)), insert("a", ok), insert("b", ok))},
		{"the line is jumped", bad, ops(during(1, 99, take(1, 1, ok, b)), waiting(1), during(26, 99, take(2, 1, ok, a)), insert("a", ok), insert("b", ok))},
		{"a waiter is forgotten", bad, ops(during(1, 99, take(1, 1, ok, a)), waiting(1), waiting(0), insert("a", ok))},

		{"released and taken again", "", ops(insert("a", ok), lease(1, a), settle(model.Release, 1, ok), take(2, 1, ok, again), settle(model.Ack, 1, model.LeaseLost))},
		{"a lease ends early", bad, ops(insert("a", ok), lease(1, a), settle(model.Ack, 1, model.LeaseLost))},
		{"drained with a tuple on lease", bad, ops(insert("a", ok), lease(1, a), closed, take(2, 1, model.Drained))},
	})
}

func TestInsertsWhoseOrderOnlyTheLastTakeShowsAreSearchedInTime(t *testing.T) {
	var all []history.Op
	var tuples []model.Tuple
	for i := range 14 {
		all, tuples = append(all, during(1, 9, insert(fmt.Sprint(i), ok))), append(tuples, tuple(int64(i), fmt.Sprint(13-i), 1))
	}
	run(t, Barrier, "barrier", []scenario{{"in reverse", "", append(all, take(1, len(tuples), ok, tuples...))}})
}

func TestPipeline(t *testing.T) {
	in, first, second := insert("a", ok), tuple(0, "a", 1), tuple(0, "a", 2)
	run(t, Pipeline, "pipeline", []scenario{
		{"taken", "", ops(in, take(1, 1, ok, first), finished)},
		{"outlives its consumer", "", ops(in, lease(1, first), lease(2, second), settle(model.Ack, 2, ok), finished)},
		{"an unknown ack acts", "", ops(in, lease(1, first), settle(model.Ack, 1, unknown), finished)},
		{"an unknown take acts", "", ops(in, take(1, 1, unknown), finished)},
		{"lost", "lost key", ops(in, finished)},
		{"more lost than unknown takes explain", "lost key", ops(in, insert("b", ok), take(1, 1, unknown), finished)},
		{"dies with its consumer", "lost key", ops(in, lease(1, first), finished)},
		{"a refused ack acts", "lost key", ops(in, lease(1, first), settle(model.Ack, 1, model.LeaseLost), finished)},
		{"delivered twice", "twice", ops(in, take(1, 1, ok, first), take(2, 1, ok, first), finished)},
		{"acknowledged twice", "consumed 2 times", ops(in, lease(1, first), lease(2, second), settle(model.Ack, 1, ok), settle(model.Ack, 2, ok), finished)},
		{"back after its ack", "yet made delivery 2", ops(in, lease(1, first), settle(model.Ack, 1, ok), lease(2, second), finished)},
		{"from nowhere", "no insert", ops(insert("a", noEffect), take(1, 1, ok, first), finished)},
		{"damaged", "with the values", ops(in, take(1, 1, ok, model.Tuple{Key: "a", Values: []string{"w"}, Deliveries: 1}), finished)},
		{"not whole", "with the values", ops(in, take(1, 1, ok, model.Tuple{Key: "a", Deliveries: 1}), finished)},
	})
}
