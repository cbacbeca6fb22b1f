package transport

import (
	"context"
	"errors"

	"google.golang.org/grpc"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/cluster"
	"github.com/dfnode/dfnode/cluster/members"
	"github.com/dfnode/dfnode/cluster/replog"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

type clusterService struct {
	pb.UnimplementedClusterServiceServer
	node   *cluster.Node
	router router
}

func (s clusterService) Status(ctx context.Context, _ *pb.StatusRequest) (*pb.StatusResponse, error) {
	status := s.node.Peers.Status(ctx)
	response := &pb.StatusResponse{ClusterId: status.ClusterID, Leader: status.Leader, FormatLevel: status.FormatLevel}
	for _, m := range status.Members {
		response.Nodes = append(response.Nodes, &pb.Node{
			Id: m.Name, Address: m.Address, RaftId: m.ID, Voter: m.Voter,
			Reachable: m.Reachable, Term: m.Term, AppliedIndex: m.AppliedIndex,
			Lag: m.Lag, Version: m.Version, MaxFormatLevel: m.MaxFormatLevel, Alarms: alarmsOf(m),
		})
	}
	response.Findings = nodeFindings(response)
	return response, nil
}

// nodeFindings are those that need no quorum, and so cannot come from the state.
func nodeFindings(status *pb.StatusResponse) (findings []*pb.Finding) {
	if status.Leader == "" {
		findings = append(findings, &pb.Finding{Kind: "cluster", Severe: true, Text: "has no quorum, as far as this node knows. Waits and leases keep their places meanwhile."})
	}
	for _, n := range status.Nodes {
		if !n.Reachable {
			findings = append(findings, &pb.Finding{Kind: "node", Name: n.Id, Text: "does not answer."})
		}
		for _, alarm := range n.Alarms {
			findings = append(findings, &pb.Finding{Kind: "node", Name: n.Id, Severe: true, Text: "has raised an alarm: " + wire.EnumWord(alarm) + "."})
		}
	}
	return findings
}

func alarmsOf(m members.Member) (alarms []pb.Alarm) {
	if m.Diverged {
		alarms = append(alarms, pb.Alarm_ALARM_DIVERGED)
	}
	if m.DiskStalled {
		alarms = append(alarms, pb.Alarm_ALARM_DISK_STALLED)
	}
	return alarms
}

func (s clusterService) HashState(ctx context.Context, request *pb.HashStateRequest) (*pb.HashStateResponse, error) {
	view, err := s.node.Machine().FreezeAt(ctx, request.GetMinIndex())
	if err != nil {
		return nil, fault.From(err)
	}
	return &pb.HashStateResponse{Index: view.Index(), Hash: view.Hash()}, nil
}

func (s clusterService) TransferLeader(ctx context.Context, request *pb.TransferLeaderRequest) (response *pb.TransferLeaderResponse, err error) {
	err = s.router.atLeader(ctx, func() error {
		err := s.node.Membership.TransferLeadership(ctx, request.GetId())
		if err != nil && !errors.Is(err, replog.ErrNotLeader) && !fault.NotFound.Has(err) {
			return fault.Precondition.Errorf("cannot transfer leadership: %v", err)
		}
		leader, _, _ := s.node.Peers.Leader()
		response = &pb.TransferLeaderResponse{Leader: leader.Name}
		return err
	}, func(ctx context.Context, conn *grpc.ClientConn) (err error) {
		response, err = pb.NewClusterServiceClient(conn).TransferLeader(ctx, request)
		return err
	})
	return response, err
}

func (s clusterService) RemoveMember(ctx context.Context, request *pb.RemoveMemberRequest) (*pb.RemoveMemberResponse, error) {
	return &pb.RemoveMemberResponse{}, s.router.atLeader(ctx,
		func() error { return s.node.Membership.RemoveMember(ctx, request.GetId()) },
		func(ctx context.Context, conn *grpc.ClientConn) error {
			_, err := pb.NewClusterServiceClient(conn).RemoveMember(ctx, request)
			return err
		})
}
