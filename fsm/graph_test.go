package fsm

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

func (r *rig) claimed(id callID, node, device string) uint64 {
	r.t.Helper()
	var claim pb.ClaimNodeResponse
	if err := r.outcome(id, &claim); err != nil || claim.Node.Name != node || claim.Device != device {
		r.t.Fatalf("call %v got %v, %v; want node %q on device %q", id, &claim, err, node, device)
	}
	return claim.Token
}

// layeredNodes returns layers of a hundred, in which each node takes two of the layer before.
func layeredNodes(count int) []*pb.GraphNode {
	const width = 100
	nodes := make([]*pb.GraphNode, count)
	for i := range nodes {
		if nodes[i] = (&pb.GraphNode{Name: fmt.Sprint("n", i)}); i >= width {
			nodes[i].Inputs = []string{nodes[i-width].Name, nodes[i-width-i%width+(i+1)%width].Name}
		}
	}
	return nodes
}

func TestStepsShareALayoutThatOutlivesItsFunction(t *testing.T) {
	const nodes, steps = 2000, 10
	r := newRig(t)
	caller := r.register()
	r.do(caller, &pb.AddFunctionRequest{Name: "f", Nodes: layeredNodes(nodes)})
	r.fails(r.start(caller, &pb.AddFunctionRequest{Name: "f"}), fault.Exists, `function "f"`)
	layout, saved := r.Size(), len(r.snapshot())
	for i := range steps {
		r.do(caller, &pb.StartStepRequest{Name: fmt.Sprint(i), Function: "f"})
	}
	r.do(caller, &pb.RemoveFunctionRequest{Name: "f"})
	r.restart()
	first, _, _ := graphKind.Get(r.state, "0")
	last, _, _ := graphKind.Get(r.state, "9")
	if grown := r.Size() - layout; first.Layout() != last.Layout() || grown < 0 || grown > steps*(nodes+5000) || len(r.snapshot())-saved > steps*(nodes+500) {
		t.Errorf("the state grew from %d to %d bytes, and its snapshot from %d to %d", layout, r.Size(), saved, len(r.snapshot()))
	}
	r.claimed(r.start(caller, &pb.ClaimNodeRequest{Name: "9"}), "n0", "")
	for i := range steps {
		r.do(caller, &pb.DeleteGraphRequest{Name: fmt.Sprint(i)})
	}
	if r.submit(&statepb.Submission{Caller: caller, Unregister: true}); r.Size() != 0 {
		t.Errorf("%d bytes are left", r.Size())
	}
}

// withGPUs has a job "j" whose tasks "a" and "b" have one each.
func withGPUs(t testing.TB, recoverable bool) (r *rig, caller uint64) {
	r = newRig(t)
	caller = r.register()
	for rank, name := range []string{"a", "b"} {
		r.do(caller, joinWithGPU(name, 1, int64(rank), recoverable))
	}
	return r, caller
}

func joinWithGPU(name string, incarnation uint64, rank int64, recoverable bool) *pb.JoinJobRequest {
	return &pb.JoinJobRequest{
		Task: &pb.TaskID{Job: "j", Name: name, Incarnation: incarnation}, JobSpec: &pb.JobSpec{MinSize: 2, Recoverable: recoverable},
		TaskSpec: &pb.TaskSpec{Rank: &rank, Devices: []*pb.Device{{Type: "GPU"}}},
	}
}

func claimAs(task string) *pb.ClaimNodeRequest {
	return &pb.ClaimNodeRequest{Name: "g", Task: &pb.TaskID{Job: "j", Name: task}}
}

func placedOn(device string, options *pb.GraphOptions) *pb.CreateGraphRequest {
	return &pb.CreateGraphRequest{Name: "g", Nodes: []*pb.GraphNode{{Name: "x", Device: device, Source: "f.py:3"}}, Options: options}
}

func TestWhatIsMadeInAStepGoesWithIt(t *testing.T) {
	owner := &pb.TaskID{Job: "j", Name: "a"}
	for name, end := range map[string]proto.Message{
		"it is ended":           &pb.DeleteGraphRequest{Name: "g"},
		"its owner is evicted":  &pb.EvictTaskRequest{Task: owner},
		"its owner is replaced": joinWithGPU("a", 2, 0, false),
		"its job is aborted":    &pb.AbortJobRequest{Job: "j"},
		"its job is deleted":    &pb.DeleteJobRequest{Job: "j", Force: true},
		"its ttl runs out":      nil,
	} {
		t.Run(name, func(t *testing.T) {
			r, caller := withGPUs(t, false)
			barrier, outside := queueOf("q"), queueOf("outside")
			r.do(caller, outside)
			barrier.Step, outside.Step = "g", "g"
			r.fails(r.start(caller, barrier), fault.NotFound, `step "g"`)
			r.do(caller, placedOn("", &pb.GraphOptions{Owner: owner, Ttl: durationpb.New(3 * time.Second)}))
			r.fails(r.start(caller, outside), fault.Exists, "not made in step")
			r.do(caller, barrier)
			r.do(caller, &pb.ReserveListRequest{Name: "l", Element: barrier.Components[0], Capacity: 1, Step: "g"})
			r.do(caller, &pb.SendTensorRequest{Step: "g", Key: "sent", Tensor: scalarOf(true)})
			waits := []callID{
				r.start(caller, takeOf(1)), r.start(caller, &pb.ReceiveTensorRequest{Step: "g", Key: "k"}), r.start(caller, &pb.WaitGraphRequest{Name: "g"}),
			}
			r.pass(2*time.Second, caller)
			r.do(caller, &pb.RenewGraphRequest{Name: "g"})
			r.pass(2*time.Second, caller)
			r.restart()
			if r.waits(waits[2]); end != nil {
				r.do(caller, end)
			} else {
				r.pass(time.Second, caller)
			}
			for _, id := range waits {
				r.fails(id, fault.Deleted, "deleted")
			}
			if left := slices.DeleteFunc(r.state.objects.Keys(), func(key string) bool { return key == jobKind.Key("j") }); len(left) != 1 {
				t.Errorf("%q are left, want only the barrier from outside", left)
			}
		})
	}
}

func TestAPlacedNodeWaitsForTheTaskThatHasItsDevice(t *testing.T) {
	r, caller := withGPUs(t, false)
	r.fails(r.start(caller, placedOn(secondGPU, nil)), fault.Precondition, "has no job")
	r.fails(r.start(caller, placedOn("/job:worker/task:2/device:GPU:0", &pb.GraphOptions{Job: "j"})), fault.Precondition, `"f.py:3"`)
	r.do(caller, placedOn(secondGPU, &pb.GraphOptions{Job: "j"}))
	others := []callID{r.start(caller, claimAs("a")), r.start(caller, &pb.ClaimNodeRequest{Name: "g"})}
	stale := r.claimed(r.start(caller, claimAs("b")), "x", secondGPU)
	second := r.start(caller, claimAs("b"))
	r.do(caller, &pb.EvictTaskRequest{Task: &pb.TaskID{Job: "j", Name: "b"}})
	r.fails(second, fault.Evicted, "evicted")
	r.fails(r.start(caller, &pb.CompleteNodeRequest{Name: "g", Node: "x", Token: stale}), fault.LeaseLost, "ready")
	r.do(caller, joinWithGPU("c", 1, 1, false))
	successor := r.start(caller, claimAs("c"))
	r.waits(successor)
	r.restart()
	r.pass(time.Second, caller)
	r.do(caller, &pb.CompleteNodeRequest{Name: "g", Node: "x", Token: r.claimed(successor, "x", secondGPU)})
	for _, id := range others {
		r.fails(id, fault.Drained, "done")
	}
}

func TestANodeWhoseDeviceIsGoneForGoodFallsBackOrFails(t *testing.T) {
	for _, soft := range []bool{true, false} {
		r, caller := withGPUs(t, true)
		r.do(caller, placedOn(secondGPU, &pb.GraphOptions{Job: "j", SoftPlacement: soft, LogPlacement: true}))
		other := r.start(caller, claimAs("a"))
		r.waits(other)
		if r.do(caller, &pb.EvictTaskRequest{Task: &pb.TaskID{Job: "j", Name: "b"}}); !soft {
			r.fails(other, fault.GraphFailed, "soft placement is off")
			continue
		}
		r.claimed(other, "x", firstGPU)
		var log pb.ListGraphEventsResponse
		must(0, r.query(&pb.ListGraphEventsRequest{Name: "g"}, &log))
		if want := fmt.Sprintf("placed on device %q in place of %q", firstGPU, secondGPU); len(log.Events) != 1 || log.Events[0].Message != want {
			t.Errorf("the log is %v", &log)
		}
	}
}

func TestACustomDeviceBelongsToOneLiveTask(t *testing.T) {
	r, caller := withGPUs(t, false)
	register := func(task, name string) *pb.AddDevicesRequest {
		return &pb.AddDevicesRequest{Task: &pb.TaskID{Job: "j", Name: task, Incarnation: 1}, Devices: []*pb.Device{{Name: name}}}
	}
	r.fails(r.start(caller, placedOn("sim", &pb.GraphOptions{Job: "j"})), fault.Precondition, `device "sim"`)
	r.fails(r.start(caller, register("a", secondGPU)), fault.Invalid, "slash")
	r.do(caller, register("a", "sim"))
	r.restart()
	joiner := joinWithGPU("c", 1, 0, false)
	joiner.TaskSpec = &pb.TaskSpec{Devices: []*pb.Device{{Name: "sim"}}}
	for _, again := range []proto.Message{register("a", "sim"), register("b", "sim"), joiner} {
		r.fails(r.start(caller, again), fault.Exists, `"sim"`)
	}
	r.do(caller, placedOn("sim", &pb.GraphOptions{Job: "j"}))
	borrowed := claimAs("b")
	borrowed.Device = "sim"
	r.fails(r.start(caller, borrowed), fault.Precondition, "has no device")
	waiting := r.start(caller, claimAs("b"))
	r.do(caller, &pb.EvictTaskRequest{Task: &pb.TaskID{Job: "j", Name: "a"}})
	r.waits(waiting)
	r.do(caller, register("b", "sim"))
	r.claimed(waiting, "x", "sim")
}

func TestATokenFitsNeitherALaterGraphOfItsNameNorARestoredOne(t *testing.T) {
	r := newRig(t)
	caller := r.register()
	r.do(caller, placedOn("", nil))
	first := r.claimed(r.start(caller, &pb.ClaimNodeRequest{Name: "g"}), "x", "")
	r.do(caller, &pb.DeleteGraphRequest{Name: "g"})
	r.do(caller, placedOn("", &pb.GraphOptions{MaxAttempts: 1}))
	second := r.claimed(r.start(caller, &pb.ClaimNodeRequest{Name: "g"}), "x", "")
	restore := &Tx{State: r.state, result: &Result{}}
	must(graphKind.Edit(restore, "g")).AfterRestore(restore)
	restore.Settle()
	if third := r.claimed(r.start(caller, &pb.ClaimNodeRequest{Name: "g"}), "x", ""); first >= second || second >= third {
		t.Errorf("the tokens are %d, %d and %d", first, second, third)
	}
}

// BenchmarkGraph is the state machine's share of a node: its part of the definition, a claim and a
// completion, each in an entry of its own, with a snapshot's view taken now and then.
func BenchmarkGraph(b *testing.B) {
	for _, count := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint("nodes=", count), func(b *testing.B) {
			r, create := newRig(b), &pb.CreateGraphRequest{Name: "g", Nodes: layeredNodes(count)}
			caller := r.register()
			call := func(method string, request, response proto.Message) {
				r.sent[caller]++
				id := callID{caller, r.sent[caller]}
				r.submit(&statepb.Submission{
					Caller: caller, Confirm: []*pb.NumberRange{{First: 1, Last: id.number - 1}},
					Writes: []*pb.Call{{Number: id.number, Method: method, Request: must(proto.Marshal(request))}},
				})
				must(0, r.outcome(id, response))
				delete(r.answers, id)
			}
			for b.Loop() {
				call(pb.GraphService_CreateGraph_FullMethodName, create, nil)
				for i := range count {
					var claim pb.ClaimNodeResponse
					call(pb.GraphService_ClaimNode_FullMethodName, &pb.ClaimNodeRequest{Name: "g"}, &claim)
					call(pb.GraphService_CompleteNode_FullMethodName,
						&pb.CompleteNodeRequest{Name: "g", Node: claim.Node.Name, Token: claim.Token, Values: []*pb.Tensor{scalarOf(claim.Token)}}, nil)
					if i%1000 == 0 {
						r.Freeze()
					}
				}
				call(pb.GraphService_WaitGraph_FullMethodName, &pb.WaitGraphRequest{Name: "g"}, nil)
				call(pb.GraphService_DeleteGraph_FullMethodName, &pb.DeleteGraphRequest{Name: "g"}, nil)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/node")
		})
	}
}
