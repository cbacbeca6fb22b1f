package leader

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dfnode/dfnode/fsm"
)

const (
	// presenceInterval is how often the callers that only ping are written to the log.
	presenceInterval = 500 * time.Millisecond
	// signPatience is how long a caller that owes a sign of life may hold up those behind it. It counts from
	// when the caller was last heard, so callers that died together cost it once. It outlasts a change of node.
	signPatience = 2 * time.Second
	// contactTTL outlasts the waits of a silent caller.
	contactTTL = 10 * time.Second
)

// presence is what a leader has heard from callers in its term, in log time. It passes over no caller that has
// yet to reach it, so a change of leader costs no wait its place.
type presence struct {
	mu       sync.Mutex
	now      time.Duration
	heardAt  map[uint64]time.Duration
	debts    map[uint64]*debt
	unlogged map[uint64]struct{} // callers whose pings are not yet in the log

	lastLogged, lastPruned time.Duration
}

// debt is a sign of life that a caller owes.
type debt struct {
	ask   uint64 // the latest
	since time.Duration
	// ruled says that the caller was found silent, and has not been asked since.
	ruled bool
}

func newPresence(now time.Duration) *presence {
	return &presence{now: now, heardAt: map[uint64]time.Duration{}, debts: map[uint64]*debt{}, unlogged: map[uint64]struct{}{}}
}

// connected notes a caller's new stream, on which it is asked anew.
func (p *presence) connected(caller uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.heardAt[caller] = p.now
	delete(p.debts, caller)
}

// hear notes a request. Only a ping is logged: a write shows its own presence, and a caller that only waits pings.
func (p *presence) hear(caller uint64, ping bool, sign uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.heardAt[caller] = p.now; ping {
		p.unlogged[caller] = struct{}{}
	}
	switch d := p.debts[caller]; {
	case d == nil || sign == 0:
	case sign >= d.ask:
		delete(p.debts, caller)
	default:
		d.since = p.now
	}
}

// expect notes an ask, and reports whether its caller has been heard lately.
func (p *presence) expect(ask fsm.Ask) (lately bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	heardAt, known := p.heardAt[ask.Caller]
	if !known {
		return false
	}
	d := p.debts[ask.Caller]
	if d == nil {
		d = &debt{since: p.now}
		p.debts[ask.Caller] = d
	}
	d.ask, d.ruled = max(d.ask, ask.Number), false
	return p.now < heardAt+signPatience
}

// excuse drops the debt of a caller for which the leader signs.
func (p *presence) excuse(caller uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.debts, caller)
}

// review takes the time, and returns the callers to pass over, which the next entry must name.
func (p *presence) review(now time.Duration) (silent []uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.now = now
	for caller, d := range p.debts {
		if !d.ruled && now >= min(d.since, p.heardAt[caller])+signPatience {
			d.ruled, silent = true, append(silent, caller)
		}
	}
	if now-p.lastPruned >= contactTTL {
		p.lastPruned = now
		for caller, heardAt := range p.heardAt {
			if now-heardAt >= contactTTL {
				delete(p.heardAt, caller)
				delete(p.debts, caller)
			}
		}
	}
	return silent
}

// present returns the callers that have pinged, when it is time to log them.
func (p *presence) present(now time.Duration) []uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now-p.lastLogged < presenceInterval {
		return nil
	}
	p.lastLogged = now
	defer clear(p.unlogged)
	return slices.Collect(maps.Keys(p.unlogged))
}
