package cluster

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

// taskPool is the gossip pool, as liveness uses it.
type taskPool interface {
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
func (l *liveness) gossipWatches(w *ward) bool {
	return w.port == portOpen && w.inPool && l.verdictDelay <= w.span(evictAfter)
}

// vouchedHold is the time between the heartbeats of a task that gossip watches. A verdict does not
// shorten the time that a task has to answer, so it replaces heartbeats only if it comes early enough.
func (l *liveness) vouchedHold(w *ward) time.Duration {
	if l.verdictDelay <= w.span(askWithin) {
		return w.span(gossipHold)
	}
	return w.span(askWithin)
}

// checkDue is when to check a task directly. There is no need while all is well with it.
func (w *ward) checkDue() time.Duration {
	if w.checking || w.evicted || w.port == portOpen && w.inPool && w.hold != nil {
		return ordered.Never
	}
	return w.nextCheck
}

func (w *ward) hastenCheck(now time.Duration) {
	if w.port == portOpen || w.port == portFailing {
		w.nextCheck = now
	}
}

// postponeCheck leaves time for the heartbeat that was just asked for.
func (w *ward) postponeCheck(now time.Duration) {
	if w.port == portOpen && w.inPool {
		w.nextCheck = now + w.span(checkInterval)
	}
}

// beatDespitePort notes that a port which fails is no sign of this task's death.
func (w *ward) beatDespitePort(now time.Duration) {
	if w.port == portFailing {
		w.port, w.nextCheck = portBlocked, now
	}
}

// startCheck also brings a task that passes into the pool. So the pool never hears of an address
// that the leader cannot reach, and a task needs no address of the nodes' gossip.
func (l *liveness) startCheck(w *ward) {
	w.checking, w.nextCheck = true, l.now+w.span(checkInterval)
	go func() {
		ctx, cancel := context.WithTimeout(l.ctx, max(w.span(checkTimeout), time.Second))
		defer cancel()
		err := l.pool.Check(ctx, w.GossipAddress, w.GossipName)
		l.postAbout(w, func() { l.checked(w, err) })
		if err == nil && !l.pool.Has(w.GossipName) && l.joins.Acquire(ctx, 1) == nil {
			_ = l.pool.Join(ctx, w.GossipAddress) // tried again with the next check
			l.joins.Release(1)
		}
		l.postAbout(w, func() { w.checking, w.inPool = false, l.pool.Has(w.GossipName) })
	}()
}

func (l *liveness) postAbout(w *ward, news func()) {
	l.post(func() {
		if l.byNumber[w.number] != nil {
			news()
			l.vouch(w)
			l.schedule(w)
		}
	})
}

func (l *liveness) checked(w *ward, err error) {
	refused := errors.Is(err, gossip.ErrRefused)
	switch {
	case err == nil:
		w.port, w.problem = portOpen, ""
		l.acquit(w)
	case w.port == portBlocked:
		if w.problem = err.Error(); !w.suspected {
			w.nextCheck = l.now + w.span(blockedInterval)
		}
	case w.port == portUnchecked:
		w.port = portBlocked
		if refused {
			l.accuse(w, w.span(handOver), cause.ByCheck, refusalCause(w.GossipAddress, err))
		}
	case refused:
		w.port = portFailing
		l.accuse(w, w.span(refusalGrace), cause.ByCheck, refusalCause(w.GossipAddress, err))
	default:
		w.port = portFailing
		l.summon(w)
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

// gossipChanged hears that the pool has found or lost a member. It never blocks.
func (l *liveness) gossipChanged(name string, alive bool) {
	l.post(func() {
		for _, w := range l.byGossip[name] {
			if !alive && (w.port == portOpen || w.port == portFailing) {
				l.sweepWanted = true
				l.accuse(w, w.span(evictAfter), cause.ByGossip, cause.GossipVerdict.With())
			}
			if w.inPool = alive; !alive {
				w.hastenCheck(l.now)
				l.summon(w)
			}
			l.vouch(w)
			l.schedule(w)
		}
	})
}

// sweep follows a verdict, and asks every task that gossip vouches for to show itself. When many die
// together, few are left to probe, and gossip would take far longer to find them all.
func (l *liveness) sweep() {
	if !l.sweepWanted || l.now < l.nextSweep {
		return
	}
	l.sweepWanted, l.nextSweep = false, l.now+sweepInterval
	var vouched []*ward
	for _, named := range l.byGossip {
		vouched = append(vouched, slices.DeleteFunc(slices.Clone(named), func(w *ward) bool { return !w.vouched })...)
	}
	for _, w := range vouched {
		l.accuse(w, w.span(evictAfter), cause.ByGossip, cause.GossipSweep.With())
		l.schedule(w)
	}
}

func (l *liveness) forgetGossip(w *ward) {
	if others := slices.DeleteFunc(l.byGossip[w.GossipName], func(other *ward) bool { return other == w }); len(others) > 0 {
		l.byGossip[w.GossipName] = others
	} else {
		delete(l.byGossip, w.GossipName)
	}
}
