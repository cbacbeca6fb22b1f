package liveness

import (
	"time"

	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/ordered"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

// share is a time, as a percentage of a job's liveness timeout.
type share time.Duration

const (
	// beatInterval is the time between the heartbeats of a task that gossip does not watch.
	beatInterval share = 10
	// A task without a sign of life is suspected in the log, and later evicted. The rest of the timeout
	// is for telling the survivors.
	suspectAfter share = 30
	evictAfter   share = 80
	// handOver is the least time that a suspect has to reach the next leader.
	handOver share = 40
	// askWithin is how soon a task that has fallen silent must be asked for a heartbeat, to be evicted
	// within the timeout.
	askWithin share = 25
	// gossipHold is the time between heartbeats where gossip is that quick. They are a backstop.
	gossipHold share = 300
	// evidenceDelay is how long evidence stays out of the log, since most is answered at once.
	evidenceDelay share = 5
)

// tracked is what the leader knows of a live task. Times are log time.
type tracked struct {
	fsm.LiveTask
	number uint64
	due    time.Duration // as entered in the timers

	heard     time.Duration // its last sign of life
	evidence  *evidence
	suspected bool // in the log, as of suspectedAt
	evicted   bool // likewise

	suspectedAt time.Duration

	hold      *heartbeat
	holdUntil time.Duration
	onGossip  bool // it may be silent during this hold, because gossip watches it

	port      portState
	problem   string // why its port is blocked, once that is sure
	warned    bool   // its latest answer told it of that
	inPool    bool
	checking  bool
	nextCheck time.Duration
}

// evidence is a reason, other than silence, to take a task for dead.
type evidence struct {
	accuser         cause.Code
	reason          cause.Cause
	since, deadline time.Duration
}

func (t *tracked) span(s share) time.Duration { return t.Timeout / 100 * time.Duration(s) }

// deadline is when the task is evicted, unless it shows a sign of life.
func (t *tracked) deadline() time.Duration {
	if t.evidence != nil {
		return min(t.heard+t.span(evictAfter), t.evidence.deadline)
	}
	return t.heard + t.span(evictAfter)
}

// rulingDue is when the task is next to be ruled on. An eviction never shares an entry with the
// suspicion, so a leader that is itself cut off gets no further than to suspect.
func (t *tracked) rulingDue() time.Duration {
	switch {
	case t.evicted || t.onGossip:
		return ordered.Never
	case t.suspected:
		return max(t.deadline(), t.suspectedAt+1)
	case t.evidence != nil:
		return min(t.heard+t.span(suspectAfter), t.evidence.since+t.span(evidenceDelay))
	}
	return t.heard + t.span(suspectAfter)
}

func (t *tracked) releaseDue() time.Duration {
	if t.hold == nil {
		return ordered.Never
	}
	return t.holdUntil
}

func (l *Tracker) schedule(t *tracked) {
	due := min(t.rulingDue(), t.releaseDue(), t.checkDue())
	l.timers.Move(t.number, t.due, due)
	t.due = due
}

// runDue does what is due.
func (l *Tracker) runDue(t *tracked) {
	if t.releaseDue() <= l.now {
		l.requestHeartbeat(t)
	}
	if t.checkDue() <= l.now {
		l.startCheck(t)
	}
	switch {
	case t.rulingDue() > l.now:
	case t.suspected:
		t.evicted = true
		l.rule(t, statepb.Ruling_KIND_EVICT)
	default:
		l.suspect(t)
	}
}

// rule returns the ruling, for its deadline to be set.
func (l *Tracker) rule(t *tracked, kind statepb.Ruling_Kind) *statepb.Ruling {
	ruling := &statepb.Ruling{Kind: kind, Task: t.Proto()}
	if kind != statepb.Ruling_KIND_CLEAR {
		accuser, reason := cause.ByHeartbeat, cause.Silent.With(t.Timeout)
		if t.evidence != nil {
			accuser, reason = t.evidence.accuser, t.evidence.reason
		}
		ruling.Accuser, ruling.CodedAccuser = accuser.With().Save()
		ruling.Cause, ruling.CodedCause = reason.Save()
	}
	l.rulings = append(l.rulings, ruling)
	return ruling
}

func (l *Tracker) suspect(t *tracked) {
	t.suspected, t.suspectedAt = true, l.now
	if t.GossipAddress != "" {
		t.nextCheck = l.now
	}
	l.rule(t, statepb.Ruling_KIND_SUSPECT).Deadline = int64(max(t.deadline(), l.now+t.span(handOver)))
}

// addEvidence gives a task some time to show a sign of life, and asks for one. The evidence that ends first stands.
func (l *Tracker) addEvidence(t *tracked, grace time.Duration, accuser cause.Code, reason cause.Cause) {
	l.requestHeartbeat(t)
	if t.evidence == nil || l.now+grace < t.evidence.deadline {
		t.evidence = &evidence{accuser: accuser, reason: reason, since: l.now, deadline: l.now + grace}
	}
}

// markAlive notes a sign of life.
func (l *Tracker) markAlive(t *tracked) {
	t.heard, t.evidence = l.now, nil
	if t.suspected {
		t.suspected = false
		l.rule(t, statepb.Ruling_KIND_CLEAR)
	}
}
