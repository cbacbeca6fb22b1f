package fsm

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/tensor"
)

const (
	firstGPU  = "/job:worker/task:0/device:GPU:0"
	secondGPU = "/job:worker/task:1/device:GPU:0"
)

func scalarOf[T tensor.Element](value T) *pb.Tensor { return wire.TensorToProto(tensor.Scalar(value)) }

func randomGraphNodes(s *script) []*pb.GraphNode {
	device := func() string { return pick(s, "", "", "", "", "", firstGPU, secondGPU, "sim") }
	return []*pb.GraphNode{
		{Name: "a", Device: device()},
		{Name: "b", Device: device(), Source: "f.py:2"},
		{Name: "s", Kind: pb.GraphNodeKind_GRAPH_NODE_KIND_SWITCH, Inputs: []string{pick(s, "a", "a", "a", "a", "a", "m")}},
		{Name: "c", Inputs: []string{"s:0"}, After: []string{"a", "a", "a", "a", "a", "a", "a", "a", "b"}, Device: device()},
		{Name: "m", Kind: pb.GraphNodeKind_GRAPH_NODE_KIND_MERGE, Inputs: []string{"c", "s:1", "b"}},
	}
}

func randomGraphOptions(s *script) *pb.GraphOptions {
	o := &pb.GraphOptions{
		MaxAttempts: s.Int64N(4), Job: pick(s, "", "j", "j"), SoftPlacement: s.chance(70), InputPolicy: pb.InputPolicy(s.IntN(5)),
		LogPlacement: s.chance(30), RecordMetadata: s.chance(50), Ttl: s.seconds(20, 20),
	}
	if s.chance(25) {
		o.Owner = &pb.TaskID{Job: "j", Name: pick(s, "a", "b")}
	}
	return o
}

// recentClaim returns one of the caller's last few, in the order of their calls.
func recentClaim(s *script) (node string, token uint64) {
	caller := pick(s, s.callers...)
	for number := s.reference.sent[caller]; number > 0; number-- {
		var claim pb.ClaimNodeResponse
		if reply := s.reference.answers[callID{caller, number}]; reply != nil && decodeReply(reply, &claim) == nil && claim.Token != 0 && s.chance(70) {
			return claim.Node.GetName(), claim.Token
		}
	}
	return "a", 0
}

func randomGraphWrite(s *script) proto.Message {
	name := pick(s, "g", "g", "g", "h")
	g, _, err := graphKind.Get(s.reference.state, name)
	switch {
	case s.chance(20):
		return randomGraphSetting(s, name)
	case err != nil && s.chance(50):
		return &pb.CreateGraphRequest{Name: name, Nodes: randomGraphNodes(s), Options: randomGraphOptions(s)}
	case err != nil:
		return &pb.StartStepRequest{Name: name, Function: "f", Options: randomGraphOptions(s), Arguments: []*pb.Tensor{scalarOf("x")}}
	case g.Describe(0).State != pb.GraphState_GRAPH_STATE_RUNNING && s.chance(40):
		return &pb.DeleteGraphRequest{Name: name}
	}
	node, token := recentClaim(s)
	switch roll := s.IntN(100); {
	case roll < 40:
		claim := &pb.ClaimNodeRequest{Name: name, Lease: s.seconds(70, 9), Timeout: s.seconds(20, 3), Worker: pick(s, "", "w")}
		if g.Job() != "" && s.chance(80) {
			claim.Task, claim.Device = &pb.TaskID{Job: "j", Name: pick(s, "a", "b")}, pick(s, "", "", "", firstGPU, "sim")
		}
		return claim
	case roll < 85:
		complete := &pb.CompleteNodeRequest{Name: name, Node: node, Token: token, Values: pick(s, nil, []*pb.Tensor{scalarOf(token)})}
		if node == "s" {
			complete.Branch = new(s.Int64N(2))
		}
		return complete
	}
	return pick[proto.Message](s,
		&pb.FailNodeRequest{Name: name, Node: node, Token: token, Retry: s.chance(80)}, &pb.RenewGraphRequest{Name: name},
		&pb.ExtendClaimRequest{Name: name, Node: node, Token: token, Duration: s.seconds(100, 9)}, &pb.WaitGraphRequest{Name: name})
}

// randomGraphSetting changes what is around a graph: its function, its job and its container.
func randomGraphSetting(s *script, step string) proto.Message {
	id := &pb.TaskID{Job: "j", Name: pick(s, "a", "b"), Incarnation: 1 + s.Uint64N(2)}
	join := &pb.JoinJobRequest{
		Task: id, TaskSpec: &pb.TaskSpec{Devices: []*pb.Device{{Type: "GPU"}}}, JobSpec: &pb.JobSpec{MinSize: 1, MaxSize: 2, LastCall: durationpb.New(0)},
	}
	add, inStep := &pb.AddFunctionRequest{Name: "f", Nodes: randomGraphNodes(s)}, queueOf("q")
	inStep.Step = step
	return pick[proto.Message](s,
		join, join, join, &pb.AddDevicesRequest{Task: id, Devices: []*pb.Device{{Name: "sim"}}},
		pick[proto.Message](s, &pb.EvictTaskRequest{Task: id}, &pb.AbortJobRequest{Job: "j"}, &pb.DeleteJobRequest{Job: "j", Force: true}),
		add, add, pick[proto.Message](s, &pb.RemoveFunctionRequest{Name: "f"}, &pb.DeleteGraphRequest{Name: step}),
		pick[proto.Message](s, inStep, &pb.TakeRequest{Name: "q", Count: 1}),
		&pb.SendTensorRequest{Step: step, Key: "k", Tensor: scalarOf(true)}, &pb.ReceiveTensorRequest{Step: step, Key: "k"},
		pick[proto.Message](s, &pb.AbortRendezvousRequest{Step: step}, &pb.ResetRendezvousRequest{Step: step}))
}
