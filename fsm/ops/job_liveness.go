package ops

import (
	"time"

	"github.com/dfnode/dfnode/collective/roster"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

func liveTask(job string, t roster.Liveness) fsm.LiveTask {
	return fsm.LiveTask{
		TaskKey: fsm.TaskKey{Job: job, Name: t.Name, Incarnation: t.Incarnation},
		Timeout: t.Timeout, GossipAddress: t.GossipAddress, GossipName: t.GossipName,
	}
}

func (j jobObject) Watched() (tasks []fsm.LiveTask) {
	for _, t := range j.LiveTasks() {
		tasks = append(tasks, liveTask(j.Name(), t))
	}
	return tasks
}

func noteTasks(t *fsm.Tx, job string, changes []roster.Liveness) {
	for _, change := range changes {
		t.NoteTask(fsm.TaskChange{LiveTask: liveTask(job, change), Live: change.Live, Evicted: change.Evicted})
	}
}

func (j jobObject) Obey(t *fsm.Tx, r *statepb.Ruling) {
	accuser, reason := cause.Load(r.GetAccuser(), r.GetCodedAccuser()), cause.Load(r.GetCause(), r.GetCodedCause())
	switch r.GetKind() {
	case statepb.Ruling_KIND_SUSPECT:
		j.under(t).Suspect(r.GetTask(), time.Duration(r.GetDeadline()), accuser, reason)
	case statepb.Ruling_KIND_CLEAR:
		j.Clear(r.GetTask())
	case statepb.Ruling_KIND_EVICT:
		_ = j.under(t).Evict(t.Now, r.GetTask(), accuser, reason)
	}
}
