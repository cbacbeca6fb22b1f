package fsm

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

const testLimit = 1 << 20

func limited(limits *pb.Limits) *pb.SetLimitsRequest { return &pb.SetLimitsRequest{Limits: limits} }

func barrierOf(name string, components int) *pb.CreateBarrierRequest {
	b := queueOf(name)
	for len(b.Components) < components {
		b.Components = append(b.Components, b.Components[0])
	}
	return b
}

func keysFrom(first, count int) (keys []string) {
	for i := range count {
		keys = append(keys, fmt.Sprintf("%07d", first+i))
	}
	return keys
}

// untilRefused repeats a write, confirming each, and returns how many went through.
func (r *rig) untilRefused(caller uint64, write func(i int) proto.Message) int {
	r.t.Helper()
	for i := range 100_000 {
		id := r.start(caller, write(i))
		r.submit(&statepb.Submission{Caller: caller, Confirm: []*pb.NumberRange{{First: id.number, Last: id.number}}})
		if r.answers[id] != nil && r.outcome(id, nil) != nil {
			r.fails(id, fault.Limit, "max_state_bytes")
			return i
		}
	}
	r.t.Fatal("nothing was refused")
	return 0
}

// fill gives a new barrier incomplete keys until the state has room for no more, and returns their number.
func (r *rig) fill(caller uint64, components int) (keys int) {
	r.t.Helper()
	r.do(caller, limited(&pb.Limits{MaxStateBytes: testLimit}))
	r.do(caller, barrierOf("full", components))
	for _, batch := range []int{500, 20, 1} {
		keys += batch * r.untilRefused(caller, func(i int) proto.Message { return insertInto("full", 0, keysFrom(keys+i*batch, batch)...) })
	}
	return keys
}

func TestWritesCountByWhatTheyAdd(t *testing.T) {
	for name, write := range map[string]func(i int) proto.Message{
		"inserts": func(i int) proto.Message { return insertInto("wide", 0, keysFrom(200*i, 200)...) },
		"updates": func(i int) proto.Message {
			update := &pb.UpdateStoreRequest{Store: &pb.StoreID{Job: "j"}}
			for _, key := range keysFrom(3000*i, 3000) {
				update.Operations = append(update.Operations, &pb.StoreOperation{Action: pb.StoreAction_STORE_ACTION_SET, Key: key})
			}
			return update
		},
		"arrivals": func(i int) proto.Message {
			return &pb.ArriveRequest{Point: &pb.SyncPointID{Name: fmt.Sprint(i)}, Id: "0000000", Among: keysFrom(0, 4000)}
		},
	} {
		r := newRig(t)
		caller := r.register()
		r.do(caller, limited(&pb.Limits{MaxStateBytes: testLimit}))
		r.do(caller, barrierOf("wide", 32))
		if passed := r.untilRefused(caller, write); passed == 0 || r.state.bytes > testLimit {
			t.Errorf("%d %s made a state of %d bytes", passed, name, r.state.bytes)
		}
	}
}

func TestAnInsertThatWaitedCountsWhenItPasses(t *testing.T) {
	r := newRig(t)
	caller, wide := r.register(), barrierOf("q", 32)
	wide.Options = &pb.BarrierOptions{Capacity: 1}
	r.do(caller, wide)
	r.do(caller, limited(&pb.Limits{MaxStateBytes: testLimit}))
	for component := range int64(32) {
		r.do(caller, insertInto("q", component, "first"))
	}
	fits, surplus := r.start(caller, insertInto("q", 0, keysFrom(0, 200)...)), r.start(caller, insertInto("q", 0, keysFrom(200, 200)...))
	r.waits(surplus)
	r.took(r.start(caller, takeOf(1)), "first")
	r.fails(surplus, fault.Limit, "max_state_bytes")
	if err := r.outcome(fits, nil); err != nil || r.barrier("q").Incomplete != 200 {
		t.Fatalf("the first insert got %v, and left %v", err, r.barrier("q"))
	}
}

func TestAFullClusterCanBeDrainedByCompletingItsKeys(t *testing.T) {
	r := newRig(t)
	caller := r.register()
	keys := keysFrom(0, r.fill(caller, 3))
	r.do(caller, insertInto("full", 1, keys...))
	r.do(caller, insertInto("full", 2, keys...))
	r.took(r.start(caller, &pb.TakeRequest{Name: "full", Count: int64(len(keys))}), keys...)
	r.do(caller, insertInto("full", 0, "new"))
}

func joinOf(job, name string) *pb.JoinJobRequest {
	return &pb.JoinJobRequest{Task: &pb.TaskID{Job: job, Name: name, Incarnation: 1}, JobSpec: &pb.JobSpec{MinSize: 2}}
}

func setIn(job string, i, bytes int) proto.Message {
	return &pb.SetKeyRequest{Store: &pb.StoreID{Job: job}, Key: fmt.Sprint(i), Value: []byte(strings.Repeat("v", bytes))}
}

func TestARunningJobOutlastsEveryLimitThatOthersReach(t *testing.T) {
	r, caller := withRunningJob(t)
	r.do(caller, joinOf("greedy", "a"))
	r.fill(caller, 2)
	r.do(caller, limited(&pb.Limits{MaxObjects: 1, MaxWaits: 1, MaxCallers: leastCallers}))
	for range leastCallers {
		r.register()
	}
	r.untilRefused(caller, func(i int) proto.Message { return setIn("greedy", i, 1000) })
	if r.state.bytes > WithReserve(testLimit) {
		t.Fatalf("the state has %d bytes", r.state.bytes)
	}
	r.restart()

	command := r.register()
	r.fails(r.start(command, setIn("idle", 0, 1)), fault.Limit, "max_callers")
	r.fails(r.start(caller, joinOf("new", "a")), fault.Limit, "max_state_bytes")
	r.do(command, setIn("j", 0, 1000))
	r.waits(r.start(command, &pb.ArriveRequest{Point: &pb.SyncPointID{Name: "another", Job: "j", Generation: 1}, Id: "b"}))
	r.do(command, joinOf("j", "replacement"))
	r.do(command, joinOf("j/jax-1", "0"))
}

func TestAFailureForWantOfRoomSpendsNoRestart(t *testing.T) {
	for _, full := range []bool{false, true} {
		r, caller := withRunningJob(t)
		if r.do(caller, limited(&pb.Limits{MaxStateBytes: testLimit})); full {
			r.untilRefused(caller, func(i int) proto.Message { return setIn("j", i, 500) })
		}
		r.do(caller, &pb.FailTaskRequest{Task: joinOf("j", "a").Task, Generation: 1, Failure: &pb.Failure{ExitStatus: 1}})
		var got pb.GetJobResponse
		if err := r.query(&pb.GetJobRequest{Job: "j"}, &got); err != nil || strings.Contains(got.Job.Reason, "spends no restart") != full {
			t.Errorf("with full %t, the job is %v: %v", full, got.Job, err)
		}
	}
}

func TestAnOperatorGetsPastAnyCrowdOfCallers(t *testing.T) {
	r, first, _ := withQueue(t)
	r.do(first, limited(&pb.Limits{MaxCallers: leastCallers}))
	for range 2 * leastReserve {
		r.register()
	}
	if callers := r.state.callers.Len(); callers != leastCallers+leastReserve {
		t.Fatalf("the state keeps %d callers", callers)
	}
	operator, other := r.register(), r.register()
	r.restart()
	r.fails(r.start(other, insertInto("q", 0, "a")), fault.Limit, "max_callers")
	r.do(operator, limited(&pb.Limits{MaxCallers: 100}))
	r.do(other, insertInto("q", 0, "a"))
}

func TestReleasedSyncPointsAreNoObjectsAndStillAnswerRepeats(t *testing.T) {
	r := newRig(t)
	caller := r.register()
	r.do(caller, limited(&pb.Limits{MaxObjects: 1}))
	arrival := func(name, id string) proto.Message {
		return &pb.ArriveRequest{Point: &pb.SyncPointID{Name: name}, Id: id, Parties: 2, Round: new(uint64(7))}
	}
	for _, name := range []string{"p", "q", "r"} {
		r.waits(r.start(caller, arrival(name, "a")))
		r.fails(r.start(caller, queueOf("other")), fault.Limit, "max_objects")
		r.do(caller, arrival(name, "b"))
	}
	r.restart()
	r.do(caller, queueOf("other"))
	r.do(caller, arrival("p", "a"))
}
