package admission

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/dfnode/dfnode/internal/wait"
)

const (
	// roomPoll is how often the first in line looks for room, and sweepInterval for stalled readers.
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

// dropStalled gets rid of those who hold replies and do not read. A connection could not be told why.
func (g *Gate) dropStalled() {
	g.mu.Lock()
	var outboxes []*outbox
	if time.Since(g.swept) > sweepInterval {
		outboxes, g.swept = slices.Collect(maps.Keys(g.outboxes)), time.Now()
	}
	g.mu.Unlock()
	for _, o := range outboxes {
		if o.stalled() {
			o.drop()
		}
	}
}

func (g *Gate) refuseReplies() error { return g.refuse(g.maxBytes, "bytes of unread replies") }

// Send returns what to give gRPC for a reply of this size, which counts until it is written or dropped;
// see [Codec].
func (p *Pass) Send(reply any, size int, repeatable bool) (any, error) {
	gone, err := p.count(p.conn.replies, size, repeatable)
	if gone == nil {
		return reply, err
	}
	return countedReply{reply, gone}, nil
}

// count puts a reply in an outbox, unless it is small. One that was not reserved exists already; if the
// node is far past its limit and the client can ask again, it is refused.
func (p *Pass) count(to *outbox, size int, repeatable bool) (gone func(), _ error) {
	g, reserved := p.gate, p.reserved.Swap(0)
	defer g.outbound.Add(-reserved)
	if size <= small {
		return nil, nil
	}
	if reserved == 0 && g.outbound.Load() > g.maxBytes/2 {
		if g.dropStalled(); repeatable && g.outbound.Load() > 2*g.maxBytes {
			return nil, g.refuseReplies()
		}
	}
	return to.owe(int64(size)), nil
}
