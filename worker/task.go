// Package worker makes a Go program a task of a job. It joins, shows the cluster that it lives, and
// hands out each generation with a context that ends when the generation does.
package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// leaveTimeout bounds the attempt of Close to leave the job, which evicts the task anyway.
const leaveTimeout = 3 * time.Second

var (
	// ErrSucceeded ends a task whose job has succeeded. It is also [client.ErrJobEnded].
	ErrSucceeded error = &ending{"the job has succeeded", client.ErrJobEnded}
	// ErrClosed ends a task that was closed.
	ErrClosed = errors.New("the task is closed")
)

// ending is a cause in the job's own words, which matches one of the client's errors.
type ending struct {
	text string
	kind error
}

func (e *ending) Error() string { return e.text }
func (e *ending) Unwrap() error { return e.kind }

// Config describes a task.
type Config struct {
	// Job is the job's name, and Spec describes it unless it exists.
	Job  string
	Spec client.JobSpec
	// Task may be empty: Name defaults to a unique one, and Host to this host's name.
	Task client.TaskSpec

	// GossipListen is the HOST or HOST:PORT to gossip on, by default a free port on loopback.
	// GossipAdvertise is where the nodes reach it, if that differs. If they cannot, heartbeats take
	// over with a warning.
	GossipListen, GossipAdvertise string
	// InsecureGossip allows gossip off loopback in a cluster without TLS. In one with TLS, the task gossips
	// if the client's credentials include the gossip key. Otherwise heartbeats take over.
	InsecureGossip bool
	// HeartbeatsOnly opens no port. It suits jobs of many thousands of tasks.
	HeartbeatsOnly bool

	// Logger defaults to [slog.Default].
	Logger *slog.Logger
}

// Task is this process's place in a job. It is safe for concurrent use.
type Task struct {
	remote  *client.Task
	logger  *slog.Logger
	ctx     context.Context
	end     context.CancelCauseFunc
	running sync.WaitGroup
	close   func() error

	mu      sync.Mutex
	status  client.TaskStatus
	current *Generation // nil without a usable one
	handed  *Generation // the last that Next returned
	changed chan struct{}
}

// Join adds a task to a job, without waiting for a generation. The context bounds only this call: the
// task lives until it is closed, is evicted, or its job ends. Close it before the client.
// If its RunID is that of a run which has succeeded, Join fails with [ErrSucceeded].
func Join(ctx context.Context, c *client.Client, config Config) (*Task, error) {
	t := &Task{logger: cmp.Or(config.Logger, slog.Default()), changed: make(chan struct{})}
	spec := config.Task
	host, _ := os.Hostname() // without one, the task counts as alone on its host
	spec.Host = cmp.Or(spec.Host, host)
	spec.Name = cmp.Or(spec.Name, fmt.Sprintf("%s-%d-%s", cmp.Or(host, "task"), os.Getpid(), strings.ToLower(rand.Text()[:6])))
	stopGossip, err := t.startGossip(config, c.Credentials(), &spec)
	if err != nil {
		return nil, err
	}
	t.remote, err = c.Job(config.Job).Join(ctx, spec, config.Spec)
	if refusal := err; fault.Denied.Has(refusal) && spec.GossipAddress != "" {
		// The nodes dial only the address that a task connects from, which NAT hides.
		stopGossip()
		stopGossip, spec.GossipAddress, spec.GossipName = func() {}, "", ""
		if t.remote, err = c.Job(config.Job).Join(ctx, spec, config.Spec); err == nil {
			t.logger.Warn(fallbackWarning, "cause", refusal)
		}
	}
	if err != nil {
		if stopGossip(); fault.Fact(err, fault.FactJobState) == string(client.JobSucceeded) {
			return nil, ErrSucceeded
		}
		return nil, err
	}
	t.ctx, t.end = context.WithCancelCause(context.WithoutCancel(ctx))
	t.running.Go(func() { t.keepAlive(c) })
	t.running.Go(t.watch)
	t.close = sync.OnceValue(func() error {
		defer stopGossip()
		defer t.running.Wait()
		return t.resign()
	})
	return t, nil
}

// Name returns the task's name.
func (t *Task) Name() string { return t.remote.Name() }

// Job returns the task's job.
func (t *Task) Job() *client.Job { return t.remote.Job() }

// Remote returns the task as package client knows it, to own a step or to claim the nodes on its devices.
func (t *Task) Remote() *client.Task { return t.remote }

// Context ends when the task does. Its [context.Cause] is [ErrSucceeded] or [ErrClosed], or matches
// [client.ErrEvicted], [client.ErrJobEnded], or the error with which the cluster refused to go on.
func (t *Task) Context() context.Context { return t.ctx }

// Status returns what the task has last heard.
func (t *Task) Status() client.TaskStatus {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.status
}

// Next waits until the task is a member of a generation that Next has not yet returned. Once the task
// has ended, it fails with the cause of [Task.Context].
func (t *Task) Next(ctx context.Context) (*Generation, error) {
	for t.ctx.Err() == nil {
		t.mu.Lock()
		current, changed := t.current, t.changed
		fresh := current != nil && (t.handed == nil || current.Generation > t.handed.Generation)
		if fresh {
			t.handed = current
		}
		t.mu.Unlock()
		if fresh {
			return current, nil
		}
		select {
		case <-changed:
		case <-t.ctx.Done():
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, context.Cause(t.ctx)
}

// Run calls work in each generation, under a context that ends with it, and reports the result with
// [Generation.Finish] or [Generation.Fail]. It returns nil once the job has succeeded.
func (t *Task) Run(ctx context.Context, work func(context.Context, *Generation) error) error {
	for {
		g, err := t.Next(ctx)
		if errors.Is(err, ErrSucceeded) {
			return nil
		} else if err != nil {
			return err
		}
		if err := g.run(ctx, work); err != nil {
			return err
		}
	}
}

// Drain says that the task must go soon. Its peers are told, and its generation stays usable until it
// is closed or the job's DrainGrace is over.
func (t *Task) Drain(ctx context.Context) error { return t.remote.Drain(ctx) }

// Leave removes the task with its work done, so that its generation goes on without it, unless it is draining.
func (t *Task) Leave(ctx context.Context) error { return t.remote.Leave(ctx) }

// AddDevices adds to the task's devices.
func (t *Task) AddDevices(ctx context.Context, devices ...client.Device) error {
	return t.remote.AddDevices(ctx, devices...)
}

// Close ends the task. Unless it has finished its generation or left, the job re-forms without it.
func (t *Task) Close() error { return t.close() }

// resign ends the task first, or the news of its own leaving could become the cause.
func (t *Task) resign() error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.ctx), leaveTimeout)
	defer cancel()
	t.mu.Lock()
	finished := t.current != nil && t.current.finished.Load()
	ended := t.ctx.Err() != nil
	t.end(ErrClosed)
	t.mu.Unlock()
	switch {
	case ended:
		return nil
	case finished:
		return t.remote.Leave(ctx)
	}
	return t.remote.Resign(ctx)
}

func (t *Task) watch() {
	for status, err := range t.remote.Statuses(t.ctx) {
		if err != nil {
			t.end(err)
			return
		}
		if t.update(status); status.RollCall != 0 {
			t.running.Go(func() { t.answer(status.RollCall) })
		}
	}
}

// answer waits until the task has said what it knows of the generation that failed.
func (t *Task) answer(rollCall uint64) {
	t.mu.Lock()
	g := t.handed
	t.mu.Unlock()
	if g != nil && g.Generation == rollCall {
		g.reporting.Lock()
		defer g.reporting.Unlock()
	}
	_ = t.remote.AnswerRollCall(t.ctx, rollCall) // whatever fails it shows in the next status
}

func (t *Task) update(status client.TaskStatus) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.status = status
	if !status.State.Live() {
		t.end(t.endingOf(status))
	}
	if g := t.current; g != nil && (status.Placement == nil || status.Placement.Generation != g.Generation) {
		g.end(&ending{fmt.Sprintf("generation %d is over: %s", g.Generation, status.Reason), client.ErrStaleGeneration})
		t.current = nil
	}
	if status.Placement != nil {
		if t.current == nil {
			t.current = newGeneration(t, *status.Placement)
		}
		t.current.update(status)
	}
	close(t.changed)
	t.changed = make(chan struct{})
}

func (t *Task) endingOf(status client.TaskStatus) error {
	switch job := t.Job().Name(); {
	case status.State != client.TaskLeft || !status.JobState.Ended():
		return &ending{fmt.Sprintf("the task is out of job %q (%s): %s", job, status.State, status.Reason), client.ErrEvicted}
	case status.JobState != client.JobSucceeded:
		return &ending{fmt.Sprintf("job %q has ended (%s): %s", job, status.JobState, status.Reason), client.ErrJobEnded}
	}
	return ErrSucceeded
}
