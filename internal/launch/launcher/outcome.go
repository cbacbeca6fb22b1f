package launcher

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/worker"
)

// exitJobEnded differs from the status of an evicted task, which alone a scheduler should replace.
const exitJobEnded = 1

// ExitError is a failure with an exit status to pass on.
type ExitError struct {
	Code int
	Err  error
}

func (e *ExitError) Error() string { return e.Err.Error() }
func (e *ExitError) Unwrap() error { return e.Err }

// outcome turns the end of the task into that of the launcher.
func (l *launcher) outcome(err error) error {
	var status client.TaskStatus
	if l.task != nil {
		status, err = l.task.Status(), cmp.Or(context.Cause(l.task.Context()), err)
	}
	code, _ := strconv.Atoi(fault.Fact(err, fault.FactExitStatus)) // of a run that had ended before the task came
	if status.Failure != nil {
		code = status.Failure.ExitStatus
	}
	switch signal, signalled := l.signalled(); {
	case errors.Is(err, worker.ErrSucceeded):
		return nil
	case code > 0 && code < 256:
		return &ExitError{code, fault.JobEnded.Errorf("%v", err)}
	case errors.Is(err, client.ErrJobEnded):
		return &ExitError{exitJobEnded, fault.JobEnded.Errorf("%v", err)}
	case errors.Is(err, client.ErrEvicted) && l.recoverable && l.failedWith != 0:
		return &ExitError{l.failedWith, fault.Evicted.Errorf("%v", err)}
	case errors.Is(err, client.ErrEvicted):
		return fault.Evicted.Errorf("%v", err)
	case signalled && (status.State == client.TaskFinished || l.hasFinished()):
		return nil
	case signalled:
		return &ExitError{128 + int(signal), fault.Withdrawn.Errorf("%v while waiting for the job", signal)}
	}
	return err
}

// hasFinished knows sooner than the task's status, which comes by a watch.
func (l *launcher) hasFinished() bool {
	return l.finished != nil && l.finished.Context().Err() == nil
}

// awaited asks the job, which knows what it lacks, and otherwise goes by what the task last heard.
func (l *launcher) awaited(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	job, err := l.Client.Job(l.Worker.Job).Info(ctx)
	status := l.task.Status()
	if err != nil {
		job.State = status.JobState
	}
	switch {
	case status.State == client.TaskFinished:
		return "the other tasks to finish"
	case job.State == client.JobRunning:
		return "a place in the job, as a spare"
	case err != nil:
		return "the job to form"
	}
	return "the job to form: " + job.Reason
}

// explainFailure tells of the job's latest failure, once, and returns it if that was this task's.
func (l *launcher) explainFailure() (own *client.Failure) {
	status := l.task.Status()
	failure := cmp.Or(status.Failure, status.LastFailure)
	if failure == nil || failure.Generation <= l.explained {
		return nil
	}
	l.explained = failure.Generation
	if l.Explain(*failure); failure.Task == l.task.Name() {
		return failure
	}
	return nil
}
