package raftnet

import (
	"io"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/internal/testing/faulthook"
	"github.com/dfnode/dfnode/internal/wait"
)

const (
	// pieceBytes bounds the data in one AppendEntries, and with it how long a
	// follower's main loop keeps heartbeats waiting. A larger entry goes alone.
	pieceBytes = 4 << 20
	// fragmentBytes is the most that the msgpack decoder allocates at once. It
	// copies a longer value again for each further step of this size.
	fragmentBytes = 256 << 10
)

// AppendEntries implements raft.Transport. It sends the entries in bounded
// pieces, and outwaits an absent follower: given an error, Raft would back off
// for up to ten seconds.
func (t *Transport) AppendEntries(id raft.ServerID, _ raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	piece, rest := *req, req.Entries
	for {
		n := pieceLength(rest)
		proven := piece.PrevLogEntry + uint64(n)
		piece.Entries = fragment(rest[:n])
		// A follower commits up to its own last entry, matching or not.
		piece.LeaderCommitIndex = min(req.LeaderCommitIndex, proven)
		if err := t.deliver(id, &piece, resp); err != nil {
			return err
		}
		if !resp.Success {
			if piece.PrevLogEntry > 0 && resp.Term == req.Term {
				t.followers.lacks(id, req.Term, min(piece.PrevLogEntry, resp.LastLog+1))
			}
			return nil
		}
		provenTerm := piece.PrevLogTerm
		if n > 0 {
			provenTerm = rest[n-1].Term
		}
		t.acknowledged(id, req.Term, proven, provenTerm)
		// Raft already counts the leader's own copy, so it would commit on this answer.
		if t.cfg.Host.AwaitStored(t.ctx, proven) != nil {
			return errStopped
		}
		t.followers.matched(id, req.Term, proven)
		if n == len(rest) {
			return nil
		}
		piece.PrevLogEntry, piece.PrevLogTerm, rest = proven, provenTerm, rest[n:]
	}
}

// acknowledged tells the host what a follower has stored.
func (t *Transport) acknowledged(id raft.ServerID, term, index, entryTerm uint64) {
	if entryTerm != term {
		index = 0
	}
	t.cfg.Host.Saw(id, term, index)
}

func pieceLength(entries []*raft.Log) int {
	total := 0
	for i, entry := range entries {
		if total += len(entry.Data); total > pieceBytes && i > 0 {
			return i
		}
	}
	return len(entries)
}

// deliver repeats a request until it is answered or no longer matters.
func (t *Transport) deliver(id raft.ServerID, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	// Checking before the first attempt also stops a deposed leader from
	// sending, under its old term, entries it read from its successor's log.
	for t.cfg.Host.Leads(req.Term) {
		err := t.call(func() error { return t.inner.AppendEntries(id, raft.ServerAddress(id), req, resp) })
		if t.ctx.Err() != nil {
			break
		}
		if err != nil && (faulthook.Planted(faulthook.AckBeforeCommit) || faulthook.Planted(faulthook.TrustsItsLead) && isHeartbeat(req)) {
			resp.Success, err = true, nil
		}
		if !t.cfg.Host.HasMember(id) {
			t.followers.forget(id)
			if err != nil {
				break
			}
			return nil
		}
		t.followers.update(id, req.Term, func(p *Progress) { p.Reachable = err == nil })
		if !t.Progress(id, req.Term).Installing { // a follower answers nothing else meanwhile
			t.outages.note(id, err)
		}
		if err == nil {
			return nil
		}
		wait.For(t.ctx, t.cfg.RedialInterval)
	}
	return errStopped
}

// InstallSnapshot implements raft.Transport. After a failure it returns only
// once the follower answers again, so that Raft's backoff stays short.
func (t *Transport) InstallSnapshot(id raft.ServerID, target raft.ServerAddress, req *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse, data io.Reader) error {
	// The data can be read only once, so first get the stale connections out of the way.
	probe := func() error { return t.deliver(id, heartbeatFor(req), new(raft.AppendEntriesResponse)) }
	if err := probe(); err != nil {
		return err
	}
	t.followers.update(id, req.Term, func(p *Progress) { p.Installing = true })
	err := t.inner.InstallSnapshot(id, target, req, resp, data)
	t.followers.update(id, req.Term, func(p *Progress) { p.Installing, p.Reachable = false, p.Reachable || err == nil })
	if err != nil {
		if stopped := probe(); stopped != nil {
			return stopped
		}
		return err
	}
	if resp.Success {
		t.acknowledged(id, req.Term, req.LastLogIndex, req.LastLogTerm)
		t.followers.matched(id, req.Term, req.LastLogIndex)
	}
	return nil
}

func isHeartbeat(req *raft.AppendEntriesRequest) bool {
	return req.PrevLogEntry == 0 && len(req.Entries) == 0
}

func heartbeatFor(req *raft.InstallSnapshotRequest) *raft.AppendEntriesRequest {
	return &raft.AppendEntriesRequest{RPCHeader: req.RPCHeader, Term: req.Term}
}

// fragment continues each long entry in further ones of index zero.
func fragment(entries []*raft.Log) []*raft.Log {
	out := make([]*raft.Log, 0, len(entries))
	for _, entry := range entries {
		head := *entry
		head.Data = entry.Data[:min(len(entry.Data), fragmentBytes)]
		out = append(out, &head)
		for data := range slices.Chunk(entry.Data[len(head.Data):], fragmentBytes) {
			out = append(out, &raft.Log{Data: data})
		}
	}
	return out
}
