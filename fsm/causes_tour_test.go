package fsm

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
)

// tour brings about every cause that jobs and graphs keep. No text that it supplies has a space.
type tour struct {
	*rig
	caller uint64
	// look is called after each step.
	look func()
}

func (u *tour) do(requests ...proto.Message) {
	u.t.Helper()
	for _, request := range requests {
		u.rig.do(u.caller, request)
		u.look()
	}
}

func (u *tour) pass(d time.Duration) {
	u.rig.pass(d, u.caller)
	u.look()
}

func taskOf(job, name string) *pb.TaskID { return &pb.TaskID{Job: job, Name: name, Incarnation: 1} }

// join lets the job form afterwards, if it can.
func (u *tour) join(job string, spec *pb.JobSpec, names ...string) {
	u.t.Helper()
	for _, name := range names {
		u.do(&pb.JoinJobRequest{Task: taskOf(job, name), JobSpec: spec})
	}
	u.pass(time.Second)
}

func (u *tour) generation() uint64 { return u.state.lastGeneration }

func (u *tour) all() {
	u.failures()
	u.departures()
	u.shortages()
	u.graphs()
	u.Recover(u.Index(), 1<<40, 4)
	u.look()
}

func (u *tour) failures() {
	spec := &pb.JobSpec{MinSize: 2, MaxRestarts: 1}
	u.do(&pb.JoinJobRequest{Task: taskOf("f", "a"), JobSpec: spec, TaskSpec: &pb.TaskSpec{Host: "h"}})
	u.join("f", spec, "b", "c")
	u.do(&pb.ReportErrorRequest{Task: taskOf("f", "a"), Generation: u.generation(), Message: "100%"},
		&pb.AbortRendezvousRequest{Store: &pb.StoreID{Job: "f"}, Reason: "enough"},
		&pb.FailTaskRequest{Task: taskOf("f", "a"), Generation: u.generation(), Failure: &pb.Failure{ExitStatus: 3, Message: "boom"}},
		&pb.EvictTaskRequest{Task: taskOf("f", "b"), Reason: "stuck"})
	for range 2 {
		u.pass(time.Second)
		u.do(&pb.FailTaskRequest{Task: taskOf("f", "c"), Generation: u.generation()})
		u.pass(time.Second)
		u.pass(time.Minute)
	}
	u.join("f", &pb.JobSpec{MinSize: 1}, "d")
	u.do(&pb.EvictTaskRequest{Task: taskOf("f", "d")})
	u.join("f", &pb.JobSpec{MinSize: 3}, "e")
	u.do(&pb.AbortJobRequest{Job: "f", Reason: "enough"})
	u.join("r", &pb.JobSpec{MinSize: 2, Recoverable: true}, "a", "b")
	u.do(&pb.FailTaskRequest{Task: taskOf("r", "a"), Generation: u.generation()}, &pb.FinishTaskRequest{Task: taskOf("r", "b"), Generation: u.generation()})
}

func (u *tour) departures() {
	none := durationpb.New(0)
	spec := &pb.JobSpec{MinSize: 1, MaxSize: 12, LastCall: none, GrowthCooldown: durationpb.New(time.Second), DrainGrace: durationpb.New(time.Second)}
	u.join("d", spec, "a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "spare")
	u.do(&pb.DrainTaskRequest{Task: taskOf("d", "spare")}, &pb.DrainTaskRequest{Task: taskOf("d", "a")}, &pb.DrainTaskRequest{Task: taskOf("d", "b")},
		&pb.LeaveJobRequest{Task: taskOf("d", "a")})
	u.pass(time.Second)
	u.do(&pb.LeaveJobRequest{Task: taskOf("d", "c"), Replace: true}, &pb.JoinJobRequest{Task: &pb.TaskID{Job: "d", Name: "d", Incarnation: 2}})
	u.pass(time.Second)
	u.join("l", &pb.JobSpec{MinSize: 2}, "a", "b")
	u.do(&pb.LeaveJobRequest{Task: taskOf("l", "a")}, &pb.EvictTaskRequest{Task: taskOf("l", "b")})
}

func (u *tour) shortages() {
	spec := &pb.JobSpec{Roles: []*pb.Role{{Name: "worker", Size: 12}}, FormTimeout: durationpb.New(time.Second)}
	for rank := range int64(2) {
		u.do(&pb.JoinJobRequest{Task: taskOf("s", fmt.Sprint("t", rank)), JobSpec: spec, TaskSpec: &pb.TaskSpec{Rank: &rank}})
	}
	u.do(&pb.EvictTaskRequest{Task: taskOf("s", "t0")})
	u.pass(time.Second)
}

func (u *tour) claim(graph string, task *pb.TaskID) *pb.ClaimNodeResponse {
	u.t.Helper()
	var claim pb.ClaimNodeResponse
	if err := u.outcome(u.start(u.caller, &pb.ClaimNodeRequest{Name: graph, Task: task}), &claim); err != nil {
		u.t.Fatal(err)
	}
	u.look()
	return &claim
}

func (u *tour) graphs() {
	a, b := taskOf("j", "a"), taskOf("j", "b")
	for _, id := range []*pb.TaskID{a, b} {
		u.do(&pb.JoinJobRequest{Task: id, JobSpec: &pb.JobSpec{MinSize: 2}, TaskSpec: &pb.TaskSpec{Devices: []*pb.Device{{Name: "dev-" + id.Name}}}})
	}
	large := &pb.Tensor{Dtype: pb.DType_D_TYPE_UINT8, Shape: []int64{64 << 10}, Data: make([]byte, 64<<10)}
	for i, c := range []struct {
		policy pb.InputPolicy
		inputs int
	}{{pb.InputPolicy_INPUT_POLICY_WARN, 2}, {pb.InputPolicy_INPUT_POLICY_EXPLICIT, 1}, {pb.InputPolicy_INPUT_POLICY_SILENT_FOR_INT32, 1}, {inputs: 513}} {
		name, last := fmt.Sprint("policy", i), &pb.GraphNode{Name: "y"}
		for range c.inputs {
			last.Inputs = append(last.Inputs, "x")
		}
		options := &pb.GraphOptions{Job: "j", InputPolicy: c.policy, LogPlacement: true, SoftPlacement: true}
		u.do(&pb.CreateGraphRequest{Name: name, Options: options, Nodes: []*pb.GraphNode{{Name: "x", Device: "/job:none/task:0/device:GPU:0"}, last}})
		u.do(&pb.CompleteNodeRequest{Name: name, Node: "x", Token: u.claim(name, a).Token, Values: []*pb.Tensor{large}})
		u.start(u.caller, &pb.ClaimNodeRequest{Name: name, Task: b})
		u.look()
	}
	u.do(&pb.CreateGraphRequest{Name: "g", Options: &pb.GraphOptions{Job: "j", RecordMetadata: true, LogPlacement: true}, Nodes: []*pb.GraphNode{{Name: "x"}}},
		&pb.AbortRendezvousRequest{Step: "g"})
	u.do(&pb.FailNodeRequest{Name: "g", Node: "x", Token: u.claim("g", nil).Token, Retry: true})
	u.claim("g", nil)
	u.pass(time.Minute)
	u.claim("g", b)
	u.do(&pb.EvictTaskRequest{Task: b}, &pb.CreateGraphRequest{Name: "placed", Options: &pb.GraphOptions{Job: "j"}, Nodes: []*pb.GraphNode{{Name: "x", Device: "dev-a"}}},
		&pb.AbortJobRequest{Job: "j"})
}
