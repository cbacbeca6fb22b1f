package replog

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/cluster/replog/storage"
)

// transportHost is the log as its transport sees it. Raft takes every node to remember what it has promised,
// so the host also checks Raft's requests, for when one does not.
type transportHost struct{ l *Log }

func (h transportHost) ClusterID() string                 { return h.l.ClusterID() }
func (h transportHost) AddressOf(id raft.ServerID) string { return h.l.cfg.AddressOf(id) }
func (h transportHost) SnapshotIndex() uint64             { return h.l.Dir.Log.SnapshotIndex() }

func (h transportHost) AwaitStored(ctx context.Context, index uint64) error {
	return h.l.Dir.Log.AwaitStored(ctx, index)
}

func (h transportHost) Leads(term uint64) bool {
	return term != 0 && h.l.LedTerm() == term && !h.l.standsAside()
}

func (h transportHost) HasMember(id raft.ServerID) bool {
	_, ok := h.l.Server(id)
	return ok
}

// ErrAbstains refuses a vote that the [RollbackCheck] withholds.
var ErrAbstains = errors.New("the node has restarted, and has yet to catch up")

// CheckRequest implements raftnet.Host.
func (h transportHost) CheckRequest(request any) error {
	select {
	case <-h.l.Rollback.Surveyed:
	case <-h.l.ctx.Done():
		return ErrClosed
	}
	switch req := request.(type) {
	case *raft.TimeoutNowRequest:
		if !h.l.Rollback.MayStand() {
			return ErrAbstains
		}
	case *raft.RequestPreVoteRequest:
		return h.checkCandidate(raft.ServerID(req.ID), storage.Position{Term: req.LastLogTerm, Index: req.LastLogIndex})
	case *raft.RequestVoteRequest:
		h.Saw(raft.ServerID(req.ID), req.Term, 0)
		return h.checkCandidate(raft.ServerID(req.ID), storage.Position{Term: req.LastLogTerm, Index: req.LastLogIndex})
	case *raft.InstallSnapshotRequest:
		h.Saw(raft.ServerID(req.ID), req.Term, 0)
		return h.checkLeader(req.ID, req.Term, storage.Position{Term: req.LastLogTerm, Index: req.LastLogIndex}, nil)
	case *raft.AppendEntriesRequest:
		// A leader sends entries before it has stored them, but commits none.
		var stored uint64
		if req.PrevLogTerm == req.Term && req.PrevLogEntry <= req.LeaderCommitIndex {
			stored = req.LeaderCommitIndex
		}
		h.Saw(raft.ServerID(req.ID), req.Term, stored)
		return h.checkLeader(req.ID, req.Term, storage.Position{Term: req.PrevLogTerm, Index: req.PrevLogEntry}, req.Entries)
	}
	return nil
}

func (h transportHost) checkCandidate(id raft.ServerID, last storage.Position) error {
	if !h.l.Rollback.MayElect(id, id, last) {
		return ErrAbstains
	}
	return nil
}

// checkLeader stops the node rather than follow a leader whose log lacks a committed entry. Going back
// through its log in search of a match, a leader shows that before anything is truncated.
func (h transportHost) checkLeader(id []byte, term uint64, previous storage.Position, entries []*raft.Log) error {
	committed := h.l.Witness.committed().Later(h.l.Dir.Log.Snapshot())
	if term < max(committed.Term, h.l.Dir.Log.Progress().Term) {
		return nil // Raft tells it that it is deposed
	}
	forked := contradicts(previous, committed)
	for _, entry := range entries {
		forked = forked || contradicts(storage.Position{Term: entry.Term, Index: entry.Index}, committed)
	}
	if !forked {
		return nil
	}
	err := lostCommit(fmt.Sprintf("the leader %q", storage.NameOf(string(id))), committed.Index, h.l.cfg.DataDir)
	h.l.cfg.Stop(err)
	return err
}

// contradicts reports whether no log can hold both entries, since terms never fall along a log.
func contradicts(a, b storage.Position) bool {
	return a.Index <= b.Index && a.Term > b.Term || a.Index >= b.Index && a.Term < b.Term
}

func lostCommit(leader string, index uint64, dir string) error {
	return fmt.Errorf("%s lacks committed entries, up to %d, so a node was started from an old copy of its data directory; "+
		"%s still holds them: keep them with dfnode recover, or give them up by replacing this node", leader, index, dir)
}

// MayCanvass implements raftnet.Host.
func (h transportHost) MayCanvass(voter raft.ServerID) bool {
	return h.l.Rollback.MayElect(voter, h.l.ID, h.l.Dir.Log.Last())
}

// Saw implements raftnet.Host.
func (h transportHost) Saw(id raft.ServerID, term, index uint64) {
	h.l.Witness.sawProgress(id, storage.Position{Term: term, Index: index})
}
