package client

import (
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"strings"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/wait"
)

// Task is one life of a task. It belongs to no Client, and is evicted unless something shows the
// leader that it lives; package worker does so. Its calls fail with [ErrEvicted] once it is gone.
type Task struct {
	client *Client
	id     *pb.TaskID
}

// Join adds a task to the job, and returns without waiting for a placement. It creates the job if need
// be, and starts one that has ended afresh. It fails with [ErrConflict] if it disagrees with the job's
// spec, or claims a rank that is claimed. With an incarnation given, it is safe to repeat.
func (j *Job) Join(ctx context.Context, task TaskSpec, job JobSpec) (*Task, error) {
	for task.Incarnation == 0 {
		task.Incarnation = rand.Uint64()
	}
	t := j.Task(task.Name, task.Incarnation)
	request := &pb.JoinJobRequest{Task: t.id, TaskSpec: task.proto(), JobSpec: job.proto(), RunId: task.RunID}
	if _, err := invoke[pb.JoinJobResponse](ctx, j.client, pb.JobService_JoinJob_FullMethodName, request); err != nil {
		return nil, err
	}
	return t, nil
}

// Task returns a task that has joined, without asking whether it has.
func (j *Job) Task(name string, incarnation uint64) *Task {
	return &Task{client: j.client, id: &pb.TaskID{Job: j.name, Name: name, Incarnation: incarnation}}
}

// Job returns the task's job.
func (t *Task) Job() *Job { return t.client.Job(t.id.GetJob()) }

// Name returns the task's name.
func (t *Task) Name() string { return t.id.GetName() }

// Incarnation returns the number of this life of the task.
func (t *Task) Incarnation() uint64 { return t.id.GetIncarnation() }

// TaskStatus is what one task must know.
type TaskStatus struct {
	State    TaskState
	JobState JobState
	// Reason says why the task is gone, the job has ended, or the last generation is over.
	Reason string
	// Placement is nil unless the task is a live member of a usable generation.
	Placement *Placement
	// Draining names the first member that began to drain in this generation.
	Draining string
	// Reporter names the first member to report an error in this generation, and Report is its message.
	Reporter, Report string
	// Restarts counts the failures that have spent a restart.
	Restarts int
	// These are the job's; see [JobSpec].
	MaxRestarts                 int
	LivenessTimeout, DrainGrace time.Duration
	// Failure is the one that failed the job, or nil.
	Failure *Failure
	// LastFailure is the latest that counted against MaxRestarts, or nil.
	LastFailure *Failure
	// RollCall, unless it is zero, awaits an answer; see [Task.Statuses].
	RollCall uint64
}

func taskStatus(s *pb.TaskStatus) TaskStatus {
	return TaskStatus{
		State: TaskState(wire.EnumWord(s.GetState())), JobState: JobState(wire.EnumWord(s.GetJobState())), Reason: s.GetReason(),
		Placement: placement(s.GetPlacement()), Draining: s.GetDraining(),
		Reporter: s.GetError().GetTask(), Report: s.GetError().GetMessage(),
		Restarts: int(s.GetRestarts()), MaxRestarts: int(s.GetMaxRestarts()), Failure: failure(s.GetFailure()),
		LivenessTimeout: s.GetLivenessTimeout().AsDuration(), DrainGrace: s.GetDrainGrace().AsDuration(),
		LastFailure: failure(s.GetLastFailure()), RollCall: s.GetRollCall(),
	}
}

// Watch yields the task's status, and again whenever it may have changed. It stops after a status that
// is not live, or an error. It also answers the roll call after a failure, so a task that does not keep
// watching delays a restart by the job's LivenessTimeout.
func (t *Task) Watch(ctx context.Context) iter.Seq2[TaskStatus, error] {
	return func(yield func(TaskStatus, error) bool) {
		for status, err := range t.Statuses(ctx) {
			if status.RollCall != 0 {
				_ = t.AnswerRollCall(ctx, status.RollCall) // whatever fails it shows in the next watch
			}
			if !yield(status, err) {
				return
			}
		}
	}
}

// Statuses is [Task.Watch] for a task that answers roll calls itself, once it has reported its own failure.
func (t *Task) Statuses(ctx context.Context) iter.Seq2[TaskStatus, error] {
	statuses := followed(func(revision uint64) (TaskStatus, uint64, error) {
		response, err := t.nextStatus(ctx, revision)
		return taskStatus(response.GetStatus()), response.GetStatus().GetRevision(), err
	})
	return func(yield func(TaskStatus, error) bool) {
		for status, err := range statuses {
			if !yield(status, err) || !status.State.Live() {
				return
			}
		}
	}
}

// AnswerRollCall shows that the task has outlived a failure. A late answer does nothing.
func (t *Task) AnswerRollCall(ctx context.Context, rollCall uint64) error {
	_, err := invoke[pb.AnswerRollCallResponse](ctx, t.client, pb.JobService_AnswerRollCall_FullMethodName,
		&pb.AnswerRollCallRequest{Task: t.id, RollCall: rollCall})
	return err
}

// refusalPause is the wait after an overloaded leader has refused a watch, which says nothing of the task.
const refusalPause = 250 * time.Millisecond

func (t *Task) nextStatus(ctx context.Context, known uint64) (*pb.WatchTaskResponse, error) {
	for {
		response, err := invoke[pb.WatchTaskResponse](ctx, t.client, pb.JobService_WatchTask_FullMethodName,
			&pb.WatchTaskRequest{Task: t.id, KnownRevision: known})
		if !errors.Is(err, ErrLimit) || !wait.About(ctx, refusalPause) {
			return response, err
		}
	}
}

// Placement waits until the task is a member of a generation later than the one given, which may be
// zero. It fails with [ErrEvicted] or [ErrJobEnded] if that can no longer be.
func (t *Task) Placement(ctx context.Context, after uint64) (Placement, error) {
	var last TaskStatus
	for status, err := range t.Watch(ctx) {
		if err != nil {
			return Placement{}, err
		}
		if last = status; status.Placement != nil && status.Placement.Generation > after {
			return *status.Placement, nil
		}
	}
	if last.State == TaskLeft && last.JobState.Ended() {
		return Placement{}, publicError(fault.JobEnded.Errorf("job %q has ended (%s): %s", t.id.GetJob(), last.JobState, last.Reason))
	}
	return Placement{}, publicError(fault.Evicted.Errorf("task %q is no longer in job %q: %s", t.Name(), t.id.GetJob(), last.Reason))
}

// Finish says that the task's work in a generation is done. It stays in the job, and takes part in a
// later generation if there is one. The job succeeds once each member has finished or left.
func (t *Task) Finish(ctx context.Context, generation uint64) error {
	_, err := invoke[pb.FinishTaskResponse](ctx, t.client, pb.JobService_FinishTask_FullMethodName,
		&pb.FinishTaskRequest{Task: t.id, Generation: generation})
	return err
}

// Leave removes the task. Its work counts as done and its generation goes on, unless it is draining.
func (t *Task) Leave(ctx context.Context) error { return t.leave(ctx, false) }

// Resign removes the task with its work undone, so the job re-forms without it. That spends no restart.
func (t *Task) Resign(ctx context.Context) error { return t.leave(ctx, true) }

func (t *Task) leave(ctx context.Context, replace bool) error {
	_, err := invoke[pb.LeaveJobResponse](ctx, t.client, pb.JobService_LeaveJob_FullMethodName, &pb.LeaveJobRequest{Task: t.id, Replace: replace})
	return err
}

// Quit removes a task that cannot go on. It counts as dead, so a failure of its command spends no restart.
func (t *Task) Quit(ctx context.Context, reason string) error {
	_, err := invoke[pb.LeaveJobResponse](ctx, t.client, pb.JobService_LeaveJob_FullMethodName,
		&pb.LeaveJobRequest{Task: t.id, Replace: true, Unfit: validText(reason)})
	return err
}

// Drain says that the task must go soon. Its peers are told, and its generation stays usable until it
// leaves or the job's DrainGrace is over. A task that is not a member leaves at once.
func (t *Task) Drain(ctx context.Context) error {
	_, err := invoke[pb.DrainTaskResponse](ctx, t.client, pb.JobService_DrainTask_FullMethodName, &pb.DrainTaskRequest{Task: t.id})
	return err
}

// Failure is the end of a command that did not succeed.
type Failure struct {
	// The cluster sets Task and Host.
	Task, Host string
	// Rank is that of the process in the world; see [Placement].
	Rank       int
	ExitStatus int
	// Message is such as the signal that ended it.
	Message string
	// Stderr is the end of its standard error. The last 4,096 bytes are kept.
	Stderr string
	// Generation is the one that it ended. The cluster sets it.
	Generation uint64
}

// Evidence helps a job tell the cause among the failures of a generation.
type Evidence struct {
	// Age is how long ago the trouble began. Of two failures, the earlier is taken for the cause.
	Age time.Duration
	// Secondary says that it looks like the result of losing a peer, so any other is taken for the cause.
	Secondary bool
	// Culprit names the member at fault, if that is not the one that reports.
	Culprit string
	// Died says that a process was killed or frozen, which counts as a death and spends no restart.
	Died bool
}

func failure(f *pb.Failure) *Failure {
	if f == nil {
		return nil
	}
	return &Failure{f.GetTask(), f.GetHost(), int(f.GetRank()), int(f.GetExitStatus()), f.GetMessage(), f.GetStderr(), f.GetGeneration()}
}

// Fail says that the command started in a generation has failed, which ends that generation. It spends
// a restart, or fails the job if none is left, unless the generation was over or a member turns out to
// be lost or draining. A recoverable job drops the task instead, if its generation can go on without it,
// and spends nothing. [Task.Watch] tells which.
func (t *Task) Fail(ctx context.Context, generation uint64, f Failure) error {
	return t.FailWith(ctx, generation, f, Evidence{})
}

// FailWith is [Task.Fail] with evidence. Until every member has answered the roll call, a likelier cause
// takes the place of the first failure.
func (t *Task) FailWith(ctx context.Context, generation uint64, f Failure, evidence Evidence) error {
	_, err := invoke[pb.FailTaskResponse](ctx, t.client, pb.JobService_FailTask_FullMethodName, &pb.FailTaskRequest{
		Task: t.id, Generation: generation, Age: wire.OptionalDuration(evidence.Age), Secondary: evidence.Secondary, Culprit: evidence.Culprit, Died: evidence.Died,
		Failure: &pb.Failure{Rank: int64(f.Rank), ExitStatus: int64(f.ExitStatus), Message: validText(f.Message), Stderr: validText(f.Stderr)},
	})
	return err
}

// ReportError tells every member of an error. From then on, whatever would wait under the generation
// fails with [ErrReported].
func (t *Task) ReportError(ctx context.Context, generation uint64, message string) error {
	_, err := invoke[pb.ReportErrorResponse](ctx, t.client, pb.JobService_ReportError_FullMethodName,
		&pb.ReportErrorRequest{Task: t.id, Generation: generation, Message: validText(message)})
	return err
}

// AddDevices adds to the task's devices. It fails with [ErrExists] if the task has one of them.
func (t *Task) AddDevices(ctx context.Context, devices ...Device) error {
	_, err := invoke[pb.AddDevicesResponse](ctx, t.client, pb.JobService_AddDevices_FullMethodName,
		&pb.AddDevicesRequest{Task: t.id, Devices: convertAll(devices, Device.proto)})
	return err
}

// validText keeps a program's stray bytes from making its report impossible to send.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
