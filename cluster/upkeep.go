package cluster

import (
	"context"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/statepb"
	"github.com/dfnode/dfnode/internal/wait"
)

// keepUp does a leader's chores. One that fails is tried again, by this leader or the next.
func (n *Node) keepUp() {
	for wait.For(n.ctx, min(n.cfg.ElectionTimeout, n.cfg.AuditInterval)) {
		g, err := n.serving()
		if err != nil {
			continue
		}
		for _, chore := range []func(*reign) error{n.raiseLevel, n.beginAudit, n.leaveLeadIfOutvoted} {
			if err := chore(g); err != nil {
				n.logger.Debug("a leader's chore is postponed", "error", err)
			}
		}
	}
}

// serving returns the term that this node leads and has not retired from.
func (n *Node) serving() (*reign, error) {
	if g := n.reign.Load(); g != nil && g.serves() {
		return g, nil
	}
	return nil, ErrNotLeader
}

func (g *reign) serves() bool {
	select {
	case <-g.served:
		return false
	default:
		return termLed(g.raft) == g.term
	}
}

// control commits a command about the state as a whole. Refusal is the state machine's answer; after err,
// the command may still be committed.
func (g *reign) control(command *statepb.Control) (refusal, err error) {
	data, err := fsm.Encode(&statepb.Entry{Control: command})
	if err != nil {
		return nil, err
	}
	var future raft.ApplyFuture
	if err := awaitFuture(g.ctx, func() raft.Future { future = g.raft.Apply(data, 0); return future }); err != nil {
		return nil, err
	}
	result, applied := future.Response().(*fsm.Result)
	if !applied {
		return nil, fmt.Errorf("the entry was not applied: %v", future.Response())
	}
	return result.Refusal, nil
}

// describeOthers returns the answers of the other members.
func (n *Node) describeOthers(ctx context.Context) (others []*description) {
	var addresses []string
	for _, server := range n.servers() {
		if server.ID != n.id {
			addresses = append(addresses, n.book.lookup(server.ID).Client)
		}
	}
	seen := map[raft.ServerID]bool{n.id: true}
	for _, d := range n.describeAll(ctx, addresses, func(*description) {}) {
		id := raft.ServerID(d.GetNode().GetId())
		if _, isMember := n.server(id); isMember && !seen[id] {
			others, seen[id] = append(others, d), true
		}
	}
	return others
}
