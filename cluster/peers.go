package cluster

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/dfnode/dfnode/cluster/peerpb"
)

const describeTimeout = time.Second

// description is a node's account of itself.
type description = peerpb.DescribeResponse

// RegisterPeerService adds the service that other nodes call. It must be served
// on Config.Listen for the node to found or join a cluster with others.
func (n *Node) RegisterPeerService(server grpc.ServiceRegistrar) {
	peerpb.RegisterPeerServiceServer(server, peerService{node: n})
}

type peerService struct {
	peerpb.UnimplementedPeerServiceServer
	node *Node
}

func (s peerService) Describe(_ context.Context, req *peerpb.DescribeRequest) (*description, error) {
	if s.node.ctx.Err() != nil {
		return nil, status.Error(codes.Unavailable, errNodeClosed.Error())
	}
	if validPeer(req.GetCaller()) {
		s.node.book.hint(req.GetCaller())
		// A member that has moved is cut off until it is called back.
		id := raft.ServerID(req.GetCaller().GetId())
		if _, isMember := s.node.server(id); isMember && s.node.book.lookup(id) != addressesOf(req.GetCaller()) {
			s.node.wakeDiscovery.signal()
		}
	}
	d := s.node.description()
	if validPeer(req.GetCaller()) && req.GetClusterId() != "" && req.GetClusterId() == d.GetClusterId() {
		if err := s.compareSightings(req, d); err != nil {
			return nil, status.Error(codes.Unavailable, err.Error())
		}
	}
	return d, nil
}

// compareSightings checks this node against what the caller has seen of it, and tells the caller the same of itself.
func (s peerService) compareSightings(req *peerpb.DescribeRequest, d *description) error {
	n, caller := s.node, req.GetCaller().GetId()
	if err := n.rollback.hear(raft.ServerID(caller), req.GetSightings()[string(n.id)]); err != nil {
		return err
	}
	starts := n.dir.Log.Starts()
	d.Start, d.RolledBack, d.Sighting = startToPeer(starts.Latest()), starts.RolledBack, n.witness.sightings()[caller]
	if n.witness.sighting(caller).Start != startFromPeer(req.GetStart()) {
		n.wakeDiscovery.signal()
	}
	return nil
}

func (s peerService) Join(ctx context.Context, req *peerpb.JoinRequest) (*peerpb.JoinResponse, error) {
	if !validPeer(req.GetNode()) {
		return nil, status.Error(codes.InvalidArgument, "the joining node's ID or addresses are malformed")
	}
	if req.GetClusterId() != s.node.dir.Identity().ClusterID {
		return nil, status.Error(codes.FailedPrecondition, "this node belongs to another cluster")
	}
	refusal, err := s.node.admit(ctx, req)
	if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	return &peerpb.JoinResponse{Refusal: refusal}, nil
}

func (n *Node) self() *peerpb.Peer {
	return &peerpb.Peer{Id: string(n.id), ClientAddress: n.cfg.Advertise, RaftAddress: n.cfg.RaftAdvertise}
}

func (n *Node) description() *description {
	identity := n.dir.Identity()
	d := &description{
		Node:          n.self(),
		GossipAddress: n.gossip.Address(),
		ClusterId:     identity.ClusterID,
		Founders:      identity.Founders,
		Expect:        uint32(n.cfg.Expect),
		LeaderId:      string(n.leaderID()),
		AppliedIndex:  n.state.Index(),
		Version:       n.cfg.Version,
		Voter:         n.isVoter(n.id),
		RolledBack:    n.rollback.rolledBack(),
		DiskStalled:   n.disk.stalled.Load(),
	}
	digest, verdict := n.audit.report()
	d.Digest, d.Diverged = digest, verdict > agreed
	_, d.MaxFormatLevel = n.state.Levels()
	if r := n.running.Load(); r != nil {
		d.Leaderless = n.leaderless(r) // first, since only then is the index final
		last := n.dir.Log.Last()
		d.Term, d.LastTerm, d.LastIndex = r.CurrentTerm(), last.Term, last.Index
	}
	for _, server := range n.servers() {
		if a := n.book.lookup(server.ID); a.Client != "" && server.ID != n.id {
			d.Members = append(d.Members, peerAt(string(server.ID), a))
		}
	}
	return d
}

// describe asks whichever node is at a client address.
func (n *Node) describe(ctx context.Context, address string) (*description, error) {
	if address == n.cfg.Advertise {
		return n.description(), nil
	}
	conn, err := n.PeerConn(address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	req := &peerpb.DescribeRequest{
		Caller: n.self(), ClusterId: n.ClusterID(), Start: startToPeer(n.dir.Log.Starts().Latest()), Sightings: n.witness.sightings(),
	}
	d, err := peerpb.NewPeerServiceClient(conn).Describe(ctx, req)
	switch {
	case err != nil:
		return nil, err
	case !validDescription(d):
		return nil, errors.New("the answer is malformed")
	case req.GetClusterId() == "" || req.GetClusterId() != d.GetClusterId():
		return d, nil
	case d.GetStart() != nil:
		n.witness.sawStart(d.GetNode().GetId(), startFromPeer(d.GetStart()))
	}
	return d, n.rollback.hear(raft.ServerID(d.GetNode().GetId()), d.GetSighting())
}

func validDescription(d *description) bool {
	_, gossipErr := parseReachable(d.GetGossipAddress())
	return gossipErr == nil && validPeer(d.GetNode()) &&
		(d.GetClusterId() == "" || nodeName.MatchString(d.GetClusterId())) &&
		!slices.ContainsFunc(d.GetFounders(), func(id string) bool { return !validRaftID(id) }) &&
		!slices.ContainsFunc(d.GetMembers(), func(p *peerpb.Peer) bool { return !validPeer(p) })
}

// describeAll asks in parallel, and returns the answers by address. Each also
// goes to heard as it arrives, so a silent node delays no news of the others.
func (n *Node) describeAll(ctx context.Context, addresses []string, heard func(*description)) map[string]*description {
	var (
		calls   sync.WaitGroup
		mu      sync.Mutex
		answers = map[string]*description{}
	)
	for _, address := range slices.Compact(slices.Sorted(slices.Values(addresses))) {
		calls.Go(func() {
			d, err := n.describe(ctx, address)
			if err != nil {
				n.logger.Debug("no description", "address", address, "error", err)
				return
			}
			heard(d)
			mu.Lock()
			defer mu.Unlock()
			answers[address] = d
		})
	}
	calls.Wait()
	return answers
}

// mayBePeer reports whether a node is in this one's cluster, or either has none yet.
func (n *Node) mayBePeer(d *description) bool {
	own := n.dir.Identity().ClusterID
	return own == "" || d.GetClusterId() == "" || d.GetClusterId() == own
}

// takeNote updates the address book from a node's answer.
func (n *Node) takeNote(d *description) {
	if !n.mayBePeer(d) {
		return
	}
	for _, member := range d.GetMembers() {
		n.book.overhear(member)
	}
	n.learn(d.GetNode())
}

// learn records a node's own word on where it is.
func (n *Node) learn(peer *peerpb.Peer) {
	if peer.GetId() != string(n.id) {
		n.book.confirm(peer)
		n.refreshLeader()
	}
}
