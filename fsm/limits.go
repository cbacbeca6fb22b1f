package fsm

import (
	"cmp"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/fault"
)

// maxSavedBytes bounds the replies that one caller may leave unconfirmed and still fetch more.
const maxSavedBytes = 512 << 20

type limits struct {
	stateBytes, objects, callers, waits int64
}

// defaultLimits belong to the log format: an old log is replayed under them.
var defaultLimits = limits{stateBytes: 4 << 30, objects: 100_000, callers: 100_000, waits: 1_000_000}

// leastCallers keeps a way in for whoever must raise the limit again.
const leastCallers = 16

var limitMethods = []method{
	read(pb.LimitService_GetLimits_FullMethodName, getLimits),
	write(pb.LimitService_SetLimits_FullMethodName, free, setLimits),
}

func overLimit(name string, limit int64) error {
	return fault.Limit.Errorf("the cluster has reached its %s limit of %d", name, limit)
}

// roomFor fails if the state may not grow by so many bytes.
func (t *tx) roomFor(bytes int64) error {
	switch {
	case t.bytes+bytes > t.limits.stateBytes:
		return overLimit("max_state_bytes", t.limits.stateBytes)
	case t.affordable > 0 && t.bytes+bytes > t.affordable:
		return fault.Limit.Errorf("the state has reached %d bytes, all that the leader's memory allows (a quarter of --max-memory)", t.affordable)
	}
	return nil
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

func getLimits(s *state, _ *pb.GetLimitsRequest) (proto.Message, error) {
	return &pb.GetLimitsResponse{Limits: s.limits.proto(), Usage: &pb.Usage{
		StateBytes: s.bytes, Objects: int64(s.objects.Len()), Callers: int64(s.callers.Len()), Waits: int64(s.waits.Len()),
	}}, nil
}

func setLimits(t *tx, request *pb.SetLimitsRequest) (outcome, error) {
	l := t.limits.with(request.Limits)
	if min(l.stateBytes, l.objects, l.waits) < 0 || l.callers < leastCallers {
		return outcome{}, fault.Invalid.Errorf("no limit may be negative, and max_callers is at least %d", leastCallers)
	}
	t.limits = l
	return done(&pb.SetLimitsResponse{Limits: l.proto()}), nil
}
