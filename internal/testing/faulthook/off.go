//go:build !faults

package faulthook

import (
	"context"
	"net"
	"time"

	"github.com/hashicorp/memberlist"
	"google.golang.org/grpc"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// Planted reports whether the process is to have a bug.
func Planted(Bug) bool { return false }

// Scaled is a size in bytes. The harness shrinks it, so that its small calls take the paths of large ones.
func Scaled(bytes int) int { return bytes }

// Now is time.Now, for readings that decide something.
func Now() time.Time { return time.Now() }

// Dial opens a TCP connection to another process.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// DialOptions make a gRPC connection use [Dial].
func DialOptions() []grpc.DialOption { return nil }

// Gossip makes a pool send as [Dial] does.
func Gossip(direct memberlist.Transport) memberlist.Transport { return direct }

// ReadLocally is the body of [StaleFollowerReads].
func ReadLocally(leader wire.Stream, _ func(*pb.Call) *pb.Reply) wire.Stream { return leader }
