package transport

import (
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/dfnode/dfnode/cluster/members"
	"github.com/dfnode/dfnode/cluster/replog"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// adminRouteWait outlasts a hand-over, and an election at the default timeout.
const adminRouteWait = 2 * time.Second

// atLeader runs a call that only the leader can serve: here, or over the connection that it hands to
// forward. It tries again for a while as long as that fails for want of a leader, and so without effect.
func (r router) atLeader(ctx context.Context, here func() error, forward func(context.Context, *grpc.ClientConn) error) error {
	from := metadata.ValueFromIncomingContext(ctx, forwardedHeader)
	if len(from) > 0 && !slices.Contains(from, r.node.Log.ClusterID()) {
		return fault.NoQuorum.Errorf("the leader's address is now that of another cluster's node")
	}
	for start := time.Now(); ; {
		err := replog.ErrNotLeader
		leader, known, changed := r.node.Peers.Leader()
		if leader.Self {
			err = here()
		} else if known && len(from) == 0 {
			err = r.forwardCall(ctx, leader, forward)
		}
		if errors.Is(err, replog.ErrNotLeader) {
			err = fault.NoQuorum.Errorf("no quorum: the node knows of no leader that serves")
		}
		if !fault.NoQuorum.Has(err) || len(from) > 0 || time.Since(start) > adminRouteWait {
			return err
		}
		select {
		case <-changed:
		case <-time.After(routeRetry):
		case <-ctx.Done():
			return err
		}
	}
}

func (r router) forwardCall(ctx context.Context, leader members.Member, forward func(context.Context, *grpc.ClientConn) error) error {
	conn, err := r.node.Peers.Conn(leader.Address)
	if err != nil {
		return err
	}
	return forward(metadata.AppendToOutgoingContext(ctx, forwardedHeader, r.node.Log.ClusterID()), conn)
}
