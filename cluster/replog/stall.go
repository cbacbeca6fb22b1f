package replog

import (
	"time"

	"github.com/dfnode/dfnode/internal/wait"
)

const (
	// A write counts as hung after so many election timeouts, and no sooner than shortestStall.
	stallTimeouts = 3
	shortestStall = 2 * time.Second
	// stallSteps is how many looks that takes. Looks are counted, not time, so that a pause of the whole
	// process is not blamed on the disk.
	stallSteps = 10
	// slowestByte is what each byte of a write adds to its time: a disk that takes 2 MiB a second is not hung.
	slowestByte = time.Second / (2 << 20)
)

// WatchDisk notices a write that does not end. Raft sends heartbeats beside its writes, so a leader
// with a hung disk would otherwise keep its place for ever, and commit nothing.
//
// While the node stands aside, aside is called again and again. When the write ends, resumed is.
func (l *Log) WatchDisk(aside, resumed func()) {
	limit := max(stallTimeouts*l.cfg.ElectionTimeout, shortestStall)
	for wait.For(l.ctx, limit/stallSteps) {
		written := make(chan struct{})
		go func() {
			l.Dir.Log.AwaitWrites()
			close(written)
		}()
		for looks, waiting := 1, true; waiting; looks++ {
			select {
			case <-written:
				waiting = false
			case <-time.After(limit / stallSteps):
				if waited := time.Duration(looks) * (limit / stallSteps); waited >= allowedWrite(limit, l.Dir.Log.AppendingBytes()) {
					l.noteStall(waited, aside)
				}
			case <-l.ctx.Done():
				return
			}
		}
		if l.stalled.Swap(false) {
			l.logger.Info("the hung write has ended")
			resumed()
		}
	}
}

func allowedWrite(limit time.Duration, bytes int64) time.Duration {
	return limit + (time.Duration(bytes) * slowestByte).Truncate(limit/stallSteps)
}

// standsAside reports whether the node must send no heartbeats. A lone voter has nobody to make way for.
func (l *Log) standsAside() bool { return l.stalled.Load() && len(l.Voters()) > 1 }

// Stalled reports whether a write to the log has hung.
func (l *Log) Stalled() bool { return l.stalled.Load() }

func (l *Log) noteStall(waited time.Duration, aside func()) {
	if !l.stalled.Swap(true) {
		l.logger.Error("a write to the log has hung; this node will not lead until it ends", "for", waited, "directory", l.cfg.DataDir)
	}
	if !l.standsAside() {
		return
	}
	if term := l.term.Load(); term != nil {
		term.StopService()
	}
	aside()
}
