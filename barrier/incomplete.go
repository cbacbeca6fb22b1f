package barrier

import (
	"maps"
	"time"

	"github.com/dfnode/dfnode/internal/state/ordered"
)

// keyIndex gives the index of each incomplete key. No snapshot needs it, so it can be a hash map,
// which is several times faster than a tree that copies on write.
type keyIndex struct {
	indexOf map[string]int64
	peak    int
}

// rebuildAbove is the size from which a map that has mostly emptied is worth replacing, as maps never shrink.
const rebuildAbove = 1 << 14

func newKeyIndex() keyIndex { return keyIndex{indexOf: map[string]int64{}} }

func (x *keyIndex) add(r *Run) {
	for _, key := range r.Keys() {
		x.indexOf[key] = r.Index
	}
	x.peak = max(x.peak, len(x.indexOf))
}

func (x *keyIndex) remove(r *Run) {
	for _, key := range r.Keys() {
		delete(x.indexOf, key)
	}
	if left := len(x.indexOf); x.peak > rebuildAbove && left < x.peak/8 {
		x.indexOf, x.peak = maps.Collect(maps.All(x.indexOf)), left
	}
}

func (b *Barrier) addIncomplete(r *Run) {
	b.incomplete.put(r)
	b.byKey.add(r)
}

// findIncomplete returns the run that holds a key and its position there, or nil.
func (b *Barrier) findIncomplete(key string) (*Run, int) {
	if index, found := b.byKey.indexOf[key]; found {
		return b.incomplete.find(index, key)
	}
	return nil, 0
}

// DeleteKeys drops those of the keys that are incomplete, and counts them.
func (b *Barrier) DeleteKeys(keys []string) (count int) {
	for _, key := range keys {
		if r, position := b.findIncomplete(key); r != nil {
			b.byKey.remove(b.incomplete.cut(r, position, 1))
			count++
		}
	}
	return count
}

func (b *Barrier) nextExpiry() time.Duration {
	if oldest := b.incomplete.oldest(); oldest != nil && b.Options.IncompleteTtl.AsDuration() > 0 {
		return oldest.Born + b.Options.IncompleteTtl.AsDuration()
	}
	return ordered.Never
}

func (b *Barrier) expireKeys(now time.Duration) {
	for b.nextExpiry() <= now {
		oldest := b.incomplete.oldest()
		b.byKey.remove(b.incomplete.cut(oldest, 0, oldest.len()))
		b.expired += int64(oldest.len())
	}
}
