package fsm

import (
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/collective"
	"github.com/dfnode/dfnode/internal/state/cause"
)

// TaskKey names one life of a task.
type TaskKey struct {
	Job, Name   string
	Incarnation uint64
}

// LiveTask is what the leader needs to watch a task.
type LiveTask struct {
	TaskKey
	Timeout                   time.Duration
	GossipAddress, GossipName string
}

// TaskChange is a task that became live, or ceased to be.
type TaskChange struct {
	LiveTask
	Live, Evicted bool
}

func liveTask(job string, t collective.Liveness) LiveTask {
	return LiveTask{TaskKey{job, t.Name, t.Incarnation}, t.Timeout, t.GossipAddress, t.GossipName}
}

func (m *machine) LiveTasks() (tasks []LiveTask) {
	for j := range jobs.list(m.copyState(), "", "") {
		for _, t := range j.LiveTasks() {
			tasks = append(tasks, liveTask(j.Name(), t))
		}
	}
	return tasks
}

func (t *tx) noteTasks(job string, changes []collective.Liveness) {
	for _, change := range changes {
		t.result.Tasks = append(t.result.Tasks, TaskChange{liveTask(job, change), change.Live, change.Evicted})
	}
}

// evict, suspect and clearSuspicion carry out the leader's decisions, and pass over a task that is gone.
// The caller settles afterwards.
func (t *tx) evict(id *pb.TaskID, accuser, reason cause.Cause) {
	if j, err := jobs.edit(t, id.GetJob()); err == nil {
		_ = j.under(t).Evict(t.now, id, accuser, reason)
	}
}

func (t *tx) suspect(id *pb.TaskID, deadline time.Duration, accuser, reason cause.Cause) {
	if j, err := jobs.edit(t, id.GetJob()); err == nil {
		j.under(t).Suspect(id, deadline, accuser, reason)
	}
}

func (t *tx) clearSuspicion(id *pb.TaskID) {
	if j, err := jobs.edit(t, id.GetJob()); err == nil {
		j.Clear(id)
	}
}
