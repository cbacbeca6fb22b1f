package worker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/dfnode/dfnode/client"
)

// Generation is one set of a job's members, as one of them sees it. It is safe for concurrent use.
type Generation struct {
	// Placement holds the generation's number, and this task's ranks.
	client.Placement

	task     *Task
	ctx      context.Context
	end      context.CancelCauseFunc
	draining chan struct{}
	drain    func()
	finished atomic.Bool
	// reporting is read-locked while the answer to a roll call must wait.
	reporting sync.RWMutex
}

func newGeneration(t *Task, placement client.Placement) *Generation {
	g := &Generation{Placement: placement, task: t, draining: make(chan struct{})}
	g.ctx, g.end = context.WithCancelCause(t.ctx)
	g.drain = sync.OnceFunc(func() { close(g.draining) })
	return g
}

func (g *Generation) update(status client.TaskStatus) {
	if status.Draining != "" {
		g.drain()
	}
	if status.Reporter != "" {
		g.end(&ending{fmt.Sprintf("task %q reported an error: %s", status.Reporter, status.Report), client.ErrReported})
	}
}

// Task returns the member.
func (g *Generation) Task() *Task { return g.task }

// Context ends when the generation can no longer be used. Its [context.Cause] says why, and matches
// [client.ErrStaleGeneration], [client.ErrReported], or the cause of [Task.Context].
func (g *Generation) Context() context.Context { return g.ctx }

// Draining is closed when a member, which may be this one, must go soon. It is the time for a checkpoint.
func (g *Generation) Draining() <-chan struct{} { return g.draining }

// Roster returns every member, in the order of their ranks.
func (g *Generation) Roster(ctx context.Context) (client.Roster, error) {
	return g.task.Job().Roster(ctx, g.Generation)
}

// Store returns the generation's store.
func (g *Generation) Store() *client.Store { return g.task.Job().Store(g.Generation) }

// SyncPoint returns one of the generation's sync points.
func (g *Generation) SyncPoint(name string) *client.SyncPoint {
	return g.task.Job().SyncPoint(g.Generation, name)
}

// Sync waits until every member has called it with the same name, and returns the round.
func (g *Generation) Sync(ctx context.Context, name string, options ...client.SyncOption) (round uint64, err error) {
	return g.SyncPoint(name).Arrive(ctx, g.task.Name(), options...)
}

// Finish says that this task's work is done. The job succeeds once every member's is; if one is lost
// before that, this task is in the next generation too.
func (g *Generation) Finish(ctx context.Context) error {
	err := g.task.remote.Finish(ctx, g.Generation)
	g.finished.Store(err == nil)
	return err
}

// Fail ends the generation. That spends one of the job's restarts, unless the generation was over or a
// member turns out to be lost or draining. A recoverable job drops this task instead, if its generation
// can go on without it, and spends nothing.
func (g *Generation) Fail(ctx context.Context, failure client.Failure) error {
	return g.task.remote.Fail(ctx, g.Generation, failure)
}

// FailWith is [Generation.Fail] with evidence, by which the job tells the cause among several failures.
func (g *Generation) FailWith(ctx context.Context, failure client.Failure, evidence client.Evidence) error {
	err := g.task.remote.FailWith(ctx, g.Generation, failure, evidence)
	if errors.Is(err, client.ErrInvalid) { // a cluster at format level 1 weighs none
		return g.Fail(ctx, failure)
	}
	return err
}

// HoldRollCall keeps the job from settling on the cause of this generation's failure until release is
// called, or its LivenessTimeout is over. Call release before closing the task.
func (g *Generation) HoldRollCall() (release func()) {
	g.reporting.RLock()
	return sync.OnceFunc(g.reporting.RUnlock)
}

// ReportError tells every member of an error, by ending the context of their generation.
func (g *Generation) ReportError(ctx context.Context, message string) error {
	return g.task.remote.ReportError(ctx, g.Generation, message)
}

func (g *Generation) run(ctx context.Context, work func(context.Context, *Generation) error) error {
	both, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(g.ctx, func() { cancel(context.Cause(g.ctx)) })()
	err := work(both, g)
	if err == nil {
		err = g.Finish(ctx)
	} else if ctx.Err() == nil {
		err = g.Fail(ctx, client.Failure{Rank: g.World.FirstProcess, ExitStatus: 1, Message: err.Error()})
	}
	if errors.Is(err, client.ErrConflict) || errors.Is(err, client.ErrJobEnded) {
		return nil // it came too late, and Next tells what happened instead
	}
	return err
}
