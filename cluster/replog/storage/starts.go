package storage

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
)

const (
	startsKey  = "Starts"
	keptStarts = 128
)

// Start names one run of a node. A copy of its directory would reuse the Number, but not the ID.
type Start struct {
	Number uint64 `json:"number"` // from 1
	ID     uint64 `json:"id"`
}

// Starts is a node's record of its latest runs. It is kept in raft.db, so no copy has one without the other.
type Starts struct {
	Forgotten uint64   `json:"forgotten"` // how many came before those in IDs
	IDs       []uint64 `json:"ids"`
	// RolledBack is set from when the directory proves to be an old copy until the node has caught up.
	RolledBack bool `json:"rolled_back,omitempty"`
}

// Latest returns the zero Start if there has been none.
func (s Starts) Latest() Start {
	if len(s.IDs) == 0 {
		return Start{}
	}
	return Start{s.Forgotten + uint64(len(s.IDs)), s.IDs[len(s.IDs)-1]}
}

// Next returns the record with one more run.
func (s Starts) Next() Starts {
	excess := max(len(s.IDs)+1-keptStarts, 0)
	s.Forgotten += uint64(excess)
	s.IDs = append(slices.Clone(s.IDs[excess:]), rand.Uint64())
	return s
}

// Lacks reports whether a run is known not to have led to this directory.
func (s Starts) Lacks(start Start) bool {
	return start.Number > s.Forgotten && (start.Number > s.Latest().Number || s.IDs[start.Number-s.Forgotten-1] != start.ID)
}

// Starts returns the record as it is on disk. It does not wait for a write.
func (l *Log) Starts() Starts {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.starts
}

// SetStarts replaces the record durably.
func (l *Log) SetStarts(starts Starts) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	data, _ := json.Marshal(starts)
	if err := l.setValues(map[string][]byte{startsKey: data}); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.starts = starts
	return nil
}
