// Package launcher runs a command as a task of a job, again in each generation.
package launcher

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/launch/logs"
	"github.com/dfnode/dfnode/internal/launch/supervise"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/worker"
)

// quietWait is how long a wait for a generation lasts before its cause is logged.
const quietWait = 5 * time.Second

// Config describes a task and its command.
type Config struct {
	Client *client.Client
	// Endpoints are those of Client, for the command to use too.
	Endpoints []string
	// Worker describes the task. It has a host, one address, at which peers reach its processes, and
	// at least one process.
	Worker worker.Config
	// Preferred describes it further, unless the job refuses that.
	Preferred Preferences
	Command   []string
	// Services run beside the command.
	Services []Service
	Health   HealthCheck
	// RootPort is DFNODE_ROOT_PORT if this task is rank 0, or zero for a free one.
	RootPort int
	// TFConfig sets TF_CONFIG in a large job too.
	TFConfig bool
	// KeepReady has a Python command make its imports before the generation that it will run in.
	KeepReady bool
	// InProcess keeps the processes from one generation to the next. One that has not left the last within
	// RecoveryTimeout is started again.
	InProcess       bool
	RecoveryTimeout time.Duration
	// ReportDeath returns the arguments with which this binary says that a task has died. It may be nil.
	ReportDeath func(*client.Task) []string
	// JoinTimeout bounds the wait for the first generation, unless it is zero.
	JoinTimeout time.Duration
	// StopGrace is the time from SIGTERM to SIGKILL when a generation is over.
	StopGrace time.Duration
	// Stdin goes to the first copy.
	Stdin  io.Reader
	Logs   *logs.Router
	Logger *slog.Logger
	// Explain is told the cause of each failure that the job counts, on whichever task it was.
	Explain func(client.Failure)
}

// Preferences are what the scheduler suggests, and no user asked for.
type Preferences struct {
	Rank  *int
	RunID string
}

type launcher struct {
	Config
	task        *worker.Task
	recoverable bool
	// ctx ends when a signal says to go, with that as its cause, and impatience at a second Ctrl-C.
	ctx, impatience context.Context
	leave           context.CancelCauseFunc

	// attempts counts the starts of the command, and failedWith is the exit status of its latest failure.
	attempts, failedWith int
	// finished is the latest generation in which the job has taken the task's work as done.
	finished *worker.Generation
	// The latest generations whose failure has been explained, and followed by a health check.
	explained, checked uint64

	ready readySet

	mu      sync.Mutex
	running *copies // nil between generations
}

// Run returns nil once the job has succeeded, or the task has finished and a signal says to go.
func Run(config Config) error {
	if _, err := exec.LookPath(config.Command[0]); err != nil {
		return &ExitError{exitCannotRun, fault.Invalid.Errorf("cannot run the command: %v", err)}
	}
	l := &launcher{Config: config}
	defer l.relaySignals()()
	if err := l.checkHealth(); err != nil {
		return err
	}
	defer l.ready.close()
	if l.InProcess {
		return l.runResidents()
	}
	return l.asTask(l.runGenerations)
}

// asTask calls run while the launcher is in the job, with the context for the first wait.
func (l *launcher) asTask(run func(joining context.Context) error) error {
	joining, cancel := l.joinContext()
	defer cancel()
	if err := l.join(joining); err != nil {
		return l.outcome(err)
	}
	if l.ReportDeath != nil {
		// Without it, the leader only takes longer to notice.
		if cancel, err := supervise.RunIfKilled(l.ReportDeath(l.task.Remote()), append(os.Environ(), l.lastingEnvironment(false)...)); err == nil {
			defer cancel()
		}
	}
	defer l.task.Close()
	job, err := l.task.Job().Info(joining) // since a task may leave the job's flags out
	if err != nil {
		return l.outcome(err)
	}
	if l.recoverable = job.Spec.Recoverable; job.Spec.InProcess != l.InProcess {
		return fault.Invalid.Errorf("job %q recovers in process, so each of its tasks needs --in-process", job.Name)
	}
	return run(joining)
}

func (l *launcher) joinContext() (context.Context, context.CancelFunc) {
	if l.JoinTimeout == 0 {
		return context.WithCancel(l.ctx)
	}
	return context.WithTimeout(l.ctx, l.JoinTimeout)
}

func (l *launcher) join(ctx context.Context) (err error) {
	for preferred := l.Preferred; ; {
		config := l.Worker
		config.Task.Rank, config.Task.RunID = cmp.Or(config.Task.Rank, preferred.Rank), cmp.Or(config.Task.RunID, preferred.RunID)
		switch l.task, err = worker.Join(ctx, l.Client, config); {
		case preferred.Rank != nil && errors.Is(err, client.ErrConflict):
			preferred.Rank = nil
		case preferred.RunID != "" && errors.Is(err, client.ErrInvalid): // by a cluster at format level 1
			preferred.RunID = ""
		case errors.Is(err, worker.ErrSucceeded):
			l.Logger.Warn("not running the command, since its run has already succeeded", "run-id", config.Task.RunID)
			return err
		default:
			return err
		}
	}
}

func (l *launcher) runGenerations(waiting context.Context) error {
	l.keepReady(0, l.Worker.Task.Processes > 1) // for a spare
	for previous := (*attempt)(nil); ; waiting = l.ctx {
		generation, err := l.next(waiting)
		if previous != nil { // whose services the other members needed until now
			previous.linger()
			previous.close()
		}
		if own := l.explainFailure(); own != nil && err == nil {
			err = l.recheckHealth(own.Generation)
		}
		if err != nil {
			return l.outcome(err)
		}
		if previous, err = l.prepare(generation); err != nil {
			l.fail(generation, "the command could not be started: "+err.Error())
		} else if err = previous.run(); err != nil {
			previous.close()
			return err
		}
	}
}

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

func (l *launcher) fail(g *worker.Generation, message string) {
	l.report(func() error { return g.Fail(l.ctx, client.Failure{Rank: g.World.FirstProcess, Message: message}) })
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
