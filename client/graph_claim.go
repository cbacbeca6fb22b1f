package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/wait"
	"github.com/dfnode/dfnode/tensor"
)

// ClaimOptions say who claims a node, and for how long.
type ClaimOptions struct {
	// Lease is how long the claim lasts unless it is extended. The default is a minute.
	Lease time.Duration
	// Worker names the claimant in listings, events and failures. The default is the task's name.
	Worker string
	// Task is one of the graph's job. The nodes on its devices come first, and the claim ends if it does.
	Task *Task
	// Device restricts the task to one of its devices. A node that asks for none runs here, or by default
	// on the task's first.
	Device string
}

// Claim holds a node until it is completed or failed, or its lease runs out. It belongs to its token, not
// to a Client, so another process may end it. Its calls fail with [ErrLeaseLost] once it has ended.
type Claim struct {
	// Node is without its Inputs and After.
	Node GraphNode
	// Token is higher than that of any earlier claim, so it can fence writes elsewhere.
	Token uint64
	// Attempt counts from 1.
	Attempt int
	// Inputs are in the order of the definition. A merge gets only the one that it runs on.
	Inputs []GraphInput
	// Arguments are those that the graph was started with.
	Arguments []tensor.Tensor
	// Device is where the node runs, if on one.
	Device string
	Lease  time.Duration

	graph *Graph
}

// GraphInput is a data edge, named as in [GraphNode].Inputs, with the values that its node was completed with.
type GraphInput struct {
	Name   string
	Values []tensor.Tensor
}

// GraphResult is what a node is completed with.
type GraphResult struct {
	// Values are at most 64 tensors, of 64 KiB in all. A switch or merge that gives none passes its input on.
	Values []tensor.Tensor
	// Branch is 0 or 1 for a switch, and nil for any other node.
	Branch *int
}

// checkedTensors converts tensors that the cluster has checked.
func checkedTensors(messages []*pb.Tensor) []tensor.Tensor {
	return convertAll(messages, func(message *pb.Tensor) tensor.Tensor {
		value, _ := wire.TensorFromProto(message)
		return value
	})
}

// Claim waits in line for a ready node. It fails with [ErrDrained] once every node is completed or dead,
// with [ErrGraphFailed] once one has failed, and with [ErrLimit] if the cluster has no room for its inputs.
func (g *Graph) Claim(ctx context.Context, options ClaimOptions) (*Claim, error) {
	r, err := invoke[pb.ClaimNodeResponse](ctx, g.client, pb.GraphService_ClaimNode_FullMethodName, &pb.ClaimNodeRequest{
		Name: g.name, Lease: wire.OptionalDuration(options.Lease), Worker: options.Worker, Task: options.Task.optionalID(), Device: options.Device,
	})
	if err != nil {
		return nil, err
	}
	return &Claim{
		Node: graphNode(r.GetNode()), Token: r.GetToken(), Attempt: int(r.GetAttempt()), Arguments: checkedTensors(r.GetArguments()),
		Inputs: convertAll(r.GetInputs(), func(input *pb.GraphInput) GraphInput {
			return GraphInput{Name: input.GetName(), Values: checkedTensors(input.GetValues())}
		}),
		Device: r.GetDevice(), Lease: r.GetLease().AsDuration(), graph: g,
	}, nil
}

// Claimed returns a claim that was made elsewhere, with only its node's name and its token set.
func (g *Graph) Claimed(node string, token uint64) *Claim {
	return &Claim{Node: GraphNode{Name: node}, Token: token, graph: g}
}

// Complete ends the claim with success.
func (c *Claim) Complete(ctx context.Context, result GraphResult) error {
	request := &pb.CompleteNodeRequest{Name: c.graph.name, Node: c.Node.Name, Token: c.Token, Values: convertAll(result.Values, wire.TensorToProto)}
	if result.Branch != nil {
		request.Branch = new(int64(*result.Branch))
	}
	_, err := invoke[pb.CompleteNodeResponse](ctx, c.graph.client, pb.GraphService_CompleteNode_FullMethodName, request)
	return err
}

// Fail ends the claim, and with it the graph: no further node starts.
func (c *Claim) Fail(ctx context.Context, message string) error { return c.fail(ctx, message, false) }

// Retry is Fail, but offers the node again if it has attempts left.
func (c *Claim) Retry(ctx context.Context, message string) error { return c.fail(ctx, message, true) }

func (c *Claim) fail(ctx context.Context, message string, retry bool) error {
	_, err := invoke[pb.FailNodeResponse](ctx, c.graph.client, pb.GraphService_FailNode_FullMethodName,
		&pb.FailNodeRequest{Name: c.graph.name, Node: c.Node.Name, Token: c.Token, Message: validText(message), Retry: retry})
	return err
}

// Extend makes the claim last at least d from now. It fails with [ErrGraphFailed] once any node has failed.
func (c *Claim) Extend(ctx context.Context, d time.Duration) error {
	_, err := invoke[pb.ExtendClaimResponse](ctx, c.graph.client, pb.GraphService_ExtendClaim_FullMethodName,
		&pb.ExtendClaimRequest{Name: c.graph.name, Node: c.Node.Name, Token: c.Token, Duration: durationpb.New(d)})
	return err
}

// roomPause is about how long Work waits before it asks a full cluster again.
const roomPause = 500 * time.Millisecond

// Work claims one node after another and runs it, until the graph is done or has failed. An error of run,
// or a result that the cluster would never take, spends one of the node's attempts. While the cluster is
// full, Work waits for room.
//
// It extends each claim while run lasts. Run's context ends with the cause [ErrGraphFailed] if another
// node fails, and with [ErrLeaseLost] if the claim is lost or the cluster has confirmed no extension for
// three quarters of the lease.
func (g *Graph) Work(ctx context.Context, options ClaimOptions, run func(context.Context, *Claim) (GraphResult, error)) error {
	for {
		asked := time.Now()
		claim, err := g.Claim(ctx, options)
		switch {
		case errors.Is(err, ErrDrained):
			return nil
		case errors.Is(err, ErrLimit):
			wait.About(ctx, roomPause) // if ctx ends, the next claim says so
			continue
		case err != nil:
			return err
		}
		if err = claim.carryOut(ctx, claim.keeper(asked), run); err != nil {
			err = claim.Retry(ctx, err.Error())
		}
		if err != nil && !errors.Is(err, ErrLeaseLost) {
			return err
		}
	}
}

// keeper is for a claim that was asked for at the given time.
func (c *Claim) keeper(asked time.Time) keeper {
	return keeper{
		what:  fmt.Sprintf("the claim on node %q", c.Node.Name),
		known: func() (time.Time, time.Duration) { return asked, c.Lease },
		renew: func(ctx context.Context, lease time.Duration) error {
			now := time.Now()
			err := c.Extend(ctx, lease)
			if err == nil {
				asked = now
			}
			return err
		},
	}
}

// carryOut runs the node and completes it, and keeps the claim until then.
func (c *Claim) carryOut(ctx context.Context, k keeper, run func(context.Context, *Claim) (GraphResult, error)) error {
	if err := k.refresh(ctx); err != nil {
		return err
	}
	held, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() { stop(k.keep(held)) }()
	result, err := run(held, c)
	if err != nil {
		if held.Err() != nil && errors.Is(err, context.Canceled) {
			return context.Cause(held)
		}
		return err
	}
	for {
		// Not under held: whether a claim in doubt still counts is for the cluster to say.
		err := c.Complete(ctx, result)
		if !errors.Is(err, ErrLimit) || result.oversized() || !wait.About(held, roomPause) {
			return err
		}
	}
}

// oversized reports whether the result is past a limit that no amount of room lifts.
func (r GraphResult) oversized() bool {
	bytes := 0
	for _, value := range r.Values {
		bytes += len(value.Bytes())
	}
	return len(r.Values) > wire.MaxNodeValues || bytes > wire.MaxNodeValueBytes
}
