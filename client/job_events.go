package client

import (
	"context"
	"iter"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// JobEventKind says what happened to a job. More may be added.
type JobEventKind string

// The kinds of a job's events.
const (
	// JobEventCreated is a job that was made, or whose name is used again.
	JobEventCreated JobEventKind = "created"
	// JobEventFormed is the start of a generation.
	JobEventFormed       JobEventKind = "formed"
	JobEventTaskLeft     JobEventKind = "task_left"
	JobEventTaskDraining JobEventKind = "task_draining"
	JobEventTaskEvicted  JobEventKind = "task_evicted"
	JobEventTaskFenced   JobEventKind = "task_fenced"
	// JobEventTaskFailed is the first failure of a command in a generation, or one that proved to be its cause.
	JobEventTaskFailed    JobEventKind = "task_failed"
	JobEventErrorReported JobEventKind = "error_reported"
	JobEventSucceeded     JobEventKind = "succeeded"
	JobEventFailed        JobEventKind = "failed"
	JobEventAborted       JobEventKind = "aborted"
	// JobEventRestored is a restore of the cluster from a backup, or its recovery from a lost quorum.
	JobEventRestored JobEventKind = "restored"
)

// JobEvent is an entry in a job's history.
type JobEvent struct {
	Number uint64
	Kind   JobEventKind
	// Age is the time that the cluster has served since.
	Age time.Duration
	// Generation was the latest at the time.
	Generation    uint64
	Task, Message string
	// Accuser had the task evicted.
	Accuser string
	Failure *Failure
}

// Events returns the latest events under the job's name, oldest first. They outlive the job by a day.
func (j *Job) Events(ctx context.Context) ([]JobEvent, error) { return j.events(ctx, 0, false) }

// WatchEvents yields the events numbered above after, and then each new one. It ends with an error.
func (j *Job) WatchEvents(ctx context.Context, after uint64) iter.Seq2[JobEvent, error] {
	return func(yield func(JobEvent, error) bool) {
		for last := after; ; {
			events, err := j.events(ctx, last, true)
			if err != nil {
				yield(JobEvent{}, err)
				return
			}
			for _, event := range events {
				if last = event.Number; !yield(event, nil) {
					return
				}
			}
		}
	}
}

func (j *Job) events(ctx context.Context, after uint64, wait bool) ([]JobEvent, error) {
	response, err := invoke[pb.ListJobEventsResponse](ctx, j.client, pb.JobService_ListJobEvents_FullMethodName,
		&pb.ListJobEventsRequest{Job: j.name, After: after, Wait: wait})
	return convertAll(response.GetEvents(), func(e *pb.JobEvent) JobEvent {
		return JobEvent{
			Number: e.GetNumber(), Kind: JobEventKind(wire.EnumWord(e.GetKind())), Age: e.GetAge().AsDuration(), Generation: e.GetGeneration(),
			Task: e.GetTask(), Message: e.GetMessage(), Accuser: e.GetAccuser(), Failure: failure(e.GetFailure()),
		}
	}), err
}
