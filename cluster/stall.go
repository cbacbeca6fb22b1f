package cluster

import (
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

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

// diskWatch notices a write that does not end. Raft sends heartbeats beside its writes, so a leader
// with a hung disk would otherwise keep its place for ever, and commit nothing.
type diskWatch struct {
	stalled atomic.Bool
	// hearsay is whom the others follow. A stalled node's Raft learns nothing, but it can still forward.
	hearsay atomic.Pointer[raft.ServerID]
}

func (n *Node) watchDisk() {
	limit := max(stallTimeouts*n.cfg.ElectionTimeout, shortestStall)
	for wait.For(n.ctx, limit/stallSteps) {
		written := make(chan struct{})
		go func() {
			n.dir.Log.AwaitWrites()
			close(written)
		}()
		for looks, waiting := 1, true; waiting; looks++ {
			select {
			case <-written:
				waiting = false
			case <-time.After(limit / stallSteps):
				if waited := time.Duration(looks) * (limit / stallSteps); waited >= allowedWrite(limit, n.dir.Log.AppendingBytes()) {
					n.endureStall(waited)
				}
			case <-n.ctx.Done():
				return
			}
		}
		if n.disk.stalled.Swap(false) {
			n.resumeAfterStall()
		}
	}
}

func allowedWrite(limit time.Duration, bytes int64) time.Duration {
	return limit + (time.Duration(bytes) * slowestByte).Truncate(limit/stallSteps)
}

// standsAside reports whether the node must send no heartbeats. A lone voter has nobody to make way for.
func (n *Node) standsAside() bool { return n.disk.stalled.Load() && len(n.voters()) > 1 }

func (n *Node) endureStall(waited time.Duration) {
	if !n.disk.stalled.Swap(true) {
		n.logger.Error("a write to the log has hung; this node will not lead until it ends", "for", waited, "directory", n.cfg.DataDir)
	}
	if !n.standsAside() {
		return
	}
	if g := n.reign.Load(); g != nil {
		g.retire()
	}
	n.disk.hearsay.CompareAndSwap(nil, new(raft.ServerID))
	n.refreshLeader()
	others := survey{nodes: n.describeOthers(n.ctx)}
	n.disk.hearsay.Store(new(raft.ServerID(others.leaderOf(n.ClusterID()).GetId())))
	n.refreshLeader()
}

func (n *Node) resumeAfterStall() {
	n.logger.Info("the hung write has ended")
	successor := n.disk.hearsay.Swap(nil)
	n.refreshLeader()
	if g := n.reign.Load(); g != nil && successor != nil && *successor == "" && termLed(g.raft) == g.term {
		// Nobody took over, and the term is no longer served, so start another.
		_ = n.transport.Nominate(n.id) // fails only if the node is stopping
	}
}
