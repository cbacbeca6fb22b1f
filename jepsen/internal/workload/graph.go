package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/wait"
	"github.com/dfnode/dfnode/jepsen/internal/model"
	"github.com/dfnode/dfnode/tensor"
)

const (
	graphNodes = 40
	graphLease = 400 * time.Millisecond
	// graphAttempts is more than faults can use up.
	graphAttempts = 1000
)

// playGraph runs a random graph as a step. Workers give nodes back, walk away from them, complete them
// late and twice, and die.
func playGraph(r *round) error {
	defined := randomGraph(r.random)
	nodes, branches := make([]client.GraphNode, len(defined)), map[string]*int{}
	for i, n := range defined {
		if nodes[i] = (client.GraphNode{Name: n.Name, Kind: client.GraphNodeKind(n.Kind), Inputs: n.Inputs, After: n.After}); n.Kind == "switch" {
			branches[n.Name] = &n.Branch
		}
	}
	a := r.as(0)
	err := a.record(r.ctx, model.Define, model.GraphCall{Nodes: defined}, func(ctx context.Context) (any, error) {
		if err := a.client.AddFunction(ctx, r.name, nodes); err != nil {
			return nil, err
		}
		_, err := a.client.StartStep(ctx, r.name, r.name, client.GraphOptions{MaxAttempts: graphAttempts})
		return nil, errors.Join(err, a.client.RemoveFunction(ctx, r.name))
	})
	if err != nil {
		return err
	}
	for number := range clientCount {
		r.start(number, func(a *actor) error { return runNodes(a.ctx, a, branches) })
	}
	r.start(0, func(a *actor) error {
		return a.untilItVanishes(func(life context.Context) error { return runNodes(life, a, branches) })
	})
	if err := r.wait(); err != nil {
		return err
	}
	step := a.client.Graph(r.name)
	return errors.Join(step.Wait(r.ctx), step.Delete(r.ctx))
}

func randomGraph(random *rand.Rand) (nodes []model.GraphNode) {
	for i := range graphNodes {
		n, inputs := model.GraphNode{Name: fmt.Sprint("n", i), Kind: "task"}, min(i, random.IntN(3))
		switch roll := random.IntN(10); {
		case i > 0 && roll < 2:
			n.Kind, n.Branch, inputs = "switch", random.IntN(2), 1
		case i > 0 && roll < 5:
			n.Kind, inputs = "merge", 1+random.IntN(9)
		}
		for range inputs {
			from := nodes[random.IntN(i)]
			if from.Kind == "switch" {
				from.Name += fmt.Sprint(":", random.IntN(2))
			}
			n.Inputs = append(n.Inputs, from.Name)
		}
		if i > 0 && random.IntN(3) == 0 {
			n.After = []string{nodes[random.IntN(i)].Name}
		}
		nodes = append(nodes, n)
	}
	return nodes
}

// runNodes claims until the graph is done or its life ends.
func runNodes(life context.Context, a *actor, branches map[string]*int) error {
	for a.think() && life.Err() == nil {
		var claim *client.Claim
		err := a.record(life, model.Claim, nil, a.insisting(func(ctx context.Context) (_ any, err error) {
			if claim, err = a.client.Graph(a.name).Claim(ctx, client.ClaimOptions{Lease: graphLease, Worker: a.client.Name}); err != nil {
				return nil, err
			}
			return recordedClaim(claim), nil
		}))
		if errors.Is(err, client.ErrDrained) {
			return nil
		}
		if err == nil {
			err = endClaim(life, a, claim, branches[claim.Node.Name])
		}
		if unforeseen(err) != nil {
			return err
		}
	}
	return nil
}

func recordedClaim(claim *client.Claim) model.GraphClaim {
	recorded := model.GraphClaim{Node: claim.Node.Name, Token: claim.Token, Attempt: claim.Attempt, Inputs: map[string]uint64{}}
	for _, input := range claim.Inputs {
		if recorded.Inputs[input.Name] = 0; len(input.Values) == 1 {
			recorded.Inputs[input.Name], _ = tensor.ToScalar[uint64](input.Values[0]) // zero is a violation
		}
	}
	return recorded
}

func endClaim(life context.Context, a *actor, claim *client.Claim, branch *int) error {
	in := model.GraphCall{Node: claim.Node.Name, Token: claim.Token}
	complete := func() error {
		return a.record(life, model.Complete, in, a.insisting(func(ctx context.Context) (any, error) {
			return nil, claim.Complete(ctx, client.GraphResult{Branch: branch, Values: []tensor.Tensor{tensor.Scalar(claim.Token)}})
		}))
	}
	switch a.random.IntN(20) {
	case 0:
		return nil
	case 1:
		return a.record(life, model.Retry, in, a.impatient(func(ctx context.Context) (any, error) { return nil, claim.Retry(ctx, "given back") }))
	case 2, 3:
		wait.For(life, a.upTo(2*graphLease))
	case 4, 5:
		if err := complete(); err != nil {
			return err
		}
	}
	return complete()
}
