package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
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

// reign is one term of this node's leadership.
type reign struct {
	// The term's own proposer is for whoever holds the seats. Its ctx ends with the term.
	*proposer
	end context.CancelFunc
	// service is the proposer of the termFunc and the chores, which retire ends ahead of the term.
	service *proposer
	retire  context.CancelFunc
	served  chan struct{} // closed when the termFunc is over, and service has proposed its last
}

// Leader returns the leader that this node believes in, if it knows one and its
// address, and a channel that is closed when any of that changes or this node starts to serve. It fills in
// the member's Name, ID, Address and Self.
func (n *Node) Leader() (leader Member, known bool, changed <-chan struct{}) {
	n.leader.mu.Lock()
	defer n.leader.mu.Unlock()
	return n.leader.member, n.leader.member.ID != "", n.leader.changed
}

type leaderView struct {
	refreshing sync.Mutex // keeps an older reading from being set last

	mu      sync.Mutex
	member  Member
	changed chan struct{}
}

func (v *leaderView) set(member Member) (changed bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if member == v.member {
		return false
	}
	close(v.changed)
	v.member, v.changed = member, make(chan struct{})
	return true
}

// announce wakes those who wait for this node to start serving.
func (v *leaderView) announce() {
	v.mu.Lock()
	defer v.mu.Unlock()
	close(v.changed)
	v.changed = make(chan struct{})
}

func (n *Node) leaderID() raft.ServerID {
	if id := n.disk.hearsay.Load(); id != nil {
		return *id
	}
	if r := n.running.Load(); r != nil {
		_, id := r.LeaderWithID()
		return id
	}
	return ""
}

func (n *Node) refreshLeader() {
	n.leader.refreshing.Lock()
	defer n.leader.refreshing.Unlock()
	leader := n.member(n.leaderID())
	if leader.Address == "" || n.ctx.Err() != nil {
		leader = Member{}
	}
	if !n.leader.set(leader) || n.ctx.Err() != nil {
		return
	}
	if leader.ID == "" {
		n.logger.Info("no leader")
	} else {
		n.metrics.leaderChanges.Inc()
		n.logger.Info("new leader", "leader", leader.Name, "address", leader.Address, "term", n.running.Load().CurrentTerm())
	}
}

// followLeadership starts a reign for each term that this node leads. It
// compares terms, so losing and regaining the lead between two looks is seen.
func (n *Node) followLeadership(r *raft.Raft, changed wakeup, serve termFunc) {
	current := &reign{proposer: &proposer{}, end: func() {}, served: make(chan struct{})}
	close(current.served)
	for {
		n.refreshLeader()
		n.wakeDiscovery.signal()
		if term := termLed(r); term != current.term {
			current.end()
			if term != 0 {
				current = n.beginReign(r, term, current, serve)
			}
		}
		select {
		case <-changed:
		case <-n.ctx.Done():
			return
		}
	}
}

func (n *Node) beginReign(r *raft.Raft, term uint64, previous *reign, serve termFunc) *reign {
	whole, end := context.WithCancel(n.ctx)
	ctx, retire := context.WithCancel(whole)
	g := &reign{
		proposer: &proposer{raft: r, term: term, ctx: whole}, end: end,
		service: &proposer{raft: r, term: term, ctx: ctx}, retire: retire, served: make(chan struct{}),
	}
	n.tasks.Go(func() {
		defer close(g.served)
		defer g.service.drain()
		defer retire()
		<-previous.served
		previous.drain()
		if g.barrier(ctx) != nil {
			return
		}
		n.reign.Store(g)
		if err := serve(ctx, g.service); err != nil && ctx.Err() == nil && termLed(r) == term {
			n.stop(fmt.Errorf("leading term %d: %w", term, err))
		}
	})
	return g
}

// lockSeats admits one change of the members or the leader at a time. The
// leader of a new term gets a moment to commit its first entry.
func (n *Node) lockSeats(ctx context.Context) (g *reign, unlock func(), err error) {
	select {
	case n.changingSeats <- struct{}{}:
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	unlock = func() { <-n.changingSeats }
	for r := n.running.Load(); r != nil && termLed(r) != 0 && n.ctx.Err() == nil; {
		if g = n.reign.Load(); g != nil && g.term == termLed(r) {
			return g, unlock, nil
		}
		if !wait.For(ctx, progressPoll) {
			unlock()
			return nil, nil, ctx.Err()
		}
	}
	unlock()
	return nil, nil, ErrNotLeader
}

const progressPoll = 2 * time.Millisecond

// awaitCaughtUp returns the first of the followers to hold the whole log as it
// is now, or "" if none does within an election timeout.
func (n *Node) awaitCaughtUp(ctx context.Context, g *reign, followers ...raft.ServerID) raft.ServerID {
	ctx, cancel := context.WithTimeout(ctx, n.cfg.ElectionTimeout)
	defer cancel()
	for last := g.raft.LastIndex(); g.ctx.Err() == nil; {
		for _, id := range followers {
			if p := n.transport.Progress(id, g.term); p.Reachable && p.Match >= last {
				return id
			}
		}
		if !wait.For(ctx, progressPoll) {
			break
		}
	}
	return ""
}
