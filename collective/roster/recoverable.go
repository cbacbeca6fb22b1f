package roster

import (
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
)

// canSpare reports whether the generation of a recoverable job goes on without a member. Some other
// member must work or have finished, or a job that lost them all would succeed.
func (r *run) canSpare(t *task) bool {
	if !r.spec.Recoverable || r.state != running || !t.member() || t.state != alive || r.generation.draining != "" {
		return false
	}
	if r.tasks.working.Len() > 1 || r.generation.retired > 0 {
		return true
	}
	for _, member := range r.tasks.members.Scan {
		if member.state == finished {
			return true
		}
	}
	return false
}

// drop removes a member that its generation can spare. Unlike one that has left, it can be replaced later.
func (r *Roster) drop(now time.Duration, t task, state pb.TaskState, e event) {
	t.done = true
	r.remove(&t, state, e.message)
	r.record(now, e)
	r.contents.StopWaitingFor(now, t.name)
}
