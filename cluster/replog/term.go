package cluster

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

// termFunc serves one term as leader, until ctx ends. It starts once every
// earlier entry is applied, runs at most once for a term, and never overlaps
// another. An error stops the node, unless the term was over by then.
type termFunc func(ctx context.Context, log *proposer) error

// Term is one term of this node's leadership.
type Term struct {
	// The term's own proposer is for whoever holds the lock of changes. Its ctx ends with the term.
	*proposer
	end context.CancelFunc
	// service is the proposer of the termFunc and of maintenance, which StopService ends ahead of the term.
	service     *proposer
	StopService context.CancelFunc
	served      chan struct{} // closed when the termFunc is over, and service has proposed its last
}

// followLeadership serves each term that this node leads. It
// compares terms, so losing and regaining the lead between two looks is seen.
func (l *raftLog) followLeadership(r *raft.Raft, changed wait.Wakeup, serve termFunc, leaderChanged func()) {
	current := &Term{proposer: &proposer{}, end: func() {}, served: make(chan struct{})}
	close(current.served)
	for {
		leaderChanged()
		if term := termLed(r); term != current.number {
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

func (l *raftLog) beginTerm(r *raft.Raft, number uint64, previous *Term, serve termFunc) *Term {
	whole, end := context.WithCancel(l.ctx)
	ctx, stopService := context.WithCancel(whole)
	term := &Term{
		proposer: &proposer{raft: r, number: number, context: whole}, end: end,
		service: &proposer{raft: r, number: number, context: ctx}, StopService: stopService, served: make(chan struct{}),
	}
	l.tasks.Go(func() {
		defer close(term.served)
		defer term.service.drain()
		defer stopService()
		<-previous.served
		previous.drain()
		if term.barrier(ctx) != nil {
			return
		}
		l.term.Store(term)
		if err := serve(ctx, term.service); err != nil && ctx.Err() == nil && term.Leads() {
			l.cfg.Stop(fmt.Errorf("leading term %d: %w", number, err))
		}
	})
	return term
}

// lockChanges admits one change of the members or the leader at a time. The
// leader of a new term gets a moment to commit its first entry.
func (l *raftLog) lockChanges(ctx context.Context) (term *Term, unlock func(), err error) {
	select {
	case l.changing <- struct{}{}:
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	unlock = func() { <-l.changing }
	for r := l.running.Load(); r != nil && termLed(r) != 0 && l.ctx.Err() == nil; {
		if term = l.term.Load(); term != nil && term.number == termLed(r) {
			return term, unlock, nil
		}
		if !wait.For(ctx, progressPoll) {
			unlock()
			return nil, nil, ctx.Err()
		}
	}
	unlock()
	return nil, nil, ErrNotLeader
}

// progressPoll is how often to look at what gives no signal, such as how far a follower has come.
const progressPoll = 2 * time.Millisecond

// awaitCaughtUp returns the first of the followers to hold the whole log as it
// is now, or "" if none does within an election timeout.
func (l *raftLog) awaitCaughtUp(ctx context.Context, term *Term, followers ...raft.ServerID) raft.ServerID {
	ctx, cancel := context.WithTimeout(ctx, l.cfg.ElectionTimeout)
	defer cancel()
	for last := term.raft.LastIndex(); term.context.Err() == nil; {
		for _, id := range followers {
			if p := l.transport.Progress(id, term.number); p.Reachable && p.Match >= last {
				return id
			}
		}
		if !wait.For(ctx, progressPoll) {
			break
		}
	}
	return ""
}

// serving returns the term that this node leads and still serves.
func (l *raftLog) serving() (*Term, error) {
	if term := l.term.Load(); term != nil && term.serves() {
		return term, nil
	}
	return nil, ErrNotLeader
}

// serves reports whether the term is led, and its service has not been stopped.
func (term *Term) serves() bool {
	return term.service.context.Err() == nil && termLed(term.raft) == term.number
}

// LedTerm returns the number of the term that this node leads, or zero.
func (l *raftLog) LedTerm() uint64 {
	if r := l.running.Load(); r != nil {
		return termLed(r)
	}
	return 0
}

// LatestTerm returns the latest term that this node began to serve, or nil.
func (l *raftLog) LatestTerm() *Term { return l.term.Load() }
