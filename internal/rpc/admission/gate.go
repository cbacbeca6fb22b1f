// Package admission bounds what clients can make a node hold: their streams, the requests that have
// arrived and are not yet queued for the log, and the replies that they have not yet read.
//
// gRPC buffers a whole message before a handler sees it, and a whole reply after. So the bytes are
// counted where they enter and leave, at the connection, and handlers say when they take them over.
package admission

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/peer"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// small is how much a connection may hold without counting as a cause of overload. So heartbeats,
// takes and sync points get through while bulk is refused.
const small = 64 << 10

// Gate holds the limits of one node.
type Gate struct {
	maxStreams, maxBytes int64

	conns, streams, healthCalls, clusterCalls, inbound, outbound, refusals atomic.Int64
	// turn is held by the first in line for room to send.
	turn chan struct{}

	mu       sync.Mutex
	outboxes map[*outbox]struct{}
	swept    time.Time // when stalled readers were last looked for
}

// NewGate returns a gate for so many streams, and so many bytes in each direction.
func NewGate(maxStreams int, maxBytes int64) *Gate {
	return &Gate{maxStreams: int64(maxStreams), maxBytes: maxBytes, turn: make(chan struct{}, 1), outboxes: map[*outbox]struct{}{}}
}

// Usage is a gate's load beside its limits.
type Usage struct {
	Streams, MaxStreams                int64
	RequestBytes, ReplyBytes, MaxBytes int64
	// Refusals counts the calls refused, and the streams and connections ended, for overload.
	Refusals int64
}

// Usage returns the present load.
func (g *Gate) Usage() Usage {
	return Usage{g.streams.Load(), g.maxStreams, g.inbound.Load(), g.outbound.Load(), g.maxBytes, g.refusals.Load()}
}

func (g *Gate) refuse(limit int64, of string) error {
	g.refusals.Add(1)
	return fault.Limit.Errorf("the node is overloaded: it has reached its limit of %d %s", limit, of)
}

// Pass is a call or a stream that has been admitted. One goroutine may receive while another sends.
type Pass struct {
	gate *Gate
	// among is the gate's count that it is part of.
	among *atomic.Int64
	conn  *conn
	shed  context.CancelCauseFunc
	// kept is the size of the request in hand, and reserved that of the reply being made.
	kept, reserved atomic.Int64
}

type passKey struct{}

// Admit lets in the RPC that ctx belongs to, which must have come through Listen. The context that it
// returns ends, with the cause, if the connection sends more than the node has room for.
func (g *Gate) Admit(ctx context.Context) (*Pass, context.Context, error) {
	return g.admit(ctx, &g.streams, g.maxStreams, streamsAtOnce, (*conn).listen)
}

const streamsAtOnce = "streams and calls at once (--max-streams)"

// AdmitHealth is Admit with a room of its own. Health calls need no credentials, and so must not take anyone else's.
func (g *Gate) AdmitHealth(ctx context.Context) (*Pass, context.Context, error) {
	return g.admit(ctx, &g.healthCalls, spare, "health calls at once", (*conn).listen)
}

// AdmitOperator is Admit with a room of its own, so that a node that is full of clients can still be looked at.
func (g *Gate) AdmitOperator(ctx context.Context) (*Pass, context.Context, error) {
	return g.admit(ctx, &g.clusterCalls, spare, "cluster calls at once", (*conn).listen)
}

func (g *Gate) admit(ctx context.Context, among *atomic.Int64, limit int64, of string, listen func(*conn, *Pass)) (*Pass, context.Context, error) {
	if among.Add(1) > limit {
		among.Add(-1)
		return nil, nil, g.refuse(limit, of)
	}
	// A compressed reply would be a copy that nothing counts. This fails only once headers are sent.
	_ = grpc.SetSendCompressor(ctx, encoding.Identity)
	from, _ := peer.FromContext(ctx)
	p := &Pass{gate: g, among: among, conn: from.LocalAddr.(localAddr).conn}
	ctx, p.shed = context.WithCancelCause(context.WithValue(ctx, passKey{}, p))
	listen(p.conn, p)
	return p, ctx, nil
}

// Keep says that a request of this size has been received. It counts until Release, and fails if it
// had arrived before Admit and there is no room for it.
func (p *Pass) Keep(size int) error {
	g, bytes := p.gate, int64(size)
	counted := p.conn.handOver(bytes)
	p.kept.Add(bytes)
	if g.overfull(g.inbound.Add(bytes), bytes-counted) {
		return g.refuseRequests()
	}
	return nil
}

// Release says that the request in hand has been passed on.
func (p *Pass) Release() { p.gate.inbound.Add(-p.kept.Swap(0)) }

// overfull reports whether one who has added so much to the total of requests must give way.
func (g *Gate) overfull(total, share int64) bool {
	return total > g.maxBytes && share > small || total > 2*g.maxBytes
}

func (g *Gate) refuseRequests() error { return g.refuse(g.maxBytes, "bytes of queued requests") }

// StopReceiving says that no more requests will come, so there is nothing to gain by shedding the RPC.
func (p *Pass) StopReceiving() { p.conn.unlisten(p) }

// Close ends the pass. A goroutine that still receives must call Release when it is done.
func (p *Pass) Close() {
	p.StopReceiving()
	p.shed(nil)
	p.Release()
	p.gate.outbound.Add(-p.reserved.Swap(0))
	p.among.Add(-1)
}
