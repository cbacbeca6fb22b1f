package barrier

import (
	"github.com/tidwall/btree"

	"github.com/dfnode/dfnode/internal/state/ordered"
)

// state is what decides which stages can claim an incomplete key.
type state struct{ has, claimed Set }

func stateOf(r *Run) state { return state{r.Has(), r.claimed} }

// stateIndex holds the incomplete runs by their state. There are few states, so a claim looks at each.
type stateIndex struct{ sets map[state]*stateSet }

type stateSet struct {
	runs  *btree.BTreeG[entry]
	count int64
}

// indexStates starts the index, if it is not kept already.
func (s *tuples) indexStates() {
	if s.byState == nil {
		s.byState = &stateIndex{map[state]*stateSet{}}
		for e := range s.runs.Scan {
			s.byState.account(e.run, int64(e.run.len()))
		}
	}
}

// account adds a run, or with a negative count removes it.
func (x *stateIndex) account(r *Run, count int64) {
	key := stateOf(r)
	set := x.sets[key]
	if set == nil {
		set = &stateSet{runs: ordered.NewSet(func(a, b entry) bool { return a.before(b.Place) })}
		x.sets[key] = set
	}
	switch set.count += count; {
	case count > 0:
		set.runs.Set(entryOf(r))
	case set.count > 0:
		set.runs.Delete(entryOf(r))
	default:
		delete(x.sets, key)
	}
}

func (x *stateIndex) count(matches func(state) bool) (count int64) {
	for key, set := range x.sets {
		if matches(key) {
			count += set.count
		}
	}
	return count
}

// lacking counts the keys that lack any of some components.
func (x *stateIndex) lacking(components Set) int64 {
	return x.count(func(s state) bool { return !s.has.covers(components) })
}

// oldest returns nil if no run matches.
func (x *stateIndex) oldest(matches func(state) bool) *Run {
	var found entry
	for key, set := range x.sets {
		if first, _ := set.runs.Min(); matches(key) && (found.run == nil || first.before(found.Place)) {
			found = first
		}
	}
	return found.run
}
