package graph

import (
	"iter"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/fault"
)

const (
	placedEvent    = pb.GraphEventKind_GRAPH_EVENT_KIND_PLACED
	copiedEvent    = pb.GraphEventKind_GRAPH_EVENT_KIND_COPIED
	completedEvent = pb.GraphEventKind_GRAPH_EVENT_KIND_COMPLETED
	failedEvent    = pb.GraphEventKind_GRAPH_EVENT_KIND_FAILED
	lostEvent      = pb.GraphEventKind_GRAPH_EVENT_KIND_LOST

	eventOverhead = 320
)

// Records reports whether claims make the run grow.
func (r *Run) Records() bool {
	return r.Options.LogPlacement || r.Options.RecordMetadata || r.Options.InputPolicy == warn
}

func (r *Run) record(now time.Duration, kind pb.GraphEventKind, node int32, c claim, message string) {
	r.addEvent(&pb.GraphEvent{
		Kind: kind, Node: r.layout.nodes[node].Name, Attempt: r.attempt(node), Worker: c.Worker, Device: c.Device,
		Start: durationpb.New(c.since - r.started), Duration: durationpb.New(now - c.since), Message: message,
	})
}

func (r *Run) addEvent(e *pb.GraphEvent) {
	r.events.Load(r.events.Len(), e)
	r.bytes += int64(eventOverhead + len(e.Node) + len(e.Worker) + len(e.Device) + len(e.Message))
}

// Events yields the recorded events from a position on.
func (r *Run) Events(from int) iter.Seq2[int, *pb.GraphEvent] {
	return func(yield func(int, *pb.GraphEvent) bool) { r.events.Ascend(from, yield) }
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
		WaitingClaims: int64(r.line.byTicket.Len()), Failure: r.failure, Age: durationpb.New(now - r.started),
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
