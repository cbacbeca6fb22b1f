package launcher

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dfnode/dfnode/internal/launch/logs"
	"github.com/dfnode/dfnode/internal/launch/supervise"
)

// exitCannotRun is the status that shells give a command they cannot find.
const exitCannotRun = 127

// instance is one copy of the command, once it has been started.
type instance struct {
	Process
	running   *supervise.Process // nil if it could not start
	output    *logs.Output
	errorFile string
	// offered is set once it has had SIGTERM for a peer's drain.
	offered atomic.Bool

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
	failure             *instance // the first; fixed once ended is closed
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
			in.keepErrorFile()
			in.output.Close()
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

func (a *attempt) startCopy(p Process) *instance {
	in := &instance{Process: p, errorFile: a.errorFile(p), exited: make(chan struct{})}
	in.output = a.Logs.Open(logs.Source{Attempt: a.number, Index: p.Index, Rank: p.Rank, Role: a.roleName()})
	command := supervise.Command{Args: a.Command, Env: append(os.Environ(), a.environment(p)...), Stdout: in.output.Stdout, Stderr: in.output.Stderr}
	if p.Index == 0 {
		command.Stdin = a.Stdin
	}
	var err error
	if in.running, err = supervise.Start(command); err != nil {
		in.exit(supervise.Status{Code: exitCannotRun})
		fmt.Fprintln(command.Stderr, err)
		in.output.Close()
	}
	return in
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
