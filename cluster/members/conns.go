package members

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/dfnode/dfnode/cluster/replog"
	"github.com/dfnode/dfnode/internal/rpc/dial"
	"github.com/dfnode/dfnode/internal/testing/faulthook"
)

// forgetConnAfter is far longer than the time between two rounds of discovery,
// which ask for the connection to every member.
const forgetConnAfter = time.Minute

// Conn returns the shared connection to a node's client address. It is
// closed when the node stops, or when no member has been there for a while.
func (p *Peers) Conn(address string) (*grpc.ClientConn, error) { return p.conns.get(address) }

type peerConns struct {
	options []grpc.DialOption

	mu    sync.Mutex
	conns map[string]*peerConn // nil once closed
}

type peerConn struct {
	*grpc.ClientConn
	wanted time.Time
}

func newPeerConns(options []grpc.DialOption) *peerConns {
	return &peerConns{conns: map[string]*peerConn{}, options: slices.Concat(dial.Options(), faulthook.DialOptions(), options)}
}

func (p *peerConns) get(address string) (*grpc.ClientConn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conns == nil {
		return nil, replog.ErrClosed
	}
	conn := p.conns[address]
	if conn == nil {
		if _, err := ParseHostPort(address); err != nil {
			return nil, err
		}
		// Passthrough looks a name up at each dial; gRPC's resolver would keep a stale answer for 30 s.
		client, err := grpc.NewClient("passthrough:///"+address, p.options...)
		if err != nil {
			return nil, fmt.Errorf("connecting to %s: %w", address, err)
		}
		conn = &peerConn{ClientConn: client}
		p.conns[address] = conn
	}
	conn.wanted = time.Now()
	return conn.ClientConn, nil
}

// prune closes the connections that went unused while others were asked for.
func (p *peerConns) prune(asOf time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for address, conn := range p.conns {
		if asOf.Sub(conn.wanted) > forgetConnAfter {
			_ = conn.Close()
			delete(p.conns, address)
		}
	}
}

func (p *peerConns) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		_ = conn.Close()
	}
	p.conns = nil
}
