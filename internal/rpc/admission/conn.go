package admission

import (
	"net"
	"sync"
	"time"
)

const (
	// A connection's count must err downwards, or it would creep up. So each message takes off more
	// than HTTP/2 and TLS can have added to it: so much, and a share of its size.
	framing      = 128
	framingShare = 128
	// idleTraffic is taken off once a second, for pings and for the frames of calls that are not counted.
	idleTraffic = 512
	// spare is the room for connections and calls that are not clients' work: other nodes', probes' and operators'.
	spare = 1024
)

// Listen returns a listener whose connections the gate watches.
func (g *Gate) Listen(inner net.Listener) net.Listener { return listener{inner, g} }

type listener struct {
	net.Listener
	gate *Gate
}

func (l listener) Accept() (net.Conn, error) {
	for {
		raw, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if l.gate.conns.Add(1) <= 2*l.gate.maxStreams+spare {
			return l.gate.watch(raw), nil
		}
		l.gate.conns.Add(-1)
		l.gate.refusals.Add(1)
		_ = raw.Close()
	}
}

func (g *Gate) watch(raw net.Conn) *conn {
	c := &conn{Conn: raw, gate: g}
	c.replies = g.newOutbox(func() {
		g.refusals.Add(1)
		_ = c.Close()
	})
	return c
}

// conn counts the bytes that gRPC holds for one connection.
type conn struct {
	net.Conn
	gate    *Gate
	replies *outbox

	mu     sync.Mutex
	closed bool
	// The RPCs that may yet receive: those that answer for the connection, and those that answer for themselves.
	receivers, forwarded map[*Pass]struct{}
	held                 int64     // read, and not yet handed to one of them
	discounted           time.Time // when idleTraffic was last taken off
}

// localAddr is how a handler finds its connection.
type localAddr struct {
	net.Addr
	conn *conn
}

func (c *conn) LocalAddr() net.Addr { return localAddr{c.Conn.LocalAddr(), c} }

// Read sheds the connection's RPCs if it overfills the node. Each one shed makes room for the rest,
// so some requests always arrive whole.
func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.receiving() || c.closed {
		return n, err
	}
	c.held += int64(n)
	g := c.gate
	total := g.inbound.Add(int64(n))
	if now := time.Now(); now.Sub(c.discounted) >= time.Second {
		c.discounted = now
		total -= c.release(max(idleTraffic, c.strayForwarded()))
	}
	if total > 2*g.maxBytes && c.held > small {
		c.shedForwarded()
	}
	if len(c.receivers) > 0 && g.overfull(total, c.held) {
		cause := g.refuseRequests()
		for pass := range c.receivers {
			pass.shed(cause)
		}
		clear(c.receivers)
		c.release(c.held)
	}
	return n, err
}

func (c *conn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.replies.wrote(n)
	return n, err
}

func (c *conn) receiving() bool { return len(c.receivers)+len(c.forwarded) > 0 }

func (c *conn) release(bytes int64) (released int64) {
	bytes = min(bytes, c.held)
	c.held -= bytes
	c.gate.inbound.Add(-bytes)
	return bytes
}

func (c *conn) handOver(size int64) (counted int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.release(size + framing + size/framingShare)
}

func (c *conn) listen(p *Pass) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.receivers == nil {
		c.receivers = map[*Pass]struct{}{}
	}
	c.receivers[p] = struct{}{}
}

func (c *conn) unlisten(p *Pass) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if delete(c.receivers, p); !c.receiving() {
		c.release(c.held)
	}
}

func (c *conn) Close() error {
	c.replies.close()
	c.mu.Lock()
	if !c.closed {
		c.gate.conns.Add(-1)
	}
	c.closed = true
	c.release(c.held)
	c.mu.Unlock()
	return c.Conn.Close()
}
