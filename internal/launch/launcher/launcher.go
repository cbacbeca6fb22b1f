// Package launcher runs a command as a task of a job, again in each generation.
package launcher

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/worker"
)

// Config describes a task and its command.
type Config struct {
	Client *client.Client
	// Endpoints are those of Client, for the command to use too.
	Endpoints []string
	// Worker describes the task. It has one address, the host at which peers reach its processes, and
	// at least one process.
	Worker  worker.Config
	Command []string
	// Services run beside the command.
	Services []Service

	// JoinTimeout bounds the wait for the first generation, unless it is zero.
	JoinTimeout time.Duration
	// StopGrace is the time from SIGTERM to SIGKILL when a generation is over.
	StopGrace time.Duration

	// Prefix puts the rank before each line of output.
	Prefix bool
	// Stdin goes to the first copy. The writers must be safe for concurrent use.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Logger         *slog.Logger
}

// Service starts something that a generation's processes need, such as a gateway. No member starts
// its processes until the services of all have returned. The context bounds only the start.
type Service func(ctx context.Context, generation *worker.Generation) (Running, error)

// Running is a service that has started.
type Running interface {
	// Env returns variables for a process, which win over the launcher's.
	Env(Process) []string
	// Close is called once the processes are gone.
	Close()
}

// exitJobEnded differs from the status of an evicted task, which alone a scheduler should replace.
const exitJobEnded = 1

// ExitError is a failure with an exit status to pass on.
type ExitError struct {
	Code int
	Err  error
}

func (e *ExitError) Error() string { return e.Err.Error() }
func (e *ExitError) Unwrap() error { return e.Err }

type launcher struct {
	Config
	task *worker.Task
	// ctx ends when a signal says to go, with that as its cause.
	ctx context.Context
	// failedWith is the exit status of the command's latest failure.
	failedWith int
	// finished is the latest generation in which the job has taken the task's work as done.
	finished *worker.Generation

	mu      sync.Mutex
	running *copies // nil between generations
}

// Run returns nil once the job has succeeded, or the command has after a signal to go.
func Run(config Config) error {
	if _, err := exec.LookPath(config.Command[0]); err != nil {
		return &ExitError{exitCannotRun, fault.Invalid.Errorf("cannot run the command: %v", err)}
	}
	l := &launcher{Config: config}
	defer l.relaySignals()()
	joining, cancel := l.joinContext()
	defer cancel()
	var err error
	if l.task, err = worker.Join(joining, l.Client, l.Worker); err != nil {
		return l.outcome(err)
	}
	defer l.task.Close()
	for waiting := joining; ; waiting = l.ctx {
		generation, err := l.next(waiting)
		if err != nil {
			return l.outcome(err)
		}
		if drained, err := l.runGeneration(generation); drained {
			return err
		}
	}
}

func (l *launcher) joinContext() (context.Context, context.CancelFunc) {
	if l.JoinTimeout == 0 {
		return context.WithCancel(l.ctx)
	}
	return context.WithTimeout(l.ctx, l.JoinTimeout)
}

// quietWait is how long a wait for a generation lasts before its cause is logged.
const quietWait = 5 * time.Second

func (l *launcher) next(ctx context.Context) (*worker.Generation, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(quietWait, func() { l.Logger.Info("waiting", "for", l.awaited(ctx)) }).Stop()
	generation, err := l.task.Next(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fault.Timeout.Errorf("timed out waiting for %s", l.awaited(l.ctx))
	}
	return generation, err
}

// outcome turns the end of the task into that of the launcher.
func (l *launcher) outcome(err error) error {
	var status client.TaskStatus
	if l.task != nil {
		status = l.task.Status()
	}
	switch signal, signalled := l.signalled(); {
	case errors.Is(err, worker.ErrSucceeded):
		return nil
	case status.Failure != nil && status.Failure.ExitStatus > 0 && status.Failure.ExitStatus < 256:
		return &ExitError{status.Failure.ExitStatus, fault.JobEnded.Errorf("%v", err)}
	case errors.Is(err, client.ErrJobEnded):
		return &ExitError{exitJobEnded, fault.JobEnded.Errorf("%v", err)}
	case errors.Is(err, client.ErrEvicted) && l.Worker.Spec.Recoverable && l.failedWith != 0:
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

// runGeneration returns once nothing of the command is left. If a signal ended it, so does the launcher.
func (l *launcher) runGeneration(g *worker.Generation) (drained bool, err error) {
	a, err := l.prepare(g)
	if err != nil {
		l.fail(g, client.Failure{Message: "the command could not be started: " + err.Error()})
		return false, nil
	}
	defer a.close()
	c := l.start(a)
	if c == nil {
		return false, nil
	}
	defer l.forgetCopies()
	for draining := g.Draining(); ; draining = nil {
		select {
		case <-draining:
			l.Logger.Warn("a task is draining, and the job will re-form", "task", l.task.Status().Draining)
			_ = os.WriteFile(a.drainFile(), nil, 0o600) // without it, the command only misses a chance to save
			continue
		case <-c.ended:
		case <-g.Context().Done():
		case <-l.ctx.Done():
		}
		break
	}
	if signal, signalled := l.signalled(); signalled {
		_ = os.WriteFile(a.drainFile(), nil, 0o600)
		return true, l.drain(c, signal)
	}
	l.conclude(g, c)
	return false, nil
}

// conclude stops the copies and tells the job how they did.
func (l *launcher) conclude(g *worker.Generation, c *copies) {
	var stopping sync.WaitGroup
	defer stopping.Wait()
	stopping.Go(func() { c.stop(l.StopGrace) })
	switch cause := context.Cause(g.Context()); {
	case errors.Is(cause, client.ErrReported):
		l.fail(g, client.Failure{Message: cause.Error()})
	case cause != nil:
		l.Logger.Warn("stopping the command", "cause", cause)
	case c.failure != nil:
		f := c.failure
		l.failedWith = f.status.Code
		l.Logger.Warn("the command failed", "rank", f.Rank, "status", f.status)
		l.fail(g, client.Failure{Rank: f.Rank, ExitStatus: f.status.Code, Message: f.status.String(), Stderr: f.stderr})
	default:
		stopping.Wait()
		if l.report(func() error { return g.Finish(l.ctx) }) {
			l.finished = g
		}
	}
}

func (l *launcher) fail(g *worker.Generation, failure client.Failure) {
	l.report(func() error { return g.Fail(l.ctx, failure) })
}

// report repeats a call until the job has it, since the job would wait for it for ever. One that comes
// too late needs no repeating: the task's status tells what happened instead.
func (l *launcher) report(call func() error) (taken bool) {
	for {
		err := call()
		late := errors.Is(err, client.ErrConflict) || errors.Is(err, client.ErrJobEnded) || l.task.Context().Err() != nil
		if err == nil || late || l.ctx.Err() != nil {
			return err == nil
		}
		l.Logger.Warn("cannot tell the job how the command did", "error", err)
		await(l.ctx.Done(), time.Second)
	}
}

// drain waits for copies that have been sent a signal to go, for as long as the job allows.
func (l *launcher) drain(c *copies, signal syscall.Signal) error {
	l.Logger.Warn("draining", "signal", signal, "grace", l.task.Status().DrainGrace)
	ctx, cancel := context.WithTimeout(context.Background(), l.task.Status().DrainGrace)
	var telling sync.WaitGroup
	defer telling.Wait()
	defer cancel()
	telling.Go(func() { _ = l.task.Drain(ctx) }) // if that fails, peers hear when the task leaves
	telling.Go(func() { l.shortenDrain(ctx, cancel) })
	select {
	case <-c.exited:
		if signal != syscall.SIGTERM { // which a shell's background jobs would have heeded
			c.stop(l.StopGrace)
		}
	case <-ctx.Done():
	}
	select {
	case <-c.gone:
	case <-ctx.Done():
		l.Logger.Warn("killing the command, whose time to drain is over")
		c.kill()
		<-c.gone
	}
	if f := c.failure; f != nil {
		return &ExitError{f.status.Code, fault.Withdrawn.Errorf("%v: rank %d ended with %v", signal, f.Rank, f.status)}
	}
	return nil
}

// shortenDrain leaves the command StopGrace once the task is out of the job, as it is at once if the
// job was not running.
func (l *launcher) shortenDrain(drain context.Context, end context.CancelFunc) {
	select {
	case <-l.task.Context().Done():
		l.Logger.Warn("the drain is cut short", "cause", context.Cause(l.task.Context()), "grace", l.StopGrace)
		await(drain.Done(), l.StopGrace)
		end()
	case <-drain.Done():
	}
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
