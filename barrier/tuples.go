package barrier

import (
	"iter"
	"slices"

	"github.com/tidwall/btree"

	"github.com/dfnode/dfnode/internal/state/ordered"
)

// Place is where a tuple stands in the order of delivery.
type Place struct {
	Index      int64
	Group, Key string
}

func (p Place) before(other Place) bool {
	switch {
	case p.Index != other.Index:
		return p.Index < other.Index
	case p.Group != other.Group:
		return p.Group < other.Group
	}
	return p.Key < other.Key
}

// tuples is a set in the order of delivery, in which the members of a group are adjacent.
type tuples struct {
	runs  *btree.BTreeG[entry]
	count int64
	bytes int64
	// byVersion counts those of each version but 0.
	byVersion *btree.Map[int64, int64]
	byState   *stateIndex // nil until something needs it
}

// entry repeats where a run starts, so that a search need not visit the runs.
type entry struct {
	Place
	run *Run
}

func entryOf(r *Run) entry { return entry{Place{r.Index, r.Group, r.Keys()[0]}, r} }

func newTuples() tuples {
	return tuples{runs: ordered.NewSet(func(a, b entry) bool { return a.before(b.Place) }), byVersion: new(btree.Map[int64, int64])}
}

// copy hands on the counts and the index, which no snapshot needs.
func (s *tuples) copy() tuples {
	return tuples{s.runs.Copy(), s.count, s.bytes, s.byVersion, s.byState}
}

// put adds a run, unless it is nil.
func (s *tuples) put(r *Run) {
	if r != nil {
		s.runs.Set(entryOf(r))
		s.account(r, +1)
	}
}

func (s *tuples) account(r *Run, sign int64) {
	count := sign * int64(r.len())
	s.count, s.bytes = s.count+count, s.bytes+sign*r.Bytes()
	if s.byState != nil {
		s.byState.account(r, count)
	}
	if r.Version == 0 {
		return
	}
	if known, _ := s.byVersion.Get(r.Version); known+count == 0 {
		s.byVersion.Delete(r.Version)
	} else {
		s.byVersion.Set(r.Version, known+count)
	}
}

// cut removes and returns count tuples of a run in the set, from position from on.
func (s *tuples) cut(r *Run, from, count int) *Run {
	s.runs.Delete(entryOf(r))
	s.account(r, -1)
	before, part, after := r.around(from, count)
	s.put(before)
	s.put(after)
	return part
}

// cutGroup removes and returns what the set has of a run's group.
func (s *tuples) cutGroup(member *Run) (group []*Run) {
	s.runs.Ascend(entry{Place: Place{Index: member.Index, Group: member.Group}}, func(e entry) bool {
		if !sameGroup(e.run, member) {
			return false
		}
		group = append(group, e.run)
		return true
	})
	for _, r := range group {
		s.cut(r, 0, r.len())
	}
	return group
}

func sameGroup(a, b *Run) bool { return a.Index == b.Index && a.Group == b.Group }

func countTuples(runs []*Run) (count int64) {
	for _, r := range runs {
		count += int64(r.len())
	}
	return count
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

// find returns the last run that starts at or before a place, and the position in it of the first
// tuple that is not before it.
func (s *tuples) find(p Place) (r *Run, position int) {
	s.runs.Descend(entry{Place: p}, func(e entry) bool {
		if r, position = e.run, e.run.len(); e.Index == p.Index && e.Group == p.Group {
			position, _ = slices.BinarySearch(r.Keys(), p.Key)
		}
		return false
	})
	return r, position
}

// from yields each tuple, as a run and a position in it, from a place on.
func (s *tuples) from(p Place) iter.Seq2[*Run, int] {
	return func(yield func(*Run, int) bool) {
		start := entry{Place: p}
		first, position := s.find(p)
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

func (s *tuples) all() iter.Seq2[*Run, int] { return s.from(Place{}) }
