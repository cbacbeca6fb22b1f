package barrier

import (
	"slices"
	"time"

	"github.com/dfnode/dfnode/internal/fault"
	"github.com/dfnode/dfnode/tensor"
)

// Insert gives one component a value for each key.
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
	position int    // in the insert
	before   *Tuple // nil for a new key
}

// Insert applies all of an insert or none. If it must wait for room, an Outcome ends it later.
func (b *Barrier) Insert(now time.Duration, ticket uint64, in Insert) (skipped int, waits bool, err error) {
	if err := b.checkInsert(in); err != nil {
		return 0, false, err
	}
	p, err := b.plan(in)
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
func (b *Barrier) checkInsert(in Insert) error {
	if in.Component < 0 || in.Component >= len(b.Components) {
		return fault.Invalid.Errorf("component %d is out of range: barrier %q has components 0 to %d", in.Component, b.Name, len(b.Components)-1)
	}
	if len(in.Keys) != len(in.Values) {
		return fault.Invalid.Errorf("there are %d keys but %d values", len(in.Keys), len(in.Values))
	}
	spec := b.Components[in.Component]
	for i, key := range in.Keys {
		if len(key) > maxKeyBytes {
			return fault.Invalid.Errorf("key %.40q has %d bytes, over the key limit of %d", key, len(key), maxKeyBytes)
		}
		if !spec.Matches(in.Values[i]) {
			return fault.Invalid.Errorf("the value of key %q is %v, but component %d is %v", key, in.Values[i].Spec(), in.Component, spec)
		}
	}
	return nil
}

// firstUses returns the positions at which keys appear for the first time.
func firstUses(in Insert) ([]step, error) {
	steps := make([]step, 0, len(in.Keys))
	seen := make(map[string]struct{}, len(in.Keys))
	for i, key := range in.Keys {
		if seen[key] = struct{}{}; len(seen) > len(steps) {
			steps = append(steps, step{position: i})
		} else if !in.SkipDuplicates {
			return nil, fault.DuplicateKey.Errorf("key %q is repeated in the insert", key)
		}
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
	growth := 0 // of the incomplete keys
	for _, s := range candidates {
		key := in.Keys[s.position]
		s.before, _ = b.incomplete.Get(key)
		size, missing := int64(len(key)), len(b.Components)
		switch {
		case in.SkipDuplicates && b.isDuplicate(key, s.before, in.Component):
			continue
		case s.before == nil && b.closed:
			return plan{}, fault.Closed.Errorf("barrier %q is closed, and key %q is new", b.Name, key)
		case s.before == nil:
			p.newKeys++
			growth++
		case s.before.Has(in.Component):
			return plan{}, fault.DuplicateKey.Errorf("key %q has a value for component %d already", key, in.Component)
		default:
			size, missing = s.before.Bytes, s.before.missing()
		}
		if size += int64(len(in.Values[s.position].Bytes())); size > maxTupleBytes+int64(len(key)) {
			return plan{}, fault.Limit.Errorf("the tuple of key %q would take %d bytes, over the tuple limit of %d", key, size, maxTupleBytes)
		}
		if missing == 1 {
			growth--
		}
		p.steps = append(p.steps, s)
	}
	if total := int64(b.incomplete.Len() + growth); total > b.MaxIncomplete {
		return plan{}, fault.Limit.Errorf("barrier %q would have %d incomplete keys, over its max incomplete limit of %d", b.Name, total, b.MaxIncomplete)
	}
	return p, nil
}

func (b *Barrier) isDuplicate(key string, before *Tuple, component int) bool {
	if before != nil {
		return before.Has(component)
	}
	_, recent := b.completed.Get(key)
	return recent
}

func (b *Barrier) apply(now time.Duration, in Insert, p plan) (skipped int) {
	for _, s := range p.steps {
		var t Tuple
		if s.before != nil {
			t = *s.before
			t.Values = slices.Clone(t.Values)
		} else {
			key := in.Keys[s.position]
			t = Tuple{Key: key, Index: b.nextIndex, Born: now, Values: make([]tensor.Tensor, len(b.Components)), Bytes: int64(len(key))}
			b.recheckInsertsOf(key)
		}
		// A copy, or one orphan would keep its whole request alive.
		t.Values[in.Component] = in.Values[s.position].Clone()
		t.Bytes += int64(len(t.Values[in.Component].Bytes()))
		if t.missing() > 0 {
			b.putIncomplete(&t)
			continue
		}
		if s.before != nil {
			b.dropIncomplete(s.before)
		}
		b.ready.put(&t)
		b.rememberCompleted(t.Key, now)
	}
	if p.newKeys > 0 {
		b.nextIndex++
	}
	return len(in.Keys) - len(p.steps)
}
