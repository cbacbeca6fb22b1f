package members

import (
	"cmp"
	"context"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/cluster/replog/storage"
)

// Member is a node of the cluster.
type Member struct {
	Name    string
	ID      string // the Raft ID, which is new after a wipe
	Address string // the last known client address
	Self    bool   // it is the node that was asked

	// Only [Peers.Status] fills in the rest.
	Voter     bool
	Reachable bool
	// The rest is zero unless it is reachable.
	Term, AppliedIndex uint64
	Lag                uint64 // behind the highest AppliedIndex
	Version            string
	MaxFormatLevel     uint32
	// Its alarms.
	Diverged, DiskStalled bool
}

// Status is one node's view of its cluster.
type Status struct {
	ClusterID   string // empty until the node has a cluster
	Leader      string // a name, or empty
	FormatLevel uint32 // that the cluster works at
	// Members is sorted by name. Until the node has the cluster's
	// configuration, it lists the nodes heard of so far.
	Members []Member
}

func (p *Peers) member(id raft.ServerID) Member {
	return Member{Name: storage.NameOf(string(id)), ID: string(id), Address: p.book.lookup(id).Client, Self: id == p.log.ID}
}

// Status asks every member how it is, and waits up to a second for them. It needs no quorum.
func (p *Peers) Status(ctx context.Context) Status {
	var members []Member
	for _, server := range p.log.Servers() {
		member := p.member(server.ID)
		member.Voter = server.Suffrage == raft.Voter
		members = append(members, member)
	}
	if len(members) == 0 {
		for id := range p.book.all() {
			members = append(members, p.member(raft.ServerID(id)))
		}
	}
	var addresses []string
	for _, member := range members {
		addresses = append(addresses, member.Address)
	}
	answers := p.describeAll(ctx, addresses, func(*description) {})
	var highest uint64
	for i := range members {
		m := &members[i]
		if d := answers[m.Address]; d.GetNode().GetId() == m.ID {
			m.Reachable, m.AppliedIndex, m.Term = true, d.GetAppliedIndex(), d.GetTerm()
			m.Version, m.MaxFormatLevel, m.Diverged, m.DiskStalled = d.GetVersion(), d.GetMaxFormatLevel(), d.GetDiverged(), d.GetDiskStalled()
			highest = max(highest, m.AppliedIndex)
		}
	}
	for i, m := range members {
		if m.Reachable {
			members[i].Lag = highest - m.AppliedIndex
		}
	}
	level, _ := p.log.State.Levels()
	slices.SortFunc(members, func(a, b Member) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return Status{ClusterID: p.log.ClusterID(), Leader: storage.NameOf(string(p.leaderID())), FormatLevel: level, Members: members}
}
