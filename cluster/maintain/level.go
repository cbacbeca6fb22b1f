package maintain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/cluster/replog"
	"github.com/dfnode/dfnode/cluster/replog/storage"
	"github.com/dfnode/dfnode/internal/state/statepb"
	"github.com/dfnode/dfnode/internal/testing/faulthook"
)

// RaiseLevel moves the cluster to the highest format level that every member says it knows. One that is
// silent may come back as it was, so it holds the level down until it is removed.
func (m *Maintainer) RaiseLevel(term *replog.Term) error {
	current, common := m.log.State.Levels()
	if common <= current {
		return nil
	}
	members := m.log.Servers()
	known := map[raft.ServerID]uint32{m.log.ID: common}
	for _, other := range m.peers.DescribeOthers(term.Context) {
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
		m.holdback.Store(new(strings.Join(behind, "; ")))
		return nil
	}
	m.holdback.Store(nil)
	locked, unlock, err := m.log.LockChanges(term.Context)
	if err != nil {
		return err
	}
	defer unlock()
	if locked != term || !slices.Equal(members, m.log.Servers()) {
		return nil
	}
	if _, err := control(term, &statepb.Control{Command: &statepb.Control_RaiseLevel{RaiseLevel: common}}); err != nil {
		return err
	}
	m.logger.Info("raised the format level", "level", common)
	return nil
}

// RaiseFirstLevel lets a new cluster serve its first call at the level that its founders know. Later terms
// leave that to Run, since a silent member would hold up their start.
func (m *Maintainer) RaiseFirstLevel() {
	if m.log.State.Index() == 0 {
		if err := m.RaiseLevel(m.log.LatestTerm()); err != nil {
			m.logger.Debug("the format level stays for now", "error", err)
		}
	}
}

// Holdback says which members keep the format level from rising, or is empty.
func (m *Maintainer) Holdback() string { return *cmp.Or(m.holdback.Load(), new("")) }
