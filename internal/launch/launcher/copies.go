package launcher

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dfnode/dfnode/internal/launch/link"
	"github.com/dfnode/dfnode/internal/launch/logs"
	"github.com/dfnode/dfnode/internal/launch/supervise"
)

// exitCannotRun is the status that shells give a command they cannot find.
const exitCannotRun = 127

// instance is one copy of the command, once it has been started.
type instance struct {
	Process
	running *supervise.Process // nil if it could not start
	// release sends the environment to a process that was started ahead of time, and link is to a resident.
	release, link *link.Link
	output        *logs.Output
	errorFile     string
	// offered is set once it has had SIGTERM for a peer's drain.
	offered atomic.Bool
	closing sync.Once

	// status and exitedAt are fixed once exited is closed.
	exited   chan struct{}
	status   supervise.Status
	exitedAt time.Time
}

// copies are a task's processes in one generation.
type copies struct {
	all     []*instance // those that started, then any that could not
	started []*instance

	// These are closed in turn: when one has failed or all have succeeded, when all have exited, and
	// when nothing that they started is left.
	ended, exited, gone chan struct{}
	end                 sync.Once
	failure             *instance    // the first; fixed once ended is closed
	committed           atomic.Int64 // when they last did a step together
}

// startCopies treats a copy that cannot start as one that has failed.
func (a *attempt) startCopies(processes []Process) *copies {
	c := &copies{ended: make(chan struct{}), exited: make(chan struct{}), gone: make(chan struct{})}
	var exiting, going sync.WaitGroup
	var failures atomic.Int64
	for _, p := range processes {
		in := a.startCopy(p)
		if c.all = append(c.all, in); in.running == nil {
			c.conclude(in)
			break
		}
		c.started = c.all
		exiting.Go(func() {
			switch in.exit(in.running.Status()); {
			case in.status.Code == 0:
			case a.Recoverable && failures.Add(1) < int64(len(processes)):
				a.Logger.Warn("a copy of the command failed, and the others go on", "rank", p.Rank, "status", in.status)
			default:
				c.conclude(in)
			}
		})
		going.Go(func() {
			<-in.running.Gone()
			in.close()
		})
	}
	go func() {
		exiting.Wait()
		c.conclude(nil)
		close(c.exited)
		going.Wait()
		close(c.gone)
	}()
	return c
}

// startCopy uses a process that is ready, if there is one.
func (a *attempt) startCopy(p Process) *instance {
	env := a.environment(p)
	in := a.takeReady(p)
	if in == nil {
		in = a.spawn(p.Index, a.number, a.Command, env, p.Rank)
	} else {
		in.output.SetRank(p.Rank)
		in.release.Send(env)
	}
	in.Process, in.errorFile = p, a.errorFile(p)
	return in
}

// noRank is that of a process which is started before its generation.
const noRank = -1

func (l *launcher) spawn(index, attempt int, args, env []string, rank int) *instance {
	in := &instance{Process: Process{Index: index, Rank: rank}, exited: make(chan struct{})}
	if in.output = l.Logs.Open(logs.Source{Attempt: attempt, Index: index, Role: l.roleName()}); rank != noRank {
		in.output.SetRank(rank)
	}
	command := supervise.Command{Args: args, Env: append(os.Environ(), env...), Stdout: in.output.Stdout, Stderr: in.output.Stderr}
	if index == 0 {
		command.Stdin = l.Stdin
	}
	var err error
	if in.running, err = supervise.Start(command); err != nil {
		in.exit(supervise.Status{Code: exitCannotRun})
		fmt.Fprintln(command.Stderr, err)
		in.output.Close()
	}
	return in
}

// close follows the end of all that the process started.
func (in *instance) close() {
	in.closing.Do(func() {
		in.keepErrorFile()
		in.output.Close()
		for _, line := range []*link.Link{in.release, in.link} {
			if line != nil {
				line.Close()
			}
		}
	})
}

func (in *instance) exit(status supervise.Status) {
	in.status, in.exitedAt = status, time.Now()
	in.output.Hurry()
	close(in.exited)
}

func (c *copies) conclude(failure *instance) {
	c.end.Do(func() {
		c.failure = failure
		close(c.ended)
	})
}

// pass relays the launcher's signal. A second SIGTERM tells many a program not to finish saving.
func (c *copies) pass(signal syscall.Signal) {
	for _, in := range c.started {
		if signal != syscall.SIGTERM || !in.offered.Swap(false) {
			in.running.Signal(signal)
		}
	}
}

// offer sends SIGTERM to the copies that catch it, and returns them.
func (c *copies) offer() (caught []*instance) {
	for _, in := range c.started {
		if in.running.Offer(syscall.SIGTERM) {
			in.offered.Store(true)
			caught = append(caught, in)
		}
	}
	return caught
}

func (c *copies) kill() {
	for _, in := range c.started {
		in.running.Kill()
	}
}

// stop asks whatever still runs to end, and kills it once the grace is over. The spared are asked only once
// reprieve is closed.
func (c *copies) stop(grace time.Duration, spared []*instance, reprieve <-chan struct{}) {
	for _, in := range c.started {
		if !slices.Contains(spared, in) {
			in.running.Signal(syscall.SIGTERM)
		}
	}
	defer time.AfterFunc(grace, c.kill).Stop()
	for _, in := range spared {
		if <-reprieve; in.running != nil {
			in.running.Signal(syscall.SIGTERM)
		}
	}
	<-c.gone
}

// Ranks implements [Processes].
func (c *copies) Ranks() map[int]int {
	roots, rankOf := []*supervise.Process{}, map[*supervise.Process]int{}
	for _, in := range c.started {
		roots, rankOf[in.running] = append(roots, in.running), in.Rank
	}
	ranks := map[int]int{}
	for pid, root := range supervise.Descendants(roots...) {
		ranks[pid] = rankOf[root]
	}
	return ranks
}

// LastCommit implements [Processes].
func (c *copies) LastCommit() time.Time { return time.Unix(0, c.committed.Load()) }

// Failing implements [Processes].
func (c *copies) Failing(rank int) bool {
	return slices.ContainsFunc(c.all, func(in *instance) bool { return in.Rank == rank && !in.raised(time.Now()).IsZero() })
}

func await(done <-chan struct{}, limit time.Duration) {
	select {
	case <-done:
	case <-time.After(limit):
	}
}

func closed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}
