package cluster

import (
	"fmt"
	"slices"

	"github.com/dfnode/dfnode/internal/statepb"
)

// raiseLevel moves the cluster to the highest format level that every member says it knows. One that is
// silent may come back as it was, so it holds the level down until it is removed.
func (n *Node) raiseLevel(g *reign) error {
	current, common := n.state.Levels()
	if common <= current {
		return nil
	}
	members, others := n.servers(), n.describeOthers(g.ctx)
	for _, other := range others {
		common = min(common, other.GetMaxFormatLevel())
	}
	if common <= current || len(others) < len(members)-1 {
		return nil
	}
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

// objectionToLevel says why a node that knows the levels up to one cannot be a member, if it cannot.
func (n *Node) objectionToLevel(known uint32) string {
	if current, _ := n.state.Levels(); known < current {
		return fmt.Sprintf("this dfnode is too old: the cluster works at format level %d, and it knows only up to %d; upgrade it", current, known)
	}
	return ""
}
