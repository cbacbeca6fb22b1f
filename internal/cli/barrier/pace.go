package barrier

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/wait"
)

const (
	defaultMaxUnsettled = 32
	// The pause between two looks at a reader that is behind doubles within these bounds.
	shortestLook = 100 * time.Microsecond
	longestLook  = 100 * time.Millisecond
)

// pacer keeps a leased take from running ahead of the reader of its pipe. An empty pipe is not enough
// to go by, since a filter such as jq empties it at once. So it also bounds the unsettled leases, and
// renews those that are queued whenever the reader settles an earlier one.
type pacer struct {
	destination core.Destination
	duration    time.Duration
	most        int

	surveying sync.Mutex
	mu        sync.Mutex
	unsettled []*printedLease // oldest first
}

type printedLease struct {
	*client.Lease
	// Both belong to whoever surveys.
	end  time.Time
	gone bool
}

// follow notes a lease that was printed, and waits until the reader is ready for another or ctx ends.
func (p *pacer) follow(ctx context.Context, lease *client.Lease) {
	p.mu.Lock()
	p.unsettled = append(p.unsettled, &printedLease{Lease: lease, end: time.Now().Add(p.duration)})
	p.mu.Unlock()
	for pause := shortestLook; p.destination.Unread() && wait.For(ctx, pause); {
		pause = min(2*pause, longestLook)
	}
	for pause := shortestLook; len(p.leases()) >= p.most && wait.For(ctx, pause); {
		p.survey(ctx)
		pause = min(4*pause, 5*longestLook)
	}
}

func (p *pacer) leases() []*printedLease {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.unsettled)
}

// run surveys until ctx ends, so that leases are renewed while a take waits too.
func (p *pacer) run(ctx context.Context) {
	for wait.For(ctx, max(p.duration/8, 10*time.Millisecond)) {
		p.survey(ctx)
	}
}

func (p *pacer) survey(ctx context.Context) {
	p.surveying.Lock()
	defer p.surveying.Unlock()
	leases := p.leases()
	extendAll(ctx, leases, time.Nanosecond) // which only asks whether they last
	// One that is gone at about its end may have run out, which shows no progress.
	settled := slices.IndexFunc(leases, func(l *printedLease) bool { return l.gone && time.Until(l.end) > p.duration/16 })
	if settled >= 0 {
		extendAll(ctx, slices.DeleteFunc(leases[settled:], func(l *printedLease) bool {
			return l.gone || time.Until(l.end) > p.duration-p.duration/16
		}), p.duration)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unsettled = slices.DeleteFunc(p.unsettled, func(l *printedLease) bool { return l.gone })
}

// extendAll makes its calls side by side, so that they share a log entry.
func extendAll(ctx context.Context, leases []*printedLease, d time.Duration) {
	var calls sync.WaitGroup
	for _, l := range leases {
		calls.Go(func() {
			end := time.Now().Add(d)
			err := l.Extend(ctx, d)
			if err == nil && end.After(l.end) {
				l.end = end
			}
			l.gone = errors.Is(err, client.ErrLeaseLost) || errors.Is(err, client.ErrNotFound) || err != nil && time.Now().After(l.end)
		})
	}
	calls.Wait()
}
