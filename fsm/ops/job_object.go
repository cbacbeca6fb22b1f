package ops

import (
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/dfnode/dfnode/collective"
	"github.com/dfnode/dfnode/collective/roster"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/state/consume"
	"github.com/dfnode/dfnode/internal/state/record"
)

const jobs fsm.Kind[jobObject] = fsm.JobKind

type jobObject struct{ *collective.Job }

func loadJob(r *record.Reader) fsm.Object { return jobObject{collective.LoadJob(r)} }

func (j jobObject) Clone() fsm.Object { return jobObject{j.Copy()} }

// under returns the job to be changed, under the rules of the state's level.
func (j jobObject) under(t *fsm.Tx) *collective.Job {
	j.Rules = jobRules(t.State)
	return j.Job
}

func (j jobObject) Forget(t *fsm.Tx, ticket uint64) string { return j.Withdraw(t.Now, ticket) }

func (j jobObject) AfterRestore(t *fsm.Tx) { j.under(t).Restored(t.Now, t.Revision()) }

func (j jobObject) Standing() fsm.Standing {
	if j.InUse() {
		return fsm.Running
	}
	return fsm.Ordinary
}

func (j jobObject) ServeWaits(t *fsm.Tx, gate consume.Gate) {
	t.AnswerAll(j.Serve(gate))
}

func (j jobObject) Proceed(t *fsm.Tx) {
	j.ServeWaits(t, t.Gate())
	effects := j.under(t).Advance(t.Now, t.NextGeneration)
	t.RaiseRevision(j.Revision())
	noteTasks(t, j.Name(), effects.Tasks)
	if effects.RosterChanged() {
		tellGraphs(t, j, effects)
	}
	carryOut(t, jobs.Key(j.Name()), effects)
}

// tellGraphs has a job's graphs look at what changed in it, or deletes them once it has expired.
func tellGraphs(t *fsm.Tx, j jobObject, effects collective.Effects) {
	for _, name := range graphs.OwnedBy(t.State, jobs.Key(j.Name())) {
		if !j.Exists() {
			_ = graphs.Remove(t, name) // it exists
			continue
		}
		g, _ := graphs.Edit(t, name)
		for task, devices := range effects.ChangedTasks() {
			g.Notice(task, devices)
		}
	}
}

func carryOut(t *fsm.Tx, key string, effects collective.Effects) {
	t.AnswerAll(effects.Answers)
	if effects.WakeAll {
		effects.Woken = []string{fsm.AllParts}
	}
	for _, part := range effects.Woken {
		t.Notify(key, part)
	}
	if effects.Spent {
		t.RemoveObject(key)
	}
}

// changeJob changes a job that must exist.
func changeJob(t *fsm.Tx, name string, change func(*collective.Job) error) error {
	j, err := jobs.Edit(t, name)
	switch {
	case err != nil:
		return err
	case !j.Exists():
		return jobs.Missing(name)
	}
	return change(j.under(t))
}

// changeAnyJob changes a job, and makes it first if need be.
func changeAnyJob(t *fsm.Tx, name string, change func(*collective.Job) error) error {
	if j, err := jobs.Edit(t, name); err == nil {
		return change(j.under(t))
	}
	j, err := collective.NewJob(name, t.Revision())
	if err == nil {
		err = change(jobObject{j}.under(t))
	}
	if err != nil {
		return err
	}
	return jobs.Create(t, name, jobObject{j}, "")
}

// viewJob reads a job that must exist.
func viewJob(s *fsm.State, name string, view func(*collective.Job) (proto.Message, error)) (proto.Message, error) {
	return viewAnyJob(s, name, func(j *collective.Job) (proto.Message, error) {
		if !j.Exists() {
			return nil, jobs.Missing(name)
		}
		return view(j)
	})
}

// viewAnyJob reads a job, or an empty one in its place.
func viewAnyJob(s *fsm.State, name string, view func(*collective.Job) (proto.Message, error)) (proto.Message, error) {
	j, _, err := jobs.Get(s, name)
	if err != nil {
		if j.Job, err = collective.NewJob(name, 0); err != nil {
			return nil, err
		}
	}
	response, err := view(j.Job)
	if parts, waits := errors.AsType[roster.NotYet](err); waits {
		topics := make(fsm.NotYet, len(parts))
		for i, part := range parts {
			topics[i] = fsm.Topic{Object: jobs.Key(name), Part: part}
		}
		return nil, topics
	}
	return response, err
}
