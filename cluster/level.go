package cluster

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/cluster/replog/storage"
	"github.com/dfnode/dfnode/internal/state/statepb"
	"github.com/dfnode/dfnode/internal/testing/faulthook"
)

// raiseLevel moves the cluster to the highest format level that every member says it knows. One that is
// silent may come back as it was, so it holds the level down until it is removed.
func (n *Node) raiseLevel(g *reign) error {
	current, common := n.state.Levels()
	if common <= current {
		return nil
	}
	members := n.servers()
	known := map[raft.ServerID]uint32{n.id: common}
	for _, other := range n.describeOthers(g.ctx) {
		known[raft.ServerID(other.GetNode().GetId())] = other.GetMaxFormatLevel()
	}
	var behind []string
	for _, member := range members {
		level, name := known[member.ID], storage.NameOf(string(member.ID))
		if level == 0 {
			behind = append(behind, fmt.Sprintf("node %q does not answer, and may know no higher level", name))
		} else if level <= current {
			behind = append(behind, fmt.Sprintf("node %q knows no higher level until it is upgraded", name))
		}
		if !faulthook.Planted(faulthook.RaisesLevelEarly) {
			common = min(common, level)
		}
	}
	if common <= current {
		n.holdback.Store(new(strings.Join(behind, "; ")))
		return nil
	}
	n.holdback.Store(nil)
	seat, unlock, err := n.lockSeats(g.ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if seat != g || !slices.Equal(members, n.servers()) {
		return nil
	}
	if _, err := g.control(&statepb.Control{Command: &statepb.Control_RaiseLevel{RaiseLevel: common}}); err != nil {
		return err
	}
	n.logger.Info("raised the format level", "level", common)
	return nil
}

// raiseFirstLevel lets a new cluster serve its first call at the level that its founders know. Later terms
// leave that to keepUp, since a silent member would hold up their start.
func (n *Node) raiseFirstLevel() {
	if n.state.Index() == 0 {
		if err := n.raiseLevel(n.reign.Load()); err != nil {
			n.logger.Debug("the format level stays for now", "error", err)
		}
	}
}

// objectionToLevel says why a node that knows the levels up to one cannot be a member, if it cannot.
func (n *Node) objectionToLevel(known uint32) string {
	if current, _ := n.state.Levels(); known < current {
		return fmt.Sprintf("this dfnode is too old: the cluster works at format level %d, and it knows only up to %d; upgrade it", current, known)
	}
	return ""
}
