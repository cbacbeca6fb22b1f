package check

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dfnode/dfnode/jepsen/internal/history"
	"github.com/dfnode/dfnode/jepsen/internal/model"
)

// scenario is a history, and a part of the violation that it must give, or nothing if it must pass.
type scenario struct {
	name, violation string
	ops             []history.Op
}

func run(t *testing.T, c Check, source string, scenarios []scenario) {
	t.Helper()
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			v := c.Judge(historyOf(source, s.ops))
			switch {
			case s.violation == "" && v.Violations > 0:
				t.Errorf("a good history fails: %s", v.First[0].Text)
			case s.violation != "" && v.Violations == 0:
				t.Error("a bad history passes")
			case s.violation != "" && !strings.Contains(v.First[0].Text, s.violation):
				t.Errorf("the violation is %q, want one of %q", v.First[0].Text, s.violation)
			}
		})
	}
}

// historyOf puts the ops that have no times one after another: the first from 10 to 15, the next from 20 to 25.
func historyOf(source string, ops []history.Op) *history.History {
	h := &history.History{Header: history.Header{Workloads: []string{"w"}}}
	for i, op := range ops {
		if op.Source == "" {
			op.Source, op.Object = source, "x"
		}
		if op.Return == 0 {
			op.Call, op.Return = time.Duration(10*i+10), time.Duration(10*i+15)
		}
		h.Ops = append(h.Ops, op)
	}
	return h
}

func op(kind string, in any, outcome string, out any) history.Op {
	return history.Op{Kind: kind, Input: history.Encode(in), Outcome: outcome, Output: history.Encode(out)}
}

func during(call, end time.Duration, op history.Op) history.Op {
	op.Call, op.Return = call, end
	return op
}

func ops(all ...history.Op) []history.Op { return all }

const (
	ok       = history.OK
	unknown  = history.Unknown
	noEffect = history.NoEffect
)

var finished = history.Op{Source: history.Rounds, Object: "x", Kind: "w", Outcome: ok}

func TestCheckWithNothingToExamineFails(t *testing.T) {
	for _, c := range []Check{Barrier, Pipeline, Store, Sync, Totals, Bank, Locks, List, Rosters, Liveness, Replicas, Nodes, Progress} {
		if v := c.Judge(&history.History{}); v.Violations == 0 {
			t.Errorf("%s passes an empty history", c.Name)
		}
	}
}

func TestSearchThatTimesOutFails(t *testing.T) {
	var hard []history.Op
	for i := range 40 {
		hard = append(hard, insert(fmt.Sprint(i), unknown))
	}
	var v Verdict
	steps := barrierSteps(&v, historyOf("barrier", append(hard, sizes(model.BarrierResult{Ready: 41}))).Ops)
	linearize[model.Barrier](&v, steps, 20*time.Millisecond)
	if v.Violations != 1 || !strings.Contains(v.First[0].Text, "not shown to be linearizable") {
		t.Errorf("the verdict is %+v", v.First)
	}
}

func TestPorcupineShowsKeysAsText(t *testing.T) {
	v := Barrier.Judge(historyOf("barrier", ops(insert("<img src=x>", ok), sizes(model.BarrierResult{}))))
	// A state goes into the page as HTML, by way of JSON.
	if page := v.First[0].Page; !strings.Contains(page, `\u0026lt;img src=x\u0026gt;`) || strings.Contains(page, "<img") {
		t.Error("the key is not escaped")
	}
}

func TestReplicas(t *testing.T) {
	hash := func(node string, index uint64, hash string) history.Op {
		return history.Op{Source: history.Replicas, Actor: node, Outcome: ok, Output: history.Encode(Hash{index, hash})}
	}
	run(t, Replicas, "", []scenario{
		{"equal", "", ops(hash("n1", 5, "a"), hash("n2", 5, "a"), hash("n3", 6, "b"))},
		{"two nodes differ", "at index 5", ops(hash("n1", 5, "a"), hash("n2", 5, "b"))},
		{"a node differs from its former self", "at index 5", ops(hash("n1", 5, "a"), hash("n2", 5, "a"), hash("n1", 5, "b"))},
		{"never at one index", "no pairs", ops(hash("n1", 5, "a"), hash("n1", 5, "a"), hash("n2", 6, "b"))},
	})
}

func TestNodesAndProgress(t *testing.T) {
	event := func(source, kind, outcome string) history.Op {
		return history.Op{Source: source, Kind: kind, Outcome: outcome}
	}
	run(t, Nodes, "", []scenario{
		{"recovered", "", ops(event(history.Nodes, Recover, ok))},
		{"crashed", "crash", ops(event(history.Nodes, Crash, history.Failed), event(history.Nodes, Recover, ok))},
		{"never recovered", "recover", ops(event(history.Nodes, Recover, history.Failed))},
	})
	fault := event(history.Faults, "kill", ok)
	run(t, Progress, "", []scenario{
		{"a round after healing", "", ops(fault, finished)},
		{"none after healing", "after healing", ops(finished, fault)},
		{"a round hangs", "failed", ops(event(history.Rounds, "w", history.Failed), fault, finished)},
	})
}
