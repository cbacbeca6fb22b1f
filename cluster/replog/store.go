package replog

import (
	"errors"
	"runtime"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/cluster/replog/storage"
)

// haltingLog ends the calling goroutine on the failures that Raft answers with
// a panic. The log has reported them, so the node is already stopping with the cause.
type haltingLog struct {
	*storage.Log
	owner *Log
}

func (h haltingLog) GetLog(index uint64, entry *raft.Log) error {
	return h.halt(h.Log.GetLog(index, entry))
}

// StoreLogs lets a leader write its commands while its followers do, not before. That is safe as
// long as no commit can happen without a follower's answer, which the transport holds back until
// the write is done: so not for a lone voter, nor for the change of members that may leave one.
func (h haltingLog) StoreLogs(entries []*raft.Log) error {
	r := h.owner.running.Load()
	if r == nil || r.State() != raft.Leader || !needFollower(entries, len(h.owner.Voters())) {
		return h.Log.StoreLogs(entries)
	}
	return h.StoreBehind(entries)
}

func needFollower(entries []*raft.Log, voters int) bool {
	return voters > 1 && !slices.ContainsFunc(entries, func(e *raft.Log) bool { return e.Type != raft.LogCommand })
}

func (h haltingLog) SetUint64(key []byte, value uint64) error {
	return h.halt(h.Log.SetUint64(key, value))
}

func (h haltingLog) halt(err error) error {
	if err != nil && !errors.Is(err, raft.ErrLogNotFound) && h.owner.running.Load() != nil {
		runtime.Goexit()
	}
	return err
}

// Set refuses a vote for this node that the rollback check forbids. A lone voter asks no peer for one.
func (h haltingLog) Set(key, value []byte) error {
	if string(key) == storage.CandidateKey && raft.ServerID(value) == h.owner.ID && !h.owner.Rollback.MayStand() {
		return ErrAbstains
	}
	return h.Log.Set(key, value)
}

// DeleteRange covers the entries that are committed and not yet applied, which checkLeader does not know
// of. Raft deletes only to truncate.
func (h haltingLog) DeleteRange(from, to uint64) error {
	if r := h.owner.running.Load(); r != nil && from > h.SnapshotIndex() && from <= r.CommitIndex() {
		err := lostCommit("the leader", r.CommitIndex(), h.owner.cfg.DataDir)
		h.owner.cfg.Stop(err)
		return err
	}
	return h.Log.DeleteRange(from, to)
}
