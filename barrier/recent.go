package barrier

import (
	"time"

	"github.com/tidwall/btree"

	"github.com/dfnode/dfnode/internal/state/ordered"
)

// recentKeys remembers the keys that were completed within the duplicate window.
type recentKeys struct {
	completed btree.Map[string, time.Duration] // when
	ends      ordered.Timers[string]
	bytes     int64
}

func (r *recentKeys) copy() recentKeys {
	return recentKeys{*r.completed.Copy(), r.ends.Copy(), r.bytes}
}

func (r *recentKeys) remember(key string, at, window time.Duration) {
	end := ordered.Never
	if earlier, known := r.completed.Set(key, at); known {
		end = earlier + window
	} else {
		r.bytes += int64(len(key)) + entryOverhead
	}
	r.ends.Move(key, end, at+window)
}

func (r *recentKeys) forget(now time.Duration) {
	for key := range r.ends.Due(now) {
		r.completed.Delete(key)
		r.bytes -= int64(len(key)) + entryOverhead
	}
}
