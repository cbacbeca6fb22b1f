package launcher

import (
	"cmp"
	"context"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/wait"
)

const (
	// savedPoint is where launchers say that their commands have done what a drain asked of them.
	savedPoint = "dfnode-run/saved"
	// noticePatience is how long a signal waits for the peers to be told of it too.
	noticePatience = time.Second
	busyInterval   = 50 * time.Millisecond
)

// heedDrain passes on the notice that a member is draining, and tells that member when it may go.
func (a *attempt) heedDrain(ctx context.Context) {
	select {
	case <-a.Draining():
	case <-a.ctx.Done():
	case <-ctx.Done():
		return
	}
	if err := cmp.Or(a.dir.Restore(), os.WriteFile(a.drainFile(), nil, 0o600)); err != nil {
		a.Logger.Warn("cannot write DFNODE_DRAIN_FILE", "error", err)
	}
	for _, in := range a.askToSave() {
		select {
		case <-in.exited:
		case <-ctx.Done():
		}
	}
	select {
	case <-a.Draining():
		_, _ = a.Sync(ctx, savedPoint) // if that fails, there is nothing left to wait for
	case <-ctx.Done():
	}
	close(a.saved)
}

// askToSave returns the copies that have been asked.
func (a *attempt) askToSave() []*instance {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ctx.Err() != nil {
		return a.copies.started // which get the launcher's own signal
	}
	a.Logger.Warn("a task is draining, and the job will re-form", "task", a.task.Status().Draining)
	return a.copies.offer()
}

// drain sends the copies a signal to go, and waits for them and their peers for as long as the job allows.
func (a *attempt) drain(signal syscall.Signal) error {
	c, grace := a.copies, a.task.Status().DrainGrace
	a.Logger.Warn("draining", "signal", signal, "grace", grace)
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	deadline, _ := ctx.Deadline()
	var telling sync.WaitGroup
	defer telling.Wait()
	defer cancel()
	telling.Go(func() { _ = a.task.Drain(ctx) }) // if that fails, peers hear when the task leaves
	telling.Go(func() { a.shortenDrain(ctx, cancel) })
	if a.World.Size > 1 { // ranks that get the signal in different steps may wait for each other for ever
		select {
		case <-a.Draining():
		case <-a.Context().Done():
		case <-time.After(min(noticePatience, grace/10)):
		}
	}
	c.pass(signal)
	lingering, leave := context.WithTimeout(a.impatience, time.Until(deadline)-grace/10) // the rest is for leaving
	defer leave()
	select {
	case <-c.exited:
		if signal != syscall.SIGTERM { // which a shell's background jobs would have heeded
			c.stop(a.StopGrace, nil, nil)
		}
	case <-ctx.Done():
	}
	select {
	case <-c.gone:
	case <-ctx.Done():
		a.Logger.Warn("killing the command, whose time to drain is over")
		c.kill()
		<-c.gone
	}
	select {
	case <-a.saved:
	case <-a.Context().Done():
	case <-lingering.Done():
	}
	if f := c.failure; f != nil {
		return &ExitError{f.status.Code, fault.Withdrawn.Errorf("%v: rank %d ended with %v", signal, f.Rank, f.status)}
	}
	return &ExitError{128 + int(signal), fault.Withdrawn.Errorf("%v before the job had finished", signal)}
}

// shortenDrain leaves the command StopGrace once the task is out of the job, as it is at once if the
// job was not running.
func (l *launcher) shortenDrain(drain context.Context, end context.CancelFunc) {
	select {
	case <-l.task.Context().Done():
		l.Logger.Warn("the drain is cut short", "cause", context.Cause(l.task.Context()), "grace", l.StopGrace)
		await(drain.Done(), l.StopGrace)
		end()
	case <-drain.Done():
	}
}

// linger keeps a finished task that must go, while its peers use what it serves.
func (a *attempt) linger() {
	ctx, cancel := context.WithTimeout(a.impatience, a.task.Status().DrainGrace)
	defer cancel()
	for a.Context().Err() == nil && slices.ContainsFunc(a.services, Running.Busy) && wait.For(ctx, busyInterval) {
		continue
	}
}
