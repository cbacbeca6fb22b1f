package roster

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

const (
	// MaxEvents is how many a job remembers.
	MaxEvents = 256
	// MaxEventsOfKind keeps the loss of a thousand tasks from pushing out the history that explains it.
	MaxEventsOfKind = 16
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
		h.bytes += eventSize(e)
	}
	return h
}

// eventSize names the fields that count, so that one which replies gain later does not.
func eventSize(saved *statepb.JobEvent) int64 {
	e := saved.GetEvent()
	counted := &statepb.JobEvent{Time: saved.GetTime(), Event: &pb.JobEvent{
		Number: e.GetNumber(), Kind: e.GetKind(), Generation: e.GetGeneration(), Task: e.GetTask(), Failure: e.GetFailure(),
		Message: e.GetMessage(), Accuser: e.GetAccuser(), // unless they are coded
	}}
	return eventOverhead + int64(proto.Size(counted)) + cause.Load("", saved.GetCodedMessage()).Size() + cause.Load("", saved.GetCodedAccuser()).Size()
}

// event is what is to be recorded.
type event struct {
	kind             pb.JobEventKind
	task             string
	message, accuser cause.Cause
	failure          *pb.Failure
}

func (r *Roster) record(now time.Duration, e event) {
	number, alike := uint64(1), 0
	for _, saved := range slices.Backward(r.history.events) {
		earlier := saved.GetEvent()
		number = max(number, earlier.GetNumber()+1)
		if earlier.GetGeneration() != r.generation.number || earlier.GetKind() == pb.JobEventKind_JOB_EVENT_KIND_CREATED {
			break
		}
		if earlier.GetKind() == e.kind {
			alike++
		}
	}
	if alike < MaxEventsOfKind {
		r.history = r.history.with(e, now, number, r.generation.number, r.Rules.Causes)
		r.Wake(eventsTopic)
	}
}

// Events returns the events numbered above after. With wait, it returns NotYet instead of none.
func (r *Roster) Events(now time.Duration, after uint64, wait bool) (events []*pb.JobEvent, err error) {
	for _, e := range r.history.events {
		if e.GetEvent().GetNumber() > after {
			aged := proto.CloneOf(e.Event)
			aged.Age = durationpb.New(now - time.Duration(e.Time))
			aged.Message, aged.Accuser = cause.Load(aged.Message, e.CodedMessage).String(), cause.Load(aged.Accuser, e.CodedAccuser).String()
			events = append(events, aged)
		}
	}
	if len(events) == 0 && wait {
		return nil, NotYet{eventsTopic}
	}
	return events, nil
}

// with returns the history with one more event.
func (h history) with(e event, now time.Duration, number, generation uint64, form cause.Form) history {
	saved := &statepb.JobEvent{
		Event: &pb.JobEvent{Number: number, Kind: e.kind, Generation: generation, Task: e.task, Failure: e.failure}, Time: int64(now),
	}
	saved.Event.Message, saved.CodedMessage = form.Of(e.message).Save()
	saved.Event.Accuser, saved.CodedAccuser = form.Of(e.accuser).Save()
	for ; len(h.events) >= MaxEvents; h.events = h.events[1:] {
		h.bytes -= eventSize(h.events[0])
	}
	return history{append(slices.Clip(h.events), saved), h.bytes + eventSize(saved)}
}
