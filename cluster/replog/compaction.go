package replog

import (
	"time"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/internal/wait"
)

// The log kept behind a snapshot, in proportion to the log between snapshots.
const (
	usualTailDivisor = 4 // for any follower, after a short absence or a change of leader
	longTailFactor   = 4 // at most, for a follower that is catching up
)

// A snapshot is taken early, after a part of SnapshotBytes, if the last one is Config.SnapshotRest old. So
// only bulk traffic makes the log, which bolt maps into memory, grow to the full size.
const earlyDivisor = 16

// compactionPause keeps a train of small entries from waking the compactor at each.
const compactionPause = 5 * time.Millisecond

// Below sideFilesLevel a node may go back to the first release, which reads no side files.
const sideFilesLevel = 2

// compact takes a snapshot only when the log since the last one outweighs the
// state, so that snapshots at most double the bytes written.
func (l *Log) compact(r *raft.Raft, applied wait.Wakeup) {
	for last := time.Now(); wait.For(l.ctx, compactionPause); {
		select {
		case <-applied:
		case <-l.ctx.Done():
			return
		}
		if level, _ := l.State.Levels(); level >= sideFilesLevel {
			if err := l.Dir.AllowSideFiles(); err != nil {
				l.cfg.Stop(err)
				return
			}
		}
		l.Dir.Log.Uncache(l.leastMatch(r, l.State.Index()))
		due := l.cfg.SnapshotBytes
		if time.Since(last) > l.cfg.SnapshotRest {
			due /= earlyDivisor
		}
		if l.Dir.Log.BytesSinceSnapshot(l.State.Index()) <= max(due, l.State.Size()) {
			continue
		}
		start := time.Now()
		if err := awaitFuture(l.ctx, func() raft.Future { return r.Snapshot() }); err != nil {
			// A failing disk stops the node. The rest passes, such as a change of members under way.
			l.logger.Debug("compaction postponed", "error", err)
			wait.For(l.ctx, l.cfg.ElectionTimeout/10)
			applied.Signal()
			continue
		}
		if l.Dir.Log.Compact(l.firstNeeded(r, due)) != nil {
			return
		}
		last = time.Now()
		l.logger.Info("took a snapshot", "index", l.Dir.Log.SnapshotIndex(), "state_bytes", l.State.Size(),
			"duration", time.Since(start).Round(time.Millisecond))
	}
}

// firstNeeded returns the first entry worth keeping. A follower that receives a
// snapshot needs all that is written meanwhile, or it would need another. Raft then asks
// for the term of that snapshot's last entry too, even if it has a later snapshot by then.
func (l *Log) firstNeeded(r *raft.Raft, due int64) uint64 {
	first := min(l.Dir.Log.TailStart(due/usualTailDivisor), l.Dir.Log.SnapshotIndex())
	limit := l.Dir.Log.TailStart(max(l.cfg.SnapshotBytes, l.State.Size()) * longTailFactor)
	return min(first, max(l.leastMatch(r, first), limit))
}

// leastMatch returns how far the log reaches on the slowest follower that answers, or else atMost.
func (l *Log) leastMatch(r *raft.Raft, atMost uint64) uint64 {
	term := termLed(r)
	for _, server := range l.Servers() {
		if p := l.Transport.Progress(server.ID, term); p.Reachable || p.Installing {
			atMost = min(atMost, p.Match)
		}
	}
	return atMost
}
