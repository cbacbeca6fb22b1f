package barrier

import (
	"maps"
	"time"

	"github.com/dfnode/dfnode/internal/ordered"
)

// keyIndex finds incomplete keys. No snapshot needs it, so it can be a hash map, which is several
// times faster than a tree that copies on write.
type keyIndex struct {
	tuples map[string]*Tuple
	peak   int
}

// rebuildAbove is the size from which a map that has mostly emptied is worth replacing, as maps never shrink.
const rebuildAbove = 1 << 14

func newKeyIndex() keyIndex { return keyIndex{tuples: map[string]*Tuple{}} }

func (b *Barrier) putIncomplete(t *Tuple) {
	b.incomplete.put(t)
	b.byKey.tuples[t.Key] = t
	b.byKey.peak = max(b.byKey.peak, len(b.byKey.tuples))
}

func (b *Barrier) dropIncomplete(t *Tuple) {
	b.incomplete.remove(t)
	delete(b.byKey.tuples, t.Key)
	if left := len(b.byKey.tuples); b.byKey.peak > rebuildAbove && left < b.byKey.peak/8 {
		b.byKey = keyIndex{tuples: maps.Collect(maps.All(b.byKey.tuples)), peak: left}
	}
}

// DeleteKeys drops those of the keys that are incomplete, and counts them.
func (b *Barrier) DeleteKeys(keys []string) (count int) {
	for _, key := range keys {
		if t := b.byKey.tuples[key]; t != nil {
			b.dropIncomplete(t)
			count++
		}
	}
	return count
}

func (b *Barrier) nextExpiry() time.Duration {
	if oldest, found := b.incomplete.Min(); found && b.IncompleteTTL > 0 {
		return oldest.Born + b.IncompleteTTL
	}
	return ordered.Never
}

func (b *Barrier) expireKeys(now time.Duration) {
	for b.nextExpiry() <= now {
		oldest, _ := b.incomplete.Min()
		b.dropIncomplete(oldest)
		b.expired++
	}
}

func (b *Barrier) rememberCompleted(key string, at time.Duration) {
	if b.DuplicateWindow == 0 {
		return
	}
	end := ordered.Never
	if earlier, known := b.completed.Set(key, at); known {
		end = earlier + b.DuplicateWindow
	} else {
		b.completedBytes += int64(len(key)) + entryOverhead
	}
	b.forgetting.Move(key, end, at+b.DuplicateWindow)
}

func (b *Barrier) forgetCompleted(now time.Duration) {
	for key := range b.forgetting.Due(now) {
		b.completed.Delete(key)
		b.completedBytes -= int64(len(key)) + entryOverhead
	}
}
