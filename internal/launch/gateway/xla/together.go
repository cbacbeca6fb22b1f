package xla

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// gatherings lets a gateway's processes come to a barrier with one call to the cluster.
type gatherings struct {
	mu     sync.Mutex
	byName map[roundKey]*gathering
}

// gathering is one barrier of all processes. Its fields are under the lock until over is closed.
type gathering struct {
	expected, users int
	tasks           []string
	// closed says that nobody joins any more. Without a call, each then arrives alone.
	closed bool
	cancel context.CancelFunc // ends the call
	timer  *time.Timer
	over   chan struct{}
	err    error
	passed bool
}

// present counts the processes that may come to a barrier of a generation.
func (s *Server) present(generation uint64) (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.byRank {
		if closed(p.ready) && p.ctx.Err() == nil && p.generation.Generation == generation {
			count++
		}
	}
	return count
}

// arriveTogether waits for the gateway's other processes, though not past hold, so that the job can name who is late.
func (p *process) arriveTogether(ctx context.Context, name string, hold time.Duration, options []client.SyncOption) error {
	key := roundKey{generation: p.generation.Generation, name: name}
	g := p.gather(key, hold, options)
	defer p.gatherings.leave(key, g)
	select {
	case <-g.over:
	case <-ctx.Done():
		p.gatherings.dissolve(g, true)
		<-g.over
	}
	switch {
	case g.passed || errors.Is(g.err, client.ErrOutcomeUnknown) && ctx.Err() != nil:
		return g.err
	case g.err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded): // a withdrawal says who was missing
		return fault.Timeout.Errorf("timed out: %s", fault.From(g.err).Message)
	}
	_, err := p.generation.Sync(ctx, name, options...)
	return err
}

func (p *process) gather(key roundKey, hold time.Duration, options []client.SyncOption) *gathering {
	all := &p.gatherings
	all.mu.Lock()
	defer all.mu.Unlock()
	g := all.byName[key]
	if g == nil {
		g = &gathering{expected: p.present(key.generation), over: make(chan struct{})}
		g.timer, all.byName[key] = time.AfterFunc(hold, func() { all.dissolve(g, false) }), g
	}
	if g.users++; g.closed {
		return g
	}
	if g.tasks = append(g.tasks, taskName(p.rank)); len(g.tasks) >= g.expected {
		var ctx context.Context
		ctx, g.cancel = context.WithCancel(p.Server.ctx)
		g.closed = true
		g.timer.Stop()
		go func() {
			defer close(g.over)
			defer g.cancel()
			_, g.err = p.generation.Sync(ctx, key.name, append(options, client.Alongside(g.tasks[:len(g.tasks)-1]...))...)
			g.passed = g.err == nil
		}()
	}
	return g
}

func (all *gatherings) dissolve(g *gathering, withdraw bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if !g.closed {
		g.closed = true
		close(g.over)
	} else if withdraw && g.cancel != nil {
		g.cancel()
	}
}

func (all *gatherings) leave(key roundKey, g *gathering) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if g.users--; g.users == 0 {
		delete(all.byName, key)
	}
}
