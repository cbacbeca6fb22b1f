package check

import (
	"slices"
	"time"

	"github.com/dfnode/dfnode/jepsen/internal/history"
	"github.com/dfnode/dfnode/jepsen/internal/model"
)

// Graph compares what workers were given with what the definition allows.
var Graph = Check{
	Name: "graph", Promise: "Each live node completes once, under its last claim and never before its inputs, and no dead node runs.", Unit: "nodes",
	judge: func(h *history.History, v *Verdict) {
		finished := finishedRounds(h)
		for _, ops := range history.ByObject(h.From("graph")) {
			g := graphRun{Verdict: v, name: ops[0].Object, claims: map[string][]graphClaim{}, completions: map[string][]completion{}}
			for _, op := range ops {
				g.note(op)
			}
			for _, node := range g.nodes {
				g.judge(node, finished[g.name])
			}
		}
	},
}

type graphRun struct {
	*Verdict
	name        string
	nodes       []model.GraphNode
	live        map[string]bool
	claims      map[string][]graphClaim
	completions map[string][]completion
	// done holds the times at which claims heard that the graph was done.
	done []time.Duration
}

type graphClaim struct {
	model.GraphClaim
	answered time.Duration
}

// completion is one that took effect, or unless it is sure may have.
type completion struct {
	token uint64
	began time.Duration
	sure  bool
}

func (g *graphRun) note(op history.Op) {
	call, claim := decode[model.GraphCall, model.GraphClaim](g.Verdict, op)
	switch ok := op.Outcome == history.OK; {
	case op.Kind == model.Define:
		g.nodes, g.live = call.Nodes, model.Live(call.Nodes)
	case op.Kind == model.Claim && ok:
		if !g.live[claim.Node] {
			g.violate("%s handed out node %q, which is dead or unknown", g.name, claim.Node)
		}
		g.claims[claim.Node] = append(g.claims[claim.Node], graphClaim{claim, op.Return})
	case op.Kind == model.Claim && op.Outcome == model.Drained:
		g.done = append(g.done, op.Return)
	case op.Kind == model.Complete && (ok || op.Outcome == history.Unknown):
		g.completions[call.Node] = append(g.completions[call.Node], completion{call.Token, op.Call, ok})
	}
}

// completedBy reports whether a node can have been completed by then, and unless that is zero under the token.
func (g *graphRun) completedBy(node string, then time.Duration, token uint64) bool {
	all := g.completions[node]
	known := slices.ContainsFunc(all, func(c completion) bool { return c.sure })
	return slices.ContainsFunc(all, func(c completion) bool {
		return c.sure == known && c.began <= then && (token == 0 || c.token == token)
	})
}

func (g *graphRun) judge(node model.GraphNode, finished bool) {
	g.Examined++
	sure := slices.DeleteFunc(slices.Clone(g.completions[node.Name]), func(c completion) bool { return !c.sure })
	switch {
	case len(sure) > 1:
		g.violate("%s had node %q completed %d times", g.name, node.Name, len(sure))
	case !g.live[node.Name]:
		return
	case len(g.done) > 0 && !g.completedBy(node.Name, slices.Min(g.done), 0), finished && len(g.completions[node.Name]) == 0:
		g.violate("%s was done before its live node %q was completed", g.name, node.Name)
	}
	attempts := map[int]bool{}
	for _, claim := range g.claims[node.Name] {
		if attempts[claim.Attempt] {
			g.violate("%s handed out attempt %d of node %q twice", g.name, claim.Attempt, node.Name)
		}
		if attempts[claim.Attempt] = true; len(sure) > 0 && claim.Token > sure[0].token {
			g.violate("%s had node %q completed under token %d, yet handed it out under %d", g.name, node.Name, sure[0].token, claim.Token)
		}
		g.judgeInputs(node, claim)
	}
}

func (g *graphRun) judgeInputs(node model.GraphNode, claim graphClaim) {
	due := len(slices.Compact(slices.Sorted(slices.Values(node.Inputs))))
	if node.Kind == "merge" {
		due = 1
	}
	if len(claim.Inputs) != due {
		g.violate("%s handed out node %q with %d inputs, not %d", g.name, node.Name, len(claim.Inputs), due)
	}
	for input, token := range claim.Inputs {
		switch {
		case !g.live[input] || !slices.Contains(node.Inputs, input):
			g.violate("%s gave node %q the input %q, which is dead or not its own", g.name, node.Name, input)
		case !g.completedBy(model.Source(input), claim.answered, 0):
			g.violate("%s handed out node %q before its input %q was completed", g.name, node.Name, input)
		case token == 0 || !g.completedBy(model.Source(input), claim.answered, token):
			g.violate("%s gave node %q a value for %q that it was not completed with", g.name, node.Name, input)
		}
	}
	for _, earlier := range node.After {
		if g.live[earlier] && !g.completedBy(earlier, claim.answered, 0) {
			g.violate("%s handed out node %q before %q, which it comes after, was completed", g.name, node.Name, earlier)
		}
	}
}
