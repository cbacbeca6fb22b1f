package fsm

import (
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

// JobKind is the one kind of object that the machinery knows of, since the leader watches a job's tasks
// and keeps room for it.
const JobKind = "job"

const anyJobs Kind[Job] = JobKind

// Job is an object of JobKind.
type Job interface {
	Object
	// Exists reports whether there is more to it than its history.
	Exists() bool
	Progress() (state pb.JobState, liveTasks int64)
	// Watched returns its live tasks.
	Watched() []LiveTask
	// Obey carries out a ruling of the leader, and passes over one on a task that is gone.
	Obey(t *Tx, ruling *statepb.Ruling)
}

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

// Proto returns the key as a message.
func (k TaskKey) Proto() *pb.TaskID {
	return &pb.TaskID{Job: k.Job, Name: k.Name, Incarnation: k.Incarnation}
}

// rule carries out the leader's own commands. They come before the timers, so a sign of life that is
// logged together with the deadline still counts.
func (t *Tx) rule(rulings []*statepb.Ruling) {
	for _, r := range rulings {
		if j, err := anyJobs.Edit(t, r.GetTask().GetJob()); err == nil {
			j.Obey(t, r)
		}
	}
}

// NoteTask tells the leader that a task came or went.
func (t *Tx) NoteTask(change TaskChange) { t.result.Tasks = append(t.result.Tasks, change) }

func (m *machine) LiveTasks() (tasks []LiveTask) {
	for j := range anyJobs.List(m.copyState(), "", "") {
		tasks = append(tasks, j.Watched()...)
	}
	return tasks
}

// DecodeHeartbeat checks an encoded HeartbeatRequest as any other request is checked.
func DecodeHeartbeat(encoded []byte) (tasks []TaskKey, hold bool, err error) {
	var request pb.HeartbeatRequest
	if err := decode(encoded, &request, LatestLevel); err != nil {
		return nil, false, err
	}
	if len(request.Tasks) > wire.MaxKeys {
		return nil, false, fault.Limit.Errorf("a heartbeat for %d tasks is over the limit of %d", len(request.Tasks), wire.MaxKeys)
	}
	for _, id := range request.Tasks {
		tasks = append(tasks, TaskKey{id.GetJob(), id.GetName(), id.GetIncarnation()})
	}
	return tasks, request.Hold, nil
}
