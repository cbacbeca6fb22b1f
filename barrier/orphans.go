package barrier

import (
	"time"

	"github.com/dfnode/dfnode/internal/ordered"
)

func (b *Barrier) putIncomplete(t *Tuple) {
	b.incomplete.Set(t.Key, t)
	b.byAge.put(t)
}

func (b *Barrier) dropIncomplete(t *Tuple) {
	b.incomplete.Delete(t.Key)
	b.byAge.remove(t)
}

// DeleteKeys drops those of the keys that are incomplete, and counts them.
func (b *Barrier) DeleteKeys(keys []string) (count int) {
	for _, key := range keys {
		if t, found := b.incomplete.Get(key); found {
			b.dropIncomplete(t)
			count++
		}
	}
	return count
}

func (b *Barrier) nextExpiry() time.Duration {
	if oldest, found := b.byAge.Min(); found && b.IncompleteTTL > 0 {
		return oldest.Born + b.IncompleteTTL
	}
	return ordered.Never
}

func (b *Barrier) expireKeys(now time.Duration) {
	for b.nextExpiry() <= now {
		oldest, _ := b.byAge.Min()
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
