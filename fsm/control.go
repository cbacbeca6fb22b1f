package fsm

import "github.com/dfnode/dfnode/internal/state/statepb"

// control applies a command about the state as a whole. No time passes and no call is answered, so the
// leader may propose one beside its group commit.
func (m *machine) control(index, term uint64, command *statepb.Control) (*Result, error) {
	if err := m.checkLevel(command.GetRaiseLevel()); err != nil {
		return nil, err
	}
	result := &Result{}
	var restored *State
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
		m.level.Store(s.level())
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
func (s *State) begin(index, term uint64) {
	if s.index = index; s.upload.term != term {
		s.upload = upload{}
	}
}
