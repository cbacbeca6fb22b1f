package fsm

import (
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

// Proto returns the key as a message.
func (k TaskKey) Proto() *pb.TaskID {
	return &pb.TaskID{Job: k.Job, Name: k.Name, Incarnation: k.Incarnation}
}

// rule carries out the leader's own commands. They come before the timers, so a sign of life that is
// logged together with the deadline still counts.
func (t *tx) rule(rulings []*statepb.Ruling) {
	for _, r := range rulings {
		accuser, reason := cause.Load(r.GetAccuser(), r.GetCodedAccuser()), cause.Load(r.GetCause(), r.GetCodedCause())
		switch r.GetKind() {
		case statepb.Ruling_KIND_SUSPECT:
			t.suspect(r.GetTask(), time.Duration(r.GetDeadline()), accuser, reason)
		case statepb.Ruling_KIND_CLEAR:
			t.clearSuspicion(r.GetTask())
		case statepb.Ruling_KIND_EVICT:
			t.evict(r.GetTask(), accuser, reason)
		}
	}
}

// DecodeHeartbeat checks an encoded HeartbeatRequest as any other request is checked.
func DecodeHeartbeat(encoded []byte) (tasks []TaskKey, hold bool, err error) {
	var request pb.HeartbeatRequest
	if err := decode(encoded, &request, latestLevel); err != nil {
		return nil, false, err
	}
	if len(request.Tasks) > wire.MaxKeys {
		return nil, false, fault.Limit.Errorf("a heartbeat for %d tasks is over the limit of %d", len(request.Tasks), wire.MaxKeys)
	}
	for _, id := range request.Tasks {
		tasks = append(tasks, TaskKey{id.GetJob(), id.GetName(), id.GetIncarnation()})
	}
	return tasks, request.Hold, nil
}
