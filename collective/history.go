package collective

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/statepb"
)

const (
	maxEvents = 256
	// maxEventsOfKind keeps the loss of a thousand tasks from pushing out the history that explains it.
	maxEventsOfKind = 16
	eventOverhead   = 256
)

// history is replaced, not changed, so copies of a job can share it.
type history struct {
	events []*statepb.JobEvent
	bytes  int64
}

func newHistory(events []*statepb.JobEvent) history {
	h := history{events: events}
	for _, e := range events {
		h.bytes += eventOverhead + int64(proto.Size(e))
	}
	return h
}

func (j *Job) record(now time.Duration, event *pb.JobEvent) {
	events, alike := j.history.events, 0
	event.Number, event.Generation = 1, j.generation.number
	for _, earlier := range slices.Backward(events) {
		e := earlier.GetEvent()
		event.Number = max(event.Number, e.GetNumber()+1)
		if e.GetGeneration() != event.Generation || e.GetKind() == pb.JobEventKind_JOB_EVENT_KIND_CREATED {
			break
		}
		if e.GetKind() == event.Kind {
			alike++
		}
	}
	if alike < maxEventsOfKind {
		kept := slices.Clip(events[max(len(events)-maxEvents+1, 0):])
		j.history = newHistory(append(kept, &statepb.JobEvent{Event: event, Time: int64(now)}))
		j.wake(eventsTopic)
	}
}

// Events returns the events numbered above after. With wait, it returns NotYet instead of none.
func (j *Job) Events(now time.Duration, after uint64, wait bool) (events []*pb.JobEvent, err error) {
	for _, e := range j.history.events {
		if e.GetEvent().GetNumber() > after {
			aged := proto.CloneOf(e.Event)
			aged.Age = durationpb.New(now - time.Duration(e.Time))
			events = append(events, aged)
		}
	}
	if len(events) == 0 && wait {
		return nil, NotYet(eventsTopic)
	}
	return events, nil
}
