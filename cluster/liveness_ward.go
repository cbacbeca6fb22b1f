package cluster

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
	// chargeDelay is how long a charge stays out of the log, since most are answered at once.
	chargeDelay share = 5
)

// ward is what the leader knows of a live task. Times are log time.
type ward struct {
	fsm.LiveTask
	number uint64
	due    time.Duration // as entered in the timers

	heard     time.Duration // its last sign of life
	charge    *charge
	suspected bool // in the log, as of suspectedAt
	evicted   bool // likewise

	suspectedAt time.Duration

	hold      *heartbeat
	holdUntil time.Duration
	vouched   bool // it may be silent during this hold, because gossip watches it

	port      portState
	problem   string // why its port is blocked, once that is sure
	warned    bool   // its latest answer told it of that
	inPool    bool
	checking  bool
	nextCheck time.Duration
}

// charge is a reason, other than silence, to take a task for dead.
type charge struct {
	accuser         cause.Code
	reason          cause.Cause
	since, deadline time.Duration
}

func (w *ward) span(s share) time.Duration { return w.Timeout / 100 * time.Duration(s) }

// deadline is when the task is evicted, unless it shows a sign of life.
func (w *ward) deadline() time.Duration {
	if w.charge != nil {
		return min(w.heard+w.span(evictAfter), w.charge.deadline)
	}
	return w.heard + w.span(evictAfter)
}

// rulingDue is when the task is next to be ruled on. An eviction never shares an entry with the
// suspicion, so a leader that is itself cut off gets no further than to suspect.
func (w *ward) rulingDue() time.Duration {
	switch {
	case w.evicted || w.vouched:
		return ordered.Never
	case w.suspected:
		return max(w.deadline(), w.suspectedAt+1)
	case w.charge != nil:
		return min(w.heard+w.span(suspectAfter), w.charge.since+w.span(chargeDelay))
	}
	return w.heard + w.span(suspectAfter)
}

func (w *ward) releaseDue() time.Duration {
	if w.hold == nil {
		return ordered.Never
	}
	return w.holdUntil
}

func (l *liveness) schedule(w *ward) {
	due := min(w.rulingDue(), w.releaseDue(), w.checkDue())
	l.timers.Move(w.number, w.due, due)
	w.due = due
}

// attend does what is due.
func (l *liveness) attend(w *ward) {
	if w.releaseDue() <= l.now {
		l.summon(w)
	}
	if w.checkDue() <= l.now {
		l.startCheck(w)
	}
	switch {
	case w.rulingDue() > l.now:
	case w.suspected:
		w.evicted = true
		l.rule(w, statepb.Ruling_KIND_EVICT)
	default:
		l.suspect(w)
	}
}

// rule returns the ruling, for its deadline to be set.
func (l *liveness) rule(w *ward, kind statepb.Ruling_Kind) *statepb.Ruling {
	ruling := &statepb.Ruling{Kind: kind, Task: w.Proto()}
	if kind != statepb.Ruling_KIND_CLEAR {
		accuser, reason := cause.ByHeartbeat, cause.Silent.With(w.Timeout)
		if w.charge != nil {
			accuser, reason = w.charge.accuser, w.charge.reason
		}
		ruling.Accuser, ruling.CodedAccuser = accuser.With().Save()
		ruling.Cause, ruling.CodedCause = reason.Save()
	}
	l.rulings = append(l.rulings, ruling)
	return ruling
}

func (l *liveness) suspect(w *ward) {
	w.suspected, w.suspectedAt = true, l.now
	if w.GossipAddress != "" {
		w.nextCheck = l.now
	}
	l.rule(w, statepb.Ruling_KIND_SUSPECT).Deadline = int64(max(w.deadline(), l.now+w.span(handOver)))
}

// accuse gives a task some time to show a sign of life, and asks for one. The charge that ends first stands.
func (l *liveness) accuse(w *ward, grace time.Duration, accuser cause.Code, reason cause.Cause) {
	l.summon(w)
	if w.charge == nil || l.now+grace < w.charge.deadline {
		w.charge = &charge{accuser: accuser, reason: reason, since: l.now, deadline: l.now + grace}
	}
}

// acquit notes a sign of life.
func (l *liveness) acquit(w *ward) {
	w.heard, w.charge = l.now, nil
	if w.suspected {
		w.suspected = false
		l.rule(w, statepb.Ruling_KIND_CLEAR)
	}
}
