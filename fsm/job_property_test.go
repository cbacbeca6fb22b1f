package fsm

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

func randomTask(s *script) *pb.TaskID {
	id := &pb.TaskID{Job: pick(s, "j", "j", "j", "other"), Name: pick(s, "a", "b", "c", "d"), Incarnation: s.Uint64N(1000)}
	for _, task := range s.reference.LiveTasks() {
		if task.Job == id.Job && task.Name == id.Name && s.chance(95) {
			id.Incarnation = task.Incarnation
		}
	}
	return id
}

func randomJobWrite(s *script) proto.Message {
	id, generation := randomTask(s), s.reference.state.lastGeneration
	switch choice := s.IntN(100); {
	case choice < 30:
		spec := &pb.JobSpec{MinSize: 2, MaxSize: pick[int64](s, 3, 3, 3, 3, 2), MaxRestarts: 1, LastCall: s.seconds(10, 1), Retention: s.seconds(10, 5)}
		task := &pb.TaskSpec{Host: pick(s, "", "h"), Labels: map[string]string{"x": "1", "y": "2"}, Rank: pick(s, nil, nil, new(s.Int64N(3)))}
		return pick[proto.Message](s, &pb.JoinJobRequest{Task: id, TaskSpec: task, JobSpec: spec}, &pb.JoinJobRequest{Task: id, JobSpec: spec})
	case choice < 44:
		return pick[proto.Message](s,
			&pb.LeaveJobRequest{Task: id, Replace: s.chance(50)}, &pb.FinishTaskRequest{Task: id, Generation: generation},
			&pb.DrainTaskRequest{Task: id}, &pb.EvictTaskRequest{Task: id}, &pb.FailTaskRequest{Task: id, Generation: generation},
			&pb.AnswerRollCallRequest{Task: id, RollCall: generation}, &pb.ReportErrorRequest{Task: id, Generation: generation},
			&pb.AddDevicesRequest{Task: id, Devices: []*pb.Device{{Type: "GPU", Index: s.Int64N(3)}}})
	case choice < 46:
		return pick[proto.Message](s, &pb.AbortJobRequest{Job: id.Job}, &pb.DeleteJobRequest{Job: id.Job, Force: s.chance(50)},
			&pb.CreateJobRequest{Job: id.Job, Spec: &pb.JobSpec{Roles: []*pb.Role{{Name: "worker", Size: 2}}}})
	case choice < 75:
		return randomArrival(s, &pb.SyncPointID{Name: pick(s, "p", "q"), Job: id.Job, Generation: pick(s, 0, generation, generation)})
	}
	return randomStoreWrite(s, &pb.StoreID{Job: id.Job, Generation: pick(s, 0, generation), JobWide: s.chance(20)})
}

func randomArrival(s *script, point *pb.SyncPointID) proto.Message {
	call := &pb.ArriveRequest{
		Point: point, Id: pick(s, "a", "b", "c"), Value: []byte(randomKey(s)), Timeout: s.seconds(20, 3), Retention: s.seconds(20, 3),
		Round: pick(s, nil, nil, nil, new(s.Uint64N(6))),
	}
	switch {
	case point.Name == "q":
		call.Among = []string{"c", "a", pick(s, "b", "b", "b", "a")}
	case point.Generation == 0:
		call.Parties = pick[int64](s, 2, 2, 2, 1, -1)
	case s.chance(20):
		call.Alongside = []string{pick(s, "a", "b", "c")}
	}
	return call
}

func randomSyncWrite(s *script) proto.Message {
	return randomArrival(s, &pb.SyncPointID{Name: pick(s, "p", "p", "q", "q", "")})
}

func randomStoreWrite(s *script, store *pb.StoreID) proto.Message {
	key, value := randomKey(s), []byte(pick(s, "", "1", "text"))
	update := &pb.UpdateStoreRequest{Store: store}
	for range s.IntN(4) {
		update.Operations = append(update.Operations, &pb.StoreOperation{Action: pb.StoreAction(s.IntN(13)), Key: randomKey(s), Value: value, Delta: 2})
	}
	return pick[proto.Message](s, update, update, update, update, &pb.SetKeyRequest{Store: store, Key: key, Value: value},
		pick[proto.Message](s, update, &pb.HoldKeyRequest{Store: store, Key: key, Value: value}),
		&pb.SendTensorRequest{Store: store, Key: key, Tensor: &pb.Tensor{Dtype: pb.DType_D_TYPE_UINT8, Shape: []int64{1}, Data: value}},
		&pb.ReceiveTensorRequest{Store: store, Key: key, Timeout: s.seconds(30, 3)},
		pick[proto.Message](s, &pb.AbortRendezvousRequest{Store: store}, &pb.ResetRendezvousRequest{Store: store, Prefix: pick(s, "", key)}))
}

// withRunningJob has a job of two members and a spare, with a party at a sync point.
func withRunningJob(t testing.TB) (r *rig, caller uint64) {
	r = newRig(t)
	caller = r.register()
	for _, name := range []string{"a", "b", "c"} {
		r.do(caller, &pb.JoinJobRequest{Task: &pb.TaskID{Job: "j", Name: name, Incarnation: 1}, JobSpec: &pb.JobSpec{MinSize: 2}})
	}
	r.waits(r.start(caller, &pb.ArriveRequest{Point: &pb.SyncPointID{Name: "p", Job: "j", Generation: 1}, Id: "a"}))
	return r, caller
}

// FuzzJobCall is FuzzCall against a job that runs.
func FuzzJobCall(f *testing.F) {
	paths, id := operations.Methods(), &pb.TaskID{Job: "j", Name: "a", Incarnation: 1}
	seeds := []proto.Message{
		&pb.WatchTaskRequest{Task: id}, &pb.GetRosterRequest{Job: "j", PageToken: "1"}, &pb.ListTasksRequest{Job: "j"},
		&pb.ListSyncPointsRequest{Job: "j"}, &pb.GetKeysRequest{Store: &pb.StoreID{Job: "j"}, Keys: []string{"k"}},
	}
	s := &script{Rand: rand.New(rand.NewPCG(1, 0))}
	s.reference, _ = withRunningJob(f)
	for range 100 {
		seeds = append(seeds, randomJobWrite(s))
	}
	for _, request := range seeds {
		call := newCall(0, request)
		f.Add(uint8(slices.Index(paths, call.Method)), call.Request)
	}
	for method := range paths {
		f.Add(uint8(method), []byte{})
	}
	f.Fuzz(func(t *testing.T, method uint8, request []byte) {
		r, caller := withRunningJob(t)
		call := &pb.Call{Number: r.sent[caller] + 1, Method: paths[int(method)%len(paths)], Request: request}
		_, _ = r.Read(call, 0)
		if r.CheckWrite(call) != nil {
			return // the leader would not log it
		}
		r.submit(&statepb.Submission{Caller: caller, Writes: []*pb.Call{call}})
		for _, d := range []time.Duration{0, time.Second, time.Minute, 48 * time.Hour} {
			r.pass(d, caller)
			hash, size := r.Freeze().Hash(), r.Size()
			if r.restart(); r.Freeze().Hash() != hash || r.Size() != size {
				t.Fatal("the state changed across a snapshot")
			}
		}
	})
}

func TestAFullClusterStillServesDeletesFromAStore(t *testing.T) {
	r, store := newRig(t), &pb.StoreID{Job: "j"}
	caller := r.register()
	update := func(action pb.StoreAction) proto.Message {
		return &pb.UpdateStoreRequest{Store: store, Operations: []*pb.StoreOperation{{Action: action, Key: "k"}}}
	}
	r.do(caller, update(pb.StoreAction_STORE_ACTION_SET))
	r.do(caller, &pb.SetLimitsRequest{Limits: &pb.Limits{MaxStateBytes: 1}})
	r.fails(r.start(caller, update(pb.StoreAction_STORE_ACTION_APPEND)), fault.Limit, "max_state_bytes")
	r.do(caller, update(pb.StoreAction_STORE_ACTION_DELETE))
}

func TestJobsAndSyncPointsLeaveNothingBehind(t *testing.T) {
	r, caller := withRunningJob(t)
	r.do(caller, &pb.ArriveRequest{Point: &pb.SyncPointID{Name: "p"}, Id: "a", Parties: 1})
	r.do(caller, &pb.SetKeyRequest{Store: &pb.StoreID{Job: "idle"}, Key: "k"})
	r.do(caller, &pb.AbortJobRequest{Job: "j"})
	r.pass(24 * time.Hour)
	var history pb.ListJobEventsResponse
	if err := r.query(&pb.ListJobEventsRequest{Job: "j"}, &history); err != nil || len(history.Events) != 3 || r.state.objects.Len() != 1 {
		t.Fatalf("%d objects are left, and the history is %v, %v", r.state.objects.Len(), &history, err)
	}
	if r.pass(24 * time.Hour); r.Size() != 0 {
		t.Fatalf("%d bytes are left", r.Size())
	}
}

func TestAGenerationIsNeverIssuedTwice(t *testing.T) {
	r, caller := withRunningJob(t)
	r.do(caller, &pb.DeleteJobRequest{Job: "j", Force: true})
	r.restart()
	var joined pb.JoinJobResponse
	join := r.start(caller, &pb.JoinJobRequest{Task: &pb.TaskID{Job: "j", Name: "a", Incarnation: 2}, JobSpec: &pb.JobSpec{MinSize: 1}})
	if err := r.outcome(join, &joined); err != nil || joined.Status.Placement.GetGeneration() != 2 {
		t.Fatalf("got %v, %v", &joined, err)
	}
}

func BenchmarkSetKey(b *testing.B) {
	const perEntry = 256
	r := newRig(b)
	caller, number := r.register(), uint64(0)
	requests := make([][]byte, perEntry)
	for i := range requests {
		requests[i] = must(proto.Marshal(&pb.SetKeyRequest{Store: &pb.StoreID{Job: "j"}, Key: fmt.Sprint("key/", i), Value: make([]byte, 256)}))
	}
	for b.Loop() {
		submission := &statepb.Submission{Caller: caller, Confirm: []*pb.NumberRange{{First: 1, Last: number}}}
		for _, request := range requests {
			number++
			submission.Writes = append(submission.Writes, &pb.Call{Number: number, Method: pb.StoreService_SetKey_FullMethodName, Request: request})
		}
		result := must(r.Apply(number, rigTerm, must(Encode(LatestLevel, &statepb.Entry{Submissions: []*statepb.Submission{submission}}))))
		must(0, result.Answers[perEntry-1].Reply.err)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(number), "ns/set")
}
