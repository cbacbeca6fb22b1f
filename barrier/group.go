package barrier

import (
	"time"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// groupTable follows from the incomplete keys, so no snapshot needs it. A key that has every component stays
// among those until its whole group has.
type groupTable struct {
	byName map[string]group
	// unfilled counts the keys of the groups that lack members.
	unfilled int64
}

// group gives its index and time to each key that joins it.
type group struct {
	index             int64
	born              time.Duration
	members, complete int64
}

// countMembers counts a run in, or with a sign of -1 out.
func (b *holdings) countMembers(r *Run, sign int64) {
	if !b.grouped() {
		return
	}
	g, count := b.groups.byName[r.Group], sign*int64(r.len())
	b.groups.unfilled += (g.members+count)%b.unit() - g.members%b.unit()
	if g.index, g.born, g.members = r.Index, r.Born, g.members+count; r.Has() == b.All() {
		g.complete += count
	}
	if b.groups.byName[r.Group] = g; g.members == 0 {
		delete(b.groups.byName, r.Group)
	}
}

// completeGroup makes a run's group ready if all of it is complete.
func (b *holdings) completeGroup(now time.Duration, member *Run) {
	if b.groups.byName[member.Group].complete == b.unit() {
		for _, r := range b.removeIncomplete(member, 0, 0) {
			b.complete(now, r)
		}
	}
}

// setAsideUnfilled is for a close, after which no group gains members.
func (b *holdings) setAsideUnfilled() {
	for name, g := range b.groups.byName {
		if g.members < b.unit() {
			b.setAsideIncomplete(&Run{Index: g.index, Group: name}, 0)
		}
	}
}

// setAsideIncomplete moves one key, with its group.
func (b *holdings) setAsideIncomplete(r *Run, position int) {
	for _, removed := range b.removeIncomplete(r, position, 1) {
		b.setAside.put(removed.edited(func(r *Run) { r.claimed = 0 }))
	}
}

// wholeGroups shortens a count of the oldest tuples to the end of a group, but not below the first.
func (d *Definition) wholeGroups(from *tuples, count int) (whole int) {
	if !d.grouped() || count == 0 {
		return count
	}
	var last *Run
	seen := 0
	for e := range from.runs.Scan {
		if last != nil && !sameGroup(last, e.run) {
			if whole = seen; seen >= count {
				return whole
			}
		}
		if last, seen = e.run, seen+e.run.len(); seen > count && whole > 0 {
			return whole
		}
	}
	return seen
}

// checkWholeGroups refuses positions in a take that name only a part of a group.
func (d *Definition) checkWholeGroups(positions []int64) error {
	if d.unit() == 1 {
		return nil
	}
	named := map[int64]int64{}
	for _, position := range positions {
		named[position/d.unit()]++
	}
	for _, position := range positions {
		if first := position - position%d.unit(); named[position/d.unit()] < d.unit() {
			return fault.Invalid.Errorf("a group is settled as one: position %d needs all from %d to %d", position, first, first+d.unit()-1)
		}
	}
	return nil
}
