package members

import (
	"context"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/dfnode/dfnode/cluster/peerpb"
	"github.com/dfnode/dfnode/cluster/replog"
)

// RegisterPeerService adds the service that other nodes call. It must be served
// at the client address for the node to found or join a cluster with others.
func (m *Membership) RegisterPeerService(server grpc.ServiceRegistrar) {
	peerpb.RegisterPeerServiceServer(server, peerService{peers: m.peers, log: m.log, membership: m})
}

type peerService struct {
	peerpb.UnimplementedPeerServiceServer
	peers      *Peers
	log        *replog.Log
	membership *Membership
}

func (s peerService) Describe(_ context.Context, req *peerpb.DescribeRequest) (*description, error) {
	if s.peers.ctx.Err() != nil {
		return nil, status.Error(codes.Unavailable, replog.ErrClosed.Error())
	}
	if validPeer(req.GetCaller()) {
		s.peers.book.hint(req.GetCaller())
		// A member that has moved is cut off until it is called back.
		id := raft.ServerID(req.GetCaller().GetId())
		if _, isMember := s.log.Server(id); isMember && s.peers.book.lookup(id) != addressesOf(req.GetCaller()) {
			s.peers.cfg.Discover.Signal()
		}
	}
	d := s.peers.DescribeSelf()
	if validPeer(req.GetCaller()) && req.GetClusterId() != "" && req.GetClusterId() == d.GetClusterId() {
		if err := s.compareSightings(req, d); err != nil {
			return nil, status.Error(codes.Unavailable, err.Error())
		}
	}
	return d, nil
}

// compareSightings checks this node against what the caller has seen of it, and tells the caller the same of itself.
func (s peerService) compareSightings(req *peerpb.DescribeRequest, d *description) error {
	caller := req.GetCaller().GetId()
	if err := s.log.Rollback.Hear(raft.ServerID(caller), req.GetSightings()[string(s.log.ID)]); err != nil {
		return err
	}
	starts := s.log.Dir.Log.Starts()
	d.Start, d.RolledBack, d.Sighting = replog.StartToPeer(starts.Latest()), starts.RolledBack, s.log.Witness.Sightings()[caller]
	if s.log.Witness.Sighting(caller).Start != replog.StartFromPeer(req.GetStart()) {
		s.peers.cfg.Discover.Signal()
	}
	return nil
}

func (s peerService) Join(ctx context.Context, req *peerpb.JoinRequest) (*peerpb.JoinResponse, error) {
	if !validPeer(req.GetNode()) {
		return nil, status.Error(codes.InvalidArgument, "the joining node's ID or addresses are malformed")
	}
	if req.GetClusterId() != s.log.ClusterID() {
		return nil, status.Error(codes.FailedPrecondition, "this node belongs to another cluster")
	}
	refusal, err := s.membership.admit(ctx, req)
	if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	return &peerpb.JoinResponse{Refusal: refusal}, nil
}
