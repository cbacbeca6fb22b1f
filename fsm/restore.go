package fsm

import (
	"cmp"
	"strings"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

// counterLeap is how far a restore raises the counters when the leader's clock is behind them.
const counterLeap = 1 << 32

// Summary describes a state.
type Summary struct {
	Index uint64
	Level uint32
	Bytes int64
	// Objects counts them by kind.
	Objects map[string]int64
}

func (v frozenState) Summary() Summary {
	summary := Summary{Index: v.state.index, Level: v.state.level(), Bytes: v.state.bytes, Objects: map[string]int64{}}
	for key := range v.state.objects.Scan {
		kind, _, _ := strings.Cut(key, "/")
		summary.Objects[kind]++
	}
	return summary
}

func (v frozenState) ForBackup() *View {
	s := *v.state
	s.upload = upload{}
	return &View{frozenState{&s}}
}

func (m *machine) CheckRestore(level uint32, bytes int64, force bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state.checkRestore(level, bytes, force)
}

func (s *State) checkRestore(level uint32, bytes int64, force bool) error {
	if !force && s.objects.Len() > 0 {
		err := fault.Precondition.Errorf("the cluster holds data, which a restore would replace; force it if that is meant")
		return fault.WithFact(err, fault.FactNeeds, "force")
	}
	return cmp.Or(s.level1RoomForBackup(bytes), s.checkBackupLevel(level))
}

func (s *State) checkBackupLevel(level uint32) error {
	if level > s.level() {
		return fault.Precondition.Errorf("the backup has format level %d, and the cluster works at %d: upgrade every node first", level, s.level())
	}
	return nil
}

// restoredBy returns the state that a restore puts in place of s, which it leaves alone.
func (s *State) restoredBy(term uint64, restore *statepb.Restore) (restored *State, err error) {
	if restore.Upload != s.upload.id || term != s.upload.term {
		return nil, errUploadLost
	}
	// A checksum does not show that the records fit together, and a panic here would stop every replica
	// at this entry for ever.
	defer func() {
		if recover() != nil {
			restored, err = nil, fault.Invalid.Errorf("the backup is damaged: its records contradict each other")
		}
	}()
	if restored, err = s.table.readSnapshot(s.upload.reader(), s.checkBackupLevel); err != nil {
		return nil, fault.Invalid.Errorf("%v", err)
	}
	if err := s.checkRestore(restored.level(), restored.bytes, restore.Force); err != nil {
		return nil, err
	}
	restored.levelRaises, restored.restoredInTerm = s.levelRaises, term
	restored.disown(max(s.highestCounter(), restored.highestCounter()), restore.Clock, restore.Seed)
	return restored, nil
}

func (m *machine) Recover(index, clock, seed uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state.index = index
	m.state.disown(m.state.highestCounter(), clock, seed)
}

func (s *State) highestCounter() uint64 { return max(s.lastTicket, s.lastRevision, s.lastGeneration) }

// disown ends whatever was held under the state's earlier life, which went on in ways that it cannot know.
func (s *State) disown(highest, clock, seed uint64) {
	floor := counterFloor(highest, clock)
	s.lastTicket, s.lastRevision, s.lastGeneration = floor, floor, floor
	s.lastCaller, s.upload = seed>>2, upload{}

	t := &Tx{State: s, result: &Result{}}
	callers := s.callers.Keys()
	for _, id := range callers {
		t.withdrawAll(id, fault.Withdrawn)
	}
	for _, id := range callers {
		c, _ := s.callers.GetMut(id)
		t.removeCaller(id, c)
	}
	for _, key := range s.objects.Keys() {
		if held, ok := s.objects.GetMut(key); ok { // an object may remove others
			t.touch(key)
			held.AfterRestore(t)
		}
	}
	t.Settle()
}

// counterFloor returns where the counters continue. No cluster counts a million a second for long, so the
// clock is above all that any has issued, one that was restored from the same backup included. It also stays
// below 2^53, which every JSON reader keeps exact.
func counterFloor(highest, clock uint64) uint64 {
	if clock > highest {
		return clock
	}
	return highest + counterLeap + clock%counterLeap
}
