package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/dfnode/dfnode/internal/wait"
)

// CheckVoting says why the cluster cannot count on this node, or nil if it can: it is a voter, its disk
// works, and since it started it has caught up once. A rolling restart must wait for that.
func (n *Node) CheckVoting(ctx context.Context) error {
	switch {
	case n.disk.stalled.Load():
		return errors.New("a write to its log has hung")
	case !n.isVoter(n.id):
		return errors.New("it is not a voter yet")
	case n.rollback.rolledBack():
		return errors.New("its data directory is an old copy, and it has yet to catch up")
	case n.caughtUp.Load():
		return nil
	}
	leader, _, _ := n.Leader()
	answer, err := n.describe(ctx, leader.Address)
	if err != nil {
		return errors.New("the leader has not said how far the log reaches")
	}
	for n.state.Index() < answer.GetAppliedIndex() {
		if !wait.For(ctx, progressPoll) {
			return fmt.Errorf("it is catching up, at index %d of %d", n.state.Index(), answer.GetAppliedIndex())
		}
	}
	n.caughtUp.Store(true)
	return nil
}
