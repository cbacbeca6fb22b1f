package collective

import (
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
)

// canSpare reports whether the generation of a recoverable job goes on without a member. Some other
// member must work or have finished, or a job that lost them all would succeed.
func (j *Job) canSpare(t *task) bool {
	if !j.spec.Recoverable || j.state != running || !t.member() || t.state != alive || j.generation.draining != "" {
		return false
	}
	if j.tasks.working.Len() > 1 || j.generation.retired > 0 {
		return true
	}
	for _, member := range j.tasks.members.Scan {
		if member.state == finished {
			return true
		}
	}
	return false
}

// drop removes a member that its generation can spare. Unlike one that has left, it can be replaced later.
func (j *Job) drop(now time.Duration, t task, state pb.TaskState, e event) {
	t.done = true
	j.remove(&t, state, e.message)
	j.record(now, e)
	j.stopWaitingFor(now, t.name)
}
