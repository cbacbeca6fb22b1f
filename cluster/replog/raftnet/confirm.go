package raftnet

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/internal/wait"
)

// askAllAfter is how long the followers that answered first last time are asked alone.
const askAllAfter = 2 * time.Millisecond

// Confirm reports whether, before ctx ends, so many of the followers accept a heartbeat of the term that is
// sent after the call. It asks the first ones first, and moves those that answer to the front.
func (t *Transport) Confirm(ctx context.Context, term uint64, followers []raft.ServerID, needed int) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	accepted := make(chan raft.ServerID, len(followers))
	ask := func(some []raft.ServerID) {
		for _, id := range some {
			go t.confirmWith(ctx, id, term, accepted)
		}
	}
	ask(followers[:needed])
	rest, late := slices.Clone(followers[needed:]), time.NewTimer(askAllAfter)
	defer late.Stop()
	for count := 0; count < needed; {
		select {
		case id := <-accepted:
			i := slices.Index(followers, id)
			followers[count], followers[i] = id, followers[count]
			count++
		case <-late.C:
			ask(rest)
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// confirmWith has one request at a time with a follower, however many rounds pass while that is frozen.
func (t *Transport) confirmWith(ctx context.Context, id raft.ServerID, term uint64, accepted chan<- raft.ServerID) {
	found, _ := t.turns.LoadOrStore(id, make(chan struct{}, 1))
	turn := found.(chan struct{})
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return
	}
	for req := (&raft.AppendEntriesRequest{RPCHeader: t.header(), Term: term}); ctx.Err() == nil && t.cfg.Host.Leads(term); {
		var resp raft.AppendEntriesResponse
		err := t.call(func() error { return t.inner.AppendEntries(id, raft.ServerAddress(id), req, &resp) })
		// Only the follower's Raft says Success, never its transport, and only in this term.
		if err == nil && resp.Success {
			accepted <- id
			return
		}
		wait.For(ctx, t.cfg.RedialInterval)
	}
}
