package storage

import (
	"slices"

	"github.com/hashicorp/raft"
)

// cacheBytes holds two of the largest entries, so replication seldom reads bolt.
const cacheBytes = 36 << 20

// window is what the log keeps in memory: the weight and term of every stored entry,
// and the most recent entries themselves.
type window struct {
	first  uint64      // zero if empty
	starts []int64     // the running weight before each entry
	end    int64       // and after the last
	terms  []uint64    // of each entry
	recent []*raft.Log // a tail of the log
}

func (w *window) last() uint64 {
	if w.first == 0 {
		return 0
	}
	return w.first + uint64(len(w.starts)) - 1
}

func (w *window) push(entry *raft.Log) {
	if w.first == 0 {
		w.first = entry.Index
	}
	w.starts, w.terms = append(w.starts, w.end), append(w.terms, entry.Term)
	w.end += weigh(entry)
	w.recent = append(w.recent, entry)
	for len(w.recent) > 0 && w.end-w.offset(w.recent[0].Index) > cacheBytes {
		w.evict()
	}
}

func (w *window) evict() {
	w.recent[0] = nil
	w.recent = w.recent[1:]
}

func (w *window) evictBefore(index uint64) {
	for len(w.recent) > 0 && w.recent[0].Index < index {
		w.evict()
	}
}

// holds reports whether an entry is stored. It leaves the cache alone, which changes without a write.
func (w *window) holds(index uint64) bool {
	return w.first != 0 && w.first <= index && index <= w.last()
}

// get reports whether an entry is stored, and returns it if it is cached.
func (w *window) get(index uint64) (cached *raft.Log, stored bool) {
	if !w.holds(index) {
		return nil, false
	}
	if len(w.recent) > 0 && index >= w.recent[0].Index {
		return w.recent[index-w.recent[0].Index], true
	}
	return nil, true
}

// remove drops a range of stored entries at either end.
func (w *window) remove(from, to uint64) {
	switch {
	case from == w.first && to == w.last():
		*w = window{}
	case from == w.first:
		w.starts, w.terms, w.first = w.starts[to+1-w.first:], w.terms[to+1-w.first:], to+1
		w.evictBefore(to + 1)
	default:
		w.end, w.starts, w.terms = w.offset(from), w.starts[:from-w.first], w.terms[:from-w.first]
		w.recent = slices.DeleteFunc(w.recent, func(e *raft.Log) bool { return e.Index >= from })
	}
}

// offset returns the running weight before an entry.
func (w *window) offset(index uint64) int64 {
	if w.first == 0 || index > w.last() {
		return w.end
	}
	return w.starts[max(index, w.first)-w.first]
}

func (w *window) tailStart(bytes int64) uint64 {
	i, _ := slices.BinarySearch(w.starts, w.end-bytes)
	return w.first + uint64(i)
}

func weigh(entries ...*raft.Log) (weight int64) {
	for _, entry := range entries {
		weight += int64(len(entry.Data)) + entryOverhead
	}
	return weight
}
