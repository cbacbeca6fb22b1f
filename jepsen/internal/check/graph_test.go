package check

import (
	"testing"

	"github.com/dfnode/dfnode/jepsen/internal/history"
	"github.com/dfnode/dfnode/jepsen/internal/model"
)

func TestGraph(t *testing.T) {
	define := op(model.Define, model.GraphCall{Nodes: []model.GraphNode{
		{Name: "a", Kind: "task"},
		{Name: "s", Kind: "switch", Inputs: []string{"a"}, Branch: 1},
		{Name: "dead", Kind: "task", Inputs: []string{"s:0"}},
		{Name: "m", Kind: "merge", Inputs: []string{"dead", "s:1"}},
		{Name: "last", Kind: "task", After: []string{"m"}},
	}}, history.OK, nil)
	type from = map[string]uint64
	claim := func(node string, token uint64, attempt int, inputs from) history.Op {
		return op(model.Claim, nil, history.OK, model.GraphClaim{Node: node, Token: token, Attempt: attempt, Inputs: inputs})
	}
	complete := func(node string, token uint64, outcome string) history.Op {
		return op(model.Complete, model.GraphCall{Node: node, Token: token}, outcome, nil)
	}
	a, aDone, aAgain := claim("a", 1, 1, nil), complete("a", 1, history.OK), claim("a", 2, 2, nil)
	s, sDone := claim("s", 3, 1, from{"a": 1}), complete("s", 3, history.OK)
	m, mDone := claim("m", 4, 1, from{"s:1": 3}), complete("m", 4, history.OK)
	last, lastDone, drained := claim("last", 5, 1, nil), complete("last", 5, history.OK), op(model.Claim, nil, model.Drained, nil)
	run(t, Graph, "graph", []scenario{
		{"a whole run", "", ops(define, a, aDone, s, sDone, m, mDone, last, lastDone, drained)},
		{"a lost claim", "", ops(define, a, aAgain, complete("a", 1, model.LeaseLost), complete("a", 2, history.OK))},
		{"a completion of unknown outcome", "", ops(define, a, complete("a", 1, history.Unknown), s)},
		{"a claim that overlaps its input's completion", "", ops(define, a, during(30, 60, s), during(40, 70, aDone))},
		{"two completions", "completed 2 times", ops(define, a, aDone, aDone)},
		{"a stale completion", "yet handed it out", ops(define, a, aAgain, aDone)},
		{"one attempt twice", "twice", ops(define, a, claim("a", 2, 1, nil))},
		{"a claim before its input", "before its input", ops(define, a, s, aDone)},
		{"a claim before its control input", "comes after", ops(define, a, aDone, s, sDone, m, last, mDone)},
		{"the value of a refused completion", "not completed with", ops(define, a, aAgain, complete("a", 2, history.OK), s)},
		{"a missing input", "0 inputs", ops(define, a, aDone, claim("s", 3, 1, nil))},
		{"a dead node", "dead or unknown", ops(define, a, aDone, s, sDone, claim("dead", 4, 1, from{"s:0": 3}))},
		{"a merge on a dead input", "dead or not its own", ops(define, a, aDone, s, sDone, claim("m", 4, 1, from{"dead": 3}))},
		{"done too soon", "was done before", ops(define, a, aDone, s, sDone, m, mDone, last, drained, lastDone)},
	})
}
