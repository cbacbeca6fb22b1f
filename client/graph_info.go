package client

import (
	"context"
	"iter"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/tensor"
)

// GraphState is where a graph is in its run.
type GraphState string

// A graph has succeeded once every node is completed or dead, and failed once a node has.
const (
	GraphRunning   GraphState = "running"
	GraphSucceeded GraphState = "succeeded"
	GraphFailed    GraphState = "failed"
)

// GraphNodeState is where a node is in a run.
type GraphNodeState string

// A node is started while a worker holds a claim on it.
const (
	GraphNodeNotReady  GraphNodeState = "not_ready"
	GraphNodeReady     GraphNodeState = "ready"
	GraphNodeStarted   GraphNodeState = "started"
	GraphNodeCompleted GraphNodeState = "completed"
	GraphNodeDead      GraphNodeState = "dead"
	GraphNodeFailed    GraphNodeState = "failed"
)

// GraphInfo is a graph or a step at one instant.
type GraphInfo struct {
	Name string
	// Function is the one that a step was started from.
	Function string
	// Options has its defaults filled in.
	Options GraphOptions
	State   GraphState
	// Nodes counts them all, and the rest count them by state.
	Nodes, NotReady, Ready, Started, Completed, Dead, Failed int
	// WaitingClaims counts the claims in line.
	WaitingClaims int
	// Failure is the first, or nil.
	Failure *GraphFailure
	Age     time.Duration
	// Events counts those recorded.
	Events int
	// Bytes is what it counts against [Limits].StateBytes, without its layout.
	Bytes int64
}

// GraphFailure is a node that failed for good. Worker held its last claim, if anyone did.
type GraphFailure struct{ Node, Source, Worker, Message string }

func (c *Client) graphInfo(g *pb.Graph) GraphInfo {
	o, counts := g.GetOptions(), g.GetCounts()
	info := GraphInfo{
		Name: g.GetName(), Function: g.GetFunction(), State: GraphState(wire.EnumWord(g.GetState())),
		Options: GraphOptions{
			MaxAttempts: int(o.GetMaxAttempts()), Job: o.GetJob(), TTL: o.GetTtl().AsDuration(), SoftPlacement: o.GetSoftPlacement(),
			InputPolicy: InputPolicy(wire.EnumWord(o.GetInputPolicy())), LogPlacement: o.GetLogPlacement(), RecordMetadata: o.GetRecordMetadata(),
		},
		Nodes: int(g.GetNodes()), NotReady: int(counts.GetNotReady()), Ready: int(counts.GetReady()), Started: int(counts.GetStarted()),
		Completed: int(counts.GetCompleted()), Dead: int(counts.GetDead()), Failed: int(counts.GetFailed()),
		WaitingClaims: int(g.GetWaitingClaims()), Age: g.GetAge().AsDuration(), Events: int(g.GetEvents()), Bytes: g.GetBytes(),
	}
	if owner := o.GetOwner(); owner != nil {
		info.Options.Owner = &Task{client: c, id: owner}
	}
	if f := g.GetFailure(); f != nil {
		info.Failure = &GraphFailure{Node: f.GetNode(), Source: f.GetSource(), Worker: f.GetWorker(), Message: f.GetMessage()}
	}
	return info
}

// Info returns the graph's options, state and counts.
func (g *Graph) Info(ctx context.Context) (GraphInfo, error) {
	response, err := invoke[pb.GetGraphResponse](ctx, g.client, pb.GraphService_GetGraph_FullMethodName, &pb.GetGraphRequest{Name: g.name})
	return g.client.graphInfo(response.GetGraph()), err
}

// Watch yields the graph as it is, and again whenever it has changed; see [Barrier.Watch].
func (g *Graph) Watch(ctx context.Context) iter.Seq2[GraphInfo, error] {
	return followed(func(known uint64) (GraphInfo, uint64, error) {
		response, err := invoke[pb.WatchGraphResponse](ctx, g.client, pb.GraphService_WatchGraph_FullMethodName,
			&pb.WatchGraphRequest{Name: g.name, KnownRevision: known})
		return g.client.graphInfo(response.GetGraph()), response.GetGraph().GetRevision(), err
	})
}

// Graphs yields the graphs and steps whose names start with prefix, in the order of their names.
func (c *Client) Graphs(ctx context.Context, prefix string) iter.Seq2[GraphInfo, error] {
	return paged(c.graphInfo, func(token string) ([]*pb.Graph, string, error) {
		response, err := invoke[pb.ListGraphsResponse](ctx, c, pb.GraphService_ListGraphs_FullMethodName,
			&pb.ListGraphsRequest{Prefix: prefix, PageToken: token})
		return response.GetGraphs(), response.GetNextPageToken(), err
	})
}

// GraphNodeStatus is a node of a run at one instant.
type GraphNodeStatus struct {
	GraphNode
	State GraphNodeState
	// Branch is set for a completed switch.
	Branch *int
	// Claim is set while it is started.
	Claim *ClaimInfo
	// Values are those that it was completed with. [Graph.Nodes] gives them only if asked to.
	Values []tensor.Tensor
}

// ClaimInfo says who holds a started node.
type ClaimInfo struct {
	Worker, Task, Device string
	// Attempt counts from 1.
	Attempt        int
	Age, ExpiresIn time.Duration
}

func graphNodeStatus(s *pb.GraphNodeStatus) GraphNodeStatus {
	status := GraphNodeStatus{GraphNode: graphNode(s.GetNode()), State: GraphNodeState(wire.EnumWord(s.GetState())), Values: checkedTensors(s.GetValues())}
	if s.Branch != nil {
		status.Branch = new(int(*s.Branch))
	}
	if c := s.GetClaim(); c != nil {
		status.Claim = &ClaimInfo{
			Worker: c.GetWorker(), Task: c.GetTask(), Device: c.GetDevice(), Attempt: int(c.GetAttempt()),
			Age: c.GetAge().AsDuration(), ExpiresIn: c.GetExpiresIn().AsDuration(),
		}
	}
	return status
}

// NodesOptions adjust [Graph.Nodes].
type NodesOptions struct {
	// State keeps to the nodes in that state. Empty stands for any.
	State GraphNodeState
	// WithValues also gives the values that they were completed with.
	WithValues bool
}

// Nodes yields the nodes in the order of their definition.
func (g *Graph) Nodes(ctx context.Context, options NodesOptions) iter.Seq2[GraphNodeStatus, error] {
	return paged(graphNodeStatus, func(token string) ([]*pb.GraphNodeStatus, string, error) {
		wanted, err := wire.ParseEnumWord[pb.GraphNodeState]("node state", string(options.State))
		if err != nil {
			return nil, "", publicError(err)
		}
		response, err := invoke[pb.ListGraphNodesResponse](ctx, g.client, pb.GraphService_ListGraphNodes_FullMethodName,
			&pb.ListGraphNodesRequest{Name: g.name, State: wanted, WithValues: options.WithValues, PageToken: token})
		return response.GetNodes(), response.GetNextPageToken(), err
	})
}

// Node returns one node, with its values.
func (g *Graph) Node(ctx context.Context, name string) (GraphNodeStatus, error) {
	if err := wire.CheckName("node", name); err != nil {
		return GraphNodeStatus{}, publicError(err)
	}
	response, err := invoke[pb.ListGraphNodesResponse](ctx, g.client, pb.GraphService_ListGraphNodes_FullMethodName,
		&pb.ListGraphNodesRequest{Name: g.name, Node: name, WithValues: true})
	if err != nil {
		return GraphNodeStatus{}, err
	}
	if len(response.GetNodes()) != 1 {
		return GraphNodeStatus{}, publicError(fault.Internal.Errorf("the answer has %d nodes, not one", len(response.GetNodes())))
	}
	return graphNodeStatus(response.GetNodes()[0]), nil
}

// GraphEventKind says what happened to a claim. More may be added.
type GraphEventKind string

const (
	// GraphEventPlaced is a claim, with LogPlacement.
	GraphEventPlaced GraphEventKind = "placed"
	// GraphEventCopied is a claim with inputs from another device, under [InputWarn].
	GraphEventCopied GraphEventKind = "copied"
	// GraphEventCompleted is a claim that ended in success, with RecordMetadata.
	GraphEventCompleted GraphEventKind = "completed"
	// GraphEventFailed is a claim that ended in Fail or Retry, with RecordMetadata.
	GraphEventFailed GraphEventKind = "failed"
	// GraphEventLost is a claim that ended with its lease or its task, with RecordMetadata.
	GraphEventLost GraphEventKind = "lost"
)

// GraphEvent is something that happened to a claim.
type GraphEvent struct {
	Kind                 GraphEventKind
	Node, Worker, Device string
	Attempt              int
	// Start is when the node was claimed, from the start of the graph, and Duration how long the claim had lasted.
	Start, Duration time.Duration
	Message         string
}

// Events yields what the graph's options had it record, oldest first.
func (g *Graph) Events(ctx context.Context) iter.Seq2[GraphEvent, error] {
	convert := func(e *pb.GraphEvent) GraphEvent {
		return GraphEvent{
			Kind: GraphEventKind(wire.EnumWord(e.GetKind())), Node: e.GetNode(), Worker: e.GetWorker(), Device: e.GetDevice(),
			Attempt: int(e.GetAttempt()), Start: e.GetStart().AsDuration(), Duration: e.GetDuration().AsDuration(), Message: e.GetMessage(),
		}
	}
	return paged(convert, func(token string) ([]*pb.GraphEvent, string, error) {
		response, err := invoke[pb.ListGraphEventsResponse](ctx, g.client, pb.GraphService_ListGraphEvents_FullMethodName,
			&pb.ListGraphEventsRequest{Name: g.name, PageToken: token})
		return response.GetEvents(), response.GetNextPageToken(), err
	})
}
