package raftnet

import (
	"log/slog"
	"sync"

	"github.com/hashicorp/raft"
)

// Progress is what a leader knows of a follower; Raft keeps its own copy private.
type Progress struct {
	Match      uint64 // the follower's log is known to equal the leader's up to here
	Reachable  bool   // it answered the latest request
	Installing bool   // a snapshot is on its way to it

	reportedDown bool
}

// Progress returns what this node, as the leader of term, knows of a follower.
func (t *Transport) Progress(id raft.ServerID, term uint64) Progress {
	f := &t.followers
	f.mu.Lock()
	defer f.mu.Unlock()
	if term != f.term {
		return Progress{}
	}
	return f.progress[id]
}

type followers struct {
	logger *slog.Logger

	mu       sync.Mutex
	term     uint64
	progress map[raft.ServerID]Progress
}

func (f *followers) update(id raft.ServerID, term uint64, change func(*Progress)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if term > f.term || f.progress == nil {
		f.term, f.progress = term, map[raft.ServerID]Progress{}
	}
	if term == f.term {
		p := f.progress[id]
		change(&p)
		f.progress[id] = p
	}
}

func (f *followers) matched(id raft.ServerID, term, index uint64) {
	f.update(id, term, func(p *Progress) { p.Match = max(p.Match, index) })
}

// contacted records the outcome of a request, and logs only the changes.
func (f *followers) contacted(id raft.ServerID, term uint64, err error) {
	f.update(id, term, func(p *Progress) {
		switch {
		case err != nil && !p.reportedDown && !p.Installing:
			p.reportedDown = true
			f.logger.Warn("cannot reach a follower", "peer", id, "error", err)
		case err == nil && p.reportedDown:
			p.reportedDown = false
			f.logger.Info("reached a follower again", "peer", id)
		}
		p.Reachable = err == nil
	})
}

func (f *followers) forget(id raft.ServerID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.progress, id)
}
