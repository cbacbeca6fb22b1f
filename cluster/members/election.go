package members

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/cluster/replog"
	"github.com/dfnode/dfnode/cluster/replog/raftnet"
	"github.com/dfnode/dfnode/cluster/replog/storage"
)

const (
	// watchSteps is how often in an election timeout a follower checks that it is itself running.
	watchSteps = 10
	// firstPoll is the pause before asking the other voters again. It doubles, up to a step.
	firstPoll = time.Millisecond
)

// election replaces a lost leader sooner than Raft would. Raft's followers look every one to two
// timeouts and refuse votes until they have, so the slower survivor sets the pace.
//
// Here a follower calls itself leaderless when the leader's port refuses, or after exactly one
// timeout of silence. Once a majority says so, the most up to date stands, one time. A node
// that alone is cut off thus disturbs nobody, and votes do not split. Raft's own timers remain for
// whatever this misses, and its rules alone decide the election.
type election struct {
	cfg    Config
	logger *slog.Logger
	log    *replog.Log
	peers  *Peers
}

// WatchLeader holds an election whenever the leader is lost, until the node stops.
func (p *Peers) WatchLeader() {
	select {
	case <-p.log.Started():
		(&election{p.cfg, p.logger, p.log, p}).watch(p.log.Raft())
	case <-p.ctx.Done():
	}
}

func (e *election) watch(r *raft.Raft) {
	step := e.cfg.ElectionTimeout / watchSteps
	excused, poll, stood := time.Now(), firstPoll, false
	var lostAt time.Time
	for {
		if r.State() == raft.Leader {
			excused = time.Now()
		}
		contact := e.log.Transport.LeaderContact()
		wait := min(step, e.log.TimeoutLeft(contact, excused))
		leaderless := wait <= 0
		if leaderless {
			lostAt = cmp.Or(lostAt, time.Now())
			stood = stood || e.standIfBest(r, contact, lostAt, step)
			wait, poll = poll, min(2*poll, step)
		} else {
			poll, stood, lostAt = firstPoll, false, time.Time{}
		}
		due := time.Now().Add(wait)
		select {
		case <-time.After(wait):
		case <-e.log.Transport.Refusals():
		case <-e.peers.ctx.Done():
			return
		}
		if !leaderless && time.Since(due) > step && contact.Refused.Equal(e.log.Transport.LeaderContact().Refused) {
			// This process was stalled, so the leader's messages may just be waiting to be read.
			excused = time.Now()
		}
	}
}

// standIfBest starts an election if a majority is leaderless and no voter in reach is better placed.
// For a step from when this node lost the leader, it also waits for the voters that have yet to.
func (e *election) standIfBest(r *raft.Raft, lost raftnet.Contact, since time.Time, step time.Duration) bool {
	voters := e.log.Voters()
	var addresses []string
	for _, voter := range voters {
		if address := e.peers.book.lookup(voter.ID).Client; voter.ID != lost.Leader && voter.ID != e.log.ID && address != "" {
			addresses = append(addresses, address)
		}
	}
	ctx, cancel := context.WithTimeout(e.peers.ctx, step)
	defer cancel()
	var others []*description
	asked := time.Now()
	for _, d := range e.peers.describeAll(ctx, addresses, func(*description) {}) {
		if id := raft.ServerID(d.GetNode().GetId()); id != e.log.ID && replog.HasServer(voters, id) && !d.GetRolledBack() {
			others = append(others, d)
		}
	}
	patient := time.Since(since) < step
	if patient && time.Since(asked) >= describeTimeout { // one of them is slow, not gone
		return false
	}
	best := isBestCandidate(e.log.ID, e.log.Dir.Log.Last(), others, len(voters), patient)
	heardSince := e.log.Transport.LeaderContact().Heard.After(lost.Heard)
	if !best || !e.log.IsVoter(e.log.ID) || !e.log.Rollback.MayStand() || heardSince || r.State() != raft.Follower {
		return false
	}
	e.logger.Info("standing for election, since most voters have lost the leader")
	return e.log.Transport.Nominate(e.log.ID) == nil
}

// isBestCandidate ranks a leaderless voter among the others that answered. One of those that is not leaderless
// may still be storing the leader's last entries, and would then stand as well.
func isBestCandidate(id raft.ServerID, last storage.Position, others []*description, voters int, patient bool) bool {
	agreed := 1
	for _, d := range others {
		better := cmp.Or(compareLogs(d, last), cmp.Compare(string(id), d.GetNode().GetId())) > 0
		if better || patient && !d.GetLeaderless() {
			return false
		}
		if d.GetLeaderless() {
			agreed++
		}
	}
	return 2*agreed > voters
}

// compareLogs orders another node's log against one that ends at last, as an election would. A node of the
// first release gives no term and ranks by index alone, so the same is done with it, and the two agree.
func compareLogs(d *description, last storage.Position) int {
	return storage.Position{Term: cmp.Or(d.GetLastTerm(), last.Term), Index: d.GetLastIndex()}.Compare(last)
}
