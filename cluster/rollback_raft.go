package cluster

import (
	"errors"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/cluster/replog/storage"
)

// Raft takes every node to remember what it has promised. The methods here check its requests and its
// writes, for when one does not.

var errAbstains = errors.New("the node has restarted, and has yet to catch up")

// CheckRequest implements raftnet.Host.
func (h transportHost) CheckRequest(request any) error {
	select {
	case <-h.n.rollback.surveyed:
	case <-h.n.ctx.Done():
		return errNodeClosed
	}
	switch req := request.(type) {
	case *raft.TimeoutNowRequest:
		if !h.n.rollback.mayStand() {
			return errAbstains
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
	if !h.n.rollback.mayElect(id, id, last) {
		return errAbstains
	}
	return nil
}

// checkLeader stops the node rather than follow a leader whose log lacks a committed entry. Going back
// through its log in search of a match, a leader shows that before anything is truncated.
func (h transportHost) checkLeader(id []byte, term uint64, previous storage.Position, entries []*raft.Log) error {
	committed := h.n.witness.committed().Later(h.n.dir.Log.Snapshot())
	if term < max(committed.Term, h.n.dir.Log.Progress().Term) {
		return nil // Raft tells it that it is deposed
	}
	forked := contradicts(previous, committed)
	for _, entry := range entries {
		forked = forked || contradicts(storage.Position{Term: entry.Term, Index: entry.Index}, committed)
	}
	if !forked {
		return nil
	}
	err := lostCommit(fmt.Sprintf("the leader %q", storage.NameOf(string(id))), committed.Index, h.n.cfg.DataDir)
	h.n.stop(err)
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
	return h.n.rollback.mayElect(voter, h.n.id, h.n.dir.Log.Last())
}

// Saw implements raftnet.Host.
func (h transportHost) Saw(id raft.ServerID, term, index uint64) {
	h.n.witness.sawProgress(id, storage.Position{Term: term, Index: index})
}

// Set refuses a vote for this node that the rollback check forbids. A lone voter asks no peer for one.
func (h haltingLog) Set(key, value []byte) error {
	if string(key) == storage.CandidateKey && raft.ServerID(value) == h.node.id && !h.node.rollback.mayStand() {
		return errAbstains
	}
	return h.Log.Set(key, value)
}

// DeleteRange covers the entries that are committed and not yet applied, which checkLeader does not know
// of. Raft deletes only to truncate.
func (h haltingLog) DeleteRange(from, to uint64) error {
	if r := h.node.running.Load(); r != nil && from > h.SnapshotIndex() && from <= r.CommitIndex() {
		err := lostCommit("the leader", r.CommitIndex(), h.node.cfg.DataDir)
		h.node.stop(err)
		return err
	}
	return h.Log.DeleteRange(from, to)
}
