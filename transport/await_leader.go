package transport

import (
	"context"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// AwaitLeader compares terms, so that a node which lags never sends a client away from a sound leader.
func (s streamService) AwaitLeader(ctx context.Context, request *pb.AwaitLeaderRequest) (*pb.AwaitLeaderResponse, error) {
	for old := request.GetReplaced(); ; {
		leader, known, changed := s.router.node.Peers.Leader()
		if term := s.router.term(); known && term > old.GetTerm() && leader.Name != old.GetId() {
			return &pb.AwaitLeaderResponse{Leader: &pb.Leader{Id: leader.Name, Address: leader.Address, Term: term}}, nil
		}
		select {
		case <-changed:
		case <-s.draining.Done():
			return nil, errDraining
		case <-ctx.Done():
			return nil, fault.From(ctx.Err())
		}
	}
}
