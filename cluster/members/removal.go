package members

import (
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/cluster/replog"
	"github.com/dfnode/dfnode/cluster/replog/storage"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/wait"
)

// RemoveMember takes the member with a name or Raft ID out of the cluster. A leader that is to go hands
// over first, and then fails with [replog.ErrNotLeader]: the rest is up to its successor.
func (m *Membership) RemoveMember(ctx context.Context, name string) error {
	self, err := m.removeUnlessSelf(ctx, name)
	if !self {
		return err
	}
	if err := m.TransferLeadership(ctx, ""); err != nil {
		return fault.Precondition.Errorf("%s leads, and cannot hand over: %v", m.cfg.Name, err)
	}
	return replog.ErrNotLeader
}

func (m *Membership) removeUnlessSelf(ctx context.Context, name string) (self bool, err error) {
	term, unlock, err := m.log.LockChanges(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	// The barrier shows that these are the latest members, and makes one that just died show as behind.
	if term.Barrier(ctx) != nil {
		return false, replog.ErrNotLeader
	}
	leaving, err := m.memberCalled(name)
	if err == nil {
		err = m.checkRemoval(ctx, term, leaving)
	}
	if err != nil || leaving.ID == m.log.ID {
		return err == nil, err
	}
	if err := m.removeMember(term, leaving.ID); err != nil {
		return false, fault.OutcomeUnknown.Errorf("outcome unknown: the member may have been removed: %v", err)
	}
	return false, nil
}

func (m *Membership) memberCalled(name string) (raft.Server, error) {
	found := slices.DeleteFunc(slices.Clone(m.log.Servers()), func(s raft.Server) bool {
		return string(s.ID) != name && storage.NameOf(string(s.ID)) != name
	})
	switch len(found) {
	case 0:
		return raft.Server{}, fault.NotFound.Errorf("no member is called %.300q", name)
	case 1:
		return found[0], nil
	}
	return raft.Server{}, fault.Invalid.Errorf("both %s and %s are called %q; give one of these Raft IDs", found[0].ID, found[1].ID, name)
}

// checkRemoval refuses a change that the cluster could not commit, or that the member would undo.
func (m *Membership) checkRemoval(ctx context.Context, term *replog.Term, leaving raft.Server) error {
	member := m.peers.member(leaving.ID)
	if leaving.Suffrage != raft.Voter {
		if answer, err := m.peers.describe(ctx, member.Address); err == nil && answer.GetNode().GetId() == member.ID {
			return fault.Precondition.Errorf("%s is still joining, and would join again; stop it first", member.Name)
		}
		return nil
	}
	staying := slices.DeleteFunc(m.log.Voters(), func(s raft.Server) bool { return s.ID == leaving.ID })
	if len(staying) == 0 {
		return fault.Precondition.Errorf("%s is the last voter", member.Name)
	}
	waiting, cancel := context.WithTimeout(ctx, m.cfg.ElectionTimeout)
	defer cancel()
	for last := m.log.Raft().LastIndex(); ; {
		behind := m.behind(term, staying, last)
		if 2*len(behind) < len(staying) {
			return nil
		}
		if !wait.For(waiting, replog.ProgressPoll) {
			return fault.Precondition.Errorf("removing %s would lose the quorum: of the %d voters left, %s would be unreachable or behind",
				member.Name, len(staying), strings.Join(behind, " and "))
		}
	}
}

// behind names the voters that do not hold the log up to an index.
func (m *Membership) behind(term *replog.Term, voters []raft.Server, index uint64) (names []string) {
	for _, voter := range voters {
		if p := m.log.Transport.Progress(voter.ID, term.Number); voter.ID != m.log.ID && (!p.Reachable || p.Match < index) {
			names = append(names, storage.NameOf(string(voter.ID)))
		}
	}
	return names
}
