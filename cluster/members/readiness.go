package members

import (
	"context"
	"errors"
	"fmt"

	"github.com/dfnode/dfnode/cluster/replog"
	"github.com/dfnode/dfnode/internal/wait"
)

// CheckVoting says why the cluster cannot count on this node, or nil if it can: it is a voter, its disk
// works, and since it started it has caught up once. A rolling restart must wait for that.
func (p *Peers) CheckVoting(ctx context.Context) error {
	switch {
	case p.log.Stalled():
		return errors.New("a write to its log has hung")
	case !p.log.IsVoter(p.log.ID):
		return errors.New("it is not a voter yet")
	case p.log.Rollback.RolledBack():
		return errors.New("its data directory is an old copy, and it has yet to catch up")
	case p.caughtUp.Load():
		return nil
	}
	leader, _, _ := p.Leader()
	answer, err := p.describe(ctx, leader.Address)
	if err != nil {
		return errors.New("the leader has not said how far the log reaches")
	}
	for p.log.State.Index() < answer.GetAppliedIndex() {
		if !wait.For(ctx, replog.ProgressPoll) {
			return fmt.Errorf("it is catching up, at index %d of %d", p.log.State.Index(), answer.GetAppliedIndex())
		}
	}
	p.caughtUp.Store(true)
	return nil
}
