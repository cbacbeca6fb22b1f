package collective

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/collective/roster"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/cause"
)

func TestOnlyACommandsOwnFailuresSpendRestarts(t *testing.T) {
	r := newRig(t, &pb.JobSpec{MinSize: 2, MaxRestarts: 1}, "a", "b", "spare")
	r.fail("b")
	r.fail("a") // the crash that b's causes
	r.answerRollCall("a", "b")
	r.is("a b")
	r.same(r.status("a").Restarts, 1)
	r.ok(r.Fail(r.now, &pb.FailTaskRequest{Task: r.ids["a"], Generation: 1, Failure: nil})) // a straggler from the first generation
	r.is("a b")

	r.fail("b")
	r.answerRollCall("a", "b")
	r.is("failed")
	status := r.status("spare")
	r.says(status.Reason, "exit status 3", "max_restarts (1)")
	r.same(status.Failure.Task+" "+status.Failure.Stderr, "b boom")
	r.same(strings.Count(r.events(), "TASK_FAILED"), 2)
}

func TestACrashThatFollowsAPeersDeathSpendsNothingHoweverLateTheEviction(t *testing.T) {
	for _, delay := range []time.Duration{0, 2 * time.Second, 9 * time.Second, time.Minute} {
		r := newRig(t, sized(2, 2), "a", "b", "spare")
		r.fail("a")
		r.ok(r.AnswerRollCall(r.ids["b"], 1)) // too early to prove anything
		r.answerRollCall("a")
		r.Suspect(r.ids["b"], r.now+delay, cause.Text("n1"), cause.Text("liveness_timeout ran out"))
		r.ok(nil)
		r.restart()
		r.pass(delay + roster.RegroupDelay)
		r.is("a spare")
		r.same(r.Summary().Restarts, 0)
		r.says(r.events(), "spends no restart")
	}
}

func TestALiveTaskThatIgnoresTheRollCallOnlyDelaysTheVerdict(t *testing.T) {
	r := newRig(t, sized(2, 2), "a", "b")
	r.fail("a")
	r.answerRollCall("a")
	r.pass(10*time.Second - 1)
	r.is("forming")
	r.pass(1)
	r.is("failed")
}

func TestADrainKeepsTheGenerationUsableUntilEveryDrainerHasGone(t *testing.T) {
	r := newRig(t, sized(1, 3), "a", "b", "c")
	known := r.status("a").Revision
	r.ok(r.Drain(r.now, r.ids["b"]))
	status, _ := r.Status(r.ids["a"], known)
	r.same(status.GetDraining(), "b")
	r.ok(r.Drain(r.now, r.ids["c"]))
	r.same(r.last.WakeAll, false)
	r.fail("a")
	wait := r.arrive(r.arrival("p", "a"))
	r.ok(r.Leave(r.now, r.ids["b"], false))
	r.refused(r.answers[wait].Err, fault.MemberDied, "drained")
	r.pass(29 * time.Second)
	r.ok(r.Set(r.now, &pb.StoreID{Generation: 1, JobWide: true}, "checkpoint", nil))
	r.pass(time.Second + roster.RegroupDelay)
	r.is("a")
	r.same(r.Summary().Restarts, 0)
	r.says(r.status("c").Reason, "drain_grace (30s)")
}

func TestADrainerOfAnEarlierGenerationHoldsNoLaterOneOpen(t *testing.T) {
	r := newRig(t, sized(1, 4), "a", "b", "c", "d")
	r.ok(r.Drain(r.now, r.ids["a"]))
	r.kill("b")
	r.pass(roster.RegroupDelay)
	r.ok(r.Drain(r.now, r.ids["c"]))
	r.ok(r.Leave(r.now, r.ids["c"], false))
	r.pass(roster.RegroupDelay)
	r.is("d")
}

func TestAFinishedTaskRestartsWithTheOthersAndItsDeathFailsNobody(t *testing.T) {
	r := newRig(t, &pb.JobSpec{MinSize: 2, MaxRestarts: 1}, "a", "b")
	r.ok(r.Finish(r.now, r.ids["a"], 1))
	r.fail("b")
	r.answerRollCall("a", "b")
	r.same(r.status("a").State, pb.TaskState_TASK_STATE_ALIVE)
	r.ok(r.Finish(r.now, r.ids["a"], 2))
	r.kill("a")
	r.is("a b")
	r.ok(r.Finish(r.now, r.ids["b"], 2))
	r.is("succeeded")
}

func TestAJobThatCannotFormAgainFailsAtOnce(t *testing.T) {
	r := newRig(t, sized(3, 3), "a", "b", "c")
	r.ok(r.Leave(r.now, r.ids["a"], false))
	r.kill("b")
	r.is("failed")
	r.says(r.Summary().Reason, `"b"`, "1 task left for good")
}

func TestANamesakeFencesATaskAndTakesItsRank(t *testing.T) {
	r := newRig(t, sized(2, 2), "a", "b", "spare")
	old := r.ids["a"]
	r.ok(r.Join(r.now, &pb.JoinJobRequest{Task: old}))
	r.is("a b")
	r.join("a")
	status, _ := r.Status(old, 0)
	r.same(status.State, pb.TaskState_TASK_STATE_FENCED)
	r.refused(r.Leave(r.now, old, false), fault.Evicted, "replaced")
	r.restart()
	r.pass(roster.RegroupDelay)
	r.is("a b")
	r.kill("b")
	r.refused(r.Join(r.now, &pb.JoinJobRequest{Task: r.ids["b"]}), fault.Evicted, "evicted by n1: its port refused")
}

func TestASecondSuspicionNeverPostponesTheFirst(t *testing.T) {
	r := newRig(t, sized(1, 2), "a", "b")
	for range 9 {
		r.Suspect(r.ids["a"], r.now+10*time.Second, cause.Text("n2"), cause.Text("liveness_timeout ran out"))
		r.Suspect(r.ids["b"], r.now+10*time.Second, cause.Text("n2"), cause.Cause{})
		r.Clear(r.ids["b"])
		r.pass(time.Second)
	}
	r.is("a b")
	r.pass(time.Second)
	r.same(r.last.Tasks, []roster.Liveness{{Name: "a", Incarnation: 1, Evicted: true, Timeout: 10 * time.Second}})
	r.says(r.events(), `accuser:"n2"`, "liveness_timeout ran out")
	r.pass(time.Hour)
	r.is("b")
}

func TestAReportedErrorReachesEveryoneAndEndsWaits(t *testing.T) {
	r := newRig(t, sized(3, 3), "a", "b", "c")
	wait := r.arrive(r.arrival("p", "a"))
	r.ok(r.ReportError(r.now, r.ids["b"], 1, "NaN loss"))
	r.ok(r.ReportError(r.now, r.ids["c"], 1, "me too"))
	r.refused(r.answers[wait].Err, fault.ErrorReported, "NaN loss")
	r.refused(errOf(r.try(r.arrival("p", "c"))), fault.ErrorReported, "NaN loss")
	r.refused(errOf(r.Get(&pb.GetKeysRequest{Store: &pb.StoreID{Generation: 1}, Keys: []string{"k"}, WaitFor: pb.WaitFor_WAIT_FOR_ALL})), fault.ErrorReported)
	r.same(r.status("a").Error.Task, "b")
}

func TestANameIsUsedAgainWithoutStaleKeysAndSparesStillHearOfTheSuccess(t *testing.T) {
	r := newRig(t, sized(1, 1), "a", "spare")
	r.ok(r.Set(r.now, nil, "stale", nil))
	r.ok(r.Leave(r.now, r.ids["a"], false))
	r.ok(r.Set(r.now, nil, "for the next run", nil))
	r.asked = sized(2, 2)
	r.join("b", "c")
	r.restart()
	r.same(r.status("spare").JobState, pb.JobState_JOB_STATE_SUCCEEDED)
	r.ok(r.Leave(r.now, r.ids["spare"], false))
	r.same(keysOf(r.Job), "[for the next run]")
	r.refused(r.Set(r.now, &pb.StoreID{Generation: 1}, "k", nil), fault.StaleGeneration)
}

func TestAJobThatLostEveryTaskGivesWayToAnotherSize(t *testing.T) {
	r := newRig(t, sized(1, 1), "a")
	r.kill("a")
	r.asked = sized(2, 2)
	r.join("a", "b")
	r.is("a b")
}

func TestAnEndedJobExpiresAndItsHistoryADayLater(t *testing.T) {
	r := newRig(t, sized(1, 1), "a")
	r.ok(r.Abort(r.now, "enough"))
	r.pass(time.Hour - 1)
	r.is("aborted")
	r.pass(1)
	r.same(r.Exists(), false)
	r.pass(roster.HistoryLife - 1)
	r.says(r.events(), "enough")
	r.same(r.last.Spent, false)
	r.pass(1)
	r.same(r.last.Spent, true)
}

func TestChurnLeavesAJobBounded(t *testing.T) {
	r := newRig(t, sized(1, 1), "a")
	for i := range 2 * roster.ExtraDeparted {
		name := fmt.Sprint("spare", i)
		r.join(name)
		r.kill(name)
	}
	r.same(len(slices.Collect(r.Tasks(""))), 2+roster.ExtraDeparted)
	r.same(len(r.history()), 2+roster.MaxEventsOfKind)
	for range roster.MaxEvents {
		r.join("a")
		r.pass(roster.RegroupDelay)
	}
	r.same(len(r.history()), roster.MaxEvents)
}

func TestEverySpareHearsOfTheSuccess(t *testing.T) {
	r := newRig(t, sized(1, 1), "a")
	for i := range 2 * roster.ExtraDeparted {
		r.join(fmt.Sprint("spare", i))
	}
	r.ok(r.Finish(r.now, r.ids["a"], 1))
	for name := range r.ids {
		r.same(r.status(name).JobState, pb.JobState_JOB_STATE_SUCCEEDED)
	}
}

func TestAJobThatRunsOutOfTasksBlamesNoEarlierFailure(t *testing.T) {
	r := newRig(t, &pb.JobSpec{MinSize: 2, MaxRestarts: 1}, "a", "b")
	r.fail("a")
	r.answerRollCall("a", "b")
	r.kill("b")
	r.pass(30 * time.Minute)
	r.is("failed")
	r.same(r.status("a").Failure == nil, true)
}

func TestOneTasksStepsWakeNoOther(t *testing.T) {
	r := newRig(t, sized(3, 3), "a", "b", "c")
	known := r.status("a").Revision
	for _, step := range []func() error{
		func() error {
			return r.Join(r.now, &pb.JoinJobRequest{Task: &pb.TaskID{Name: "spare", Incarnation: 1}})
		},
		func() error { return r.Finish(r.now, r.ids["b"], 1) },
		func() error { return r.Leave(r.now, r.ids["c"], false) },
	} {
		r.ok(step())
		r.same(r.last.WakeAll, false)
		r.same(topicOf(errOf(r.Status(r.ids["a"], known))), roster.TaskTopic("a"))
	}
	r.ok(r.Set(r.now, nil, "k", nil))
	r.same(r.last, Effects{Effects: roster.Effects{Woken: []string{"key/k"}}})
}
