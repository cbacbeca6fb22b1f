package replog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/internal/wait"
)

// ErrNotLeader is returned by calls that only the leader can serve.
var ErrNotLeader = errors.New("this node is not the leader")

// TermFunc serves one term as leader, until ctx ends. It starts once every
// earlier entry is applied, runs at most once for a term, and never overlaps
// another. An error stops the node, unless the term was over by then.
type TermFunc func(ctx context.Context, log *Proposer) error

// Term is one term of this node's leadership.
type Term struct {
	// The term's own proposer is for whoever holds the lock of changes. Its Context ends with the term.
	*Proposer
	end context.CancelFunc
	// Service is the proposer of the TermFunc and of maintenance, which StopService ends ahead of the term.
	Service     *Proposer
	StopService context.CancelFunc
	Served      chan struct{} // closed when the TermFunc is over, and Service has proposed its last
}

// followLeadership serves each term that this node leads. It
// compares terms, so losing and regaining the lead between two looks is seen.
func (l *Log) followLeadership(r *raft.Raft, changed wait.Wakeup, serve TermFunc, leaderChanged func()) {
	current := &Term{Proposer: &Proposer{}, end: func() {}, Served: make(chan struct{})}
	close(current.Served)
	for {
		leaderChanged()
		if term := termLed(r); term != current.Number {
			current.end()
			if term != 0 {
				current = l.beginTerm(r, term, current, serve)
			}
		}
		select {
		case <-changed:
		case <-l.ctx.Done():
			return
		}
	}
}

func (l *Log) beginTerm(r *raft.Raft, number uint64, previous *Term, serve TermFunc) *Term {
	whole, end := context.WithCancel(l.ctx)
	ctx, stopService := context.WithCancel(whole)
	term := &Term{
		Proposer: &Proposer{log: l, raft: r, Number: number, Context: whole}, end: end,
		Service: &Proposer{log: l, raft: r, Number: number, Context: ctx}, StopService: stopService, Served: make(chan struct{}),
	}
	l.tasks.Go(func() {
		defer close(term.Served)
		defer term.Service.drain()
		defer stopService()
		<-previous.Served
		previous.drain()
		if term.Barrier(ctx) != nil {
			return
		}
		l.term.Store(term)
		if err := serve(ctx, term.Service); err != nil && ctx.Err() == nil && term.Leads() {
			l.cfg.Stop(fmt.Errorf("leading term %d: %w", number, err))
		}
	})
	return term
}

// LockChanges admits one change of the members or the leader at a time. The
// leader of a new term gets a moment to commit its first entry.
func (l *Log) LockChanges(ctx context.Context) (term *Term, unlock func(), err error) {
	select {
	case l.changing <- struct{}{}:
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	unlock = func() { <-l.changing }
	for r := l.running.Load(); r != nil && termLed(r) != 0 && l.ctx.Err() == nil; {
		if term = l.term.Load(); term != nil && term.Number == termLed(r) {
			return term, unlock, nil
		}
		if !wait.For(ctx, ProgressPoll) {
			unlock()
			return nil, nil, ctx.Err()
		}
	}
	unlock()
	return nil, nil, ErrNotLeader
}

// ProgressPoll is how often to look at what gives no signal, such as how far a follower has come.
const ProgressPoll = 2 * time.Millisecond

// AwaitCaughtUp returns the first of the followers to hold the whole log as it
// is now, or "" if none does within an election timeout.
func (l *Log) AwaitCaughtUp(ctx context.Context, term *Term, followers ...raft.ServerID) raft.ServerID {
	ctx, cancel := context.WithTimeout(ctx, l.cfg.ElectionTimeout)
	defer cancel()
	for last := term.raft.LastIndex(); term.Context.Err() == nil; {
		for _, id := range followers {
			if p := l.Transport.Progress(id, term.Number); p.Reachable && p.Match >= last {
				return id
			}
		}
		if !wait.For(ctx, ProgressPoll) {
			break
		}
	}
	return ""
}

// Serving returns the term that this node leads and still serves.
func (l *Log) Serving() (*Term, error) {
	if term := l.term.Load(); term != nil && term.Serves() {
		return term, nil
	}
	return nil, ErrNotLeader
}

// Serves reports whether the term is led, and its service has not been stopped.
func (term *Term) Serves() bool {
	return term.Service.Context.Err() == nil && termLed(term.raft) == term.Number
}

// LedTerm returns the number of the term that this node leads, or zero.
func (l *Log) LedTerm() uint64 {
	if r := l.running.Load(); r != nil {
		return termLed(r)
	}
	return 0
}

// LatestTerm returns the latest term that this node began to serve, or nil.
func (l *Log) LatestTerm() *Term { return l.term.Load() }
