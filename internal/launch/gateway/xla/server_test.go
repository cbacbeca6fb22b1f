package xla

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/dfnode/dfnode/client"
	pb "github.com/dfnode/dfnode/internal/launch/gateway/xla/xlapb"
	"github.com/dfnode/dfnode/internal/rpc/activity"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
)

func TestProtocol(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, 1)
	for name, test := range map[string]func(start func(Config) gateway){
		"store": testStore, "barriers": testBarriers, "failed barriers": testFailedBarriers, "registration": testRegistration,
		"versions": testVersions, "legacy": testLegacy, "death": testDeath, "silence": testSilence, "recovery": testRecovery,
		"strays": testStrays, "leftovers": testLeftovers, "lost gateway": testLostGateway, "drain": testDrain, "reports": testReports,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(func(config Config) gateway { return startGateway(t, cluster, config) })
		})
	}
}

func testStore(start func(Config) gateway) {
	a, b := start(Config{Size: 2}), start(Config{Size: 2})
	for range 2 { // a second run finds no keys
		p := run(a, b)
		poll, get := p[0].plain("PollForError"), p[0].key("GetKeyValue", "dir/x")
		p[0].key("TryGetKeyValue", "dirt").fails(codes.NotFound, "dirt")
		p[1].insert("/dir//x/", "1", false).ok()
		get.gives(&pb.PairResponse{Pair: pair("dir/x", "1")})
		p[1].insert("dir/x", "1", false).fails(codes.AlreadyExists)
		p[1].insert("dir/x", "text", true).ok()
		p[1].insert("dirt", "", false).ok()
		p[0].key("IncrementKeyValue", "dir/x").fails(codes.FailedPrecondition)
		p[0].key("IncrementKeyValue", "dir/n").gives(&pb.PairResponse{Pair: pair("dir/n", "2")})
		p[0].key("GetKeyValueDir", "dir/").gives(&pb.DirectoryResponse{Directory: "dir/", Pairs: []*pb.Pair{pair("dir/n", "2"), pair("dir/x", "text")}})
		p[0].key("DeleteKeyValue", "dir").ok()
		p[1].key("GetKeyValueDir", "dir").gives(&pb.DirectoryResponse{Directory: "dir"})
		p[1].key("TryGetKeyValue", "dirt").ok()
		shutDown(p...)
		poll.fails(codes.Canceled)
	}
}

func testBarriers(start func(Config) gateway) {
	a, b := start(Config{Size: 3}), start(Config{Size: 3})
	p := run(a, a, b)
	for _, id := range []string{"step", strings.Repeat("long\n", 100)} {
		for _, counter := range []int64{0, 1, 1} {
			for _, call := range each(p, func(p *peer) *call { return p.barrier(id, counter, 0) }) {
				call.gives(&pb.BarrierResponse{Counter: counter})
			}
		}
	}
	for _, call := range each(p[1:], func(p *peer) *call { return p.barrier("pair", 0, 0, 2, 1) }) {
		call.ok()
	}
	p[0].barrier("others", 0, 0, 1, 2).fails(codes.InvalidArgument, "not in its own list")
	p[0].barrier("beyond", 0, 0, 0, 3).fails(codes.InvalidArgument, "beyond")
}

func testFailedBarriers(start func(Config) gateway) {
	a, b := start(Config{Size: 3}), start(Config{Size: 3})
	p := run(a, b, b)
	patient := p[1].barrier("step", 4, 0)
	for _, call := range []*call{p[0].barrier("step", 4, 1000), patient} {
		call.fails(codes.DeadlineExceeded, "process-2").carries("BarrierError", &pb.BarrierError{Id: "step", Counter: 4})
	}
	p[2].barrier("step", 4, 0).fails(codes.DeadlineExceeded)
	for _, call := range each(p, func(p *peer) *call { return p.barrier("step", 5, 0) }) {
		call.ok()
	}
	waiting := p[0].barrier("step", 6, 0)
	p[1].call(currentService+"CancelBarrier", &pb.CancelRequest{Caller: p[1].caller, Id: "step", Counter: 5}).fails(codes.FailedPrecondition)
	p[1].call(currentService+"CancelBarrier", &pb.CancelRequest{Caller: p[1].caller, Id: "step", Counter: 6}).ok()
	waiting.fails(codes.Canceled, "process 1 cancelled")
}

func testRegistration(start func(Config) gateway) {
	g := start(Config{Size: 2})
	g.dial(2).register().fails(codes.InvalidArgument, "has 2 processes")
	lone := g.dial(0)
	ctx, cancel := context.WithTimeout(lone.ctx, 8*time.Second)
	defer cancel()
	lone.ctx = ctx
	lone.register().fails(codes.DeadlineExceeded, "all 2 processes")
	p := run(g, g)
	service := &pb.Service{Incarnation: p[0].caller.GetService()}
	p[0].register().gives(service)
	p[0].plain("Heartbeat").gives(service)
	g.dial(0).register().fails(codes.Aborted, "registered already")
	start(Config{Size: 3}).dial(2).register().fails(codes.FailedPrecondition, "size")
	p[0].caller.Service++
	p[0].plain("Heartbeat").fails(codes.Internal).carries("ServiceMismatchError", service)
	g.dial(1).key("GetKeyValue", "k").fails(codes.Internal, "not registered")
}

func testStrays(start func(Config) gateway) {
	a, b := start(Config{Size: 2}), start(Config{Size: 2})
	intrude := func(rank int) {
		for _, g := range []gateway{a, b} {
			stray, task := g.dial(rank), &pb.LegacyTask{Job: "jax_worker", Rank: int32(rank)}
			stray.register().fails(codes.Aborted, "registered already")
			stray.plain("ShutdownTask").fails(codes.Internal, "not registered")
			stray.call(legacyService+"ShutdownTask", &pb.LegacyPlainRequest{Task: task}).fails(codes.Internal, "not registered")
			_ = stray.Close()
		}
	}
	p := []*peer{a.dial(0), b.dial(1)}
	early := p[0].register()
	testcluster.Until(a.t, "process 0 has joined", func() bool {
		_, err := a.Client.Job(a.Job).TaskInfo(a.t.Context(), "process-0")
		return err == nil
	})
	intrude(0)
	var service pb.Service
	p[1].register().ok(&service)
	early.gives(&service)
	for rank := range p {
		p[rank].caller.Service = service.GetIncarnation()
		intrude(rank)
	}
	for _, call := range each(p, func(p *peer) *call { return p.barrier("unharmed", 0, 0) }) {
		call.ok()
	}
	shutDown(p...)
}

// The task of a gateway that was killed stays until it is evicted, here for an hour.
func testLeftovers(start func(Config) gateway) {
	g := start(Config{Size: 2, HeartbeatTimeout: time.Hour})
	ctx, job := g.t.Context(), g.Client.Job(g.Job)
	if _, err := job.Join(ctx, client.TaskSpec{Name: "process-0", Rank: new(0)}, client.JobSpec{MinSize: 2, LivenessTimeout: time.Hour}); err != nil {
		g.t.Fatal(err)
	}
	awaitState := func(want client.JobState) {
		testcluster.Until(g.t, fmt.Sprint("the job is ", want), func() bool {
			info, _ := job.Info(ctx)
			return info.State == want
		})
	}
	survivor := g.dial(1)
	survivor.register()
	awaitState(client.JobRunning)
	g.dial(0).register().fails(codes.Aborted, "registered already")
	_ = survivor.Close()
	awaitState(client.JobForming)
	first := g.dial(0)
	registered := first.register()
	testcluster.Until(g.t, "the rank is taken over", func() bool {
		task, _ := job.TaskInfo(ctx, "process-0")
		return task.Incarnation == first.caller.GetIncarnation()
	})
	g.dial(1).register().ok()
	registered.ok()
}

func testVersions(start func(Config) gateway) {
	p := start(Config{Size: 1}).dial(0)
	for _, call := range []*call{
		p.call("/xla.coordination.v9.CoordinationService/RegisterTask", &pb.RegisterRequest{Incarnation: 1}),
		p.call(currentService+"RegisterTask", &pb.LegacyRegisterRequest{Incarnation: 1, Task: &pb.LegacyTask{Job: "jax_worker"}}),
		p.call(currentService+"GetKeyValue", &pb.LegacyKeyRequest{Key: noticeKey}),
		p.call(legacyService+"RegisterTask", &pb.RegisterRequest{Incarnation: 1, Rank: 1}),
	} {
		call.fails(codes.Unimplemented, "protocol is not supported")
	}
}

func testLegacy(start func(Config) gateway) {
	p, task := start(Config{Size: 1}).dial(0), &pb.LegacyTask{Job: "jax_worker"}
	p.call(legacyService+"RegisterTask", &pb.LegacyRegisterRequest{Incarnation: 7, Task: task}).ok()
	p.call(legacyService+"Heartbeat", &pb.LegacyHeartbeatRequest{Incarnation: 7}).ok()
	p.call(legacyService+"InsertKeyValue", &pb.LegacyInsertRequest{Pair: pair("n", "1")}).ok()
	p.call(legacyService+"IncrementKeyValue", &pb.LegacyKeyRequest{Key: "n", Number: 4}).gives(&pb.PairResponse{Pair: pair("n", "5")})
	p.call(legacyService+"Barrier", &pb.LegacyBarrierRequest{Id: "b", TimeoutMs: 60_000, Task: task, Counter: 3}).gives(&pb.BarrierResponse{Counter: 3})
	p.call(legacyService+"GetAliveTasks", &pb.LegacyAliveRequest{Task: task, Tasks: []*pb.LegacyTask{task}}).
		gives(&pb.LegacyAliveResponse{Tasks: []*pb.LegacyTask{task}, Incarnations: []uint64{7}})
	p.call(legacyService+"WatchJobState", &pb.LegacyKeyRequest{Key: "jax_worker", Number: -1}).
		gives(&pb.LegacyWatchResponse{Tasks: []*pb.LegacyTaskState{{Task: task, State: stateConnected, Incarnation: 7}}})
	p.call(legacyService+"ShutdownTask", &pb.LegacyPlainRequest{Task: task}).ok()
}

func testDeath(start func(Config) gateway) {
	a, b := start(Config{Size: 2}), start(Config{Size: 2})
	for range 2 { // a run can follow at once
		p := run(a, b)
		poll := p[1].plain("PollForError")
		p[1].insert("k", "", false).ok()
		_ = p[0].Close()
		poll.fails(codes.Unavailable, "process 0 has died")
		p[1].plain("Heartbeat").fails(codes.Unavailable)
	}
}

func testSilence(start func(Config) gateway) {
	g := start(Config{Size: 1, HeartbeatTimeout: 3 * time.Second})
	run(g)[0].plain("PollForError").fails(codes.Unavailable, "process 0 has sent no heartbeat for 3s")
}

func testRecovery(start func(Config) gateway) {
	a, b := start(Config{Size: 3, Recoverable: true}), start(Config{Size: 3, Recoverable: true})
	p := run(a, a, b)
	poll, watch := p[2].plain("PollForError"), p[2].call(currentService+"WatchTasks", &pb.WatchRequest{Caller: p[2].caller})
	calls := each(p[1:], func(p *peer) *call { return p.alive(0, 1, 2) })
	_ = p[0].Close()
	for _, call := range calls {
		call.gives(&pb.AliveResponse{Ranks: []int32{1, 2}, Incarnations: []uint64{p[1].caller.GetIncarnation(), p[2].caller.GetIncarnation()}})
	}
	var states pb.WatchResponse
	if watch.ok(&states); states.GetVersion() != 1 || states.GetTasks()[0].GetState() == stateConnected || states.GetTasks()[1].GetState() != stateConnected {
		a.t.Errorf("the watch gives %v", &states)
	}
	for _, call := range each(p[1:], func(p *peer) *call { return p.barrier("after", 0, 0) }) {
		call.ok()
	}
	shutDown(p[1])
	shutDown(p[2])
	poll.fails(codes.Canceled)
	shutDown(run(a, a, b)...)
}

func testLostGateway(start func(Config) gateway) {
	a, b := start(Config{Size: 2}), start(Config{Size: 2})
	poll := run(a, b)[1].plain("PollForError")
	if err := b.Client.Job(b.Job).Evict(b.t.Context(), "process-0", "its host is gone"); err != nil {
		b.t.Fatal(err)
	}
	poll.fails(codes.Unavailable, "process-0")
}

func testDrain(start func(Config) gateway) {
	draining := make(chan struct{})
	p := run(start(Config{Size: 2, Draining: draining}), start(Config{Size: 2}))
	var notice pb.PairResponse
	p[1].key("TryGetKeyValue", noticeKey).fails(codes.NotFound)
	close(draining)
	p[1].key("GetKeyValue", noticeKey).ok(&notice)
	if _, err := time.Parse(time.RFC3339, string(notice.GetPair().GetValue())); err != nil {
		p[1].t.Error(err)
	}
}

func testReports(start func(Config) gateway) {
	g := start(Config{Size: 2})
	p := run(g, g)
	p[0].key("GetKeyValue", noticeKey)
	p[0].key("GetKeyValue", "never")
	p[1].barrier("alone", 0, 0)
	testcluster.Until(g.t, "the waits are published", func() bool {
		reports := map[int]activity.Report{}
		for entry, err := range g.Client.Job(g.Job).Store(p[0].caller.GetService()).List(g.t.Context(), activity.KeyPrefix) {
			if err != nil || activity.Decode(entry.Value, reports) != nil {
				return false
			}
		}
		return fmt.Sprint(reports) == `map[0:{0 true [key "never"]} 1:{1 true [barrier "alone"]}]`
	})
}

func TestAnOutageOnlyStalls(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, 1)
	g := startGateway(t, cluster, Config{Size: 2})
	p := run(g, g)
	poll, barrier := p[0].plain("PollForError"), p[0].barrier("step", 0, 0)
	p[1].key("IncrementKeyValue", "n").ok()
	cluster.Stop(0)
	increment := p[1].key("IncrementKeyValue", "n")
	p[0].plain("Heartbeat").gives(&pb.Service{Incarnation: p[0].caller.GetService()})
	cluster.Restart(0)
	increment.gives(&pb.PairResponse{Pair: pair("n", "4")})
	p[1].barrier("step", 0, 0).ok()
	barrier.ok()
	shutDown(p...)
	poll.fails(codes.Canceled)
}
