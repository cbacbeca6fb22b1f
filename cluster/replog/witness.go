package replog

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/cluster/peerpb"
	"github.com/dfnode/dfnode/cluster/replog/storage"
	"github.com/dfnode/dfnode/internal/wait"
)

const (
	// witnessInterval is how often progress is saved. Commits never wait for it.
	witnessInterval = 2 * time.Second
	// maxSightings is the number of nodes above which those that are not members are forgotten.
	maxSightings = 32
)

// Witness remembers the latest start and progress of each node, and the last entry known to be committed.
// That is the evidence against a node that returns from an old copy of its data directory.
type Witness struct {
	dir    *storage.Dir
	urgent wait.Wakeup

	mu      sync.Mutex
	seen    storage.Witnessed
	unsaved bool
}

func newWitness(dir *storage.Dir) (*Witness, error) {
	seen, err := dir.Witnessed()
	if seen.Nodes == nil {
		seen.Nodes = map[string]storage.Sighting{}
	}
	return &Witness{dir: dir, urgent: wait.NewWakeup(), seen: seen}, err
}

// Sighting returns the latest that was seen of a node.
func (w *Witness) Sighting(id string) storage.Sighting {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.seen.Nodes[id]
}

// Sightings returns them all, as peers are told.
func (w *Witness) Sightings() map[string]*peerpb.Sighting {
	w.mu.Lock()
	defer w.mu.Unlock()
	told := map[string]*peerpb.Sighting{}
	for id, s := range w.seen.Nodes {
		told[id] = &peerpb.Sighting{Start: StartToPeer(s.Start), Term: s.Progress.Term, Index: s.Progress.Index}
	}
	return told
}

// StartToPeer returns a start as peers are told of it.
func StartToPeer(s storage.Start) *peerpb.Start { return &peerpb.Start{Number: s.Number, Id: s.ID} }

// StartFromPeer reverses StartToPeer.
func StartFromPeer(s *peerpb.Start) storage.Start {
	return storage.Start{Number: s.GetNumber(), ID: s.GetId()}
}

// SawStart replaces the evidence, so the node must have been shown it first.
func (w *Witness) SawStart(id string, start storage.Start) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if s := w.seen.Nodes[id]; s.Start != start {
		s.Start = start
		w.seen.Nodes[id], w.unsaved = s, true
		w.urgent.Signal()
	}
}

// sawProgress takes only what the node has on its disk.
func (w *Witness) sawProgress(id raft.ServerID, progress storage.Position) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if s := w.seen.Nodes[string(id)]; s.Progress.Before(progress) {
		s.Progress = progress
		w.seen.Nodes[string(id)], w.unsaved = s, true
	}
}

func (w *Witness) sawCommitted(entry storage.Position) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if entry.Index > w.seen.Committed.Index {
		w.seen.Committed, w.unsaved = entry, true
	}
}

func (w *Witness) committed() storage.Position {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.seen.Committed
}

// keepSaving runs until ctx ends, and saves once more then.
func (w *Witness) keepSaving(ctx context.Context, members func() []raft.Server) error {
	for ctx.Err() == nil {
		select {
		case <-w.urgent:
		case <-time.After(witnessInterval):
		case <-ctx.Done():
		}
		if err := w.save(members()); err != nil {
			return err
		}
	}
	return nil
}

func (w *Witness) save(members []raft.Server) error {
	w.mu.Lock()
	if len(w.seen.Nodes) > maxSightings && len(members) > 0 {
		maps.DeleteFunc(w.seen.Nodes, func(id string, _ storage.Sighting) bool { return !HasServer(members, raft.ServerID(id)) })
	}
	seen, unsaved := w.seen, w.unsaved
	seen.Nodes, w.unsaved = maps.Clone(seen.Nodes), false
	w.mu.Unlock()
	if !unsaved {
		return nil
	}
	return w.dir.SetWitnessed(seen)
}
