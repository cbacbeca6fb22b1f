package barrier

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// plan is what an insert would do to the barrier as it stands.
type plan struct {
	steps         []step
	newKeys, late int
	// stage is that of the insert's claim.
	stage Stage
}

type step struct {
	position int // in the insert
	// Where the key is incomplete; nil if it is new.
	before *Run
	at     int
	// It adds some components, and completes says that they are the key's last.
	adds      Set
	completes bool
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

func (b *staged) plan(in Insert) (p plan, err error) {
	candidates, err := firstUses(in)
	if err != nil {
		return plan{}, err
	}
	if b.cancelled {
		return plan{}, fault.Closed.Errorf("barrier %q is closed and cancelled", b.Name)
	}
	if p.steps = candidates[:0]; in.Lease != 0 {
		if p.stage, err = b.checkClaim(in); err != nil {
			return plan{}, err
		}
	}
	offending := step{position: len(in.Keys)}
	var last step
	for _, s := range candidates {
		key := in.Keys[s.position]
		if last.before != nil && last.at+1 < last.before.len() && last.before.Keys()[last.at+1] == key {
			s.before, s.at = last.before, last.at+1
		} else {
			s.before, s.at = b.findIncomplete(key)
		}
		last = s
		if s.adds = b.needed(&in, s); s.adds == 0 {
			continue
		}
		if s.before == nil && in.version(s.position) < b.minVersion {
			p.late++
			continue
		}
		if s.position < offending.position && b.refusal(&in, s) != nil {
			offending = s
		}
		if s.completes = s.adds == b.All() || s.before != nil && s.before.Has()|s.adds == b.All(); s.before == nil {
			p.newKeys++
		}
		p.steps = append(p.steps, s)
	}
	if offending.position < len(in.Keys) {
		return plan{}, atPosition(offending.position, b.refusal(&in, offending))
	}
	return p, b.checkCounts(&in, p)
}

// needed returns the components that are not passed over.
func (b *staged) needed(in *Insert, s step) Set {
	key, given := in.Keys[s.position], in.gives(s.position)
	switch {
	case in.Lease != 0:
		if k, _ := b.claims.held.Get(heldKey{token: in.Lease, key: key}); s.before == nil || s.before.Index != k.index {
			return 0
		}
	case !in.SkipDuplicates:
		return given
	case s.before == nil:
		if _, recent := b.recent.completed.Get(key); recent {
			return 0
		}
		return given
	}
	return given &^ s.before.Has()
}

// refusal says why a key cannot have its values. That of the first such key in an insert is its error.
func (b *staged) refusal(in *Insert, s step) error {
	key, size := in.Keys[s.position], in.bytesAt(s.position, s.adds)
	switch group, version := in.group(s.position), in.version(s.position); {
	case s.before == nil && b.closed:
		return fault.Closed.Errorf("barrier %q is closed, and key %q is new", b.Name, key)
	case s.before == nil && group == "" && b.grouped():
		return fault.Invalid.Errorf("key %q is new and has no group, which each key of barrier %q needs", key, b.Name)
	case s.before == nil:
	case s.before.Has()&s.adds != 0:
		return fault.DuplicateKey.Errorf("key %q has a value for component %s already", key, b.Labels(s.before.Has() & s.adds)[0])
	case group != "" && group != s.before.Group || version != 0 && version != s.before.Version:
		return fault.Invalid.Errorf("key %q came with group %q and version %d, which cannot change", key, s.before.Group, s.before.Version)
	default:
		size += s.before.bytesAt(s.at) - keyBytes(key) - keyBytes(s.before.Group)
	}
	if size > b.tupleLimit() {
		return fault.Limit.Errorf("the tuple of key %q would take %d bytes, over the tuple limit of %d", key, size, b.tupleLimit())
	}
	return nil
}

// checkCounts refuses too many members of a group, or too many incomplete keys.
func (b *staged) checkCounts(in *Insert, p plan) error {
	incomplete, joining := b.incomplete.count+int64(p.newKeys), map[string]int64{}
	for _, s := range p.steps {
		if s.completes && !b.grouped() {
			incomplete--
		}
		if s.before != nil || !b.grouped() {
			continue
		}
		name := in.group(s.position)
		if joining[name]++; joining[name]+b.groups.byName[name].members > b.unit() {
			return atPosition(s.position, fault.Invalid.Errorf("with key %q, group %q would have more than its %d members", in.Keys[s.position], name, b.unit()))
		}
	}
	if incomplete > b.Options.MaxIncomplete {
		return fault.Limit.Errorf("barrier %q would have %d incomplete keys, over its max incomplete limit of %d", b.Name, incomplete, b.Options.MaxIncomplete)
	}
	return nil
}
