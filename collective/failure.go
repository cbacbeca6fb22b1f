package collective

import (
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/ordered"
)

// rollCallDelay lets a kill or a preemption that reached a command first reach its task too.
const rollCallDelay = 250 * time.Millisecond

// inquiry decides whether a failure was a command's own.
//
// A command crashes within milliseconds of a peer's death, while the eviction may take the whole
// liveness timeout. No fixed delay is both quick and right, so the job asks: once every member has
// answered a roll call that began after the failure, none had died. A member that is lost instead
// excuses the failure. One that lives but never answers only makes the verdict wait for that timeout.
type inquiry struct {
	failure *pb.Failure
	calling bool
}

func (i inquiry) open() bool { return i.failure != nil }

// Fail notes that a member's command failed. Only the first failure of an undisturbed generation matters.
func (j *Job) Fail(now time.Duration, id *pb.TaskID, generation uint64, reported *pb.Failure) error {
	t, err := j.workingMember(id, generation)
	switch {
	case fault.StaleGeneration.Has(err) || fault.JobEnded.Has(err):
		return nil
	case err != nil || j.generation.draining != "":
		return err
	}
	failure := &pb.Failure{
		Task: t.name, Host: t.spec.Host, Rank: reported.GetRank(), ExitStatus: reported.GetExitStatus(),
		Message: head(reported.GetMessage(), maxMessageBytes), Stderr: tail(reported.GetStderr(), maxStderrBytes),
	}
	who := cause.Task.With(t.name)
	if failure.Host != "" {
		who = cause.TaskOn.With(t.name, failure.Host)
	}
	reason := withDetail(cause.CommandFailed.With(failure.Rank, who, failure.ExitStatus), cause.Text(failure.Message))
	e := event{kind: pb.JobEventKind_JOB_EVENT_KIND_TASK_FAILED, task: t.name, message: reason, failure: failure}
	if j.canSpare(t) {
		j.drop(now, *t, dead, e)
		return nil
	}
	j.record(now, e)
	j.endGeneration(now, reason, nil)
	j.inquiry = inquiry{failure: failure}
	return nil
}

// AnswerRollCall notes that a task has outlived a failure.
func (j *Job) AnswerRollCall(id *pb.TaskID, rollCall uint64) error {
	t, err := j.liveTask(id)
	if err == nil && rollCall != 0 && rollCall == j.rollCallFor(t) {
		changed := *t
		changed.answered = rollCall
		j.tasks.put(&changed)
	}
	return err
}

func (j *Job) rollCallFor(t *task) uint64 {
	if j.inquiry.calling && t.live() && t.member() && t.answered != j.generation.number {
		return j.generation.number
	}
	return 0
}

func (j *Job) inquiryDeadline() time.Duration {
	switch {
	case !j.inquiry.calling:
		return j.since + rollCallDelay
	case j.tasks.silentSuspects > 0: // their own timers bound the wait
		return ordered.Never
	}
	return j.since + rollCallDelay + j.spec.GetLivenessTimeout().AsDuration()
}

func (j *Job) inquire(now time.Duration) {
	if !j.inquiry.calling && now >= j.inquiryDeadline() {
		j.inquiry.calling = true
		j.announce()
	}
	if !j.inquiry.calling || j.tasks.silent > 0 && now < j.inquiryDeadline() {
		return
	}
	j.failure, j.inquiry = j.inquiry.failure, inquiry{}
	if j.outOfRestarts = j.restarts == j.spec.MaxRestarts; j.outOfRestarts {
		j.end(now, failed, cause.OutOfRestarts.With(j.reason, j.spec.MaxRestarts))
		return
	}
	j.restarts++
	j.enter(j.since, forming, cause.Restart.With(j.reason, j.restarts, j.spec.MaxRestarts))
}

// ExcuseFailure puts the failure that has just ended a generation down to something other than the command.
func (j *Job) ExcuseFailure(now time.Duration, reason cause.Cause) {
	if j.inquiry.open() {
		j.excuse(now, reason)
	}
}

func (j *Job) excuse(now time.Duration, loss cause.Cause) {
	reason := cause.Excused.With(loss, j.inquiry.failure.Rank)
	j.inquiry, j.formAt = inquiry{}, now+regroupDelay
	j.enter(now, forming, reason)
}

// ReportError tells every member of the first error in a generation, and fails its waits.
func (j *Job) ReportError(now time.Duration, id *pb.TaskID, generation uint64, message string) error {
	t, err := j.workingMember(id, generation)
	if err != nil {
		return err
	}
	j.record(now, event{
		kind: pb.JobEventKind_JOB_EVENT_KIND_ERROR_REPORTED, task: t.name, message: withDetail(cause.ReportedError.With(t.mention()), cause.Text(message)),
	})
	if j.generation.report == nil {
		j.generation.report = &pb.ReportedError{Task: t.name, Message: head(message, maxMessageBytes)}
		j.announce()
		j.failWaits(now, false, j.checkWait(generation))
	}
	return nil
}
