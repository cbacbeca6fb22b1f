package members

import (
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

// Leader returns the leader that this node believes in, if it knows one and its
// address, and a channel that is closed when any of that changes or this node starts to serve. It fills in
// the member's Name, ID, Address and Self.
func (p *Peers) Leader() (leader Member, known bool, changed <-chan struct{}) {
	p.leader.mu.Lock()
	defer p.leader.mu.Unlock()
	return p.leader.member, p.leader.member.ID != "", p.leader.changed
}

type leaderView struct {
	refreshing sync.Mutex // keeps an older reading from being set last

	mu      sync.Mutex
	member  Member
	changed chan struct{}

	// hearsay is whom the others follow. A stalled node's Raft learns nothing, but it can still forward.
	hearsay atomic.Pointer[raft.ServerID]
}

func (v *leaderView) set(member Member) (changed bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if member == v.member {
		return false
	}
	close(v.changed)
	v.member, v.changed = member, make(chan struct{})
	return true
}

// AnnounceService wakes those who wait for this node to start serving.
func (p *Peers) AnnounceService() {
	v := &p.leader
	v.mu.Lock()
	defer v.mu.Unlock()
	close(v.changed)
	v.changed = make(chan struct{})
}

func (p *Peers) leaderID() raft.ServerID {
	if id := p.leader.hearsay.Load(); id != nil {
		return *id
	}
	if r := p.log.Raft(); r != nil {
		_, id := r.LeaderWithID()
		return id
	}
	return ""
}

func (p *Peers) refreshLeader() {
	p.leader.refreshing.Lock()
	defer p.leader.refreshing.Unlock()
	leader := p.member(p.leaderID())
	if leader.Address == "" || p.ctx.Err() != nil {
		leader = Member{}
	}
	if !p.leader.set(leader) || p.ctx.Err() != nil {
		return
	}
	if leader.ID == "" {
		p.logger.Info("no leader")
	} else {
		p.cfg.LeaderChanges.Inc()
		p.logger.Info("new leader", "leader", leader.Name, "address", leader.Address, "term", p.log.Raft().CurrentTerm())
	}
}

// WatchDisk follows the others' leader while a write to this node's log hangs.
func (p *Peers) WatchDisk() { p.log.WatchDisk(p.followOthers, p.followRaft) }

func (p *Peers) followOthers() {
	p.leader.hearsay.CompareAndSwap(nil, new(raft.ServerID))
	p.refreshLeader()
	others := survey{nodes: p.DescribeOthers(p.ctx)}
	p.leader.hearsay.Store(new(raft.ServerID(others.leaderOf(p.log.ClusterID()).GetId())))
	p.refreshLeader()
}

func (p *Peers) followRaft() {
	successor := p.leader.hearsay.Swap(nil)
	p.refreshLeader()
	if term := p.log.LatestTerm(); term != nil && successor != nil && *successor == "" && term.Leads() {
		// Nobody took over, and the term is no longer served, so start another.
		_ = p.log.Transport.Nominate(p.log.ID) // fails only if the node is stopping
	}
}
