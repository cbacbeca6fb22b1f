package raftnet

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

// excusedPatiences bounds how long a busy Raft is excused. After that its disk counts as hung.
const excusedPatiences = 3

// receive hands incoming RPCs to Raft.
func (t *Transport) receive() {
	lastTaken := time.Now()
	for {
		select {
		case <-t.ctx.Done():
			return
		case rpc := <-t.inner.Consumer():
			if err := t.check(rpc.Command); err != nil {
				refuse(rpc, err)
				continue
			}
			switch req := rpc.Command.(type) {
			case *raft.AppendEntriesRequest:
				t.contact.hear(raft.ServerID(req.ID), req.Term)
				if isHeartbeat(req) && time.Since(lastTaken) < excusedPatiences*t.cfg.Patience {
					if t.handOverOrExcuse(rpc, req) {
						lastTaken = time.Now()
					}
					continue
				}
				skipSnapshotted(req, t.cfg.Host.SnapshotIndex())
			case *raft.InstallSnapshotRequest:
				if req.LastLogIndex <= t.cfg.Host.SnapshotIndex() {
					go t.acknowledgeOldSnapshot(rpc, req)
					continue
				}
			}
			t.handOver(rpc)
			lastTaken = time.Now()
		}
	}
}

// check makes a request's entries whole, and shows it to the host.
func (t *Transport) check(request any) (err error) {
	if req, ok := request.(*raft.AppendEntriesRequest); ok {
		if req.Entries, err = reassemble(req.Entries); err != nil {
			return err
		}
	}
	return t.cfg.Host.CheckRequest(request)
}

// refuse answers in Raft's place. A vote that is withheld is no failure of the call.
func refuse(rpc raft.RPC, cause error) {
	switch rpc.Command.(type) {
	case *raft.RequestVoteRequest:
		rpc.Respond(new(raft.RequestVoteResponse), nil)
	case *raft.RequestPreVoteRequest:
		rpc.Respond(new(raft.RequestPreVoteResponse), nil)
	case *raft.InstallSnapshotRequest:
		go func() {
			_, _ = io.Copy(io.Discard, rpc.Reader) // or it would be read as the next request
			rpc.Respond(new(raft.InstallSnapshotResponse), cause)
		}()
	case *raft.TimeoutNowRequest:
		rpc.Respond(new(raft.TimeoutNowResponse), cause)
	default:
		rpc.Respond(new(raft.AppendEntriesResponse), cause)
	}
}

// handOverOrExcuse answers a heartbeat itself while Raft is busy writing, or a slow sync on both
// followers would depose a sound leader. The answer agrees to nothing and leaves Raft's state alone;
// it only shows that the node is there.
func (t *Transport) handOverOrExcuse(rpc raft.RPC, heartbeat *raft.AppendEntriesRequest) (taken bool) {
	select {
	case t.incoming <- rpc:
		return true
	case <-time.After(t.cfg.RedialInterval):
		rpc.Respond(&raft.AppendEntriesResponse{RPCHeader: raft.RPCHeader{ProtocolVersion: heartbeat.ProtocolVersion}, Term: heartbeat.Term}, nil)
	case <-t.ctx.Done():
	}
	return false
}

func (t *Transport) handOver(rpc raft.RPC) {
	select {
	case t.incoming <- rpc:
	case <-t.ctx.Done():
	}
}

// ask puts a request to this node's own Raft.
func (t *Transport) ask(req any) raft.RPCResponse {
	reply := make(chan raft.RPCResponse, 1)
	t.handOver(raft.RPC{Command: req, RespChan: reply})
	select {
	case resp := <-reply:
		return resp
	case <-t.ctx.Done():
		return raft.RPCResponse{Error: errStopped}
	}
}

// reassemble undoes fragment.
func reassemble(fragments []*raft.Log) ([]*raft.Log, error) {
	if slices.Contains(fragments, nil) || len(fragments) > 0 && fragments[0].Index == 0 {
		return nil, errors.New("malformed entries")
	}
	var entries []*raft.Log
	for len(fragments) > 0 {
		entry, parts := fragments[0], [][]byte{fragments[0].Data}
		for fragments = fragments[1:]; len(fragments) > 0 && fragments[0].Index == 0; fragments = fragments[1:] {
			parts = append(parts, fragments[0].Data)
		}
		if len(parts) > 1 {
			entry.Data = bytes.Join(parts, nil)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// skipSnapshotted spares Raft from comparing entries that the snapshot covers.
// They are committed, so every current leader has the same; but Raft looks for
// them in the log, and on finding none or a divergent one asks for the snapshot
// again, for ever (https://github.com/hashicorp/raft/issues/697).
func skipSnapshotted(req *raft.AppendEntriesRequest, snapshotIndex uint64) {
	if req.PrevLogEntry <= snapshotIndex {
		req.PrevLogEntry, req.PrevLogTerm = 0, 0
		req.Entries = slices.DeleteFunc(req.Entries, func(e *raft.Log) bool { return e.Index <= snapshotIndex })
	}
}

// acknowledgeOldSnapshot answers for a snapshot that this node is already past.
// Raft would restore it, and then miss the entries compacted since.
func (t *Transport) acknowledgeOldSnapshot(rpc raft.RPC, req *raft.InstallSnapshotRequest) {
	_, _ = io.Copy(io.Discard, rpc.Reader) // if the connection broke, no one hears the answer
	answer, resp := t.ask(heartbeatFor(req)), new(raft.InstallSnapshotResponse)
	if beat, ok := answer.Response.(*raft.AppendEntriesResponse); ok {
		resp.RPCHeader, resp.Term, resp.Success = beat.RPCHeader, beat.Term, beat.Success
	}
	rpc.Respond(resp, answer.Error)
}
