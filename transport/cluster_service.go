package transport

import (
	"context"

	"google.golang.org/grpc/metadata"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/cluster"
	"github.com/dfnode/dfnode/internal/fault"
)

type clusterService struct {
	pb.UnimplementedClusterServiceServer
	node *cluster.Node
}

func (s clusterService) Status(ctx context.Context, _ *pb.StatusRequest) (*pb.StatusResponse, error) {
	status := s.node.Status(ctx)
	response := &pb.StatusResponse{ClusterId: status.ClusterID, Leader: status.Leader}
	for _, m := range status.Members {
		response.Nodes = append(response.Nodes, &pb.Node{
			Id: m.Name, Address: m.Address, RaftId: m.ID, Voter: m.Voter,
			Reachable: m.Reachable, Term: m.Term, AppliedIndex: m.AppliedIndex,
		})
	}
	return response, nil
}

func (s clusterService) HashState(ctx context.Context, request *pb.HashStateRequest) (*pb.HashStateResponse, error) {
	view, err := s.node.Machine().FreezeAt(ctx, request.GetMinIndex())
	if err != nil {
		return nil, fault.From(err)
	}
	return &pb.HashStateResponse{Index: view.Index(), Hash: view.Hash()}, nil
}

func (s clusterService) TransferLeader(ctx context.Context, request *pb.TransferLeaderRequest) (*pb.TransferLeaderResponse, error) {
	leader, known, _ := s.node.Leader()
	if leader.Self {
		if err := s.node.TransferLeadership(ctx, request.GetId()); err != nil {
			return nil, fault.Precondition.Errorf("cannot transfer leadership: %v", err)
		}
		return &pb.TransferLeaderResponse{}, nil
	}
	if !known || len(metadata.ValueFromIncomingContext(ctx, forwardedHeader)) > 0 {
		return nil, fault.NoQuorum.Errorf("no quorum: the node knows of no leader")
	}
	conn, err := s.node.PeerConn(leader.Address)
	if err != nil {
		return nil, err
	}
	return pb.NewClusterServiceClient(conn).TransferLeader(metadata.AppendToOutgoingContext(ctx, forwardedHeader, s.node.ClusterID()), request)
}
