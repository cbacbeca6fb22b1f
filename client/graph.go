package client

import (
	"context"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/tensor"
)

// Graph is one run over a set of nodes: the cluster decides which may start, and workers claim them.
// A step is a Graph that runs a function. Whatever is made with a graph's name as its step goes with it.
//
// A Graph is only a name on a Client, and is safe for concurrent use. Its calls fail with
// [ErrNotFound] while no graph has that name.
type Graph struct {
	client *Client
	name   string
}

// GraphNodeKind says when a node is live. A dead node never runs, and all its outputs are dead.
type GraphNodeKind string

const (
	// TaskNode waits for all its inputs, and is dead if any is. It is the default.
	TaskNode GraphNodeKind = "task"
	// SwitchNode is a task with one input and two outputs, of which only the branch that it takes is live.
	SwitchNode GraphNodeKind = "switch"
	// MergeNode waits for the nodes that it comes after, live or dead, and runs once on its first live
	// input. It is dead if all its inputs are.
	MergeNode GraphNodeKind = "merge"
)

// GraphNode defines a node. Its JSON form is the one that the command line reads.
type GraphNode struct {
	// Name has no colon.
	Name string        `json:"name"`
	Kind GraphNodeKind `json:"kind,omitempty"`
	// Inputs are data edges: the name of a node, or for a switch "NAME:0" or "NAME:1".
	Inputs []string `json:"inputs,omitempty"`
	// After names the nodes of its control edges, which carry no values.
	After []string `json:"after,omitempty"`
	// Op tells the worker what to do. The cluster does not read it.
	Op string `json:"op,omitempty"`
	// Device is the [Device].Name of one in the graph's job. Only the task that has it can claim the node.
	Device string `json:"device,omitempty"`
	// Source is where the node was defined, such as "train.go:41". Errors quote it.
	Source string `json:"source,omitempty"`
}

func graphNode(n *pb.GraphNode) GraphNode {
	return GraphNode{
		Name: n.GetName(), Kind: GraphNodeKind(wire.EnumWord(n.GetKind())), Inputs: n.GetInputs(), After: n.GetAfter(),
		Op: n.GetOp(), Device: n.GetDevice(), Source: n.GetSource(),
	}
}

func graphNodesToProto(nodes []GraphNode) ([]*pb.GraphNode, error) {
	messages := make([]*pb.GraphNode, len(nodes))
	for i, n := range nodes {
		kind, err := wire.ParseEnumWord[pb.GraphNodeKind]("kind", string(n.Kind))
		if err != nil && n.Source != "" {
			return nil, publicError(fault.Invalid.Errorf("node %.300q (defined at %.300q): %v", n.Name, n.Source, err))
		} else if err != nil {
			return nil, publicError(fault.Invalid.Errorf("node %.300q: %v", n.Name, err))
		}
		if n.Kind == TaskNode {
			kind = 0 // the default, which counts against no limit of a request
		}
		messages[i] = &pb.GraphNode{Name: n.Name, Kind: kind, Inputs: n.Inputs, After: n.After, Op: n.Op, Device: n.Device, Source: n.Source}
	}
	return messages, nil
}

// InputPolicy says what happens when a node is claimed with an input that was made on another device.
// A refusal fails the node, and so the graph.
type InputPolicy string

const (
	// InputSilent allows it, and is the default.
	InputSilent InputPolicy = "silent"
	// InputWarn allows it, and records a [GraphEventCopied].
	InputWarn InputPolicy = "warn"
	// InputExplicit refuses it.
	InputExplicit InputPolicy = "explicit"
	// InputSilentForInt32 refuses it unless its tensors are all int32.
	InputSilentForInt32 InputPolicy = "silent_for_int32"
)

// GraphOptions are fixed when a graph starts. The zero value is a graph that any worker may serve, and
// that lasts until it is deleted.
type GraphOptions struct {
	// Arguments are given to every claim. They are limited as a node's values are. [GraphInfo] leaves them out.
	Arguments []tensor.Tensor
	// MaxAttempts is how often a node may be claimed before it fails for good. The default is 3.
	MaxAttempts int
	// Job is the one whose tasks and devices run the nodes, by default the owner's. The graph goes with it.
	Job string
	// Owner is a task whose end deletes the graph.
	Owner *Task
	// TTL deletes the graph this long after its start or the last [Graph.Renew].
	TTL time.Duration
	// SoftPlacement lets any worker claim a node whose device no live task has.
	SoftPlacement bool
	InputPolicy   InputPolicy
	// LogPlacement records a [GraphEventPlaced] for each claim.
	LogPlacement bool
	// RecordMetadata records who ran each node when; see [Graph.WriteTrace].
	RecordMetadata bool
}

func (o GraphOptions) proto() (*pb.GraphOptions, error) {
	policy, err := wire.ParseEnumWord[pb.InputPolicy]("input policy", string(o.InputPolicy))
	return &pb.GraphOptions{
		MaxAttempts: int64(o.MaxAttempts), Job: o.Job, Owner: o.Owner.optionalID(), Ttl: wire.OptionalDuration(o.TTL),
		SoftPlacement: o.SoftPlacement, InputPolicy: policy, LogPlacement: o.LogPlacement, RecordMetadata: o.RecordMetadata,
	}, publicError(err)
}

func (t *Task) optionalID() *pb.TaskID {
	if t == nil {
		return nil
	}
	return t.id
}

// CreateGraph starts a run over nodes, which may be in any order. It fails with [ErrExists] if the name is
// taken, and with [ErrInvalid], naming the node, for a cycle or an unknown input.
func (c *Client) CreateGraph(ctx context.Context, name string, nodes []GraphNode, options GraphOptions) (_ *Graph, err error) {
	request := &pb.CreateGraphRequest{Name: name, Arguments: convertAll(options.Arguments, wire.TensorToProto)}
	if request.Nodes, err = graphNodesToProto(nodes); err != nil {
		return nil, err
	}
	if request.Options, err = options.proto(); err != nil {
		return nil, err
	}
	if _, err := invoke[pb.CreateGraphResponse](ctx, c, pb.GraphService_CreateGraph_FullMethodName, request); err != nil {
		return nil, err
	}
	return c.Graph(name), nil
}

// StartStep is CreateGraph for the nodes of a function. It shares their layout, so a loop of steps pays
// for that once. [Graph.Delete] ends the step.
func (c *Client) StartStep(ctx context.Context, name, function string, options GraphOptions) (_ *Graph, err error) {
	request := &pb.StartStepRequest{Name: name, Function: function, Arguments: convertAll(options.Arguments, wire.TensorToProto)}
	if request.Options, err = options.proto(); err != nil {
		return nil, err
	}
	if _, err := invoke[pb.StartStepResponse](ctx, c, pb.GraphService_StartStep_FullMethodName, request); err != nil {
		return nil, err
	}
	return c.Graph(name), nil
}

// Graph returns the graph or step of that name, without asking whether it exists.
func (c *Client) Graph(name string) *Graph { return &Graph{client: c, name: name} }

// Name returns the graph's name.
func (g *Graph) Name() string { return g.name }

// AwaitStart waits until there is a graph of this name. One that has ended leaves no trace, so it waits
// for that as for one yet to start. Workers that may miss a step of a loop should watch a variable that
// names the present one instead.
func (g *Graph) AwaitStart(ctx context.Context) error {
	_, err := invoke[pb.GetGraphResponse](ctx, g.client, pb.GraphService_GetGraph_FullMethodName, &pb.GetGraphRequest{Name: g.name, Wait: true})
	return err
}

// Wait returns once no node is started and no other can start. If one has failed, it returns the first
// failure, which is [ErrGraphFailed].
func (g *Graph) Wait(ctx context.Context) error {
	_, err := invoke[pb.WaitGraphResponse](ctx, g.client, pb.GraphService_WaitGraph_FullMethodName, &pb.WaitGraphRequest{Name: g.name})
	return err
}

// Renew starts the graph's TTL afresh.
func (g *Graph) Renew(ctx context.Context) error {
	_, err := invoke[pb.RenewGraphResponse](ctx, g.client, pb.GraphService_RenewGraph_FullMethodName, &pb.RenewGraphRequest{Name: g.name})
	return err
}

// Delete removes the graph, or ends the step, with all that was made in it. The calls that wait on any
// of that fail with [ErrDeleted].
func (g *Graph) Delete(ctx context.Context) error {
	_, err := invoke[pb.DeleteGraphResponse](ctx, g.client, pb.GraphService_DeleteGraph_FullMethodName, &pb.DeleteGraphRequest{Name: g.name})
	return err
}

// Rendezvous returns the graph's own, whose keys go with it.
func (g *Graph) Rendezvous() *Rendezvous { return &Rendezvous{client: g.client, step: g.name} }

// RegisterDevice gives the task a custom device, which nodes can ask for by this name. It fails with
// [ErrExists] if a live task of the job has one of that name.
func (t *Task) RegisterDevice(ctx context.Context, name string) error {
	if err := wire.CheckName("custom device", name); err != nil {
		return publicError(err)
	}
	return t.AddDevices(ctx, Device{Name: name})
}
