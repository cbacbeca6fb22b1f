// Package leader serves clients for a term: it packs their writes into entries, answers their reads, and
// keeps log time. Nothing here is replicated; clients say it all again to the next leader.
package leader

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/dfnode/dfnode/cluster/liveness"
	"github.com/dfnode/dfnode/cluster/memory"
	"github.com/dfnode/dfnode/cluster/replog"
	"github.com/dfnode/dfnode/fsm"
)

// Service serves clients in each term that the node leads.
type Service struct {
	Machine *fsm.Machine
	Budget  memory.Budget
	// Holdback says which members keep the format level from rising.
	Holdback func() string

	// Commits observes the seconds that each entry took, and Releases those that released waiting calls.
	Commits, Releases prometheus.Observer
	FailedProposals   prometheus.Counter
	// Refusals counts those at a limit that the state machine does not see.
	Refusals atomic.Uint64

	committer atomic.Pointer[committer] // of the latest term
}

// Serve serves one term, and calls ready once sessions can be opened. It does not wait for a commit that is
// stuck, so sessions end with the term. A committer that outlasts it can propose nothing more.
func (s *Service) Serve(ctx context.Context, log *replog.Proposer, pool liveness.Pool, ready func()) error {
	ctx, end := context.WithCancel(ctx)
	defer end()
	c := newCommitter(ctx, s, log, pool)
	s.Machine.Count(true)
	defer s.Machine.Count(false)
	s.committer.Store(c)
	ready()
	stopped := make(chan error, 1)
	go func() {
		err := c.run()
		if err != nil && !errors.Is(err, replog.ErrNotLeader) { // else it was never proposed
			s.FailedProposals.Inc()
		}
		stopped <- err
	}()
	select {
	case err := <-stopped:
		return err
	case <-ctx.Done():
		return nil
	}
}

// serving returns nil between terms.
func (s *Service) serving() *committer {
	if c := s.committer.Load(); c != nil && c.ctx.Err() == nil {
		return c
	}
	return nil
}

// OpenSession returns a session that lasts until ctx or the term ends, if this node serves as leader.
func (s *Service) OpenSession(ctx context.Context, principal string) (*Session, bool) {
	if c := s.serving(); c != nil {
		return c.open(ctx, principal), true
	}
	return nil, false
}

// GossipChanged hears that the pool has found or lost a task. It never blocks.
func (s *Service) GossipChanged(name string, alive bool) {
	if c := s.serving(); c != nil {
		c.tasks.GossipChanged(name, alive)
	}
}

// Backlog is the size of the requests that wait for a place in an entry.
func (s *Service) Backlog() int64 {
	if c := s.serving(); c != nil {
		return c.backlog()
	}
	return 0
}

// observe notes an entry whose replies are on their way.
func (s *Service) observe(proposed time.Time, result *fsm.Result) {
	seconds := time.Since(proposed).Seconds()
	if s.Commits.Observe(seconds); result.Released {
		s.Releases.Observe(seconds)
	}
}
