package replog

import (
	"log/slog"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/cluster/peerpb"
	"github.com/dfnode/dfnode/cluster/replog/storage"
	"github.com/dfnode/dfnode/internal/testing/faulthook"
)

// yieldTimeouts is for how many election timeouts a node that has restarted waits for a voter with a better
// log to be elected. It may be cut off from the rest, and a majority that merely restarted must still elect.
const yieldTimeouts = 10

// RollbackCheck keeps a node that was started from an old copy of its data directory from outvoting the
// truth. No node can tell that by itself, so from each start until it has caught up with a leader:
//   - It exchanges votes only with peers that have said what they last saw of it.
//   - If one saw a start or progress that the directory lacks, it neither votes nor stands, across restarts too.
//   - Otherwise it supports no log that is behind that of a voter in reach. A peer that crashed may have
//     forgotten the last acknowledgements, but it still has the entries.
type RollbackCheck struct {
	id       raft.ServerID
	log      *storage.Log
	logger   *slog.Logger
	patience time.Duration
	// Surveyed is closed once every known peer has had its chance to answer.
	Surveyed     chan struct{}
	markSurveyed func()

	judging sync.Mutex // orders the changes to the record of starts; taken before mu

	mu      sync.Mutex
	settled bool // it has caught up since it started
	heard   map[raft.ServerID]bool
	seenAt  storage.Position // the furthest progress that a peer has seen
	target  storage.Position // where a leader's log ended, at some time since the start
	voters  map[raft.ServerID]electable
}

// electable is the log of a voter in reach that could be elected, and since when it has ended there.
type electable struct {
	last  storage.Position
	since time.Time
}

// newRollbackCheck records the start, before any peer can hear of it.
func newRollbackCheck(dir *storage.Dir, electionTimeout time.Duration, logger *slog.Logger) (*RollbackCheck, error) {
	c := &RollbackCheck{
		id: raft.ServerID(dir.Identity().ID), log: dir.Log, logger: logger, patience: yieldTimeouts * electionTimeout,
		Surveyed: make(chan struct{}), settled: dir.Created, heard: map[raft.ServerID]bool{},
	}
	if c.markSurveyed = sync.OnceFunc(func() { close(c.Surveyed) }); c.settled {
		c.markSurveyed()
	}
	return c, c.log.SetStarts(c.log.Starts().Next())
}

// RolledBack reports whether the directory has proved to be an old copy, and has yet to catch up.
func (c *RollbackCheck) RolledBack() bool { return c.log.Starts().RolledBack }

// IsSettled reports whether the node has caught up since it started.
func (c *RollbackCheck) IsSettled() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.settled
}

// Hear takes in what a peer of the same cluster has seen of this node, which may be nothing.
func (c *RollbackCheck) Hear(peer raft.ServerID, seen *peerpb.Sighting) error {
	if c.IsSettled() {
		return nil
	}
	c.judging.Lock()
	defer c.judging.Unlock()
	starts, start := c.log.Starts(), StartFromPeer(seen.GetStart())
	progress := storage.Position{Term: seen.GetTerm(), Index: seen.GetIndex()}
	if !c.IsSettled() && (starts.Lacks(start) || !starts.RolledBack && c.log.NeverReached(progress)) {
		// Numbering past the lost starts keeps a peer that returns much later from raising them again.
		renumbered := storage.Starts{Forgotten: max(start.Number, starts.Latest().Number), RolledBack: true}
		if err := c.log.SetStarts(renumbered.Next()); err != nil {
			return err
		}
		if !starts.RolledBack {
			c.logger.Warn("the data directory is an old copy: a peer has seen more of this node; it will not vote until it has caught up", "peer", peer)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.heard[peer], c.seenAt = true, c.seenAt.Later(progress)
	return nil
}

// Review takes in the answers of the voters and the leader, this node's among them. A term that the node may
// have forgotten goes to raiseTerm, so that it helps no leader that it had already seen deposed.
func (c *RollbackCheck) Review(answers []*peerpb.DescribeResponse, raiseTerm func(uint64)) error {
	if c.IsSettled() {
		return nil
	}
	term, caughtUp := c.weigh(answers)
	if term > c.log.Progress().Term {
		raiseTerm(term)
	}
	c.markSurveyed()
	if !caughtUp {
		return nil
	}
	return c.settle()
}

func (c *RollbackCheck) weigh(answers []*peerpb.DescribeResponse) (leastTerm uint64, caughtUp bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var latestTerm uint64
	var leaderAt storage.Position
	voters := map[raft.ServerID]electable{}
	for _, d := range answers {
		id, last := raft.ServerID(d.GetNode().GetId()), storage.Position{Term: d.GetLastTerm(), Index: d.GetLastIndex()}
		latestTerm, leastTerm = max(latestTerm, d.GetTerm()), max(leastTerm, last.Term)
		// One deposed while it answered pairs the new term with a log that may never be reached.
		// The first release gives no last term.
		if d.GetLeaderId() == string(id) && (last.Term == d.GetTerm() || last.Term == 0) {
			leaderAt = leaderAt.Later(storage.Position{Term: d.GetTerm(), Index: last.Index})
		}
		if id != c.id && d.GetVoter() && !d.GetRolledBack() && !d.GetDiskStalled() {
			if voters[id] = c.voters[id]; voters[id].last != last {
				voters[id] = electable{last, time.Now()}
			}
		}
	}
	c.voters = voters
	if leaderAt.Term > c.target.Term { // within a term the first will do, and a busy log would outrun any other
		c.target = leaderAt
	}
	caughtUp = c.target.Index > 0 && c.target.Term >= max(latestTerm, c.seenAt.Term) && !c.log.Progress().Before(c.target.Later(c.seenAt))
	return max(leastTerm, c.seenAt.Term), caughtUp
}

func (c *RollbackCheck) settle() error {
	c.judging.Lock()
	defer c.judging.Unlock()
	c.mu.Lock()
	overtaken := c.log.Progress().Before(c.seenAt) // a peer has spoken meanwhile
	c.mu.Unlock()
	if overtaken {
		return nil
	}
	if starts := c.log.Starts(); starts.RolledBack {
		starts.RolledBack = false
		if err := c.log.SetStarts(starts); err != nil {
			return err
		}
		c.logger.Info("caught up after a rollback, and votes again")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settled = true
	return nil
}

// MayStand reports whether the node may vote for itself.
func (c *RollbackCheck) MayStand() bool { return c.MayElect(c.id, c.id, c.log.Last()) }

// MayElect reports whether the node may exchange a vote with a peer, for a candidate whose log ends at last.
func (c *RollbackCheck) MayElect(peer, candidate raft.ServerID, last storage.Position) bool {
	select {
	case <-c.Surveyed:
	default:
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.settled || faulthook.Planted(faulthook.OldCopyVotes) {
		return true
	}
	for id, v := range c.voters {
		if id != candidate && last.Before(v.last) && time.Since(v.since) < c.patience {
			return false
		}
	}
	return (peer == c.id || c.heard[peer]) && !c.RolledBack()
}
