package cluster

import (
	"context"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/cluster/peerpb"
	"github.com/dfnode/dfnode/cluster/replog/storage"
)

// admit takes a node as far towards being a voter as it can go now: in as a
// non-voter, and once it has caught up, out with its namesake and up to voter.
// Each call starts from the configuration, so a new leader carries on from any step.
func (n *Node) admit(ctx context.Context, req *peerpb.JoinRequest) (refusal string, err error) {
	g, unlock, err := n.lockSeats(ctx)
	if err != nil {
		return "", err
	}
	defer unlock()
	id := raft.ServerID(req.GetNode().GetId())
	if n.isVoter(id) {
		return "", nil
	}
	_, isMember := n.server(id)
	if refusal = n.objectionTo(ctx, req, isMember); refusal != "" {
		if isMember {
			return refusal, n.removeMember(g, id)
		}
		return refusal, g.barrier(ctx) // a deposed leader may not know the latest members
	}
	n.learn(req.GetNode())
	if !isMember {
		if err := n.addNonvoter(g, id); err != nil {
			return "", err
		}
	}
	if n.awaitCaughtUp(ctx, g, id) == "" {
		return "", nil
	}
	for _, old := range n.namesakes(id) {
		if n.transport.Progress(old.ID, g.term).Reachable {
			return "", nil
		}
		if err := n.removeMember(g, old.ID); err != nil {
			return "", err
		}
	}
	return "", n.changeMembers(g, "promoted a member to voter", id, func() raft.Future {
		return g.raft.AddVoter(id, raft.ServerAddress(id), 0, 0)
	})
}

func (n *Node) objectionTo(ctx context.Context, req *peerpb.JoinRequest, isMember bool) string {
	if refusal := n.objectionToLevel(req.GetMaxFormatLevel()); refusal != "" {
		return refusal
	}
	if req.GetWasVoter() && !isMember {
		return "this node was removed from the cluster, or replaced by another of its name; to add it again, empty its data directory"
	}
	for _, old := range n.namesakes(raft.ServerID(req.GetNode().GetId())) {
		holder := n.member(old.ID)
		if answer, err := n.describe(ctx, holder.Address); err == nil && answer.GetNode().GetId() == holder.ID {
			return fmt.Sprintf("the name %q is taken by the running member at %s", holder.Name, holder.Address)
		}
	}
	return ""
}

func (n *Node) namesakes(id raft.ServerID) (others []raft.Server) {
	for _, server := range n.servers() {
		if server.ID != id && storage.NameOf(string(server.ID)) == storage.NameOf(string(id)) {
			others = append(others, server)
		}
	}
	return others
}

func (n *Node) addNonvoter(g *reign, id raft.ServerID) error {
	// A node wiped again and again must not leave a trail of non-voters.
	for _, old := range n.namesakes(id) {
		if old.Suffrage != raft.Voter {
			if err := n.removeMember(g, old.ID); err != nil {
				return err
			}
		}
	}
	return n.changeMembers(g, "added a non-voter", id, func() raft.Future {
		return g.raft.AddNonvoter(id, raft.ServerAddress(id), 0, 0)
	})
}

func (n *Node) removeMember(g *reign, id raft.ServerID) error {
	return n.changeMembers(g, "removed a member", id, func() raft.Future { return g.raft.RemoveServer(id, 0, 0) })
}

// changeMembers waits for the outcome even if the caller has gone, so that the next change sees it.
func (n *Node) changeMembers(g *reign, event string, id raft.ServerID, change func() raft.Future) error {
	if err := awaitFuture(g.ctx, func() raft.Future { return g.propose(change) }); err != nil {
		return err
	}
	n.logger.Info(event, "peer", id)
	n.wakeDiscovery.signal()
	return nil
}
