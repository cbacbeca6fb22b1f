package client

import (
	"context"
	"time"

	"google.golang.org/grpc"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/wait"
)

const adminRetry = 100 * time.Millisecond

// RemoveMember takes the node with an ID, or a Raft ID, out of the cluster for good. It fails with
// [ErrConflict] if that would lose the quorum. A leader hands over first, and a node that runs stops.
func (c *Client) RemoveMember(ctx context.Context, id string) error {
	tried := false
	return c.atOneNode(ctx, true, func(conn *grpc.ClientConn) (again bool, err error) {
		_, err = pb.NewClusterServiceClient(conn).RemoveMember(ctx, &pb.RemoveMemberRequest{Id: id})
		if tried && fault.NotFound.Has(err) {
			return false, nil
		}
		if fault.Uncertain(err) || fault.OutcomeUnknown.Has(err) {
			tried = true
			return true, fault.OutcomeUnknown.Errorf("outcome unknown: the member may have been removed: %s", fault.From(err).Message)
		}
		return fault.NoQuorum.Has(err), err
	})
}

// TransferLeader makes the voter with an ID the leader, or with "" any other that is up to date, and
// returns the new leader's ID.
func (c *Client) TransferLeader(ctx context.Context, id string) (leader string, err error) {
	err = c.atOneNode(ctx, true, func(conn *grpc.ClientConn) (again bool, err error) {
		response, err := pb.NewClusterServiceClient(conn).TransferLeader(ctx, &pb.TransferLeaderRequest{Id: id})
		leader = response.GetLeader()
		return fault.NoQuorum.Has(err) || fault.Uncertain(err), err
	})
	return leader, err
}

// atOneNode makes a call that must not reach two nodes at once. It first finds one that answers and, with
// needsLeader, knows a leader.
func (c *Client) atOneNode(ctx context.Context, needsLeader bool, call func(*grpc.ClientConn) (again bool, err error)) error {
	var last error
	for {
		conn, err := c.nodes.Responsive(ctx, needsLeader)
		if err != nil && fault.OutcomeUnknown.Has(last) {
			return publicError(last)
		} else if err != nil {
			return publicError(err)
		}
		again, err := call(conn)
		if !again || !fault.OutcomeUnknown.Has(last) {
			last = err
		}
		if !again || !wait.About(ctx, adminRetry) {
			return publicError(last)
		}
	}
}
