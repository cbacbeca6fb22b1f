package members

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/cluster/peerpb"
	"github.com/dfnode/dfnode/cluster/replog"
	"github.com/dfnode/dfnode/cluster/replog/storage"
	"github.com/dfnode/dfnode/internal/gossip"
	"github.com/dfnode/dfnode/internal/wait"
)

const (
	// Rounds are frequent while the node lacks a cluster, a vote or a leader.
	eagerRound   = 100 * time.Millisecond
	relaxedRound = 3 * time.Second
	// foreignRounds is how often in a row the seeds must disown a node for it to stop.
	foreignRounds = 5
	// quietWait is how long a wait lasts before its cause is logged, and again.
	quietWait = 2 * time.Second
)

// Discovery is the loop that asks other nodes who they are, and acts on it. It
// alone changes the node's identity.
type Discovery struct {
	cfg    Config
	logger *slog.Logger
	ctx    context.Context
	log    *replog.Log
	peers  *Peers

	serve   replog.TermFunc
	merges  chan string // gossip addresses to join
	saved   map[string]storage.Addresses
	foreign int

	waitingFor   string
	waitingSince time.Time
}

// NewDiscovery returns one that starts the log with serve, once the node has a cluster.
func NewDiscovery(p *Peers, serve replog.TermFunc) *Discovery {
	return &Discovery{
		cfg: p.cfg, logger: p.logger, ctx: p.ctx, log: p.log, peers: p,
		serve: serve, merges: make(chan string, maxHints), saved: p.log.Dir.Addresses(),
	}
}

// Resume starts Raft at once if that needs no other node's answer.
func (d *Discovery) Resume() error {
	identity := d.log.Dir.Identity()
	switch {
	case identity.ClusterID != "":
		return d.startRaft()
	case d.cfg.Expect == 1 && len(d.cfg.Join) == 0:
		founders := []string{identity.ID}
		return d.enter(ClusterIDOf(founders), founders)
	}
	return nil
}

func (d *Discovery) startRaft() error {
	err := d.log.Start(d.serve, func() {
		d.peers.refreshLeader()
		d.cfg.Discover.Signal()
	})
	if err != nil {
		return err
	}
	return d.log.CampaignEarly(1)
}

// Run returns when the node stops, or with the reason why it must.
func (d *Discovery) Run() error {
	for d.ctx.Err() == nil {
		if err := d.round(); err != nil {
			return err
		}
		interval := eagerRound
		if _, known, _ := d.peers.Leader(); known && d.log.IsVoter(d.log.ID) && d.log.Dir.Identity().WasVoter && d.log.Rollback.IsSettled() {
			interval, d.waitingFor = relaxedRound, ""
		}
		select {
		case <-time.After(interval):
		case <-d.cfg.Discover:
			wait.For(d.ctx, eagerRound/10) // lets a burst of news pass
		case <-d.ctx.Done():
		}
	}
	return nil
}

func (d *Discovery) round() error {
	start := time.Now()
	addresses := append(d.peers.book.leads(), d.cfg.Join...)
	gossiping := d.peers.gossip.Members(gossip.RoleNode)
	for _, member := range gossiping[:min(len(gossiping), maxHints)] {
		addresses = append(addresses, member.Label)
	}
	s := newSurvey(d.cfg.Join, d.peers.describeAll(d.ctx, addresses, d.peers.takeNote))
	if d.ctx.Err() != nil {
		return nil
	}
	d.peers.conns.prune(start)
	d.queueMerges(s, gossiping)
	if d.log.ClusterID() == "" {
		if err := d.seekCluster(s); err != nil || d.log.Raft() == nil {
			return err
		}
	} else if err := d.log.Rollback.Review(d.electorate(s), d.log.Transport.RaiseTerm); err != nil {
		return err
	}
	if err := d.checkNotForeign(s); err != nil {
		return err
	}
	if err := d.saveAddresses(s); err != nil {
		return err
	}
	return d.seekVote(s)
}

// electorate returns the answers of the voters, and of a leader that this node's configuration may lack.
func (d *Discovery) electorate(s survey) []*description {
	return slices.DeleteFunc(slices.Clone(s.nodes), func(node *description) bool {
		id := node.GetNode().GetId()
		return node.GetClusterId() != d.log.ClusterID() || !d.log.IsVoter(raft.ServerID(id)) && node.GetLeaderId() != id
	})
}

// queueMerges finds nodes that answer but are missing from the gossip pool.
func (d *Discovery) queueMerges(s survey, gossiping []gossip.Member) {
	for _, node := range s.nodes {
		address := node.GetGossipAddress()
		inPool := slices.ContainsFunc(gossiping, func(m gossip.Member) bool { return m.Address == address })
		if !inPool && node.GetNode().GetId() != string(d.log.ID) && d.peers.mayBePeer(node) && len(d.merges) < len(s.nodes) {
			select {
			case d.merges <- address:
			default:
			}
		}
	}
}

// MergeGossip runs beside the rounds, so that a blocked gossip port delays nothing else.
func (d *Discovery) MergeGossip() {
	for {
		select {
		case address := <-d.merges:
			if err := d.peers.gossip.Join(d.ctx, address); err != nil {
				d.logger.Debug("cannot gossip", "address", address, "error", err)
			}
		case <-d.ctx.Done():
			return
		}
	}
}

func (d *Discovery) seekCluster(s survey) error {
	identity := d.log.Dir.Identity()
	step := nextFoundingStep(identity, d.cfg.Expect, s)
	switch {
	case step.clusterID != "":
		return d.enter(step.clusterID, step.founders)
	case step.founders != nil:
		identity.Founders = step.founders
		d.cfg.Discover.Signal()
		return d.log.Dir.SetIdentity(identity)
	}
	d.waitFor(step.waitingFor)
	return nil
}

// enter binds the node to a cluster for good.
func (d *Discovery) enter(clusterID string, founders []string) error {
	identity := d.log.Dir.Identity()
	identity.ClusterID, identity.Founders = clusterID, founders
	identity.WasVoter = slices.Contains(founders, identity.ID)
	if err := d.log.Dir.SetIdentity(identity); err != nil {
		return err
	}
	if identity.WasVoter {
		d.logger.Info("founded the cluster", "cluster", clusterID, "founders", strings.Join(namesOf(founders), ","))
	} else {
		d.logger.Info("joining the cluster", "cluster", clusterID)
	}
	return d.startRaft()
}

// waitFor logs, once, the cause of a wait that lasts.
func (d *Discovery) waitFor(cause string) {
	if cause != d.waitingFor {
		d.waitingFor, d.waitingSince = cause, time.Now()
	} else if !d.waitingSince.IsZero() && time.Since(d.waitingSince) > quietWait {
		d.waitingSince = time.Time{}
		d.logger.Warn("waiting for " + cause)
	}
}

func (d *Discovery) checkNotForeign(s survey) error {
	own := d.log.ClusterID()
	other := s.clusterOfMostSeeds()
	hasPeer := slices.ContainsFunc(s.nodes, func(node *description) bool {
		return node.GetClusterId() == own && node.GetNode().GetId() != string(d.log.ID)
	})
	if other == "" || other == own || hasPeer {
		d.foreign = 0
		return nil
	}
	if d.foreign++; d.foreign < foreignRounds {
		d.cfg.Discover.Signal()
		wait.For(d.ctx, eagerRound)
		return nil
	}
	return fmt.Errorf("data directory %s belongs to another cluster: it is of cluster %s, but the nodes to join are of cluster %s",
		d.cfg.DataDir, own, other)
}

// saveAddresses also forgets the nodes that are neither members nor answering.
func (d *Discovery) saveAddresses(s survey) error {
	servers := d.log.Servers()
	if len(servers) == 0 {
		return nil
	}
	wanted := map[string]bool{string(d.log.ID): true, string(d.peers.leaderID()): true}
	for _, server := range servers {
		wanted[string(server.ID)] = true
	}
	for _, node := range s.nodes {
		wanted[node.GetNode().GetId()] = true
		for _, member := range node.GetMembers() { // this node's configuration may be behind
			wanted[member.GetId()] = true
		}
	}
	d.peers.book.retain(func(id string) bool { return wanted[id] })
	if current := d.peers.book.all(); !maps.Equal(current, d.saved) {
		d.saved = current
		return d.log.Dir.SetAddresses(current)
	}
	return nil
}

// seekVote asks the leader to make this node a voter. A voter without a leader
// asks too, since that is how it looks to have been removed.
func (d *Discovery) seekVote(s survey) error {
	identity := d.log.Dir.Identity()
	if d.log.IsVoter(d.log.ID) && !identity.WasVoter {
		identity.WasVoter = true
		d.logger.Info("became a voter")
		return d.log.Dir.SetIdentity(identity)
	}
	if d.log.IsVoter(d.log.ID) && d.peers.leaderID() != "" {
		return nil
	}
	leader := s.leaderOf(identity.ClusterID)
	if leader == nil || raft.ServerID(leader.GetId()) == d.log.ID {
		cause := "a leader, which needs a majority of the voters"
		if d.log.Rollback.RolledBack() {
			cause += " without this node, since its data directory is an old copy"
		}
		d.waitFor(cause)
		return d.log.CampaignEarly(countByCluster(s.nodes)[identity.ClusterID])
	}
	d.waitFor("the leader to reach this node at " + d.cfg.Self.GetRaftAddress() + " and bring it up to date")
	conn, err := d.peers.Conn(leader.GetClientAddress())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(d.ctx, describeTimeout+3*d.cfg.ElectionTimeout)
	defer cancel()
	req := &peerpb.JoinRequest{ClusterId: identity.ClusterID, Node: d.cfg.Self, WasVoter: identity.WasVoter}
	_, req.MaxFormatLevel = d.log.State.Levels()
	resp, err := peerpb.NewPeerServiceClient(conn).Join(ctx, req)
	if err != nil {
		d.logger.Debug("cannot join yet", "error", err)
	} else if resp.GetRefusal() != "" {
		return errors.New("the cluster refuses this node: " + resp.GetRefusal())
	}
	return nil
}
