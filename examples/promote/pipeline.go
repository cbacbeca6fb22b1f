package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/tensor"
)

const (
	function = "evaluate-then-promote"
	// serving is the variable that names the model in service.
	serving = "serving"
	// current is the variable that names the step to work on, or nothing once the last is over.
	current = "current-step"
	// bar is the accuracy that a model needs.
	bar = 0.9

	samplesPerShard = 1000
	// lease is how long a dead worker holds a node up. Work extends it for a live one.
	lease = 2 * time.Second
)

// pipeline evaluates a model on each shard, adds up, and takes one of two branches:
//
//	shard-0 ... shard-N -> accuracy -> gate -0-> reject --> verdict
//	                                        -1-> promote -^
func pipeline(shards int) []client.GraphNode {
	var nodes []client.GraphNode
	var scores []string
	for shard := range shards {
		scores = append(scores, fmt.Sprint("shard-", shard))
		nodes = append(nodes, client.GraphNode{Name: scores[shard], Op: "evaluate"})
	}
	return append(nodes,
		client.GraphNode{Name: "accuracy", Op: "average", Inputs: scores},
		client.GraphNode{Name: "gate", Op: "compare", Kind: client.SwitchNode, Inputs: []string{"accuracy"}},
		client.GraphNode{Name: "reject", Op: "reject", Inputs: []string{"gate:0"}},
		client.GraphNode{Name: "promote", Op: "promote", Inputs: []string{"gate:1"}},
		client.GraphNode{Name: "verdict", Kind: client.MergeNode, Inputs: []string{"reject", "promote"}},
	)
}

// model is a candidate. It stands in for a real one by getting every so many samples wrong.
type model struct {
	name       string
	wrongEvery int64
}

var candidates = []model{{"good-model", 25}, {"poor-model", 5}}

// start runs the pipeline for a model, as a step of its name, and calls the workers to it.
func (m model) start(ctx context.Context, c *client.Client) (*client.Graph, error) {
	step, err := c.StartStep(ctx, m.name, function, client.GraphOptions{
		Arguments: []tensor.Tensor{tensor.Scalar(m.wrongEvery)}, RecordMetadata: true, MaxAttempts: 10,
	})
	if err != nil {
		return nil, err
	}
	return step, announce(ctx, c, m.name)
}

func announce(ctx context.Context, c *client.Client, step string) error {
	_, err := c.Variable(current).Assign(ctx, tensor.Scalar(step))
	return err
}

type worker struct {
	*client.Client
	name      string
	shardTime time.Duration
}

// serve runs nodes of whichever step is the current one, so it does not matter if it misses some.
func (w worker) serve(ctx context.Context) error {
	for step, err := range w.Variable(current).Watch(ctx) {
		if err != nil {
			return err
		} else if !step.Exists() {
			continue
		}
		name, err := tensor.ToScalar[string](step.Value)
		if err != nil || name == "" {
			return err
		}
		err = w.Graph(name).Work(ctx, client.ClaimOptions{Worker: w.name, Lease: lease}, func(ctx context.Context, claim *client.Claim) (client.GraphResult, error) {
			return w.run(ctx, name, claim)
		})
		if ended := errors.Is(err, client.ErrNotFound) || errors.Is(err, client.ErrDeleted); err != nil && !ended {
			return err
		}
	}
	return nil
}

// run may be repeated for a node whose worker died, so what it does outside the graph is safe to repeat.
func (w worker) run(ctx context.Context, name string, claim *client.Claim) (client.GraphResult, error) {
	accuracy, err := average(claim.Inputs)
	switch claim.Node.Op {
	case "evaluate":
		return w.evaluate(ctx, claim.Arguments[0])
	case "average":
		return result(accuracy), err
	case "compare":
		if accuracy < bar {
			return client.GraphResult{Branch: new(0)}, err
		}
		return client.GraphResult{Branch: new(1)}, err
	case "reject":
		return result(fmt.Sprintf("rejected at accuracy %.2f", accuracy)), err
	case "promote":
		if err == nil {
			_, err = w.Variable(serving).Assign(ctx, tensor.Scalar(name))
		}
		return result(fmt.Sprintf("promoted at accuracy %.2f", accuracy)), err
	}
	return client.GraphResult{}, nil // the merge passes its input on
}

func (w worker) evaluate(ctx context.Context, argument tensor.Tensor) (client.GraphResult, error) {
	wrongEvery, err := tensor.ToScalar[int64](argument)
	if err != nil {
		return client.GraphResult{}, err
	}
	select {
	case <-time.After(w.shardTime):
		return result(1 - float64(samplesPerShard/wrongEvery)/samplesPerShard), nil
	case <-ctx.Done():
		return client.GraphResult{}, ctx.Err()
	}
}

func average(inputs []client.GraphInput) (mean float64, err error) {
	for _, input := range inputs {
		score, err := tensor.ToScalar[float64](input.Values[0])
		if err != nil {
			return 0, err
		}
		mean += score / float64(len(inputs))
	}
	return mean, nil
}

func result[T tensor.Element](value T) client.GraphResult {
	return client.GraphResult{Values: []tensor.Tensor{tensor.Scalar(value)}}
}
