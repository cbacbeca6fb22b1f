// Package dial finds a stream to the leader through any of a list of nodes.
package dial

import (
	"errors"
	"net"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// Fixed flow-control windows spare the pings with which gRPC would estimate them.
const (
	// Window is what a stream may send ahead of the message being read, which may itself be of any size.
	Window     = 1 << 20
	ConnWindow = 16 << 20
)

// Nodes holds a lazy connection to each endpoint.
type Nodes struct {
	endpoints []string
	conns     []*grpc.ClientConn
	// first is the node to try first.
	first atomic.Int64
	// fellSilent says that the last stream was given up for its silence.
	fellSilent atomic.Bool
}

// NewNodes checks the endpoints, and dials none yet.
func NewNodes(endpoints []string, options ...grpc.DialOption) (*Nodes, error) {
	if len(endpoints) == 0 {
		return nil, fault.Invalid.Errorf("no endpoints given")
	}
	for _, endpoint := range endpoints {
		_, port, err := net.SplitHostPort(endpoint)
		if number, _ := strconv.Atoi(port); err != nil || number < 1 || number > 65535 {
			return nil, fault.Invalid.Errorf("endpoint %q is not HOST:PORT", endpoint)
		}
	}
	n := &Nodes{endpoints: slices.Clone(endpoints)}
	for _, endpoint := range endpoints {
		conn, err := grpc.NewClient("passthrough:///"+endpoint, append(Options(), options...)...)
		if err != nil {
			return nil, errors.Join(fault.Invalid.Errorf("endpoint %q: %v", endpoint, err), n.Close())
		}
		n.conns = append(n.conns, conn)
	}
	return n, nil
}

// Options are the defaults of every connection to a node.
func Options() []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(),
		// A wait is withdrawn after five seconds of absence, so redial far sooner.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 250 * time.Millisecond},
			MinConnectTimeout: 3 * time.Second,
		}),
		// Without this, a connection to a host that vanished would be tried for many minutes.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: KeepaliveInterval, Timeout: 10 * time.Second}),
		grpc.WithStaticStreamWindowSize(Window),
		grpc.WithStaticConnWindowSize(ConnWindow),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(wire.MaxStreamResponseBytes), grpc.ForceCodecV2(wire.Codec{})),
	}
}

// KeepaliveInterval is how often an idle connection with a stream is probed; servers must allow it.
const KeepaliveInterval = 10 * time.Second

// Close ends every connection.
func (n *Nodes) Close() error {
	var errs []error
	for _, conn := range n.conns {
		errs = append(errs, conn.Close())
	}
	return errors.Join(errs...)
}
