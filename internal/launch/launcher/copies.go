package launcher

import (
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dfnode/dfnode/internal/launch/supervise"
)

const (
	// lastWords is how long the report of a failure waits for the end of the command's output.
	lastWords = 200 * time.Millisecond
	// exitCannotRun is the status that shells give a command they cannot find.
	exitCannotRun = 127
)

// exit is the end of one copy of the command.
type exit struct {
	Process
	status supervise.Status
	stderr string
}

// copies are a task's processes in one generation.
type copies struct {
	processes []*supervise.Process
	// These are closed in turn: when one has failed or all have succeeded, when all have exited, and
	// when nothing that they started is left.
	ended, exited, gone chan struct{}
	end                 sync.Once
	failure             *exit // the first; fixed once ended is closed
}

// startCopies treats a copy that cannot start as one that has failed.
func (l *launcher) startCopies(processes []Process, environment func(Process) []string) *copies {
	c := &copies{ended: make(chan struct{}), exited: make(chan struct{}), gone: make(chan struct{})}
	var exiting, going sync.WaitGroup
	var failures atomic.Int64
	for _, p := range processes {
		command, stderr, flush := l.command(p, environment(p))
		started, err := supervise.Start(command)
		if err != nil {
			fmt.Fprintln(command.Stderr, err)
			c.conclude(&exit{p, supervise.Status{Code: exitCannotRun}, stderr.String()})
			break
		}
		c.processes = append(c.processes, started)
		exiting.Go(func() {
			switch status := started.Status(); {
			case status.Code == 0:
			case l.Worker.Spec.Recoverable && failures.Add(1) < int64(len(processes)):
				l.Logger.Warn("a copy of the command failed, and the others go on", "rank", p.Rank, "status", status)
			default:
				await(started.Gone(), lastWords)
				c.conclude(&exit{p, status, stderr.String()})
			}
		})
		going.Go(func() {
			<-started.Gone()
			flush()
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

func (l *launcher) command(p Process, env []string) (command supervise.Command, stderr *tail, flush func()) {
	command = supervise.Command{Args: l.Command, Env: append(os.Environ(), env...), Stdout: l.Stdout, Stderr: l.Stderr}
	if p.Index == 0 {
		command.Stdin = l.Stdin
	}
	stderr = &tail{}
	flush = func() {
		if stderr.unfinished() { // or it would swallow the launcher's next line
			fmt.Fprintln(l.Stderr)
		}
	}
	if l.Prefix {
		prefix := fmt.Sprintf("[rank %d] ", p.Rank)
		out, errs := &prefixer{to: l.Stdout, prefix: prefix}, &prefixer{to: l.Stderr, prefix: prefix}
		command.Stdout, command.Stderr = out, errs
		flush = func() {
			out.flush()
			errs.flush()
		}
	}
	command.Stderr = io.MultiWriter(stderr, command.Stderr)
	return command, stderr, flush
}

func (c *copies) conclude(failure *exit) {
	c.end.Do(func() {
		c.failure = failure
		close(c.ended)
	})
}

func (c *copies) signal(signal syscall.Signal) {
	for _, p := range c.processes {
		p.Signal(signal)
	}
}

func (c *copies) kill() {
	for _, p := range c.processes {
		p.Kill()
	}
}

// stop asks whatever still runs to end, and kills it once the grace is over.
func (c *copies) stop(grace time.Duration) {
	c.signal(syscall.SIGTERM)
	await(c.gone, grace)
	c.kill()
	<-c.gone
}

func await(done <-chan struct{}, limit time.Duration) {
	select {
	case <-done:
	case <-time.After(limit):
	}
}
