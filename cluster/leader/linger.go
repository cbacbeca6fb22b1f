package leader

import (
	"slices"
	"time"
)

// Callers that were answered together tend to call again together, as the parties of a round do. The
// first to return would each start a commit that the rest then wait behind. So after answering a
// crowd, the committer waits for it as long as it keeps coming. A few callers never wait.
const (
	leastCrowd    = 16
	longestLull   = 2 * time.Millisecond
	longestLinger = 20 * time.Millisecond
)

// crowd is guarded by the committer's lock.
type crowd struct {
	// awaited is how many more writes would make up the crowd.
	awaited   int
	lingering bool
}

// answered expects every party of a round, which cannot go on without the last. Of other callers it
// expects most: waiting for all would keep the batches of a steady flow at their largest size ever.
func (c *crowd) answered(count, largestRound int) {
	switch {
	case count >= leastCrowd:
		c.awaited = max(count*3/4, largestRound)
	case count > 0:
		c.awaited = 0
	}
}

// arrived reports whether the committer should hear of it.
func (c *crowd) arrived(writes int, queuedBytes int64) (wake bool) {
	if c.awaited = max(c.awaited-writes, 0); queuedBytes >= entryBytes/2 {
		c.awaited = 0
	}
	return !c.lingering || c.awaited == 0
}

func (c *committer) linger() {
	awaited := c.beginLingering()
	for start := time.Now(); awaited > 0; {
		select {
		case <-c.wake:
		case <-time.After(longestLull):
		}
		c.mu.Lock()
		if awaited != c.crowd.awaited && time.Since(start) < longestLinger {
			awaited = c.crowd.awaited
		} else {
			awaited = 0
		}
		c.crowd.lingering = awaited > 0
		c.mu.Unlock()
	}
}

func (c *committer) beginLingering() (awaited int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Reads alone do not wait: they never make up the crowd, so each would wait anew.
	writes := func(q queued) bool { return len(q.request.Writes) > 0 }
	if c.crowd.awaited == 0 || c.queuedBytes >= entryBytes/2 || !slices.ContainsFunc(c.queue, writes) {
		return 0
	}
	select {
	case <-c.wake: // from those that are queued already
	default:
	}
	c.crowd.lingering = true
	return c.crowd.awaited
}
