package admission

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/dfnode/dfnode/internal/wait"
)

const (
	// A connection that reads less than leastProgress in stallLimit has stopped reading.
	leastProgress = 128 << 10
	stallLimit    = time.Second
	// roomPoll is how often the first in line looks for room, and sweepInterval for stalled connections.
	roomPoll      = time.Millisecond
	sweepInterval = 100 * time.Millisecond
)

// Reserve waits until there is room for a reply of about this size, before it is encoded. It does
// nothing unless ctx came from Admit.
func Reserve(ctx context.Context, size int64) error {
	p, admitted := ctx.Value(passKey{}).(*Pass)
	if !admitted || size <= small {
		return nil
	}
	if err := p.gate.awaitRoom(ctx, size); err != nil {
		return err
	}
	p.reserved.Add(size)
	return nil
}

func (g *Gate) awaitRoom(ctx context.Context, size int64) error {
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	for {
		// Those who have stopped reading go well before anyone has to wait for them.
		if g.outbound.Load() > g.maxBytes/2 {
			g.dropStalled()
		}
		if g.outbound.Load() < g.maxBytes {
			g.outbound.Add(size)
			return nil
		}
		if !wait.For(ctx, roomPoll) {
			return context.Cause(ctx)
		}
	}
}

// dropStalled closes the connections that hold replies and do not read. They could not be told why.
func (g *Gate) dropStalled() {
	g.mu.Lock()
	var conns []*conn
	if time.Since(g.swept) > sweepInterval {
		conns, g.swept = slices.Collect(maps.Keys(g.conns)), time.Now()
	}
	g.mu.Unlock()
	for _, c := range conns {
		c.mu.Lock()
		stalled := c.owed > small && time.Since(c.progress) > stallLimit
		c.mu.Unlock()
		if stalled {
			g.refusals.Add(1)
			_ = c.Close()
		}
	}
}

// Send counts a reply until the connection has written it. One that was not reserved exists already;
// if the node is far past its limit and the client can ask again, it is refused.
func (p *Pass) Send(size int, repeatable bool) error {
	g, reserved := p.gate, p.reserved.Swap(0)
	defer g.outbound.Add(-reserved)
	if p.unsent = [2]int64{p.unsent[1], 0}; size <= small {
		return nil
	}
	if reserved == 0 && g.outbound.Load() > g.maxBytes/2 {
		if g.dropStalled(); repeatable && g.outbound.Load() > 2*g.maxBytes {
			return g.refuse(g.maxBytes, "bytes of unread replies")
		}
	}
	p.unsent[1] = int64(size)
	p.conn.owe(int64(size))
	return nil
}

func (c *conn) forgive(bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settle(min(bytes, c.owed))
}

func (c *conn) owe(bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return
	}
	if c.owed == 0 {
		c.written, c.progress = 0, time.Now()
	}
	c.owed += bytes
	c.gate.outbound.Add(bytes)
}

func (c *conn) settle(bytes int64) {
	c.owed -= bytes
	c.gate.outbound.Add(-bytes)
}

func (c *conn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.owed > 0 {
		c.settle(min(int64(n), c.owed))
		if c.written += int64(n); c.written >= leastProgress {
			c.written, c.progress = 0, time.Now()
		}
	}
	return n, err
}
