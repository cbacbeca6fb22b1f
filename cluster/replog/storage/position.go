package storage

import (
	"cmp"
	"slices"
)

// Position is a place in the log.
type Position struct {
	Term  uint64 `json:"term"`
	Index uint64 `json:"index"`
}

// Compare orders positions as an election orders logs.
func (p Position) Compare(q Position) int {
	return cmp.Or(cmp.Compare(p.Term, q.Term), cmp.Compare(p.Index, q.Index))
}

// Before reports whether p is the less up to date.
func (p Position) Before(q Position) bool { return p.Compare(q) < 0 }

// Later returns the more up to date of the two.
func (p Position) Later(q Position) Position {
	if p.Before(q) {
		return q
	}
	return p
}

// Snapshot returns the last entry that the latest snapshot covers.
func (l *Log) Snapshot() Position {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return Position{l.snapshotTerm, l.snapshotIndex}
}

// Last returns the last entry of the log, or else of the snapshot.
func (l *Log) Last() Position {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.lastPosition()
}

func (l *Log) lastPosition() Position {
	if last := l.window.last(); last > l.snapshotIndex {
		return Position{l.window.terms[last-l.window.first], last}
	}
	return Position{l.snapshotTerm, l.snapshotIndex}
}

// Progress returns the node's current term, with its last index if that entry is of this term. Unlike the
// end of the log it never goes back, since only the leader of a later term can take such an entry away.
func (l *Log) Progress() Position {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.progress()
}

func (l *Log) progress() Position {
	if last := l.lastPosition(); last.Term == l.term {
		return last
	}
	return Position{Term: l.term}
}

// termChange is a step of Progress that passes over all that lies between.
type termChange struct{ from, to Position }

// keptTermChanges is enough for the time in which a node that has started hears from its peers.
const keptTermChanges = 16

func (l *Log) enterTerm(term uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if term > l.term && len(l.termChanges) < keptTermChanges {
		l.termChanges = append(l.termChanges, termChange{l.progress(), Position{Term: term}})
	}
	l.term = term
}

// NeverReached reports whether Progress is known not to have been at p.
func (l *Log) NeverReached(p Position) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.progress().Before(p) ||
		slices.ContainsFunc(l.termChanges, func(c termChange) bool { return c.from.Before(p) && p.Before(c.to) })
}
