package graph

import (
	"iter"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

func (f *failure) describe() *pb.GraphFailure {
	if f == nil {
		return nil
	}
	return &pb.GraphFailure{Node: f.node, Source: f.source, Worker: f.worker, Message: f.message.String()}
}

// Describe returns the run's options, state and counts.
func (r *Run) Describe(now time.Duration) *pb.Graph {
	tally, state := r.marks.tally, pb.GraphState_GRAPH_STATE_RUNNING
	if r.failure != nil {
		state = pb.GraphState_GRAPH_STATE_FAILED
	} else if r.succeeded() {
		state = pb.GraphState_GRAPH_STATE_SUCCEEDED
	}
	return &pb.Graph{
		Name: r.Name, Function: r.Function, Options: r.Options, State: state, Nodes: int64(len(r.layout.nodes)),
		Counts: &pb.GraphCounts{
			NotReady: tally[notReady], Ready: tally[ready], Started: tally[started],
			Completed: tally[completed], Dead: tally[dead], Failed: tally[failed],
		},
		WaitingClaims: int64(r.line.byTicket.Len()), Failure: r.failure.describe(), Age: durationpb.New(now - r.started),
		Bytes: r.Size(), Events: int64(r.events.Len()),
	}
}

// Nodes yields the nodes that a listing asks for, from a position on.
func (r *Run) Nodes(now time.Duration, request *pb.ListGraphNodesRequest, from int) (iter.Seq2[int, *pb.GraphNodeStatus], error) {
	if request.State < 0 || request.State > failed {
		return nil, fault.Invalid.Errorf("node state %d is unknown", request.State)
	}
	first, end := int32(min(from, len(r.layout.nodes))), int32(len(r.layout.nodes))
	if request.Node != "" {
		node, err := r.find(request.Node)
		if err != nil {
			return nil, err
		}
		first, end = max(first, node), node+1
	}
	return func(yield func(int, *pb.GraphNodeStatus) bool) {
		visit := func(node int32) bool {
			m := r.marks.get(node)
			return request.State != 0 && m.state != request.State || yield(int(node), r.status(now, node, m, request.WithValues))
		}
		if request.State == started {
			r.claims.Ascend(first, func(node int32, _ claim) bool { return node < end && visit(node) })
			return
		}
		for node := first; node < end; node++ {
			if !visit(node) {
				return
			}
		}
	}, nil
}

func (r *Run) status(now time.Duration, node int32, m mark, withValues bool) *pb.GraphNodeStatus {
	status := &pb.GraphNodeStatus{Node: r.layout.nodes[node], State: m.state}
	if m.state == completed && status.Node.Kind == switchNode {
		status.Branch = new(int64(m.detail))
	}
	if c, held := r.claims.Get(node); held {
		status.Claim = &pb.GraphClaim{
			Worker: c.Worker, Task: c.Task, Device: c.Device, Attempt: r.attempt(node),
			Age: durationpb.New(now - c.since), ExpiresIn: durationpb.New(c.deadline - now),
		}
	}
	if withValues {
		made, _ := r.outputs.Get(node)
		status.Values = made.values
	}
	return status
}
