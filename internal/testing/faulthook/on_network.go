//go:build faults

package faulthook

import (
	"context"
	"net"
	"time"

	"github.com/hashicorp/memberlist"
	"google.golang.org/grpc"

	"github.com/dfnode/dfnode/internal/testing/faulthook/control"
)

// Dial opens a TCP connection through the process's proxy.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	return control.Dial(ctx, atStart.StreamProxy, address)
}

// DialOptions make a gRPC connection use [Dial].
func DialOptions() []grpc.DialOption { return []grpc.DialOption{grpc.WithContextDialer(Dial)} }

// Gossip makes a pool send its streams and packets through the process's proxy.
func Gossip(direct memberlist.Transport) memberlist.Transport { return proxiedGossip{direct} }

type proxiedGossip struct{ memberlist.Transport }

func (g proxiedGossip) WriteTo(packet []byte, address string) (time.Time, error) {
	return g.Transport.WriteTo(control.Addressed(address, packet), atStart.PacketProxy)
}

func (proxiedGossip) DialTimeout(address string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return Dial(ctx, address)
}
