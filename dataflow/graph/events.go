package graph

import (
	"iter"
	"time"

	"github.com/tidwall/btree"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

const (
	placedEvent    = pb.GraphEventKind_GRAPH_EVENT_KIND_PLACED
	copiedEvent    = pb.GraphEventKind_GRAPH_EVENT_KIND_COPIED
	completedEvent = pb.GraphEventKind_GRAPH_EVENT_KIND_COMPLETED
	failedEvent    = pb.GraphEventKind_GRAPH_EVENT_KIND_FAILED
	lostEvent      = pb.GraphEventKind_GRAPH_EVENT_KIND_LOST

	eventOverhead = 320
)

// Records reports whether claims make the run grow.
func (r *Run) Records() bool {
	return r.Options.LogPlacement || r.Options.RecordMetadata || r.Options.InputPolicy == warn
}

// event has its message as text, or else coded.
type event struct {
	*pb.GraphEvent
	coded *statepb.Cause
}

// eventLog holds the recorded events by position.
type eventLog struct {
	events     btree.Map[int, event]
	eventBytes int64
}

func (e event) message() cause.Cause { return cause.Load(e.Message, e.coded) }

func (r *Run) record(now time.Duration, kind pb.GraphEventKind, node int32, c claim, message cause.Cause) {
	text, coded := r.Causes.Of(message).Save()
	r.addEvent(event{&pb.GraphEvent{
		Kind: kind, Node: r.layout.nodes[node].Name, Attempt: r.attempt(node), Worker: c.Worker, Device: c.Device,
		Start: durationpb.New(c.since - r.started), Duration: durationpb.New(now - c.since), Message: text,
	}, coded})
}

func (l *eventLog) addEvent(e event) {
	l.events.Load(l.events.Len(), e)
	l.eventBytes += int64(eventOverhead+len(e.Node)+len(e.Worker)+len(e.Device)) + e.message().Size()
}

// Events yields the recorded events from a position on.
func (l *eventLog) Events(from int) iter.Seq2[int, *pb.GraphEvent] {
	return func(yield func(int, *pb.GraphEvent) bool) {
		l.events.Ascend(from, func(position int, e event) bool {
			worded := proto.CloneOf(e.GraphEvent)
			worded.Message = e.message().String()
			return yield(position, worded)
		})
	}
}
