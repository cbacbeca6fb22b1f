package raftnet

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/internal/testing/faulthook"
)

// Raft's own RPCs name neither a cluster nor a recipient, so a connection opens
// with the protocol's name and digests of both and of the sender, and gets one byte in reply.
const (
	protocol    = "dfraft/1"
	digestBytes = 16
	helloBytes  = len(protocol) + 3*digestBytes
)

const (
	accepted byte = iota + 1
	otherProtocol
	otherCluster
	otherNode
)

// slowestBytesPerSecond is the pace at which a peer must digest a request.
const slowestBytesPerSecond = 2 << 20

// errConnect marks failures that a fresh connection would not cure.
var errConnect = errors.New("cannot connect")

type digest [digestBytes]byte

func digestOf[Name ~string](name Name) digest {
	sum := sha256.Sum256([]byte(name))
	return digest(sum[:digestBytes])
}

func hello(cluster string, recipient raft.ServerID, sender digest) []byte {
	c, r := digestOf(cluster), digestOf(recipient)
	return slices.Concat([]byte(protocol), c[:], r[:], sender[:])
}

func judgeHello(got []byte, cluster string, self raft.ServerID) byte {
	want, clusterEnd := hello(cluster, self, digest{}), len(protocol)+digestBytes
	switch {
	case len(got) != helloBytes || !bytes.HasPrefix(got, []byte(protocol)):
		return otherProtocol
	case cluster == "" || !bytes.HasPrefix(got, want[:clusterEnd]):
		return otherCluster
	case !bytes.HasPrefix(got, want[:clusterEnd+digestBytes]):
		return otherNode
	}
	return accepted
}

// stream is the raft.StreamLayer. Its addresses are Raft IDs.
type stream struct {
	cfg Config
	ctx context.Context // its end closes every connection
	// contact is told of the connections that peers open.
	contact *contact

	mu sync.Mutex
	// stays holds, for each peer, a context that ends when it moves.
	stays map[raft.ServerID]stay
}

type stay struct {
	ctx context.Context
	end context.CancelFunc
}

func (s *stream) stayOf(id raft.ServerID) context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, known := s.stays[id]
	if !known {
		found.ctx, found.end = context.WithCancel(s.ctx)
		s.stays[id] = found
	}
	return found.ctx
}

// Moved ends the dials and connections to a peer's old address, where each would wait out its patience.
func (t *Transport) Moved(id raft.ServerID) {
	s := t.stream
	s.mu.Lock()
	defer s.mu.Unlock()
	if old, known := s.stays[id]; known {
		old.end()
		delete(s.stays, id)
	}
}

type idAddr raft.ServerID

func (idAddr) Network() string  { return "raft" }
func (a idAddr) String() string { return string(a) }

func (s *stream) Addr() net.Addr { return idAddr(s.cfg.ID) }
func (s *stream) Close() error   { return s.cfg.Listener.Close() }

func (s *stream) Accept() (net.Conn, error) {
	raw, err := s.cfg.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &inbound{conn: s.wrap(s.ctx, raw), stream: s}, nil
}

func (s *stream) Dial(target raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	id := raft.ServerID(target)
	stay := s.stayOf(id)
	address := s.cfg.Host.AddressOf(id)
	if address == "" {
		return nil, fmt.Errorf("%w: no address is known", errConnect)
	}
	ctx, cancel := context.WithTimeout(stay, s.cfg.Patience)
	defer cancel()
	raw, err := faulthook.Dial(ctx, address)
	if err == nil && s.cfg.Secure != nil {
		raw, err = s.cfg.Secure(ctx, raw)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errConnect, err)
	}
	c := s.wrap(stay, raw)
	if err := greet(c, hello(s.cfg.Host.ClusterID(), id, digestOf(s.cfg.ID))); err != nil {
		_ = c.Close()
		return nil, fmt.Errorf("%w to %s: %w", errConnect, address, err)
	}
	return c, nil
}

func greet(c net.Conn, hello []byte) error {
	if _, err := c.Write(hello); err != nil {
		return err
	}
	var verdict [1]byte
	if _, err := io.ReadFull(c, verdict[:]); err != nil {
		return err
	}
	switch verdict[0] {
	case accepted:
		return nil
	case otherCluster:
		return errors.New("the node there is not in this cluster")
	case otherNode:
		return errors.New("another node is there now")
	}
	return errors.New("it speaks another protocol")
}

func (s *stream) wrap(life context.Context, raw net.Conn) *conn {
	return &conn{Conn: raw, patience: s.cfg.Patience, forget: context.AfterFunc(life, func() { _ = raw.Close() })}
}

// conn fails when it stalls rather than after a fixed time, so a transfer may
// be of any size and a silent peer is still noticed soon.
type conn struct {
	net.Conn
	patience   time.Duration
	unanswered int64 // bytes written since the last read
	forget     func() bool
}

func (c *conn) Write(p []byte) (int, error) {
	c.unanswered += int64(len(p))
	_ = c.SetWriteDeadline(time.Now().Add(c.patience + timeFor(int64(len(p)))))
	return c.Conn.Write(p)
}

func (c *conn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(c.patience + timeFor(c.unanswered)))
	c.unanswered = 0
	return c.Conn.Read(p)
}

func timeFor(bytes int64) time.Duration {
	return time.Duration(bytes) * (time.Second / slowestBytesPerSecond)
}

func (c *conn) Close() error {
	c.forget()
	return c.Conn.Close()
}

// inbound answers the hello at its first read, so a silent caller holds up no other.
type inbound struct {
	*conn
	stream  *stream
	greeted bool
	used    bool   // it has carried more than the hello
	ended   func() // tells the contact, once; nil before the hello
}

// Read ends the connection at any failure, idleness included. Raft's main loop
// reads snapshots from it, and would wait for ever on a leader that vanished.
func (c *inbound) Read(p []byte) (int, error) {
	if c.greeted || c.answerHello() {
		c.greeted = true
		if n, err := c.conn.Read(p); n > 0 || err == nil {
			c.used = true
			return n, nil
		}
	}
	_ = c.Close()
	return 0, io.EOF
}

func (c *inbound) Close() error {
	if c.ended != nil {
		c.ended()
	}
	return c.conn.Close()
}

func (c *inbound) answerHello() bool {
	got := make([]byte, helloBytes)
	if _, err := io.ReadFull(c.conn, got); err != nil {
		return false
	}
	verdict := judgeHello(got, c.stream.cfg.Host.ClusterID(), c.stream.cfg.ID)
	if verdict == accepted {
		contact, sender := c.stream.contact, digest(got[helloBytes-digestBytes:])
		contact.opened(sender)
		c.ended = sync.OnceFunc(func() { contact.closed(sender, c.used) })
	}
	_, err := c.Write([]byte{verdict})
	return err == nil && verdict == accepted
}
