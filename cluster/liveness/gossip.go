package liveness

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dfnode/dfnode/internal/gossip"
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/ordered"
)

const (
	// checkInterval is the time between the direct checks of a task that is in doubt, and
	// blockedInterval of one that lives behind a blocked port.
	checkInterval   share = 5
	blockedInterval share = 100
	checkTimeout    share = 20
	// refusalGrace is how long a task whose port has begun to refuse has for a heartbeat, which tells a
	// firewall from a death. If the port was never seen open, the task has handOver.
	refusalGrace share = 10

	// sweepInterval is the least time between two sweeps.
	sweepInterval = 2 * time.Second
	maxPoolJoins  = 8
)

// Pool is the gossip pool, as liveness uses it.
type Pool interface {
	Check(ctx context.Context, address, name string) error
	Join(ctx context.Context, address string) error
	Has(name string) bool
	VerdictDelay() time.Duration
}

// portState is what direct checks have shown of a task's gossip port.
type portState int

const (
	portUnchecked portState = iota
	portOpen
	portFailing // it was open, and no heartbeat has come since it failed
	portBlocked
)

// gossipWatches reports whether gossip would notice that a task has fallen silent before its eviction is due.
func (l *Tracker) gossipWatches(t *tracked) bool {
	return t.port == portOpen && t.inPool && l.verdictDelay <= t.span(evictAfter)
}

// holdOnGossip is the time between the heartbeats of a task that gossip watches. A verdict does not
// shorten the time that a task has to answer, so it replaces heartbeats only if it comes early enough.
func (l *Tracker) holdOnGossip(t *tracked) time.Duration {
	if l.verdictDelay <= t.span(askWithin) {
		return t.span(gossipHold)
	}
	return t.span(askWithin)
}

// checkDue is when to check a task directly. There is no need while all is well with it.
func (t *tracked) checkDue() time.Duration {
	if t.checking || t.evicted || t.port == portOpen && t.inPool && t.hold != nil {
		return ordered.Never
	}
	return t.nextCheck
}

func (t *tracked) hastenCheck(now time.Duration) {
	if t.port == portOpen || t.port == portFailing {
		t.nextCheck = now
	}
}

// postponeCheck leaves time for the heartbeat that was just asked for.
func (t *tracked) postponeCheck(now time.Duration) {
	if t.port == portOpen && t.inPool {
		t.nextCheck = now + t.span(checkInterval)
	}
}

// beatDespitePort notes that a port which fails is no sign of this task's death.
func (t *tracked) beatDespitePort(now time.Duration) {
	if t.port == portFailing {
		t.port, t.nextCheck = portBlocked, now
	}
}

// startCheck also brings a task that passes into the pool. So the pool never hears of an address
// that the leader cannot reach, and a task needs no address of the nodes' gossip.
func (l *Tracker) startCheck(t *tracked) {
	t.checking, t.nextCheck = true, l.now+t.span(checkInterval)
	go func() {
		ctx, cancel := context.WithTimeout(l.ctx, max(t.span(checkTimeout), time.Second))
		defer cancel()
		err := l.pool.Check(ctx, t.GossipAddress, t.GossipName)
		l.postAbout(t, func() { l.checked(t, err) })
		if err == nil && !l.pool.Has(t.GossipName) && l.joins.Acquire(ctx, 1) == nil {
			_ = l.pool.Join(ctx, t.GossipAddress) // tried again with the next check
			l.joins.Release(1)
		}
		l.postAbout(t, func() { t.checking, t.inPool = false, l.pool.Has(t.GossipName) })
	}()
}

func (l *Tracker) postAbout(t *tracked, news func()) {
	l.post(func() {
		if l.byNumber[t.number] != nil {
			news()
			l.relyOnGossip(t)
			l.schedule(t)
		}
	})
}

func (l *Tracker) checked(t *tracked, err error) {
	refused := errors.Is(err, gossip.ErrRefused)
	switch {
	case err == nil:
		t.port, t.problem = portOpen, ""
		l.markAlive(t)
	case t.port == portBlocked:
		if t.problem = err.Error(); !t.suspected {
			t.nextCheck = l.now + t.span(blockedInterval)
		}
	case t.port == portUnchecked:
		t.port = portBlocked
		if refused {
			l.addEvidence(t, t.span(handOver), cause.ByCheck, refusalCause(t.GossipAddress, err))
		}
	case refused:
		t.port = portFailing
		l.addEvidence(t, t.span(refusalGrace), cause.ByCheck, refusalCause(t.GossipAddress, err))
	default:
		t.port = portFailing
		l.requestHeartbeat(t)
	}
}

func refusalCause(address string, err error) cause.Cause {
	how := cause.PortClosed
	if errors.Is(err, gossip.ErrHungUp) {
		how = cause.PortHungUp
	} else if errors.Is(err, gossip.ErrOtherProcess) {
		how = cause.PortReused
	}
	return cause.PortGone.With(how.With(address))
}

// GossipChanged hears that the pool has found or lost a member. It never blocks.
func (l *Tracker) GossipChanged(name string, alive bool) {
	l.post(func() {
		for _, t := range l.byGossip[name] {
			if !alive && (t.port == portOpen || t.port == portFailing) {
				l.sweepWanted = true
				l.addEvidence(t, t.span(evictAfter), cause.ByGossip, cause.GossipVerdict.With())
			}
			if t.inPool = alive; !alive {
				t.hastenCheck(l.now)
				l.requestHeartbeat(t)
			}
			l.relyOnGossip(t)
			l.schedule(t)
		}
	})
}

// sweep follows a verdict, and asks every task that gossip watches to show itself. When many die
// together, few are left to probe, and gossip would take far longer to find them all.
func (l *Tracker) sweep() {
	if !l.sweepWanted || l.now < l.nextSweep {
		return
	}
	l.sweepWanted, l.nextSweep = false, l.now+sweepInterval
	var watched []*tracked
	for _, named := range l.byGossip {
		watched = append(watched, slices.DeleteFunc(slices.Clone(named), func(t *tracked) bool { return !t.onGossip })...)
	}
	for _, t := range watched {
		l.addEvidence(t, t.span(evictAfter), cause.ByGossip, cause.GossipSweep.With())
		l.schedule(t)
	}
}

func (l *Tracker) forgetGossip(t *tracked) {
	if others := slices.DeleteFunc(l.byGossip[t.GossipName], func(other *tracked) bool { return other == t }); len(others) > 0 {
		l.byGossip[t.GossipName] = others
	} else {
		delete(l.byGossip, t.GossipName)
	}
}
