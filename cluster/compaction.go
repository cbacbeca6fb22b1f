package cluster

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

// A snapshot is taken early, after a part of SnapshotBytes, if the last one is restInterval old. So
// only bulk traffic makes the log, which bolt maps into memory, grow to the full size.
const (
	earlyDivisor = 16
	restInterval = 2 * time.Second
)

// compact takes a snapshot only when the log since the last one outweighs the
// state, so that snapshots at most double the bytes written.
func (n *Node) compact(r *raft.Raft, applied wakeup) {
	for last := time.Now(); ; {
		select {
		case <-applied:
		case <-n.ctx.Done():
			return
		}
		n.dir.Log.Uncache(n.leastMatch(r, n.state.Index()))
		due := n.cfg.SnapshotBytes
		if time.Since(last) > n.cfg.snapshotRest {
			due /= earlyDivisor
		}
		if n.dir.Log.BytesSinceSnapshot(n.state.Index()) <= max(due, n.state.Size()) {
			continue
		}
		start := time.Now()
		if err := awaitFuture(n.ctx, func() raft.Future { return r.Snapshot() }); err != nil {
			// A failing disk stops the node. The rest passes, such as a change of members under way.
			n.logger.Debug("compaction postponed", "error", err)
			wait.For(n.ctx, n.cfg.ElectionTimeout/10)
			applied.signal()
			continue
		}
		if n.dir.Log.Compact(n.firstNeeded(r, due)) != nil {
			return
		}
		last = time.Now()
		n.logger.Info("took a snapshot", "index", n.dir.Log.SnapshotIndex(), "state_bytes", n.state.Size(),
			"duration", time.Since(start).Round(time.Millisecond))
	}
}

// firstNeeded returns the first entry worth keeping. A follower that receives a
// snapshot needs all that is written meanwhile, or it would need another.
func (n *Node) firstNeeded(r *raft.Raft, due int64) uint64 {
	first := n.dir.Log.TailStart(due / usualTailDivisor)
	limit := n.dir.Log.TailStart(max(n.cfg.SnapshotBytes, n.state.Size()) * longTailFactor)
	return min(first, max(n.leastMatch(r, first), limit))
}

// leastMatch returns how far the log reaches on the slowest follower that answers, or else atMost.
func (n *Node) leastMatch(r *raft.Raft, atMost uint64) uint64 {
	term := termLed(r)
	for _, server := range n.servers() {
		if p := n.transport.Progress(server.ID, term); p.Reachable || p.Installing {
			atMost = min(atMost, p.Match)
		}
	}
	return atMost
}
