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
		if c := (&conn{Conn: raw, gate: l.gate}); l.gate.add(c) {
			return c, nil
		}
		l.gate.refusals.Add(1)
		_ = raw.Close()
	}
}

func (g *Gate) add(c *conn) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if int64(len(g.conns)) >= 2*g.maxStreams+spare {
		return false
	}
	g.conns[c] = struct{}{}
	return true
}

// conn counts the bytes that gRPC holds for one connection.
type conn struct {
	net.Conn
	gate *Gate

	mu        sync.Mutex
	closed    bool
	receivers map[*Pass]struct{}
	held      int64 // read, and not yet handed to a receiver
	owed      int64 // sent by a handler, and not yet written
	// What has been written since progress was last noted, and when that was.
	written  int64
	progress time.Time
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
	if len(c.receivers) == 0 || c.closed {
		return n, err
	}
	c.held += int64(n)
	if g := c.gate; g.overfull(g.inbound.Add(int64(n)), c.held) {
		cause := g.refuseRequests()
		for pass := range c.receivers {
			pass.shed(cause)
		}
		clear(c.receivers)
		c.release(c.held)
	}
	return n, err
}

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
	if delete(c.receivers, p); len(c.receivers) == 0 {
		c.release(c.held)
	}
}

func (c *conn) Close() error {
	c.gate.mu.Lock()
	delete(c.gate.conns, c)
	c.gate.mu.Unlock()
	c.mu.Lock()
	c.closed = true
	c.release(c.held)
	c.settle(c.owed)
	c.mu.Unlock()
	return c.Conn.Close()
}
