package barrier

import (
	"slices"
	"strings"
	"time"

	"github.com/dfnode/dfnode/tensor"
)

// applying is an insert that is sure to succeed.
type applying struct {
	*Barrier
	Insert
	now   time.Duration
	stage Stage
	// weights has that of each column's buffer.
	weights []int64
}

func (b *Barrier) apply(now time.Duration, in Insert, p plan) Passed {
	a := applying{Barrier: b, Insert: in, now: now, stage: p.stage}
	for _, c := range in.Columns {
		a.weights = append(a.weights, newColumn(c.Values, valueBytes).weight())
	}
	fresh := make([]step, 0, p.newKeys)
	for steps := p.steps; len(steps) > 0; {
		count := 1
		if first := steps[0]; first.before == nil {
			fresh = append(fresh, first)
		} else {
			for count < len(steps) && steps[count].before == first.before && steps[count].at == first.at+count && steps[count].adds == first.adds {
				count++
			}
			a.addTo(steps[:count])
		}
		steps = steps[count:]
	}
	if len(fresh) > 0 {
		a.addNew(fresh)
	}
	passed := Passed{Skipped: len(in.Keys) - len(p.steps), Late: p.late}
	if b.late += int64(p.late); in.Lease != 0 {
		passed.Settled = b.settleWritten(in, p.stage)
	}
	return passed
}

func gather[T any](items []T, steps []step) []T {
	gathered := make([]T, len(steps))
	for i, s := range steps {
		gathered[i] = items[s.position]
	}
	return gathered
}

// fill gives a run the values of its steps.
func (a *applying) fill(r *Run, steps []step) {
	for i, c := range a.Columns {
		if steps[0].adds.covers(only(c.Component)) {
			r.columns[c.Component] = newColumn(gather(c.Values, steps), valueBytes).within(a.weights[i], tensor.Tensor.Clone)
		}
	}
}

// addTo gives values to adjacent incomplete keys.
func (a *applying) addTo(steps []step) {
	whole, position := a.findIncomplete(a.Keys[steps[0].position])
	before := a.incomplete.cut(whole, position, len(steps))
	r := before.edited(func(r *Run) {
		if a.fill(r, steps); a.Lease != 0 && r.Has().covers(a.stage.Writes) {
			r.claimed, r.Returns = r.claimed&^a.stage.Writes, 0
		}
	})
	switch {
	case !steps[0].completes:
		a.incomplete.put(r)
	case a.grouped():
		a.incomplete.put(r)
		a.countMembers(before, -1)
		a.countMembers(r, +1)
		a.completeGroup(a.now, r)
	default:
		a.byKey.remove(r)
		a.complete(a.now, r)
	}
}

// addNew makes a run of each stretch of keys that are alike.
func (a *applying) addNew(steps []step) {
	if len(a.Groups) > 0 {
		slices.SortStableFunc(steps, func(x, y step) int { return strings.Compare(a.group(x.position), a.group(y.position)) })
	}
	for len(steps) > 0 {
		first, count := steps[0], 1
		r := &Run{Index: a.nextIndex, Born: a.now, Group: a.group(first.position), Version: a.version(first.position)}
		for count < len(steps) && steps[count].adds == first.adds && a.group(steps[count].position) == r.Group && a.version(steps[count].position) == r.Version {
			count++
		}
		r.keys, r.columns = newColumn(gather(a.Keys, steps[:count]), keyBytes), make([]column[tensor.Tensor], len(a.Components))
		a.fill(r, steps[:count])
		if g, begun := a.groups.byName[r.Group]; begun && g.index != r.Index {
			r.Index, r.Born = g.index, g.born
			a.interleave(r)
		} else {
			a.enter(r)
		}
		steps = steps[count:]
	}
	a.nextIndex++
}

// interleave puts keys among those of an earlier insert, where no run may span another's key.
func (a *applying) interleave(joining *Run) {
	for _, single := range chunk([]*Run{joining}, 1) {
		if r, position := a.incomplete.find(entryOf(single[0]).Place); r != nil && position < r.len() {
			a.incomplete.put(a.incomplete.cut(r, 0, position))
		}
		a.enter(single[0])
	}
}

func (a *applying) enter(r *Run) {
	a.labelled = a.labelled || r.Group != "" || r.Version != 0
	stays := r.Has() != a.All() || a.grouped()
	// A key that completes at once, and is not remembered, is as new as before.
	if stays || a.Options.DuplicateWindow.AsDuration() > 0 {
		a.recheckInsertsOf(r.Keys())
	}
	if !stays {
		a.complete(a.now, r)
	} else if a.addIncomplete(r); a.grouped() {
		a.completeGroup(a.now, r)
	}
}

func (b *holdings) complete(now time.Duration, r *Run) {
	if r.claimed != 0 || r.Returns != 0 {
		r = r.edited(func(r *Run) { r.claimed, r.Returns = 0, 0 })
	}
	b.ready.put(r)
	if b.Options.DuplicateWindow.AsDuration() > 0 {
		for _, key := range r.Keys() {
			b.recent.remember(key, now, b.Options.DuplicateWindow.AsDuration())
		}
	}
}
