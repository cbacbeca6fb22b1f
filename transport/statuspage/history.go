package statuspage

import (
	"fmt"
	"slices"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/text/plain"
)

const maxEvents = 40

// Events returns the latest.
func (j *job) Events() []*pb.JobEvent { return j.events[:min(len(j.events), maxEvents)] }

// presentRun returns the events since the job's name was last used anew, the latest first.
func (j *job) presentRun() []*pb.JobEvent {
	if i := slices.IndexFunc(j.events, func(e *pb.JobEvent) bool { return e.Kind == pb.JobEventKind_JOB_EVENT_KIND_CREATED }); i >= 0 {
		return j.events[:i+1]
	}
	return j.events
}

// LastFailure includes those that spent no restart.
func (j *job) LastFailure() *pb.Failure {
	for _, e := range j.presentRun() {
		if e.Failure != nil {
			return e.Failure
		}
	}
	return j.Failure
}

// culprits returns the tasks that are to be marked as failed: in this generation, or last while the job keeps failing.
func (j *job) culprits() map[string]bool {
	names, seen := map[string]bool{}, map[uint64]bool{}
	for _, e := range j.presentRun() {
		if e.Failure == nil || seen[e.Generation] && !j.Spec.GetRecoverable() { // the latest of a generation is its cause
			continue
		}
		if e.Generation == j.Generation || len(seen) == 0 && j.Finding != nil {
			names[e.Task] = true
		}
		seen[e.Generation] = true
	}
	return names
}

// Timeline draws the run so far: each generation, and the time between two.
func (j *job) Timeline() []segment {
	var spans []segment
	end := func(e *pb.JobEvent) {
		if n := len(spans); n > 0 && spans[n-1].Title == "" {
			last := &spans[n-1]
			last.count -= e.GetAge().AsDuration().Milliseconds()
			last.Title, last.count = fmt.Sprintf("%s: %s", last.name, plain.Duration(time.Duration(last.count)*time.Millisecond)), max(last.count, 1)
		}
	}
	begin := func(e *pb.JobEvent, class, name string) {
		end(e)
		spans = append(spans, segment{Class: class, name: name, count: e.Age.AsDuration().Milliseconds()})
	}
	for _, e := range slices.Backward(j.presentRun()) {
		running := len(spans) > 0 && spans[len(spans)-1].Class == "leased"
		switch e.Kind {
		case pb.JobEventKind_JOB_EVENT_KIND_CREATED:
			begin(e, "pending", "forming")
		case pb.JobEventKind_JOB_EVENT_KIND_FORMED:
			begin(e, "leased", fmt.Sprint("generation ", e.Generation))
		case pb.JobEventKind_JOB_EVENT_KIND_TASK_FAILED, pb.JobEventKind_JOB_EVENT_KIND_TASK_EVICTED:
			stillRuns := e.Generation == j.Generation && j.State == pb.JobState_JOB_STATE_RUNNING // it lost a spare
			if running && !stillRuns && !j.Spec.GetRecoverable() {
				begin(e, "failed", "after a failure")
			}
		case pb.JobEventKind_JOB_EVENT_KIND_SUCCEEDED, pb.JobEventKind_JOB_EVENT_KIND_FAILED, pb.JobEventKind_JOB_EVENT_KIND_ABORTED:
			end(e)
		}
	}
	if end(nil); len(spans) < 2 {
		return nil
	}
	return bar(0, spans...)
}
