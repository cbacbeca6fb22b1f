package barrier

import (
	"maps"
	"time"

	"github.com/dfnode/dfnode/internal/state/ordered"
)

// keyIndex gives the index and any group of each incomplete key. No snapshot needs it, so it can be a hash map,
// which is several times faster than a tree that copies on write.
type keyIndex struct {
	indexOf map[string]int64
	groupOf map[string]string
	peak    int
}

// rebuildAbove is the size from which a map that has mostly emptied is worth replacing, as maps never shrink.
const rebuildAbove = 1 << 14

func newKeyIndex() keyIndex {
	return keyIndex{indexOf: map[string]int64{}, groupOf: map[string]string{}}
}

func (x *keyIndex) add(r *Run) {
	for _, key := range r.Keys() {
		if x.indexOf[key] = r.Index; r.Group != "" {
			x.groupOf[key] = r.Group
		}
	}
	x.peak = max(x.peak, len(x.indexOf))
}

func (x *keyIndex) remove(r *Run) {
	for _, key := range r.Keys() {
		delete(x.indexOf, key)
		delete(x.groupOf, key)
	}
	if left := len(x.indexOf); x.peak > rebuildAbove && left < x.peak/8 {
		x.indexOf, x.groupOf, x.peak = maps.Collect(maps.All(x.indexOf)), maps.Collect(maps.All(x.groupOf)), left
	}
}

func (b *holdings) addIncomplete(r *Run) {
	b.incomplete.put(r)
	b.byKey.add(r)
	b.countMembers(r, +1)
}

// removeIncomplete frees count keys of a run from a position on, and the rest of their group.
func (b *holdings) removeIncomplete(r *Run, from, count int) (removed []*Run) {
	if b.grouped() {
		removed = b.incomplete.cutGroup(r)
	} else {
		removed = []*Run{b.incomplete.cut(r, from, count)}
	}
	for _, r := range removed {
		b.byKey.remove(r)
		b.countMembers(r, -1)
	}
	return removed
}

func (b *holdings) clearIncomplete() {
	indexed := b.incomplete.byState != nil
	b.incomplete, b.byKey, b.groups = newTuples(), newKeyIndex(), groupTable{byName: map[string]group{}}
	if len(b.Names) > 0 || indexed || b.Options.IncompleteCapacity > 0 {
		b.incomplete.indexStates()
	}
}

// findIncomplete returns the run that holds a key and its position there, or nil.
func (b *holdings) findIncomplete(key string) (*Run, int) {
	if index, found := b.byKey.indexOf[key]; found {
		return b.incomplete.find(Place{index, b.byKey.groupOf[key], key})
	}
	return nil, 0
}

// DeleteKeys drops those of the keys that are incomplete, with their groups, and counts them.
func (b *holdings) DeleteKeys(keys []string) (count int) {
	for _, key := range keys {
		if r, position := b.findIncomplete(key); r != nil {
			count += int(countTuples(b.removeIncomplete(r, position, 1)))
		}
	}
	return count
}

func (b *holdings) nextExpiry() time.Duration {
	if oldest := b.incomplete.oldest(); oldest != nil && b.Options.IncompleteTtl.AsDuration() > 0 {
		return oldest.Born + b.Options.IncompleteTtl.AsDuration()
	}
	return ordered.Never
}

func (b *holdings) expireKeys(now time.Duration) {
	for b.nextExpiry() <= now {
		oldest := b.incomplete.oldest()
		b.expired += countTuples(b.removeIncomplete(oldest, 0, oldest.len()))
	}
}
