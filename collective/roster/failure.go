package roster

import (
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/ordered"
)

const maxStderrBytes = 4096

// RollCallDelay lets a kill or a preemption that reached a command first reach its task too.
const RollCallDelay = 250 * time.Millisecond

// inquiry decides whether a failure was a command's own.
//
// A command crashes within milliseconds of a peer's death, while the eviction may take the whole
// liveness timeout. No fixed delay is both quick and right, so the job asks: once every member has
// answered a roll call that began after the failure, none had died. A member that is lost instead
// excuses the failure. One that lives but never answers only makes the verdict wait for that timeout.
type inquiry struct {
	// failure is the likeliest cause so far.
	failure   *pb.Failure
	began     time.Duration
	secondary bool
	calling   bool
}

func (i inquiry) open() bool { return i.failure != nil }

// explains reports whether its failure is a likelier cause than another's.
func (i inquiry) explains(other inquiry) bool {
	if i.secondary != other.secondary {
		return other.secondary
	}
	return i.began < other.began
}

// Fail notes that a member's command failed. The first failure ends an undisturbed generation, and a later
// one matters only if it explains that.
func (r *Roster) Fail(now time.Duration, call *pb.FailTaskRequest) error {
	age, err := wire.Duration("age", call.Age)
	if err != nil {
		return err
	}
	t, err := r.workingMember(call.Task, call.Generation)
	if call.Died && (err == nil || fault.StaleGeneration.Has(err)) {
		r.processDied(now, t, call)
		return nil
	}
	rival := fault.StaleGeneration.Has(err) && r.inquiry.open() && call.Generation == r.generation.number && t.member()
	switch {
	case rival && !r.Rules.OnlyCountRestarts:
	case fault.StaleGeneration.Has(err) || fault.JobEnded.Has(err):
		return nil
	case err != nil || r.generation.draining != "":
		return err
	}
	if culprit := r.tasks.get(call.Culprit); culprit != nil && culprit.member() && culprit.live() {
		t = culprit
	}
	e := failureEvent(t, call.Failure)
	found := inquiry{failure: e.failure, calling: r.inquiry.calling}
	if !r.Rules.OnlyCountRestarts {
		found.began, found.secondary, e.failure.Generation = now-age, call.Secondary, call.Generation
	}
	switch {
	case rival && !found.explains(r.inquiry):
		return nil
	case rival:
		r.enter(r.since, forming, e.message)
		e.message = cause.TrueCause.With(e.message, r.inquiry.failure.Rank)
		r.record(now, e)
	case r.canSpare(t):
		r.drop(now, *t, dead, e)
		return nil
	default:
		r.record(now, e)
		r.endGeneration(now, e.message, nil)
	}
	r.inquiry = found
	return nil
}

func failureEvent(t *task, reported *pb.Failure) event {
	failure := &pb.Failure{
		Task: t.name, Host: t.spec.Host, Rank: reported.GetRank(), ExitStatus: reported.GetExitStatus(),
		Message: cause.Head(reported.GetMessage(), cause.MaxMessageBytes), Stderr: cause.Tail(reported.GetStderr(), maxStderrBytes),
	}
	who := cause.Task.With(t.name)
	if failure.Host != "" {
		who = cause.TaskOn.With(t.name, failure.Host)
	}
	reason := cause.WithDetail(cause.CommandFailed.With(failure.Rank, who, failure.ExitStatus), cause.Text(failure.Message))
	return event{kind: pb.JobEventKind_JOB_EVENT_KIND_TASK_FAILED, task: t.name, message: reason, failure: failure}
}

// AnswerRollCall notes that a task has outlived a failure.
func (r *Roster) AnswerRollCall(id *pb.TaskID, rollCall uint64) error {
	t, err := r.liveTask(id)
	if err == nil && rollCall != 0 && rollCall == r.rollCallFor(t) {
		changed := *t
		changed.answered = rollCall
		r.tasks.put(&changed)
	}
	return err
}

func (r *run) rollCallFor(t *task) uint64 {
	if r.inquiry.calling && t.live() && t.member() && t.answered != r.generation.number {
		return r.generation.number
	}
	return 0
}

func (r *run) inquiryDeadline() time.Duration {
	switch {
	case !r.inquiry.calling:
		return r.since + RollCallDelay
	case r.tasks.silentSuspects > 0: // their own timers bound the wait
		return ordered.Never
	}
	return r.since + RollCallDelay + r.spec.GetLivenessTimeout().AsDuration()
}

func (r *Roster) inquire(now time.Duration) {
	if !r.inquiry.calling && now >= r.inquiryDeadline() {
		r.inquiry.calling = true
		r.announce()
	}
	if !r.inquiry.calling || r.tasks.silent > 0 && now < r.inquiryDeadline() {
		return
	}
	r.failure, r.inquiry = r.inquiry.failure, inquiry{}
	if r.outOfRestarts = r.restarts == r.spec.MaxRestarts; r.outOfRestarts {
		r.end(now, failed, cause.OutOfRestarts.With(r.reason, r.spec.MaxRestarts))
		return
	}
	r.restarts++
	reason := cause.Restart.With(r.reason, r.restarts, r.spec.MaxRestarts)
	if !r.Rules.OnlyCountRestarts {
		if pause := r.budget.blame(now, r.failure.Task, r.restarts); pause > 0 {
			reason = cause.BackingOff.With(reason, pause)
		}
	}
	r.enter(r.since, forming, reason)
}

// ExcuseFailure puts the failure that has just ended a generation down to something other than the command.
func (r *Roster) ExcuseFailure(now time.Duration, reason cause.Cause) {
	if r.inquiry.open() {
		r.excuse(now, reason)
	}
}

func (r *Roster) excuse(now time.Duration, loss cause.Cause) {
	reason := cause.Excused.With(loss, r.inquiry.failure.Rank)
	r.inquiry, r.formAt = inquiry{}, now+RegroupDelay
	r.enter(now, forming, reason)
}

// ReportError tells every member of the first error in a generation, and fails its waits.
func (r *Roster) ReportError(now time.Duration, id *pb.TaskID, generation uint64, message string) error {
	t, err := r.workingMember(id, generation)
	if err != nil {
		return err
	}
	r.record(now, event{
		kind: pb.JobEventKind_JOB_EVENT_KIND_ERROR_REPORTED, task: t.name, message: cause.WithDetail(cause.ReportedError.With(t.mention()), cause.Text(message)),
	})
	if r.generation.report == nil {
		r.generation.report = &pb.ReportedError{Task: t.name, Message: cause.Head(message, cause.MaxMessageBytes)}
		r.announce()
		r.contents.FailWaits(now, false, r.CheckWait(generation))
	}
	return nil
}
