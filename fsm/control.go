package fsm

import (
	"fmt"

	"github.com/dfnode/dfnode/internal/statepb"
)

// latestLevel is the highest format level that this release knows. A level is added whenever an entry would be
// applied differently, and rules that it brings must look at the state's level first. A cluster starts at
// level 1, and its leader raises it once every member knows a higher one.
const latestLevel = 1

func (m *machine) Levels() (current, known uint32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state.level(), m.maxLevel
}

func (s *state) level() uint32 { return s.levelRaises + 1 }

func (m *machine) checkLevel(level uint32) error {
	if level > m.maxLevel {
		return fmt.Errorf("this dfnode is too old: the cluster works at format level %d, and it knows only up to %d; upgrade it", level, m.maxLevel)
	}
	return nil
}

// control applies a command about the state as a whole. No time passes and no call is answered, so the
// leader may propose one beside its group commit.
func (m *machine) control(index, term uint64, command *statepb.Control) (*Result, error) {
	if err := m.checkLevel(command.GetRaiseLevel()); err != nil {
		return nil, err
	}
	result := &Result{}
	var restored *state
	if restore := command.GetRestore(); restore != nil {
		// This takes as long as the backup is large, so it is done without the lock.
		restored, result.Refusal = m.copyState().restoredBy(term, restore)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if restored != nil {
		m.state = restored
	}
	s := m.state
	s.begin(index, term)
	switch c := command.Command.(type) {
	case *statepb.Control_Audit:
		result.Audited = &View{frozenState{s.copy()}}
	case *statepb.Control_RaiseLevel:
		s.levelRaises = max(s.level(), c.RaiseLevel) - 1
	case *statepb.Control_RestorePiece:
		result.Refusal = s.upload.add(term, c.RestorePiece)
	case *statepb.Control_Restore:
		s.upload.drop(c.Restore.GetUpload())
	case *statepb.Control_AbandonUpload:
		s.upload.drop(c.AbandonUpload)
	}
	m.serveViewers()
	return result, nil
}

// begin starts each entry. An upload ends with the term of the leader that took it.
func (s *state) begin(index, term uint64) {
	if s.index = index; s.upload.term != term {
		s.upload = upload{}
	}
}
