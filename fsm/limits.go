package fsm

import (
	"cmp"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// maxSavedBytes bounds the replies that one caller may leave unconfirmed and still fetch more.
const maxSavedBytes = 512 << 20

type limits struct {
	stateBytes, objects, callers, waits int64
}

// defaultLimits belong to the log format: an old log is replayed under them.
var defaultLimits = limits{stateBytes: 4 << 30, objects: 100_000, callers: 100_000, waits: 1_000_000}

// leastCallers leaves room for the nodes' own.
const leastCallers = 16

var limitMethods = []Method{
	Read(getLimits),
	Write(setLimits),
}

func (l limits) proto() *pb.Limits {
	return &pb.Limits{MaxStateBytes: l.stateBytes, MaxObjects: l.objects, MaxCallers: l.callers, MaxWaits: l.waits}
}

// with returns the limits with those that a message sets replaced.
func (l limits) with(set *pb.Limits) limits {
	return limits{
		stateBytes: cmp.Or(set.GetMaxStateBytes(), l.stateBytes), objects: cmp.Or(set.GetMaxObjects(), l.objects),
		callers: cmp.Or(set.GetMaxCallers(), l.callers), waits: cmp.Or(set.GetMaxWaits(), l.waits),
	}
}

func getLimits(s *State, _ *pb.GetLimitsRequest) (proto.Message, error) { return s.Limits(), nil }

// Limits returns them with their use.
func (s *State) Limits() *pb.GetLimitsResponse {
	return &pb.GetLimitsResponse{Limits: s.limits.proto(), Usage: &pb.Usage{
		StateBytes: s.bytes, Objects: s.countedObjects(), Callers: s.admittedCallers(), Waits: int64(s.waits.Len()),
	}}
}

func setLimits(t *Tx, request *pb.SetLimitsRequest) (Outcome, error) {
	l := t.limits.with(request.Limits)
	if min(l.stateBytes, l.objects, l.waits) < 0 || l.callers < leastCallers {
		return Outcome{}, fault.Invalid.Errorf("no limit may be negative, and max_callers is at least %d", leastCallers)
	}
	t.limits = l
	return Done(&pb.SetLimitsResponse{Limits: l.proto()}), nil
}
