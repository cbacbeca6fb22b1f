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

// lacks takes a match back, as it must be for a follower that returns from an old copy of its directory.
func (f *followers) lacks(id raft.ServerID, term, index uint64) {
	f.update(id, term, func(p *Progress) { p.Match = min(p.Match, index-1) })
}

func (f *followers) forget(id raft.ServerID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.progress, id)
}

// outages logs when a peer stops or starts answering, rather than every failure.
type outages struct {
	logger *slog.Logger
	down   sync.Map // the set of Raft IDs
}

func (o *outages) note(id raft.ServerID, err error) {
	if err != nil {
		if _, known := o.down.LoadOrStore(id, true); !known {
			o.logger.Warn("cannot reach a peer", "peer", id, "error", err)
		}
	} else if _, wasDown := o.down.LoadAndDelete(id); wasDown {
		o.logger.Info("reached a peer again", "peer", id)
	}
}
