package cluster

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/cluster/replog"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/fsm/ops"
	"github.com/dfnode/dfnode/internal/rpc/caller"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/wait"
)

// stallingState holds up commits as a hung disk does, while the node goes on leading.
type stallingState struct {
	machineState
	stall *sync.Mutex
}

func (s stallingState) Apply(index, term uint64, data []byte) (any, error) {
	s.stall.Lock()
	defer s.stall.Unlock()
	return s.machineState.Apply(index, term, data)
}

// https://github.com/etcd-io/etcd/issues/15247
func TestALeaderStuckInACommitEvictsNoLiveTask(t *testing.T) {
	t.Parallel()
	const timeout = 4 * time.Second
	ctx, cancel := context.WithTimeout(t.Context(), rigPatience)
	defer cancel()
	machine, stall := ops.NewMachine(), &sync.Mutex{}
	n, err := newNode(newRigNode(t, "n1").conf, machine)
	if err == nil {
		err = n.start(stallingState{machineState{machine, n.audit}, stall}, n.serveTerm)
	}
	if err != nil {
		t.Fatal(err)
	}
	defer n.Close()
	c := caller.New(func(ctx context.Context, _ func(error)) (wire.Stream, error) {
		for wait.For(ctx, replog.ProgressPoll) {
			if session, serving := n.Service.OpenSession(ctx, ""); serving {
				return session, nil
			}
		}
		return nil, ctx.Err()
	}, slog.New(slog.DiscardHandler))
	defer c.Close()
	join := func(name string) *pb.TaskID {
		id := &pb.TaskID{Job: "j", Name: name, Incarnation: 1}
		request := &pb.JoinJobRequest{Task: id, JobSpec: &pb.JobSpec{MinSize: 1, LivenessTimeout: durationpb.New(timeout)}}
		if err := c.Invoke(ctx, pb.JobService_JoinJob_FullMethodName, request, &pb.JoinJobResponse{}); err != nil {
			t.Fatal(err)
		}
		return id
	}

	live := join("live")
	stall.Lock()
	time.AfterFunc(timeout+time.Second, stall.Unlock)
	join("witness") // the task sends nothing during the stall, as if its heartbeats were stuck too
	for slices.ContainsFunc(machine.LiveTasks(), func(task fsm.LiveTask) bool { return task.Name == "witness" }) {
		var response pb.HeartbeatResponse
		err := c.Invoke(ctx, pb.LivenessService_Heartbeat_FullMethodName, &pb.HeartbeatRequest{Tasks: []*pb.TaskID{live}, Hold: true}, &response)
		if err != nil || len(response.Gone) > 0 {
			t.Fatalf("got %v and %v", &response, err)
		}
	}
	if tasks := machine.LiveTasks(); len(tasks) != 1 {
		t.Fatalf("the live tasks are %v", tasks)
	}
}
