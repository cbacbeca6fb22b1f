package launcher

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/launch/link"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/worker"
)

const (
	// stepPoint is where the launchers commit their processes' steps.
	stepPoint       = "dfnode-run/step"
	inspectInterval = 200 * time.Millisecond
	// slowStart is when to say why a task has not joined.
	slowStart = 30 * time.Second
)

// residents are a task's processes under --in-process. One goroutine owns all of it, and whatever takes
// time posts its result there.
type residents struct {
	*launcher
	all []*resident

	inbox   chan func()
	looping context.Context
	pending sync.WaitGroup
	health  sync.Mutex

	// generation is nil between two, and attempt until its processes have been told to form it.
	generation *worker.Generation
	attempt    *attempt
	// waiting is the context of the next wait for a generation, and busy is set during that and its preparation.
	waiting context.Context
	busy    bool

	over   bool
	result error
}

func (l *launcher) runResidents() error {
	r := &residents{launcher: l, inbox: make(chan func(), 64)}
	var stop context.CancelFunc
	r.looping, stop = context.WithCancel(context.Background())
	defer r.pending.Wait()
	defer stop()
	defer r.dismiss()
	for index := range l.Worker.Task.Processes {
		r.all = append(r.all, &resident{index: index})
		r.start(r.all[index])
	}
	// A spare must be warm, so the task joins only now.
	slow := time.AfterFunc(slowStart, func() { l.Logger.Info("waiting", "for", "the command to call dfnode.torch.run_steps") })
	r.loop(func() bool { return r.are(idle) || l.ctx.Err() != nil })
	if slow.Stop(); r.over {
		return r.result
	}
	err := l.asTask(func(joining context.Context) error {
		r.waiting = joining
		defer context.AfterFunc(l.ctx, func() { r.post(r.drain) })()
		r.loop(func() bool {
			r.advance()
			return false
		})
		return r.result
	})
	if err != nil {
		return err
	}
	return r.awaitEpilogue()
}

func (r *residents) loop(done func() bool) {
	ticker := time.NewTicker(inspectInterval)
	defer ticker.Stop()
	for !r.over && !done() {
		select {
		case handle := <-r.inbox:
			handle()
		case <-ticker.C:
			r.inspect()
		}
	}
}

func (r *residents) post(handle func()) {
	select {
	case r.inbox <- handle:
	case <-r.looping.Done():
	}
}

// async runs work beside the loop, and then in it the function that work returns, if any.
func (r *residents) async(work func(ctx context.Context) func()) {
	r.pending.Go(func() {
		if then := work(r.looping); then != nil {
			r.post(then)
		}
	})
}

func (r *residents) end(result error) {
	if !r.over {
		r.over, r.result = true, result
	}
}

func (r *residents) are(p phase) bool {
	return !slices.ContainsFunc(r.all, func(one *resident) bool { return one.phase != p })
}

// moveOn reports whether all are in a phase, which they then leave so that it is acted on once.
func (r *residents) moveOn(from phase) bool {
	if !r.are(from) {
		return false
	}
	for _, p := range r.all {
		p.phase = working
	}
	return true
}

func (r *residents) tell(o order) {
	for _, p := range r.all {
		p.tell(o)
	}
}

// publish has signals reach the processes of now, and returns them.
func (r *residents) publish() *copies {
	c := &copies{}
	for _, p := range r.all {
		if p.instance != nil {
			c.all = append(c.all, p.instance)
		}
	}
	c.started = c.all
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running = c
	return c
}

// advance does what the state of the processes and of the job calls for.
func (r *residents) advance() {
	switch g, a := r.generation, r.attempt; {
	case r.busy:
	case g == nil:
		r.awaitGeneration()
	case a == nil && r.are(idle):
		r.prepareFor(g)
	case a == nil:
	case r.moveOn(voted):
		r.commit(a)
	case r.moveOn(finished):
		r.async(func(context.Context) func() {
			r.report(func() error { return g.Finish(r.ctx) })
			return nil
		})
	case r.moveOn(saved):
		r.async(func(context.Context) func() {
			_, _ = g.Sync(g.Context(), savedPoint) // if that fails, there is nothing left to wait for
			close(a.saved)
			return nil
		})
	}
}

func (r *residents) awaitGeneration() {
	waiting := r.waiting
	r.busy, r.waiting = true, r.ctx
	r.async(func(context.Context) func() {
		g, err := r.next(waiting)
		return func() {
			if r.explainFailure(); err != nil {
				r.end(r.outcome(err))
				return
			}
			r.busy, r.generation = false, g
			context.AfterFunc(g.Context(), func() { r.post(r.leaveGeneration) })
		}
	})
}

func (r *residents) prepareFor(g *worker.Generation) {
	r.busy = true
	r.async(func(context.Context) func() {
		job, infoErr := r.task.Job().Info(g.Context())
		a, err := r.prepare(g)
		if err = cmp.Or(err, infoErr); err != nil {
			r.fail(g, "the command could not be started: "+err.Error())
			await(g.Context().Done(), quietWait)
		}
		return func() {
			if r.busy = false; a != nil && err == nil && r.generation == g && r.are(idle) {
				r.form(a, job.Goodput)
			} else if a != nil {
				a.close()
			}
		}
	})
}

func (r *residents) form(a *attempt, sofar *client.Goodput) {
	for i, process := range a.processes() {
		p := r.all[i]
		p.Process, p.phase, p.generation = process, working, a.Generation
		p.output.SetRank(process.Rank)
		p.tell(order{Order: "form", Env: append(a.environment(process), r.localEnvironment(p)...), Committed: cmp.Or(sofar, &client.Goodput{}).Steps})
	}
	var lasting context.Context
	lasting, a.stop = context.WithCancel(a.Context())
	r.attempt, a.copies = a, r.publish()
	for _, service := range a.services {
		a.background.Go(func() { service.Watch(lasting, a.copies) })
	}
}

// commit waits for the cluster's word even if the generation ends, since others may have had it.
func (r *residents) commit(a *attempt) {
	step, links := client.StepTimes{Number: r.all[0].last.Step}, []*link.Link{}
	for _, p := range r.all {
		links, step.Took = append(links, p.link), max(step.Took, seconds(p.last.Took))
		if busy := seconds(p.last.Busy); busy > step.Slowest {
			step.SlowestRank, step.Slowest, step.SecondSlowest = p.Rank, busy, step.Slowest
		} else {
			step.SecondSlowest = max(step.SecondSlowest, busy)
		}
	}
	r.async(func(ctx context.Context) func() {
		draining, err := admitted(ctx, r.Logger, func() (bool, error) { return a.SyncPoint(stepPoint).Commit(ctx, r.task.Name(), step) })
		verdict := order{Order: "commit", Draining: draining}
		if err != nil {
			verdict.Order = "abort"
		}
		for _, line := range links {
			line.Send(verdict)
		}
		if a.copies.committed.Store(time.Now().UnixNano()); err != nil && ctx.Err() == nil {
			r.fail(a.Generation, "a step could not be committed: "+err.Error()) // which does nothing if the generation is over
		}
		return nil
	})
}

// leaveGeneration interrupts the processes, and gives them their time to come back.
func (r *residents) leaveGeneration() {
	g := r.generation
	if r.generation = nil; errors.Is(context.Cause(r.task.Context()), worker.ErrSucceeded) {
		return // and the processes close their groups in peace
	}
	if cause := context.Cause(g.Context()); errors.Is(cause, client.ErrReported) {
		r.accuse(g, client.Failure{Rank: g.World.FirstProcess, Message: cause.Error()}, client.Evidence{})
	} else if r.task.Context().Err() == nil {
		r.Logger.Warn("recovering", "cause", cause)
	}
	for _, p := range r.all {
		if p.generation != g {
			continue
		}
		if p.tell(order{Order: "over"}); p.phase == voted {
			p.phase = working
			p.tell(order{Order: "abort"})
		}
		p.due = cmp.Or(p.due, time.Now().Add(r.RecoveryTimeout))
	}
	r.closeAttempt()
}

func (r *residents) closeAttempt() {
	if r.attempt != nil {
		r.attempt.close()
		r.attempt = nil
	}
}

func (r *residents) accuse(g *worker.Generation, failure client.Failure, evidence client.Evidence) {
	r.async(func(ctx context.Context) func() {
		defer g.HoldRollCall()()
		r.report(func() error { return g.FailWith(ctx, failure, evidence) })
		return nil
	})
}

func (r *residents) checkAfterLoss() error {
	r.health.Lock()
	defer r.health.Unlock()
	return r.recheckHealth(r.checked + 1)
}

// drain leaves after the next step, once every process of the job has had its chance to save.
func (r *residents) drain() {
	signal, _ := r.signalled()
	a, leave := r.attempt, func() { r.end(r.outcome(context.Canceled)) }
	if a == nil {
		leave()
		return
	}
	grace := r.task.Status().DrainGrace
	r.Logger.Warn("draining", "signal", signal, "grace", grace)
	r.async(func(context.Context) func() {
		ctx, cancel := context.WithTimeout(r.impatience, grace-grace/10)
		defer cancel()
		_ = r.task.Drain(ctx) // if that fails, peers hear when the task leaves
		select {
		case <-a.saved:
		case <-a.Context().Done():
		case <-ctx.Done():
		}
		return leave
	})
}

// awaitEpilogue lets the processes run what follows their steps, now that the job has succeeded.
func (r *residents) awaitEpilogue() (err error) {
	r.tell(order{Order: "succeeded"})
	for _, p := range r.all {
		if p.phase == absent || p.phase == starting {
			continue
		}
		select {
		case <-p.exited:
		case <-r.ctx.Done():
			signal, _ := r.signalled()
			return &ExitError{128 + int(signal), fault.Withdrawn.Errorf("%v after the last step", signal)}
		}
		if p.status.Code != 0 {
			err = cmp.Or[error](err, &ExitError{p.status.Code, fault.JobEnded.Errorf("after the last step, rank %d ended with %v", p.Rank, p.status)})
		}
	}
	return err
}

// dismiss returns once nothing of the processes is left.
func (r *residents) dismiss() {
	r.closeAttempt()
	var stopping sync.WaitGroup
	for _, p := range r.all {
		if p.instance != nil {
			stopping.Go(func() {
				p.link.Send(order{Order: "stop"})
				p.running.Signal(syscall.SIGTERM)
				await(p.running.Gone(), r.StopGrace)
				p.discard()
			})
		}
	}
	stopping.Wait()
}
