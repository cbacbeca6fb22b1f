package graph

import (
	"time"

	"github.com/tidwall/btree"

	"github.com/dfnode/dfnode/internal/state/ordered"
)

// claim is a started node.
type claim struct {
	Claimant
	token           uint64
	since, deadline time.Duration
}

// claimTable holds the started nodes, and the attempts of those that may yet run.
type claimTable struct {
	claims      btree.Map[int32, claim]
	claimTimers ordered.Timers[int32]
	claimsOf    ordered.Pairs[string, int32] // by task
	attempts    btree.Map[int32, int32]      // those spent
	claimBytes  int64
}

func (t *claimTable) copyClaims() claimTable {
	return claimTable{*t.claims.Copy(), t.claimTimers.Copy(), t.claimsOf.Copy(), *t.attempts.Copy(), t.claimBytes}
}

// attempt returns the number of a node's present claim, or its next.
func (t *claimTable) attempt(node int32) int64 {
	spent, _ := t.attempts.Get(node)
	return int64(spent) + 1
}

func (t *claimTable) hold(node int32, c claim) {
	t.claims.Set(node, c)
	t.claimTimers.Move(node, ordered.Never, c.deadline)
	if t.claimBytes += c.size(); c.Task != "" {
		t.claimsOf.Add(c.Task, node)
	}
}

func (t *claimTable) release(node int32) claim {
	c, _ := t.claims.Delete(node)
	t.claimTimers.Move(node, c.deadline, ordered.Never)
	if t.claimBytes -= c.size(); c.Task != "" {
		t.claimsOf.Remove(c.Task, node)
	}
	return c
}
