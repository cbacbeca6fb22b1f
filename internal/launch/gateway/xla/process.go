package xla

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/dfnode/dfnode/client"
	pb "github.com/dfnode/dfnode/internal/launch/gateway/xla/xlapb"
	"github.com/dfnode/dfnode/internal/rpc/activity"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/wait"
	"github.com/dfnode/dfnode/worker"
)

const (
	// clientMargin is what the client adds to a timeout that it leaves to the service.
	clientMargin = 5 * time.Second
	// rollCall is how long the task of a process that has ended stays, so that a failure counts.
	rollCall = 2 * time.Second
	// taskFormat names the task of a rank.
	taskFormat = "process-%d"
)

var errShutDown = cancelled.Errorf("the process has shut down")

// death is the end of a process that its peers must be told of.
type death struct {
	error
	hungUp bool
}

func (d death) Unwrap() error { return d.error }

// process is one life of a JAX process.
type process struct {
	*Server
	rank        int
	incarnation uint64
	legacyJob   string
	recoverable bool
	record      *activity.Process
	// ctx ends with the error for the process's calls.
	ctx   context.Context
	end   context.CancelCauseFunc
	beats chan struct{}

	// ready is closed once generation is set, and gone once the task has left the job.
	ready, gone chan struct{}
	generation  *worker.Generation
}

func taskName(rank int) string { return fmt.Sprintf(taskFormat, rank) }

func (s *Server) register(ctx context.Context, r request) (proto.Message, error) {
	p, err := s.admit(linkOf(ctx), r)
	if err != nil {
		return nil, err
	}
	defer p.record.Await(activity.Barrier, "initialize")()
	ctx, cancel := beforeClient(ctx)
	defer cancel()
	select {
	case <-p.ready:
		return &pb.Service{Incarnation: p.generation.Generation}, nil
	case <-p.ctx.Done():
	case <-ctx.Done():
		p.end(fault.Timeout.Errorf("timed out waiting for all %d processes to register: %s", s.Size, p.awaited()))
	}
	return nil, context.Cause(p.ctx)
}

// beforeClient ends in time for an error to reach a client that has a deadline.
func beforeClient(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, limited := ctx.Deadline()
	if !limited {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, deadline.Add(-min(clientMargin, time.Until(deadline)/2)))
}

func (p *process) awaited() string {
	ctx, cancel := context.WithTimeout(p.ctx, time.Second)
	defer cancel()
	job, err := p.Client.Job(p.Job).Info(ctx)
	switch {
	case err != nil:
		return err.Error()
	case job.State == client.JobRunning:
		return "the job runs without this process, and JAX cannot rejoin a run"
	}
	return job.Reason
}

func (s *Server) admit(l *link, r request) (*process, error) {
	rank := int(r.task.GetRank())
	if rank < 0 || rank >= s.Size {
		return nil, fault.Invalid.Errorf("process %d is out of range: the gateway's job has %d processes", rank, s.Size)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	last := s.byRank[rank]
	switch {
	case last == nil:
	case last.ctx.Err() != nil:
		delete(s.byIncarnation, last.incarnation)
	case last.incarnation == r.incarnation:
		return last, nil
	default:
		return nil, aborted.Errorf("process %d is registered already, and lives", rank)
	}
	p := &process{
		Server: s, rank: rank, incarnation: r.incarnation, legacyJob: r.task.GetJob(), record: s.Records[rank],
		recoverable: s.Recoverable || r.task.GetRecoverable(),
		beats:       make(chan struct{}, 1), ready: make(chan struct{}), gone: make(chan struct{}),
	}
	if s.Records == nil {
		p.record = &activity.Process{Rank: rank}
	}
	p.record.Reach()
	p.ctx, p.end = context.WithCancelCause(s.ctx)
	s.byRank[rank], s.byIncarnation[p.incarnation], l.process = p, p, p
	s.running.Go(func() {
		defer close(p.gone)
		// A client does not outlive its connection.
		defer context.AfterFunc(l.ctx, func() { p.end(death{unavailable.Errorf("process %d has died", rank), true}) })()
		if last != nil {
			<-last.gone
		}
		p.live()
	})
	return p, nil
}

func closed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

func (p *process) live() {
	g, err := p.join()
	if err != nil {
		p.end(err)
		return
	}
	defer g.Task().Close()
	p.generation = g
	close(p.ready)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	if p.Records == nil {
		helpers.Go(func() { activity.Publish(p.ctx, g.Store(), g.Task().Name(), activity.Interval, p.record) })
	}
	helpers.Go(p.passOnDrain)
	p.end(p.supervise())
	p.depart()
}

// join returns a generation in which every process has registered.
func (p *process) join() (*worker.Generation, error) {
	config := worker.Config{
		Job: p.Job, Spec: client.JobSpec{MinSize: p.Size, MaxSize: p.Size, LivenessTimeout: p.HeartbeatTimeout, Recoverable: p.recoverable},
		Task:           client.TaskSpec{Name: taskName(p.rank), Incarnation: p.incarnation, Rank: &p.rank},
		HeartbeatsOnly: true, Logger: p.Logger,
	}
	for {
		if err := p.checkRankIsFree(); err != nil {
			return nil, err
		}
		task, err := worker.Join(p.ctx, p.Client, config)
		if err != nil {
			return nil, err
		}
		g, err := p.meet(task)
		if err == nil {
			return g, nil
		}
		_ = task.Close()
		if !errors.Is(err, worker.ErrSucceeded) && task.Status().Failure == nil { // or it was the last run that ended
			return nil, err
		}
	}
}

// checkRankIsFree spares a process at another gateway, which joining under its name would fence. The client
// tries again, so it gets in once a holder that is lost has been evicted.
func (p *process) checkRankIsFree() error {
	job := p.Client.Job(p.Job)
	holder, err := job.TaskInfo(p.ctx, taskName(p.rank))
	switch {
	case errors.Is(err, client.ErrNotFound):
		return nil
	case err != nil:
		return err
	case !holder.State.Live() || holder.State == client.TaskFinished || holder.Incarnation == p.incarnation:
		return nil
	case holder.Placement != nil: // a process does not outlive its run
		if info, err := job.Info(p.ctx); err != nil || info.State != client.JobRunning {
			return err
		}
	}
	return aborted.Errorf("process %d is registered already, on %q", p.rank, holder.Host)
}

// meet passes over a generation that has a task from an earlier run, since that one never arrives.
func (p *process) meet(task *worker.Task) (*worker.Generation, error) {
	for {
		g, err := task.Next(p.ctx)
		if err != nil {
			return nil, err
		}
		switch _, err := g.Sync(p.ctx, "initialize"); {
		case err == nil:
			return g, nil
		case !errors.Is(err, client.ErrConflict) && !errors.Is(err, client.ErrMemberDied) && !errors.Is(err, client.ErrJobEnded):
			return nil, err
		}
	}
}

// supervise returns the reason why the process must end.
func (p *process) supervise() error {
	for {
		select {
		case <-p.beats:
		case <-time.After(p.HeartbeatTimeout):
			return death{error: unavailable.Errorf("process %d has sent no heartbeat for %v", p.rank, p.HeartbeatTimeout)}
		case <-p.Over:
			return unavailable.Errorf("the generation is over")
		case <-p.generation.Context().Done():
			return unavailable.Errorf("%v", context.Cause(p.generation.Context()))
		case <-p.ctx.Done():
			return context.Cause(p.ctx)
		}
	}
}

func (p *process) heartbeat() (proto.Message, error) {
	if cause := context.Cause(p.ctx); cause != nil && !errors.Is(cause, errShutDown) {
		return nil, cause
	}
	select {
	case p.beats <- struct{}{}:
	default:
	}
	return &pb.Service{Incarnation: p.generation.Generation}, nil
}

// depart tells the job how the process ended. If that fails, closing the task has much the same effect.
func (p *process) depart() {
	g, ctx, cause := p.generation, p.Server.ctx, context.Cause(p.ctx)
	if errors.Is(cause, errShutDown) {
		_ = g.Finish(ctx)
		return
	}
	var died death
	if errors.As(cause, &died) {
		if died.hungUp {
			pause(g.Context(), ctx, p.Discretion)
		}
		if g.Context().Err() == nil && ctx.Err() == nil {
			p.Logger.Warn("lost a JAX process", "cause", cause)
		}
		_ = g.Fail(ctx, client.Failure{Rank: p.rank, ExitStatus: 1, Message: cause.Error()})
	}
	pause(g.Task().Context(), ctx, rollCall)
}

// pause ends early with either context.
func pause(one, other context.Context, length time.Duration) {
	select {
	case <-one.Done():
	case <-other.Done():
	case <-time.After(length):
	}
}

// shutDown waits for the other processes, unless the job can do without them.
func (p *process) shutDown(ctx context.Context) error {
	ctx, cancel := beforeClient(ctx)
	defer cancel()
	if !p.recoverable && p.ctx.Err() == nil {
		done := p.record.Await(activity.Barrier, "shutdown")
		failed, err := p.awaitPeers(ctx)
		if done(); failed {
			return nil // and its exit tells the others
		} else if err != nil {
			return fmt.Errorf("waiting for every process to shut down: %w", err)
		}
	}
	if p.end(errShutDown); !errors.Is(context.Cause(p.ctx), errShutDown) {
		return context.Cause(p.ctx)
	}
	select {
	case <-p.gone:
	case <-ctx.Done():
	}
	return nil
}

// awaitPeers lets a process go that shuts down because of an exception, since its peers would never come.
func (p *process) awaitPeers(ctx context.Context) (failed bool, _ error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if p.Failing != nil {
		go func() {
			for wait.For(ctx, glance) {
				if p.Failing(p.rank) {
					cancel(errShutDown)
				}
			}
		}()
	}
	_, err := p.generation.Sync(ctx, "shutdown")
	return err != nil && errors.Is(context.Cause(ctx), errShutDown), err
}
