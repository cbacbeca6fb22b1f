package launcher

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/launch/host"
)

// attempt is a task's part in one generation.
type attempt struct {
	*launcher
	Member
	number             int
	status             client.TaskStatus
	rootHost, rootPort string
	// sharing is the task's place among those of its host that see the same devices.
	sharing   client.Position
	tfCluster map[string][]string // nil without TF_CONFIG
	dir       *host.Workdir       // for the files that the processes are told of
	services  []Running

	copies *copies
	// saved is closed when a drain has nothing more to wait for.
	saved      chan struct{}
	stop       context.CancelFunc
	background sync.WaitGroup
}

// run returns once nothing of the command is left, and with an error if the launcher must end.
func (a *attempt) run() error {
	answer := a.HoldRollCall()
	defer answer()
	if !a.start() {
		return nil
	}
	defer a.forgetCopies()
	a.keepReady(a.attempts, a.sharing.Processes > 1)
	var lasting context.Context
	lasting, a.stop = context.WithCancel(a.Context())
	a.background.Go(func() { a.heedDrain(lasting) })
	watching, stopWatching := context.WithCancel(lasting)
	defer stopWatching()
	for _, service := range a.services {
		a.background.Go(func() { service.Watch(watching, a.copies) })
	}
	select {
	case <-a.copies.ended:
	case <-a.Context().Done():
	case <-a.ctx.Done():
	}
	if closed(a.Draining()) { // the first copy to save does not stop the others
		select {
		case <-a.copies.exited:
		case <-a.Context().Done():
		case <-a.ctx.Done():
		}
	}
	if signal, signalled := a.signalled(); signalled {
		answer()
		return a.drain(signal)
	}
	if stopWatching(); a.conclude() {
		return a.recheckHealth(a.Generation.Generation)
	}
	return nil
}

// conclude stops the copies, and tells the job how they did.
func (a *attempt) conclude() (failed bool) {
	c, g, cause := a.copies, a.Generation, context.Cause(a.Context())
	suspects, examined := c.suspects(), make(chan struct{})
	if closed(a.Draining()) || a.Recoverable && (cause != nil || c.failure == nil) {
		suspects = nil
	}
	go c.stop(a.StopGrace, suspects, examined)
	defer func() { <-c.gone }()
	defer close(examined)
	switch {
	case errors.Is(cause, client.ErrReported):
		a.fail(g, cause.Error())
		return false
	case cause != nil:
		a.Logger.Warn("stopping the command", "cause", cause)
	case closed(a.Draining()):
	case c.failure != nil:
		a.Logger.Warn("the command failed", "rank", c.failure.Rank, "status", c.failure.status)
	default:
		if <-c.gone; !closed(a.Draining()) && a.report(func() error { return g.Finish(a.ctx) }) {
			a.finished = g
		}
	}
	return a.blame(g, suspects)
}

func (a *attempt) processes() []Process {
	processes := make([]Process, a.Processes)
	for i := range processes {
		processes[i] = Process{
			Index: i, Rank: a.World.FirstProcess + i, RoleRank: a.Role.FirstProcess + i,
			LocalRank: a.sharing.FirstProcess + i, LocalSize: a.sharing.Processes,
		}
	}
	return processes
}

func (a *attempt) drainFile() string { return a.dir.Path("draining") }

func (a *attempt) errorFile(p Process) string {
	return a.dir.Path(fmt.Sprintf("error-%d.json", p.Index))
}

func (a *attempt) close() {
	a.stop()
	a.background.Wait()
	for _, service := range a.services {
		service.Close()
	}
	a.dir.Remove()
}
