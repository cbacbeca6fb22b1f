package fsm

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/statepb"
	"github.com/dfnode/dfnode/internal/testing/faulthook"
)

// LatestLevel is the highest format level that this release knows. A cluster starts at level 1, and its
// leader raises it once every member knows a higher one.
const LatestLevel = 2

// rule is a change to how entries are applied. Its value is the level that introduced it. What level 1
// did instead is in the files level1_*.go, here and in package ops.
type rule uint32

const (
	// The leader logs no call that the level does not cover, so one that a replica does not know stops it.
	leaderChecksLevels rule = 2
	// Saved replies count and hash alike whatever their wording.
	repliesWithoutWording rule = 2
	// Errors carry facts for programs.
	errorsHaveFacts rule = 2
	// A wait consumes only after a sign of life from its caller.
	signsOfLife rule = 2
	// CodedCauses has jobs, graphs and rulings keep their causes as codes.
	CodedCauses rule = 2
	// StoreOutlivesFailure has a run after a failed one keep the job's store.
	StoreOutlivesFailure rule = 2
	// Reserves has writes count by what they add, and puts a reserve past each limit.
	Reserves rule = 2
	// FailureBudgets has jobs look for the cause among failures, pause between restarts, regain them, swap
	// out tasks at fault, and bound deaths.
	FailureBudgets rule = 2
)

// Follows reports whether the cluster's level has a rule.
func (s *State) Follows(r rule) bool {
	return s.level() >= uint32(r) || faulthook.Planted(faulthook.NewRulesAtOldLevel)
}

func (s *State) level() uint32 { return s.levelRaises + 1 }

func (m *machine) Levels() (current, known uint32) { return m.level.Load(), m.maxLevel }

func (m *machine) checkLevel(level uint32) error {
	if level > m.maxLevel {
		return fmt.Errorf("this dfnode is too old: the cluster works at format level %d, and it knows only up to %d; upgrade it", level, m.maxLevel)
	}
	return nil
}

// NotCovered is the refusal of a call that uses what the cluster's level does not have.
type NotCovered struct {
	// Needs is the level that would cover it, or wire.UnknownLevel.
	Needs uint32
	error
}

func (e *NotCovered) Unwrap() error { return e.error }

func notCovered(kind fault.Kind, part any, needs, level uint32) *NotCovered {
	return &NotCovered{needs, kind.Errorf("%s needs format level %d, and the cluster works at %d", part, needs, level)}
}

func (m *machine) CheckWrite(call *pb.Call) *NotCovered {
	level := m.level.Load()
	found, err := m.table.find(call.GetMethod(), true, level)
	if err == nil {
		err = checkRequest(found.request, call.GetRequest(), level)
	}
	refusal, _ := errors.AsType[*NotCovered](err) // the replicas find other faults alike
	return refusal
}

// errNotUnderstood stops a replica whose peers would apply the entry otherwise.
var errNotUnderstood = errors.New("this dfnode is older than the leader's, and cannot apply what it logged; upgrade it")

// checkEntry looks at what the leader wrote itself. The calls are looked at as they run.
func checkEntry(entry *statepb.Entry) error {
	if hasUnknown(entry) || hasUnknown(entry.Control) ||
		slices.ContainsFunc(entry.Submissions, hasUnknown) || slices.ContainsFunc(entry.Rulings, hasUnknown) {
		return fmt.Errorf("%w: the entry has an unknown field", errNotUnderstood)
	}
	return nil
}

func hasUnknown[M proto.Message](message M) bool { return len(message.ProtoReflect().GetUnknown()) > 0 }
