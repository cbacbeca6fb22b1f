package client_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
	"github.com/dfnode/dfnode/tensor"
)

// jobFixture is a job whose tasks send no heartbeats, and so die only when the test says.
type jobFixture struct {
	*client.Job
	t     *testing.T
	ctx   context.Context
	nodes *testcluster.Cluster
	spec  client.JobSpec
	tasks map[string]*client.Task
}

func newJobFixture(t *testing.T, nodes *testcluster.Cluster) *jobFixture {
	return &jobFixture{
		Job: nodes.Client(t).Job(t.Name()), t: t, ctx: testcluster.Context(t), nodes: nodes,
		spec: client.JobSpec{LivenessTimeout: time.Hour}, tasks: map[string]*client.Task{},
	}
}

func (f *jobFixture) ok(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *jobFixture) is(got, want error, phrases ...string) {
	f.t.Helper()
	if !errors.Is(got, want) || slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(got.Error(), p) }) {
		f.t.Fatalf("got %v, want %v saying %q", got, want, phrases)
	}
}

func (f *jobFixture) same(got, want any) {
	f.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		f.t.Fatalf("got %v, want %v", got, want)
	}
}

func (f *jobFixture) join(size int, names ...string) {
	f.t.Helper()
	f.spec.MinSize = size
	for _, name := range names {
		task, err := f.Join(f.ctx, client.TaskSpec{Name: name, Addresses: []string{name + ".invalid:1"}}, f.spec)
		f.ok(err)
		f.tasks[name] = task
	}
}

// formed waits until a task is in a generation after the one given, and checks that one's members.
func (f *jobFixture) formed(after uint64, members ...string) uint64 {
	f.t.Helper()
	placement, err := f.tasks[members[0]].Placement(f.ctx, after)
	f.ok(err)
	roster, err := f.Roster(f.ctx, placement.Generation)
	f.ok(err)
	var names []string
	for _, member := range roster.Members {
		names = append(names, member.Name)
	}
	f.same(names, members)
	return placement.Generation
}

// arrive starts to wait at a sync point, and returns where the outcome goes.
func (f *jobFixture) arrive(point *client.SyncPoint, id string, options ...client.SyncOption) <-chan error {
	outcome := make(chan error, 1)
	go func() { outcome <- second(point.Arrive(f.ctx, id, options...)) }()
	return outcome
}

func (f *jobFixture) awaitArrivals(point *client.SyncPoint, n int) (info client.SyncPointInfo) {
	f.t.Helper()
	testcluster.Until(f.t, fmt.Sprint(n, " have arrived"), func() bool {
		info, _ = point.Info(f.ctx, 0)
		return info.Arrived == n
	})
	return info
}

// timeOut returns the error of a wait whose deadline the cluster enforced.
func (f *jobFixture) timeOut(point *client.SyncPoint, id string, options ...client.SyncOption) error {
	ctx, cancel := context.WithTimeout(f.ctx, 5*time.Second)
	defer cancel()
	return second(point.Arrive(ctx, id, options...))
}

func second[T any](_ T, err error) error { return err }

func TestJobs(t *testing.T) {
	t.Parallel()
	nodes := testcluster.Start(t, 3)
	var running sync.WaitGroup
	for name, test := range map[string]func(*jobFixture){
		"the slow task outlasts those that left":             testSlowTaskOutlastsTheRest,
		"a restart hides the last attempt's keys":            testRestartHidesOldKeys,
		"survivors are told who died and keep their ranks":   testSurvivorsAreToldAndKeepRanks,
		"the extra joiner is parked and promoted":            testExtraJoinerIsParked,
		"re-forming under churn gives all one roster":        testOneRosterUnderChurn,
		"disagreeing joiners and timeouts are refused":       testDisagreementsAreRefused,
		"a timeout tells never joined from dead from late":   testTimeoutExplainsAbsence,
		"a live query shows where a missing rank 0 waits":    testLiveQueryShowsDrift,
		"arrivals through different nodes count once":        testRepeatedArrivalsCountOnce,
		"of N+1 racing for N slots exactly N pass":           testExactlyNPass,
		"a late reader gets the same values":                 testLateReaderGetsSameValues,
		"unrelated writes lose no wake-up":                   testNoWakeUpIsLost,
		"a crash after a peer's death spends no restart":     testRestartBudget,
		"a watch of the roster sees devices and generations": testWatchRoster,
		"a sync point among nobody is refused":               testAmongNobody,
		"a roster of several pages and a tensor come whole":  testPagesAndTensors,
	} {
		running.Go(func() { t.Run(name, func(t *testing.T) { test(newJobFixture(t, nodes)) }) })
	}
	running.Wait()
}

func testSlowTaskOutlastsTheRest(f *jobFixture) {
	f.join(3, "a", "b", "c", "spare")
	generation := f.formed(0, "a", "b", "c")
	store := f.Store(generation)
	f.ok(store.Set(f.ctx, "k", []byte("v")))
	last := f.arrive(f.SyncPoint(generation, "exit"), "a")
	f.ok(errors.Join(f.tasks["b"].Leave(f.ctx), f.tasks["c"].Leave(f.ctx), <-last))
	roster, err := f.Roster(f.ctx, generation)
	f.ok(err)
	f.same(roster.Members[1].State, client.TaskLeft)
	f.ok(f.tasks["a"].Leave(f.ctx))
	f.is(second(f.tasks["spare"].Placement(f.ctx, 0)), client.ErrJobEnded, "succeeded")
	value, err := store.Get(f.ctx, "k")
	f.ok(err)
	f.same(string(value), "v")
}

func testRestartHidesOldKeys(f *jobFixture) {
	f.join(2, "a", "b")
	first := f.formed(0, "a", "b")
	old, zombie := f.Store(first), f.tasks["b"]
	f.ok(errors.Join(old.Set(f.ctx, "nccl", []byte("old")), old.JobWide().Set(f.ctx, "checkpoint", []byte("7"))))
	waiting := make(chan error)
	go func() { waiting <- second(old.Get(f.ctx, "never")) }()
	f.join(2, "b")
	store := f.Store(f.formed(first, "a", "b"))
	for _, err := range []error{<-waiting, second(old.Get(f.ctx, "nccl")), old.Set(f.ctx, "nccl", nil), old.JobWide().Set(f.ctx, "checkpoint", nil)} {
		f.is(err, client.ErrStaleGeneration)
	}
	f.is(second(zombie.Placement(f.ctx, 0)), client.ErrEvicted)
	keys, err := store.Len(f.ctx)
	checkpoint, checkpointErr := store.JobWide().Get(f.ctx, "checkpoint")
	f.same([]any{keys, err, string(checkpoint), checkpointErr}, "[0 <nil> 7 <nil>]")
}

func testSurvivorsAreToldAndKeepRanks(f *jobFixture) {
	f.join(3, "a", "b", "c")
	first := f.formed(0, "a", "b", "c")
	point := f.SyncPoint(first, "step")
	waiting := f.arrive(point, "c")
	f.awaitArrivals(point, 1)
	f.ok(f.Evict(f.ctx, "a", "bad card"))
	f.is(<-waiting, client.ErrMemberDied, `task "a" (rank 0)`, "bad card")
	f.join(3, "z")
	next := f.formed(first, "z", "b", "c")
	f.ok(f.tasks["b"].Resign(f.ctx))
	f.join(3, "y")
	f.formed(next, "z", "y", "c")
	placement, err := f.tasks["c"].Placement(f.ctx, next)
	f.same([]any{placement.RootAddress, err}, "[z.invalid:1 <nil>]")
}

func testExtraJoinerIsParked(f *jobFixture) {
	members := []string{"a", "b", "c", "d"}
	f.join(4, members...)
	generation := f.formed(0, members...)
	for round := range members {
		spare := fmt.Sprint("spare", round)
		f.join(4, spare)
		f.same(f.formed(0, members...), generation)
		f.ok(f.Evict(f.ctx, members[round], ""))
		members[round] = spare
		generation = f.formed(generation, members...)
	}
}

func testOneRosterUnderChurn(f *jobFixture) {
	f.join(4, "a", "b", "c", "d")
	first := f.formed(0, "a", "b", "c", "d")
	f.ok(errors.Join(f.Evict(f.ctx, "b", ""), f.Evict(f.ctx, "d", "")))
	f.join(4, "e")
	f.ok(f.Evict(f.ctx, "e", ""))
	f.join(4, "f", "g")
	generation := f.formed(first, "a", "f", "c", "g")
	for node := range 3 {
		roster, err := f.nodes.Client(f.t, node).Job(f.Name()).Roster(f.ctx, 0)
		f.ok(err)
		f.same([]any{roster.Generation, roster.Left, roster.Members[0].Joined, roster.Members[1].Joined}, []any{generation, "[b d]", false, true})
	}
}

func testWatchRoster(f *jobFixture) {
	f.join(2, "a", "b", "spare")
	changes := []func() error{
		func() error { return f.tasks["a"].AddDevices(f.ctx, client.Device{Type: "GPU"}) },
		func() error { return f.Evict(f.ctx, "b", "") },
		func() error { return f.Abort(f.ctx, "") },
	}
	var seen []any
	for roster, err := range f.WatchRoster(f.ctx) {
		if len(changes) == 0 {
			f.is(err, client.ErrJobEnded)
			break
		}
		f.ok(err)
		seen = append(seen, []any{len(roster.Members[0].Devices), roster.Members[1].Name, roster.Left})
		f.ok(changes[0]())
		changes = changes[1:]
	}
	f.same(seen, "[[0 b []] [1 b []] [1 spare [b]]]")
}

func testAmongNobody(f *jobFixture) {
	f.join(1, "a")
	point := f.SyncPoint(f.formed(0, "a"), "p")
	f.is(second(point.Arrive(f.ctx, "a", client.Among())), client.ErrInvalid, "Among")
}

func testDisagreementsAreRefused(f *jobFixture) {
	join := func(name string, spec client.JobSpec) error {
		spec.LivenessTimeout = time.Hour
		return second(f.Join(f.ctx, client.TaskSpec{Name: name, Rank: new(0)}, spec))
	}
	f.is(join("a", client.JobSpec{MinSize: 2, LastCall: time.Minute, FormTimeout: time.Second}), client.ErrInvalid, "last_call", "form_timeout")
	f.is(second(f.Info(f.ctx)), client.ErrNotFound)
	f.ok(join("a", client.JobSpec{MinSize: 2}))
	f.is(join("b", client.JobSpec{MinSize: 3}), client.ErrConflict, "size 2", "size 3")
	f.is(join("b", client.JobSpec{}), client.ErrConflict, `"a"`, `"b"`, "rank 0")
}

func testTimeoutExplainsAbsence(f *jobFixture) {
	f.join(4, "a", "dead", "late")
	f.ok(f.Evict(f.ctx, "dead", ""))
	point, all := f.SyncPoint(0, "register"), client.Among("a", "dead", "late", "never")
	f.is(f.timeOut(point, "a", all), context.DeadlineExceeded, `"dead" (dead)`, `"late" (alive)`, `"never" (never joined)`)
	waiting := f.arrive(point, "a", all)
	f.awaitArrivals(point, 1)
	f.ok(f.Evict(f.ctx, "late", ""))
	f.is(<-waiting, client.ErrMemberDied, `"late"`)
}

func testLiveQueryShowsDrift(f *jobFixture) {
	f.join(3, "a", "b", "c")
	generation := f.formed(0, "a", "b", "c")
	point, other := f.SyncPoint(generation, "step-8"), f.SyncPoint(generation, "step-7")
	f.arrive(other, "a")
	f.awaitArrivals(other, 1)
	patient := f.arrive(point, "b")
	missing := f.awaitArrivals(point, 1).Missing[0]
	f.same([]any{missing.ID, *missing.Rank, missing.Absence, missing.WaitingAt}, "[a 0 alive [step-7]]")
	f.is(f.timeOut(point, "c"), context.DeadlineExceeded, `"a" (rank 0, alive, waiting at "step-7")`)
	// One party's deadline is its own: the other goes on waiting for the slow ones.
	slow := f.arrive(point, "a")
	f.ok(errors.Join(<-f.arrive(point, "c"), <-slow, <-patient))
}

func testRepeatedArrivalsCountOnce(f *jobFixture) {
	var outcomes []<-chan error
	var point *client.SyncPoint
	for node := range 4 {
		point = f.nodes.Client(f.t, node%3).SyncPoint(f.Name())
		for _, id := range []string{"a", "b", "c"} {
			outcomes = append(outcomes, f.arrive(point, id, client.WithParties(4), client.InRound(1)))
		}
	}
	f.awaitArrivals(point, 3)
	f.is(f.timeOut(point, "a", client.WithParties(4)), context.DeadlineExceeded, "3 of 4 parties")
	for _, outcome := range append(outcomes, f.arrive(point, "d", client.WithParties(4))) {
		f.ok(<-outcome)
	}
}

func testExactlyNPass(f *jobFixture) {
	point := f.nodes.Client(f.t).SyncPoint(f.Name())
	for round := range uint64(10) {
		var outcomes []<-chan error
		for i := range 5 {
			outcomes = append(outcomes, f.arrive(point, fmt.Sprint(i), client.WithParties(4), client.InRound(round)))
		}
		refused := 0
		for _, outcome := range outcomes {
			if err := <-outcome; err != nil {
				f.is(err, client.ErrRoundOver)
				refused++
			}
		}
		info, err := point.Info(f.ctx, 0)
		f.same([]any{refused, info.Arrived, err}, "[1 0 <nil>]")
	}
}

func testLateReaderGetsSameValues(f *jobFixture) {
	point, options := f.nodes.Client(f.t).SyncPoint(f.Name()), []client.SyncOption{client.WithParties(2), client.InRound(5)}
	other := f.arrive(point, "b", options...)
	for _, value := range []string{"id", "a retry's"} {
		parties, err := point.Gather(f.ctx, "a", []byte(value), options...)
		f.ok(err)
		f.same(fmt.Sprintf("%s", parties), "[{a id} {b }]")
	}
	f.ok(<-other)
}

func testNoWakeUpIsLost(f *jobFixture) {
	store, outcomes := f.Store(0), make(chan error, 400)
	for i := range 100 {
		key := fmt.Sprint("k", i)
		go func() { outcomes <- second(store.Get(f.ctx, key)) }()
		go func() { outcomes <- second(store.Read(f.ctx, []string{"never", key}, client.WaitForAny())) }()
		go func() { outcomes <- second(store.Add(f.ctx, "unrelated", 1)) }()
		go func() { outcomes <- store.Set(f.ctx, key, nil) }()
	}
	for range cap(outcomes) {
		f.ok(<-outcomes)
	}
}

func testRestartBudget(f *jobFixture) {
	f.join(2, "a", "b", "spare")
	generation := f.formed(0, "a", "b")
	f.ok(f.tasks["a"].Fail(f.ctx, generation, client.Failure{ExitStatus: 1}))
	f.ok(f.Evict(f.ctx, "b", ""))
	generation = f.formed(generation, "a", "spare")

	f.ok(f.tasks["spare"].Fail(f.ctx, generation, client.Failure{Rank: 1, ExitStatus: 9}))
	peer := make(chan error)
	go func() { peer <- second(f.tasks["spare"].Placement(f.ctx, generation)) }()
	f.is(second(f.tasks["a"].Placement(f.ctx, generation)), client.ErrJobEnded, "exit status 9", "max_restarts (0)")
	f.is(<-peer, client.ErrJobEnded)
}

func testPagesAndTensors(f *jobFixture) {
	const size = 80
	f.spec.MinSize = size
	for i := range size {
		f.ok(second(f.Join(f.ctx, client.TaskSpec{Name: fmt.Sprint(i), Labels: map[string]string{"": strings.Repeat("x", 60<<10)}}, f.spec)))
	}
	roster, err := f.Roster(f.ctx, 0)
	f.ok(err)
	f.same([]int{len(roster.Members), roster.Members[size-1].Placement.World.Rank}, []int{size, size - 1})

	rendezvous, sent := f.Store(roster.Generation).Rendezvous(), tensor.Scalar(int32(7))
	go func() { _ = rendezvous.Send(f.ctx, "k", sent) }()
	received, err := rendezvous.Receive(f.ctx, "k")
	f.same([]any{received.Equal(sent), err}, "[true <nil>]")
}

func TestWaitingPartiesAreReleasedOnceAcrossTheLossOfTheLeader(t *testing.T) {
	t.Parallel()
	f := newJobFixture(t, testcluster.Start(t, 3))
	f.join(3, "a", "b", "c")
	generation := f.formed(0, "a", "b", "c")
	point := f.SyncPoint(generation, "step")
	a, b := f.arrive(point, "a"), f.arrive(point, "b")
	f.awaitArrivals(point, 2)
	f.nodes.Stop(f.nodes.Leader())
	f.ok(errors.Join(<-f.arrive(point, "c"), <-a, <-b))
	info, err := point.Info(f.ctx, 0)
	f.same([]any{info.Round, info.Arrived, err}, "[2 0 <nil>]")
	f.same(f.formed(0, "a", "b", "c"), generation)
}
