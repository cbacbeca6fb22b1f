package admission

import (
	"context"

	"github.com/dfnode/dfnode/internal/rpc/dial"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// readAhead is the most that gRPC buffers for a stream in pieces.
const readAhead = dial.Window + wire.PieceBytes

// PiecesPass is the pass of a stream whose messages travel in pieces, so that it can be counted by itself.
type PiecesPass struct {
	pass    *Pass
	replies *outbox
}

// AdmitPieces is Admit for such a stream. Its context also ends if it stops reading while the node needs the room.
// A forwarded one shares a follower's connection with other clients', and is not shed for what they send.
func (g *Gate) AdmitPieces(ctx context.Context, forwarded bool) (*PiecesPass, context.Context, error) {
	listen := (*conn).listen
	if forwarded {
		listen = (*conn).listenApart
	}
	p, ctx, err := g.admit(ctx, &g.streams, g.maxStreams, streamsAtOnce, listen)
	if err != nil {
		return nil, nil, err
	}
	return &PiecesPass{p, g.newOutbox(func() { p.shed(g.refuseReplies()) })}, ctx, nil
}

// Keep adds a piece to the request in hand, which counts until Release.
func (f *PiecesPass) Keep(size int) error {
	p, bytes := f.pass, int64(size)
	p.conn.handOver(bytes)
	if kept, total := p.kept.Add(bytes), p.gate.inbound.Add(bytes); kept > small && total > p.gate.maxBytes {
		return p.gate.refuseRequests()
	}
	return nil
}

// Release says that the request in hand has been passed on.
func (f *PiecesPass) Release() { f.pass.Release() }

// Send counts a reply until its pieces are Sent.
func (f *PiecesPass) Send(size int) error {
	_, err := f.pass.count(f.replies, size, true)
	return err
}

// Sent says that gRPC has taken a piece.
func (f *PiecesPass) Sent(size int) { f.replies.wrote(size) }

// Close ends the pass. A goroutine that still receives must call Release when it is done.
func (f *PiecesPass) Close() {
	f.replies.close()
	c := f.pass.conn
	c.mu.Lock()
	c.forget(f.pass)
	c.mu.Unlock()
	f.pass.Close()
}

// listenApart spares a stream what the rest of its connection sends.
func (c *conn) listenApart(p *Pass) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.forwarded == nil {
		c.forwarded = map[*Pass]struct{}{}
	}
	c.forwarded[p] = struct{}{}
}

// forget stops counting what gRPC may have read ahead for a forwarded stream, and now drops.
func (c *conn) forget(p *Pass) {
	if _, counted := c.forwarded[p]; counted {
		delete(c.forwarded, p)
		c.release(readAhead)
	}
}

// strayForwarded is how much of a follower's count cannot be in gRPC's buffers, such as what was still on
// its way to a stream that ended. Only a stream with a request in hand leaves anything unread.
func (c *conn) strayForwarded() int64 {
	if len(c.receivers) > 0 {
		return 0
	}
	stray := c.held
	for p := range c.forwarded {
		if p.kept.Load() > 0 {
			stray -= readAhead
		}
	}
	return stray
}

// shedForwarded bounds what gRPC reads ahead for the streams whose request in hand waits for the log.
// Those with a small one go only if that alone fills the node.
func (c *conn) shedForwarded() {
	shedOver := func(bytes int64) {
		for p := range c.forwarded {
			if p.kept.Load() > bytes {
				p.shed(c.gate.refuseRequests())
				p.Release()
				c.forget(p)
			}
		}
	}
	if shedOver(small); c.held > c.gate.maxBytes {
		shedOver(0)
	}
}
