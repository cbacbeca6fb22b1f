// Package members finds the other nodes, founds the cluster, and changes who votes and who leads.
package members

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"

	"github.com/dfnode/dfnode/cluster/peerpb"
	"github.com/dfnode/dfnode/cluster/replog"
	"github.com/dfnode/dfnode/internal/gossip"
	"github.com/dfnode/dfnode/internal/wait"
)

const describeTimeout = time.Second

// description is a node's account of itself.
type description = peerpb.DescribeResponse

// Config describes this node to the others, and says where to look for them.
type Config struct {
	Name, DataDir, Version string
	Self                   *peerpb.Peer
	// Join lists client addresses of nodes to look for, and Expect is how many found the cluster.
	Join            []string
	Expect          int
	ElectionTimeout time.Duration
	DialOptions     []grpc.DialOption
	// LatestAudit returns this replica's latest hash, and whether it differs from another's.
	LatestAudit func() (digest *peerpb.Digest, diverged bool)
	// Discover is signalled when there may be news of a node.
	Discover wait.Wakeup

	LeaderChanges prometheus.Counter
	Logger        *slog.Logger
}

// Peers is what a node knows of the others: where they are, what they say of themselves, and which leads.
type Peers struct {
	cfg    Config
	logger *slog.Logger
	ctx    context.Context // ends when the node starts to stop
	log    *replog.Log
	gossip *gossip.Pool
	book   *AddressBook
	conns  *peerConns

	leader   leaderView
	caughtUp atomic.Bool // this node, at some time since it started
}

// NewPeers asks nobody yet; see [Discovery].
func NewPeers(ctx context.Context, log *replog.Log, pool *gossip.Pool, book *AddressBook, cfg Config) *Peers {
	book.confirm(cfg.Self)
	return &Peers{
		cfg: cfg, logger: cfg.Logger, ctx: ctx, log: log, gossip: pool, book: book,
		conns: newPeerConns(cfg.DialOptions), leader: leaderView{changed: make(chan struct{})},
	}
}

// Close forgets the leader, and ends the connections.
func (p *Peers) Close() {
	p.leader.set(Member{})
	p.conns.close()
}

// DescribeSelf is what this node answers when it is asked.
func (p *Peers) DescribeSelf() *description {
	identity := p.log.Dir.Identity()
	d := &description{
		Node:          p.cfg.Self,
		GossipAddress: p.gossip.Address(),
		ClusterId:     identity.ClusterID,
		Founders:      identity.Founders,
		Expect:        uint32(p.cfg.Expect),
		LeaderId:      string(p.leaderID()),
		AppliedIndex:  p.log.State.Index(),
		Version:       p.cfg.Version,
		Voter:         p.log.IsVoter(p.log.ID),
		RolledBack:    p.log.Rollback.RolledBack(),
		DiskStalled:   p.log.Stalled(),
	}
	d.Digest, d.Diverged = p.cfg.LatestAudit()
	_, d.MaxFormatLevel = p.log.State.Levels()
	if r := p.log.Raft(); r != nil {
		d.Leaderless = p.log.Leaderless() // first, since only then is the index final
		last := p.log.Dir.Log.Last()
		d.Term, d.LastTerm, d.LastIndex = r.CurrentTerm(), last.Term, last.Index
	}
	for _, server := range p.log.Servers() {
		if a := p.book.lookup(server.ID); a.Client != "" && server.ID != p.log.ID {
			d.Members = append(d.Members, peerAt(string(server.ID), a))
		}
	}
	return d
}

// describe asks whichever node is at a client address.
func (p *Peers) describe(ctx context.Context, address string) (*description, error) {
	if address == p.cfg.Self.GetClientAddress() {
		return p.DescribeSelf(), nil
	}
	conn, err := p.Conn(address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	req := &peerpb.DescribeRequest{
		Caller: p.cfg.Self, ClusterId: p.log.ClusterID(), Start: replog.StartToPeer(p.log.Dir.Log.Starts().Latest()), Sightings: p.log.Witness.Sightings(),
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
		p.log.Witness.SawStart(d.GetNode().GetId(), replog.StartFromPeer(d.GetStart()))
	}
	return d, p.log.Rollback.Hear(raft.ServerID(d.GetNode().GetId()), d.GetSighting())
}

func validDescription(d *description) bool {
	_, gossipErr := ParseReachable(d.GetGossipAddress())
	return gossipErr == nil && validPeer(d.GetNode()) &&
		(d.GetClusterId() == "" || NodeName.MatchString(d.GetClusterId())) &&
		!slices.ContainsFunc(d.GetFounders(), func(id string) bool { return !validRaftID(id) }) &&
		!slices.ContainsFunc(d.GetMembers(), func(m *peerpb.Peer) bool { return !validPeer(m) })
}

// describeAll asks in parallel, and returns the answers by address. Each also
// goes to heard as it arrives, so a silent node delays no news of the others.
func (p *Peers) describeAll(ctx context.Context, addresses []string, heard func(*description)) map[string]*description {
	var (
		calls   sync.WaitGroup
		mu      sync.Mutex
		answers = map[string]*description{}
	)
	for _, address := range slices.Compact(slices.Sorted(slices.Values(addresses))) {
		calls.Go(func() {
			d, err := p.describe(ctx, address)
			if err != nil {
				p.logger.Debug("no description", "address", address, "error", err)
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
func (p *Peers) mayBePeer(d *description) bool {
	own := p.log.ClusterID()
	return own == "" || d.GetClusterId() == "" || d.GetClusterId() == own
}

// takeNote updates the address book from a node's answer.
func (p *Peers) takeNote(d *description) {
	if !p.mayBePeer(d) {
		return
	}
	for _, member := range d.GetMembers() {
		p.book.overhear(member)
	}
	p.learn(d.GetNode())
}

// learn records a node's own word on where it is.
func (p *Peers) learn(peer *peerpb.Peer) {
	if peer.GetId() != string(p.log.ID) {
		if p.book.confirm(peer) {
			p.log.Transport.Moved(raft.ServerID(peer.GetId()))
		}
		p.refreshLeader()
	}
}

// DescribeOthers returns the answers of the other members.
func (p *Peers) DescribeOthers(ctx context.Context) (others []*description) {
	var addresses []string
	for _, server := range p.log.Servers() {
		if server.ID != p.log.ID {
			addresses = append(addresses, p.book.lookup(server.ID).Client)
		}
	}
	seen := map[raft.ServerID]bool{p.log.ID: true}
	for _, d := range p.describeAll(ctx, addresses, func(*description) {}) {
		id := raft.ServerID(d.GetNode().GetId())
		if _, isMember := p.log.Server(id); isMember && !seen[id] {
			others, seen[id] = append(others, d), true
		}
	}
	return others
}
