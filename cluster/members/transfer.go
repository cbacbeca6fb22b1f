package members

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/cluster/replog"
	"github.com/dfnode/dfnode/cluster/replog/storage"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// TransferLeadership makes the voter called name the leader, or with "" any
// voter that is up to date, and returns once this node follows it. Writes pause
// for the length of an election.
//
// Raft's own transfer, if interrupted, can leave a later leader refusing every
// write (https://github.com/hashicorp/raft/issues/696). This one keeps no state in Raft.
func (m *Membership) TransferLeadership(ctx context.Context, name string) error {
	term, unlock, err := m.log.LockChanges(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if name == m.cfg.Name {
		return nil
	}
	var candidates []raft.ServerID
	for _, server := range m.log.Servers() {
		if server.Suffrage == raft.Voter && server.ID != m.log.ID && (name == "" || name == storage.NameOf(string(server.ID))) {
			candidates = append(candidates, server.ID)
		}
	}
	switch {
	case len(candidates) == 0 && name != "":
		return fault.NotFound.Errorf("no voter is called %.300q", name)
	case len(candidates) == 0:
		return errors.New("there is no other voter")
	}
	// The barrier makes a follower that just died show as behind.
	if err := term.Barrier(ctx); err != nil {
		return fmt.Errorf("%w: %w", replog.ErrNotLeader, err)
	}
	if m.log.AwaitCaughtUp(ctx, term, candidates...) == "" {
		return errNoSuccessor
	}
	err = m.handOver(ctx, term, candidates)
	if term.Leads() {
		// The term is no longer served, so start another.
		err = errors.Join(err, m.log.Transport.Nominate(m.log.ID))
	}
	return err
}

var errNoSuccessor = errors.New("no voter that could take over is reachable and up to date")

func (m *Membership) handOver(ctx context.Context, term *replog.Term, candidates []raft.ServerID) error {
	ctx, cancel := context.WithTimeout(ctx, 3*m.cfg.ElectionTimeout)
	defer cancel()
	// A candidate wins only with the whole log, so the log must stop growing.
	term.StopService()
	select {
	case <-term.Served:
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := term.Barrier(ctx); err != nil {
		return err
	}
	successor := m.log.AwaitCaughtUp(ctx, term, candidates...)
	if successor == "" {
		return errNoSuccessor
	}
	nominated := make(chan error, 1)
	go func() { nominated <- m.log.Transport.Nominate(successor) }()
	for {
		leader, known, changed := m.peers.Leader()
		if leader.ID == string(successor) {
			m.logger.Info("handed over the lead", "leader", leader.Name)
			return nil
		} else if known && term.Context.Err() != nil && !leader.Self {
			return fmt.Errorf("%s was elected instead", leader.Name)
		}
		select {
		case <-changed:
		case err := <-nominated:
			if err != nil {
				return fmt.Errorf("nominating %s: %w", storage.NameOf(string(successor)), err)
			}
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s to be elected: %w", storage.NameOf(string(successor)), ctx.Err())
		}
	}
}
