package barrier

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/tensor"
)

// Insert gives one component a value for each key. The values may share one buffer with each other,
// but with nothing else.
type Insert struct {
	Component int
	Keys      []string
	Values    []tensor.Tensor
	// SkipDuplicates passes over the keys that would be refused as duplicates, and those completed
	// within the barrier's duplicate window.
	SkipDuplicates bool
}

// plan is what an insert would do to the barrier as it stands.
type plan struct {
	steps   []step
	newKeys int
}

type step struct {
	position int // in the insert
	// Where the key is incomplete; nil if it is new.
	before *Run
	at     int
	// completes says that it gives the key its last component.
	completes bool
}

// Insert applies all of an insert or none. If it must wait for room, an Outcome ends it later.
func (b *Barrier) Insert(now time.Duration, ticket uint64, in Insert, room Room) (skipped int, waits bool, err error) {
	if err := b.checkInsert(in); err != nil {
		return 0, false, err
	}
	p, err := b.plan(in)
	if err == nil {
		err = b.checkRoom(in, p, room)
	}
	if err != nil {
		return 0, false, err
	}
	if b.mustWait(p) {
		b.parkInsert(ticket, &in)
		return 0, true, nil
	}
	return b.apply(now, in, p), false, nil
}

// checkInsert finds what is wrong with an insert whatever the barrier holds.
func (d *Definition) checkInsert(in Insert) error {
	if in.Component < 0 || in.Component >= len(d.Components) {
		return fault.Invalid.Errorf("component %d is out of range: barrier %q has components 0 to %d", in.Component, d.Name, len(d.Components)-1)
	}
	if len(in.Keys) != len(in.Values) {
		return fault.Invalid.Errorf("there are %d keys but %d values", len(in.Keys), len(in.Values))
	}
	spec := d.Components[in.Component]
	for i, key := range in.Keys {
		if len(key) > maxKeyBytes {
			return atPosition(i, fault.Invalid.Errorf("key %.40q has %d bytes, over the key limit of %d", key, len(key), maxKeyBytes))
		}
		if !spec.Matches(in.Values[i]) {
			return atPosition(i, fault.Invalid.Errorf("the value of key %q is %v, but component %d is %v", key, in.Values[i].Spec(), in.Component, spec))
		}
	}
	return nil
}

// atPosition says which of an insert's keys an error is about.
func atPosition(position int, err error) error {
	return fault.WithFact(err, fault.FactPosition, strconv.Itoa(position))
}

// firstUses returns a step for the first use of each key, sorted by key as the tuples will be.
func firstUses(in Insert) ([]step, error) {
	steps := make([]step, len(in.Keys))
	for i := range steps {
		steps[i].position = i
	}
	slices.SortFunc(steps, func(a, b step) int {
		return cmp.Or(strings.Compare(in.Keys[a.position], in.Keys[b.position]), a.position-b.position)
	})
	repeated := len(in.Keys)
	steps = slices.CompactFunc(steps, func(a, b step) bool {
		same := in.Keys[a.position] == in.Keys[b.position]
		if same {
			repeated = min(repeated, max(a.position, b.position))
		}
		return same
	})
	if repeated < len(in.Keys) && !in.SkipDuplicates {
		return nil, atPosition(repeated, fault.DuplicateKey.Errorf("key %q is repeated in the insert", in.Keys[repeated]))
	}
	return steps, nil
}

func (b *Barrier) plan(in Insert) (plan, error) {
	candidates, err := firstUses(in)
	if err != nil {
		return plan{}, err
	}
	if b.cancelled {
		return plan{}, fault.Closed.Errorf("barrier %q is closed and cancelled", b.Name)
	}
	p := plan{steps: candidates[:0]}
	incomplete, offending := b.incomplete.count, step{position: len(in.Keys)}
	var last step
	for _, s := range candidates {
		key := in.Keys[s.position]
		if last.before != nil && last.at+1 < last.before.len() && last.before.Keys()[last.at+1] == key {
			s.before, s.at = last.before, last.at+1
		} else {
			s.before, s.at = b.findIncomplete(key)
		}
		last = s
		if in.SkipDuplicates && b.isDuplicate(key, s.before, in.Component) {
			continue
		}
		if s.position < offending.position && b.refusal(in, s) != nil {
			offending = s
		}
		if s.before == nil {
			p.newKeys++
			s.completes = len(b.Components) == 1
		} else if s.completes = s.before.lacksOnlyOne(); s.completes {
			incomplete--
		}
		p.steps = append(p.steps, s)
	}
	if offending.position < len(in.Keys) {
		return plan{}, atPosition(offending.position, b.refusal(in, offending))
	}
	if incomplete += int64(p.newKeys); incomplete > b.Options.MaxIncomplete && len(b.Components) > 1 {
		return plan{}, fault.Limit.Errorf("barrier %q would have %d incomplete keys, over its max incomplete limit of %d", b.Name, incomplete, b.Options.MaxIncomplete)
	}
	return p, nil
}

// refusal says why a key cannot have its value. That of the first such key in an insert is its error.
func (b *Barrier) refusal(in Insert, s step) error {
	key, size := in.Keys[s.position], int64(len(in.Values[s.position].Bytes()))
	switch {
	case s.before == nil && b.closed:
		return fault.Closed.Errorf("barrier %q is closed, and key %q is new", b.Name, key)
	case s.before == nil:
	case s.before.has(in.Component):
		return fault.DuplicateKey.Errorf("key %q has a value for component %d already", key, in.Component)
	default:
		size += s.before.bytesAt(s.at) - keyBytes(key)
	}
	if size > maxTupleBytes {
		return fault.Limit.Errorf("the tuple of key %q would take %d bytes, over the tuple limit of %d", key, size, maxTupleBytes)
	}
	return nil
}

func (b *Barrier) isDuplicate(key string, before *Run, component int) bool {
	if before != nil {
		return before.has(component)
	}
	_, recent := b.recent.completed.Get(key)
	return recent
}

func (b *Barrier) apply(now time.Duration, in Insert, p plan) (skipped int) {
	request := newColumn(in.Values, valueBytes).weight()
	valuesOf := func(steps []step) column[tensor.Tensor] {
		return newColumn(gather(in.Values, steps), valueBytes).within(request, tensor.Tensor.Clone)
	}
	fresh := make([]step, 0, p.newKeys)
	for steps := p.steps; len(steps) > 0; {
		count := 1
		if first := steps[0]; first.before == nil {
			fresh = append(fresh, first)
		} else {
			for count < len(steps) && steps[count].before == first.before && steps[count].at == first.at+count {
				count++
			}
			b.addTo(now, in.Keys[first.position], in.Component, valuesOf(steps[:count]))
		}
		steps = steps[count:]
	}
	if len(fresh) > 0 {
		r := &Run{Index: b.nextIndex, Born: now, keys: newColumn(gather(in.Keys, fresh), keyBytes), columns: make([]column[tensor.Tensor], len(b.Components))}
		r.columns[in.Component] = valuesOf(fresh)
		b.nextIndex++
		// A key that completes at once, and is not remembered, is as new as before.
		if len(b.Components) > 1 || b.Options.DuplicateWindow.AsDuration() > 0 {
			b.recheckInsertsOf(r.Keys())
		}
		if len(b.Components) > 1 {
			b.addIncomplete(r)
		} else {
			b.complete(now, r)
		}
	}
	return len(in.Keys) - len(p.steps)
}

func gather[T any](items []T, steps []step) []T {
	gathered := make([]T, len(steps))
	for i, s := range steps {
		gathered[i] = items[s.position]
	}
	return gathered
}

// addTo gives values to adjacent incomplete keys, from the one named on.
func (b *Barrier) addTo(now time.Duration, key string, component int, values column[tensor.Tensor]) {
	whole, position := b.findIncomplete(key)
	r := b.incomplete.cut(whole, position, len(values.items)).with(component, values)
	if whole.lacksOnlyOne() {
		b.byKey.remove(r)
		b.complete(now, r)
	} else {
		b.incomplete.put(r)
	}
}

func (b *Barrier) complete(now time.Duration, r *Run) {
	b.ready.put(r)
	if b.Options.DuplicateWindow.AsDuration() > 0 {
		for _, key := range r.Keys() {
			b.recent.remember(key, now, b.Options.DuplicateWindow.AsDuration())
		}
	}
}
