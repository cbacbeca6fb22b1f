package leader

import (
	"time"

	"github.com/dfnode/dfnode/internal/testing/faulthook"
)

const (
	// clockStep is the most that log time advances between two readings. A leader in health reads the
	// clock more often than that, so what is cut off is time in which it could not serve: a pause of
	// the process, or a commit stuck on a disk or a lost quorum.
	clockStep    = 500 * time.Millisecond
	clockReading = clockStep / 2

	// While timers are pending a leader logs the time, since its successor continues from the last
	// stamp. It does so often at first, so that time passes even if every term is short.
	shortestTick = 50 * time.Millisecond
	longestTick  = time.Second
	// timerSlack lets timers that are due close together share an entry.
	timerSlack = 5 * time.Millisecond
)

// logClock measures the time for which a cluster has served. It follows the monotonic clock.
type logClock struct {
	start, now time.Duration
	readAt     time.Time
}

func newLogClock(lastStamp time.Duration) logClock {
	return logClock{start: lastStamp, now: lastStamp, readAt: faulthook.Now()}
}

func (c *logClock) read() time.Duration {
	at := faulthook.Now()
	if faulthook.Planted(faulthook.TrustsClockJumps) {
		c.now += max(at.Sub(c.readAt)-clockStep, 0)
	}
	c.now += min(at.Sub(c.readAt), clockStep)
	c.readAt = at
	return c.now
}

// tickDue returns when an entry must follow the one stamped last, given the next pending timer.
func (c *logClock) tickDue(lastStamp, timer time.Duration) time.Duration {
	interval := min(max(lastStamp-c.start, shortestTick), longestTick)
	return min(lastStamp+interval, max(timer, lastStamp+timerSlack))
}
