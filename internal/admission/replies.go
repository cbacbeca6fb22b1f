package admission

import (
	"context"
	"maps"
	"slices"
	"time"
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

// AwaitRoom waits until the replies that are on their way are within the limit.
func (g *Gate) AwaitRoom(ctx context.Context) error {
	if g.outbound.Load() < g.maxBytes {
		return nil
	}
	return g.awaitRoom(ctx, 0)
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
		select {
		case <-time.After(roomPoll):
		case <-ctx.Done():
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

// Relay counts a reply on a stream. One that was not reserved comes from the leader, and exists
// already; if the node is far past its limit the stream must end, and its client ask again.
func (p *Pass) Relay(size int) error {
	if g := p.gate; size > small && p.reserved.Load() == 0 && g.outbound.Load() > g.maxBytes/2 {
		if g.dropStalled(); g.outbound.Load() > 2*g.maxBytes {
			return g.refuse(g.maxBytes, "bytes of unread replies")
		}
	}
	p.Send(size)
	return nil
}

// Send counts a reply until the connection has written it.
func (p *Pass) Send(size int) {
	if size > small {
		p.conn.owe(int64(size))
	}
	if reserved := p.reserved.Swap(0); reserved > 0 {
		p.gate.outbound.Add(-reserved)
	}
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
