package members

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/cluster/peerpb"
	"github.com/dfnode/dfnode/cluster/replog"
	"github.com/dfnode/dfnode/cluster/replog/storage"
)

// Membership changes who votes and who leads, one change at a time. Only the leader's can.
type Membership struct {
	cfg    Config
	logger *slog.Logger
	log    *replog.Log
	peers  *Peers
}

// NewMembership keeps no state: each change starts from Raft's configuration.
func NewMembership(p *Peers) *Membership { return &Membership{p.cfg, p.logger, p.log, p} }

// admit takes a node as far towards being a voter as it can go now: in as a
// non-voter, and once it has caught up, out with its namesake and up to voter.
// Each call starts from the configuration, so a new leader carries on from any step.
func (m *Membership) admit(ctx context.Context, req *peerpb.JoinRequest) (refusal string, err error) {
	term, unlock, err := m.log.LockChanges(ctx)
	if err != nil {
		return "", err
	}
	defer unlock()
	id := raft.ServerID(req.GetNode().GetId())
	if m.log.IsVoter(id) {
		return "", nil
	}
	_, isMember := m.log.Server(id)
	if refusal = m.reasonToReject(ctx, req, isMember); refusal != "" {
		if isMember {
			return refusal, m.removeMember(term, id)
		}
		return refusal, term.Barrier(ctx) // a deposed leader may not know the latest members
	}
	m.peers.learn(req.GetNode())
	if !isMember {
		if err := m.addNonvoter(term, id); err != nil {
			return "", err
		}
	}
	if m.log.AwaitCaughtUp(ctx, term, id) == "" {
		return "", nil
	}
	for _, old := range m.namesakes(id) {
		if m.log.Transport.Progress(old.ID, term.Number).Reachable {
			return "", nil
		}
		if err := m.removeMember(term, old.ID); err != nil {
			return "", err
		}
	}
	return "", m.changeMembers(term, "promoted a member to voter", id, func(r *raft.Raft) raft.Future {
		return r.AddVoter(id, raft.ServerAddress(id), 0, 0)
	})
}

func (m *Membership) reasonToReject(ctx context.Context, req *peerpb.JoinRequest, isMember bool) string {
	if refusal := m.reasonToRejectLevel(req.GetMaxFormatLevel()); refusal != "" {
		return refusal
	}
	if req.GetWasVoter() && !isMember {
		return "this node was removed from the cluster, or replaced by another of its name; to add it again, empty its data directory"
	}
	for _, old := range m.namesakes(raft.ServerID(req.GetNode().GetId())) {
		holder := m.peers.member(old.ID)
		if answer, err := m.peers.describe(ctx, holder.Address); err == nil && answer.GetNode().GetId() == holder.ID {
			return fmt.Sprintf("the name %q is taken by the running member at %s", holder.Name, holder.Address)
		}
	}
	return ""
}

func (m *Membership) namesakes(id raft.ServerID) (others []raft.Server) {
	for _, server := range m.log.Servers() {
		if server.ID != id && storage.NameOf(string(server.ID)) == storage.NameOf(string(id)) {
			others = append(others, server)
		}
	}
	return others
}

func (m *Membership) addNonvoter(term *replog.Term, id raft.ServerID) error {
	// A node wiped again and again must not leave a trail of non-voters.
	for _, old := range m.namesakes(id) {
		if old.Suffrage != raft.Voter {
			if err := m.removeMember(term, old.ID); err != nil {
				return err
			}
		}
	}
	return m.changeMembers(term, "added a non-voter", id, func(r *raft.Raft) raft.Future {
		return r.AddNonvoter(id, raft.ServerAddress(id), 0, 0)
	})
}

func (m *Membership) removeMember(term *replog.Term, id raft.ServerID) error {
	return m.changeMembers(term, "removed a member", id, func(r *raft.Raft) raft.Future { return r.RemoveServer(id, 0, 0) })
}

// changeMembers waits for the outcome even if the caller has gone, so that the next change sees it.
func (m *Membership) changeMembers(term *replog.Term, event string, id raft.ServerID, change func(*raft.Raft) raft.Future) error {
	if err := term.ChangeMembers(change); err != nil {
		return err
	}
	m.logger.Info(event, "peer", id)
	m.cfg.Discover.Signal()
	return nil
}

// reasonToRejectLevel says why a node that knows the levels up to one cannot be a member, if it cannot.
func (m *Membership) reasonToRejectLevel(known uint32) string {
	if current, _ := m.log.State.Levels(); known < current {
		return fmt.Sprintf("this dfnode is too old: the cluster works at format level %d, and it knows only up to %d; upgrade it", current, known)
	}
	return ""
}
