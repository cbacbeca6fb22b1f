package collective

import (
	"testing"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/collective/roster"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// crash spends a restart, and waits out the pause before it.
func (r *rig) crash(culprit string, members ...string) (pause time.Duration) {
	r.fail(culprit)
	r.answerRollCall(members...)
	for ; r.Summary().State == pb.JobState_JOB_STATE_FORMING; pause += 100 * time.Millisecond {
		r.pass(100 * time.Millisecond)
	}
	return pause
}

func TestRestartsInQuickSuccessionBackOff(t *testing.T) {
	r := newRig(t, &pb.JobSpec{MinSize: 1, MaxRestarts: 20}, "a")
	var pauses []time.Duration
	for range 9 {
		pauses = append(pauses, r.crash("a", "a"))
	}
	r.same(pauses, "[0s 500ms 1s 2s 4s 8s 16s 30s 30s]")
	r.pass(time.Minute)
	r.same(r.crash("a", "a"), "0s")
}

func TestHealthyRunningRefillsTheRestarts(t *testing.T) {
	r := newRig(t, &pb.JobSpec{MinSize: 1, MaxRestarts: 1}, "a")
	for range 5 {
		r.crash("a", "a")
		r.pass(59 * time.Minute)
		r.restart()
		r.same(r.status("a").Restarts, 1)
		r.pass(time.Minute)
		r.same(r.status("a").Restarts, 0)
	}
	r.crash("a", "a")
	r.crash("a", "a")
	r.is("failed")
}

func TestATaskThatKeepsFailingGivesWayToASpare(t *testing.T) {
	r := newRig(t, &pb.JobSpec{MinSize: 2, MaxRestarts: 5}, "a", "bad", "spare")
	r.crash("bad", "a", "bad")
	r.is("a bad")
	r.restart()
	r.crash("bad", "a", "bad")
	r.is("a spare")
}

func TestDeathsWithoutProgressAreBounded(t *testing.T) {
	r := newRig(t, &pb.JobSpec{MinSize: 1, MaxDeaths: new(int64(1))}, "a")
	die := func() {
		r.kill("a")
		r.join("a")
		r.pass(roster.RegroupDelay)
		r.restart()
	}
	for range 3 {
		die()
		r.is("a")
		r.pass(5 * time.Minute)
	}
	die()
	die()
	r.kill("a")
	r.is("failed")
	r.says(r.Summary().Reason, "max_deaths")
}

func TestTheLikeliestCauseIsBlamed(t *testing.T) {
	for _, test := range []struct {
		first, second *pb.FailTaskRequest
		want          string
	}{
		{&pb.FailTaskRequest{}, &pb.FailTaskRequest{}, "a"},
		{&pb.FailTaskRequest{}, &pb.FailTaskRequest{Age: seconds(1)}, "b"},
		{&pb.FailTaskRequest{}, &pb.FailTaskRequest{Age: seconds(1), Secondary: true}, "a"},
		{&pb.FailTaskRequest{Age: seconds(1), Secondary: true}, &pb.FailTaskRequest{}, "b"},
		{&pb.FailTaskRequest{Culprit: "c"}, &pb.FailTaskRequest{}, "c"},
	} {
		r := newRig(t, sized(3, 3), "a", "b", "c")
		for i, call := range []*pb.FailTaskRequest{test.first, test.second} {
			call.Task, call.Generation = r.ids["ab"[i:i+1]], 1
			r.ok(r.Fail(r.now, call))
			r.restart()
		}
		r.answerRollCall("a", "b", "c")
		r.same(r.status("c").Failure.Task, test.want)
	}
}

func TestTheIDOfARunOutlastsIt(t *testing.T) {
	r := newRig(t, sized(1, 1))
	join := func(name, id string) error {
		r.ids[name] = &pb.TaskID{Job: "j", Name: name, Incarnation: 1}
		return r.settle(r.Join(r.now, &pb.JoinJobRequest{Task: r.ids[name], JobSpec: r.asked, RunId: id}))
	}
	r.ok(join("a", "first"))
	r.crash("a", "a")
	r.pass(2 * time.Hour)
	r.ok(join("b", "second"))
	r.restart()
	err := join("late", "first")
	r.refused(err, fault.JobEnded, `run "first"`)
	r.same(fault.Fact(err, fault.FactJobState)+fault.Fact(err, fault.FactExitStatus), "failed3")
	r.is("b")
}
