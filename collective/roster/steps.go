package roster

import (
	"maps"
	"slices"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
)

// NoteStep counts an arrival at the commit of a step, and reports whether a member is draining.
func (r *run) NoteStep(now time.Duration, step *pb.Step, commits bool) (draining bool) {
	if r.steps.Arrive(step); commits {
		r.steps.Commit(now, step, r.generation.number, r.reason)
		r.budget.progressed = true
	}
	return r.generation.draining != ""
}

// Goodput returns nil until the run has committed a step.
func (r *run) Goodput(now time.Duration) *pb.Goodput { return r.steps.Describe(now, r.Ended()) }

// processDied ends the generation as a member's death would, and excuses the failures that this caused.
func (r *Roster) processDied(now time.Duration, t *task, call *pb.FailTaskRequest) {
	if call.Generation != r.generation.number || !t.member() || slices.Contains(r.generation.died, t.name) {
		return
	}
	r.generation.died = append(slices.Clip(r.generation.died), t.name)
	e := failureEvent(t, call.Failure)
	e.failure.Generation = call.Generation
	switch r.record(now, e); {
	case r.inquiry.open():
		r.excuse(now, e.message)
	case r.state == running:
		r.endGeneration(now, e.message, nil)
	default:
		return
	}
	r.countDeath(now, t, dead, e)
}

// yielding adds to the faults of tasks those of the members that must start a process anew, unless that
// would leave none with the job's state.
func (r *run) yielding(faults map[string]int) map[string]int {
	faults = maps.Clone(faults)
	intact := slices.ContainsFunc(r.tasks.members.Values(), func(t *task) bool { return t.live() && !slices.Contains(r.generation.died, t.name) })
	for _, name := range r.generation.died {
		if intact {
			faults[name]++
		}
	}
	return faults
}
