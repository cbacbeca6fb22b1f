package barrier

import (
	"iter"
	"slices"

	"github.com/tidwall/btree"

	"github.com/dfnode/dfnode/internal/state/ordered"
)

// tuples is a set in the order of delivery: by index, then by key.
type tuples struct {
	runs  *btree.BTreeG[entry]
	count int64
	bytes int64
}

// entry repeats where a run starts, so that a search need not visit the runs.
type entry struct {
	index int64
	key   string
	run   *Run
}

func entryOf(r *Run) entry { return entry{r.Index, r.Keys()[0], r} }

func newTuples() tuples {
	return tuples{runs: ordered.NewSet(func(a, b entry) bool {
		return a.index < b.index || a.index == b.index && a.key < b.key
	})}
}

func (s *tuples) copy() tuples { return tuples{s.runs.Copy(), s.count, s.bytes} }

// put adds a run, unless it is nil.
func (s *tuples) put(r *Run) {
	if r != nil {
		s.runs.Set(entryOf(r))
		s.count, s.bytes = s.count+int64(r.len()), s.bytes+r.Bytes()
	}
}

// cut removes and returns count tuples of a run in the set, from position from on.
func (s *tuples) cut(r *Run, from, count int) *Run {
	s.runs.Delete(entryOf(r))
	s.count, s.bytes = s.count-int64(r.len()), s.bytes-r.Bytes()
	before, part, after := r.around(from, count)
	s.put(before)
	s.put(after)
	return part
}

// oldest returns the first run, or nil.
func (s *tuples) oldest() *Run {
	first, _ := s.runs.Min()
	return first.run
}

func (s *tuples) popOldest(count int) (popped []*Run) {
	for count > 0 {
		r := s.oldest()
		popped = append(popped, s.cut(r, 0, min(count, r.len())))
		count -= r.len()
	}
	return popped
}

// find returns the last run that starts at or before index and key, and the position in it of the first
// tuple that is not before them.
func (s *tuples) find(index int64, key string) (r *Run, position int) {
	s.runs.Descend(entry{index: index, key: key}, func(e entry) bool {
		if r, position = e.run, e.run.len(); e.index == index {
			position, _ = slices.BinarySearch(r.Keys(), key)
		}
		return false
	})
	return r, position
}

// from yields each tuple, as a run and a position in it, from the place that index and key would have.
func (s *tuples) from(index int64, key string) iter.Seq2[*Run, int] {
	return func(yield func(*Run, int) bool) {
		start := entry{index: index, key: key}
		first, position := s.find(index, key)
		if first != nil {
			start = entryOf(first)
		}
		s.runs.Ascend(start, func(e entry) bool {
			for ; position < e.run.len(); position++ {
				if !yield(e.run, position) {
					return false
				}
			}
			position = 0
			return true
		})
	}
}

func (s *tuples) all() iter.Seq2[*Run, int] { return s.from(0, "") }
