package cluster

import (
	"context"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/internal/state/statepb"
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

func (g *reign) serves() bool { return g.service.ctx.Err() == nil && termLed(g.raft) == g.term }

// control is commitControl for a term that is still served.
func (g *reign) control(command *statepb.Control) (refusal, err error) {
	return g.service.commitControl(g.ctx, command)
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
