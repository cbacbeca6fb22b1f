package roster

import (
	"slices"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/state/cause"
)

// Failures describes those of a job's present run that its history holds. A lost task counts as one.
type Failures struct {
	Count int64
	// Age is that of the latest, and Gap the time between that and the one before.
	Age, Gap      time.Duration
	Cause, Stderr string
}

// failures counts once for each generation that ended, and for each task that a recoverable job went on without.
func (h history) failures(now time.Duration, recoverable bool) (f Failures) {
	var counted uint64 // the generation
	for _, saved := range slices.Backward(h.events) {
		e, age := saved.GetEvent(), now-time.Duration(saved.Time)
		if e.Kind == pb.JobEventKind_JOB_EVENT_KIND_CREATED {
			break
		}
		failed := e.Kind == pb.JobEventKind_JOB_EVENT_KIND_TASK_FAILED || e.Kind == pb.JobEventKind_JOB_EVENT_KIND_TASK_EVICTED
		if !failed || f.Count > 0 && e.Generation == counted && !recoverable {
			continue
		}
		switch f.Count, counted = f.Count+1, e.Generation; f.Count {
		case 1:
			f.Age, f.Cause, f.Stderr = age, cause.Load(e.Message, saved.CodedMessage).String(), e.Failure.GetStderr()
		case 2:
			f.Gap = age - f.Age
		}
	}
	return f
}

// Trouble is what a job's roster knows that may need a person.
type Trouble struct {
	Failures Failures
	// InState is how long the job has been in its state.
	InState   time.Duration
	Suspected []int64 // ranks
}

// TroubleOf looks at a roster.
func TroubleOf(r *Roster, now time.Duration) Trouble {
	t := Trouble{Failures: r.history.failures(now, r.spec.GetRecoverable()), InState: now - r.since}
	for rank, member := range r.tasks.members.Scan {
		if member.live() && member.suspected() {
			t.Suspected = append(t.Suspected, rank)
		}
	}
	return t
}
