package cluster

import "time"

// Callers that were answered together tend to call again together, as the parties of a round do. The
// first to return would each start a commit that the rest then wait behind. So after answering a
// crowd, the committer waits a moment for most of it. A few callers never wait.
const (
	leastCrowd    = 16
	longestLinger = 3 * time.Millisecond
)

// crowd is guarded by the committer's lock.
type crowd struct {
	// awaited is how many more writes would be most of those last answered.
	awaited   int
	lingering bool
}

func (c *crowd) answered(count int) {
	switch {
	case count >= leastCrowd:
		c.awaited = count * 3 / 4
	case count > 0:
		c.awaited = 0
	}
}

// arrived reports whether the committer should hear of it.
func (c *crowd) arrived(writes int) (wake bool) {
	c.awaited = max(c.awaited-writes, 0)
	return !c.lingering || c.awaited == 0
}

func (c *committer) linger() {
	c.mu.Lock()
	worthwhile := c.crowd.awaited > 0 && len(c.queue) > 0 && c.queuedBytes < entryBytes/2
	if c.crowd.lingering = worthwhile; worthwhile {
		select {
		case <-c.wake: // from those that are queued already
		default:
		}
	}
	c.mu.Unlock()
	if !worthwhile {
		return
	}
	select {
	case <-c.wake:
	case <-time.After(longestLinger):
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.crowd.lingering = false
}
