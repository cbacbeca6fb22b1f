package launcher

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"syscall"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/launch/link"
	"github.com/dfnode/dfnode/internal/launch/supervise"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/wait"
	"github.com/dfnode/dfnode/worker"
)

const (
	// noGeneration fences the writes of a process that has not been in one.
	noGeneration = 1 << 62
	// frozenAfter is how long a signal may hold a process.
	frozenAfter = time.Second
	// crashPause keeps a command that cannot start from taking a whole core.
	crashPause = time.Second
)

// phase is how far a resident has come.
type phase string

// All but the first three are words that it sends.
const (
	absent   phase = ""
	starting phase = "starting"
	working  phase = "working"
	// Idle has no process group, voted waits for the commit of a step, saved has done what a drain asks, and
	// finished has no step left. Failed has met an error, and ending goes because of one.
	idle     phase = "idle"
	voted    phase = "voted"
	saved    phase = "saved"
	finished phase = "finished"
	failed   phase = "failed"
	ending   phase = "ending"
	// preempted is no phase: the process has had SIGTERM.
	preempted phase = "preempted"
)

// report is a line from a resident. Times are in seconds.
type report struct {
	Phase              phase
	PID                int
	Step               int64
	Took, Busy         float64
	Message, Traceback string
}

// order is a line to one. It is "form", "over", "commit", "abort", "succeeded" or "stop".
type order struct {
	Order string   `json:"order"`
	Env   []string `json:"env,omitempty"`
	// Committed counts the job's steps so far.
	Committed int64 `json:"committed"`
	Draining  bool  `json:"draining"`
}

// resident is a place for a copy of the command that outlasts its generations.
type resident struct {
	*instance
	index, starts int
	phase         phase
	last          report
	// generation is the one that it was told to form, until it is idle again.
	generation *worker.Generation
	// due is when it is killed, unless it is zero or the process is idle by then.
	due, stoppedSince time.Time
	// frozen and dismissed say why the launcher killed it. Its exit is then no failure of its own.
	frozen, dismissed bool
}

func (p *resident) tell(o order) {
	if p.phase != absent {
		p.link.Send(o)
	}
}

func seconds(s float64) time.Duration {
	return time.Duration(min(max(s, 0), 1e8) * float64(time.Second))
}

func (r *residents) start(p *resident) {
	var line *link.Link
	line, err := link.Open(func(text []byte) {
		var said report
		if json.Unmarshal(text, &said) == nil {
			r.post(func() {
				if p.phase != absent && p.link == line {
					r.hear(p, said)
				}
			})
		}
	})
	if err != nil {
		r.end(err)
		return
	}
	count := r.Worker.Task.Processes
	env := append(r.lastingEnvironment(count > 1), line.Env(), fmt.Sprint("DFNODE_GENERATION=", uint64(noGeneration)))
	env = append(env, r.localEnvironment(p)...)
	in := r.takeReady(Process{Index: p.index, LocalSize: count})
	if in == nil {
		in = r.spawn(p.index, p.starts, r.Command, env, noRank)
	} else {
		in.release.Send(env)
	}
	if in.link = line; in.running == nil {
		line.Close()
		r.end(&ExitError{exitCannotRun, fault.Invalid.Errorf("the command could not be started")})
		return
	}
	*p = resident{instance: in, index: p.index, starts: p.starts + 1, phase: starting}
	r.publish()
	go func() {
		in.exit(in.running.Status())
		r.post(func() { r.exited(p) })
	}()
}

// localEnvironment does not change with the generation, since a process has chosen its device by then.
func (r *residents) localEnvironment(p *resident) []string {
	return []string{fmt.Sprint("LOCAL_RANK=", p.index), fmt.Sprint("LOCAL_WORLD_SIZE=", r.Worker.Task.Processes)}
}

func (r *residents) hear(p *resident, said report) {
	if said.Phase == preempted {
		r.leave(dismissal{syscall.SIGTERM})
		return
	}
	if p.phase == starting {
		r.keepReady(p.starts, len(r.all) > 1)
	}
	p.phase, p.last = said.Phase, said
	switch g := p.generation; {
	case said.Phase == idle:
		p.generation, p.due = nil, time.Time{}
	case said.Phase == voted && g != r.generation:
		p.phase = working
		p.tell(order{Order: "abort"})
	case g != nil && (said.Phase == failed || said.Phase == ending):
		if said.Phase == ending {
			p.due = time.Now().Add(r.StopGrace)
		}
		failure := client.Failure{Rank: p.Rank, ExitStatus: exitException, Message: said.Message, Stderr: said.Traceback}
		r.accuse(g, failure, client.Evidence{Secondary: said.Phase == failed})
	}
}

// exited tells the job, if that needs the process, and starts another.
func (r *residents) exited(p *resident) {
	in, g := p.instance, cmp.Or(p.generation, r.generation)
	quiet, early, joined := p.dismissed || p.phase == ending, p.phase == starting, r.task != nil
	died := p.frozen || in.status.Code == 128+int(syscall.SIGKILL)
	failure := client.Failure{Rank: max(p.Rank, 0), ExitStatus: cmp.Or(in.status.Code, exitException), Message: in.status.String()}
	switch {
	case p.frozen:
		failure.Message = "it was frozen"
	case in.status.Code == 0:
		failure.Message = "it exited before dfnode.torch.run_steps had returned, which --in-process needs"
	}
	if p.generation == nil && g != nil {
		failure.Rank = g.World.FirstProcess + p.index
	}
	p.phase, p.generation, p.due = absent, nil, time.Time{}
	if !joined && !died {
		r.end(&ExitError{failure.ExitStatus, fault.JobEnded.Errorf("the command failed before the task had joined: %s", Cause(failure))})
	}
	if r.over {
		return
	}
	r.Logger.Warn("starting a process again", "rank", failure.Rank, "cause", Cause(failure))
	if g != nil && !quiet {
		if !died {
			await(in.running.Gone(), lastWords)
		}
		failure.Stderr = in.output.Tail.String()
		r.accuse(g, failure, client.Evidence{Died: died, Secondary: !died && lostPeer.MatchString(failure.Stderr)})
	}
	r.async(func(ctx context.Context) func() {
		in.discard()
		if early {
			wait.For(ctx, crashPause)
		}
		var err error
		if joined {
			err = r.checkAfterLoss()
		}
		return func() {
			if err != nil {
				r.end(err)
			} else if !r.over {
				r.start(p)
			}
		}
	})
}

// inspect kills the processes that are frozen, or have not come back in time.
func (r *residents) inspect() {
	for _, p := range r.all {
		if p.phase == absent {
			continue
		}
		if !supervise.Stopped(cmp.Or(p.last.PID, p.running.PID)) {
			p.stoppedSince = time.Time{}
		} else if p.stoppedSince.IsZero() {
			p.stoppedSince = time.Now()
		}
		p.frozen = p.frozen || !p.stoppedSince.IsZero() && time.Since(p.stoppedSince) >= frozenAfter
		if late := !p.due.IsZero() && time.Now().After(p.due); late || p.frozen {
			p.dismissed = late
			p.running.Kill()
		}
	}
}
