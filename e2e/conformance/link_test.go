//go:build unix

package conformance

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// link carries a client's connections to one node.
type link struct {
	net.Listener
	// What is lost is never delivered, so a connection that lost anything is of no more use.
	loseRequests, loseReplies atomic.Bool
	bytesPerSecond            atomic.Int64 // zero for any

	mu    sync.Mutex
	conns []net.Conn
}

func newLink(t *testing.T, node string) *link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	l := &link{Listener: listener}
	t.Cleanup(func() {
		_ = listener.Close()
		l.heal()
	})
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			l.join(near, node)
		}
	}()
	return l
}

func (l *link) join(near net.Conn, node string) {
	far, err := net.Dial("tcp", node)
	if err != nil {
		_ = near.Close()
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conns = append(l.conns, near, far)
	go l.carry(near, far, &l.loseRequests)
	go l.carry(far, near, &l.loseReplies)
}

func (l *link) carry(from, to net.Conn, lose *atomic.Bool) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if rate := l.bytesPerSecond.Load(); rate > 0 {
			time.Sleep(time.Duration(int64(n) * int64(time.Second) / rate))
		}
		if err == nil && !lose.Load() {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			return
		}
	}
}

// heal ends the connections so far, and loses nothing of later ones.
func (l *link) heal() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.conns {
		_ = conn.Close()
	}
	l.conns = nil
	l.loseRequests.Store(false)
	l.loseReplies.Store(false)
}
