package fsm

import (
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/dfnode/dfnode/collective"
	"github.com/dfnode/dfnode/internal/state/consume"
	"github.com/dfnode/dfnode/internal/state/record"
)

const jobs kind[jobObject] = "job"

type jobObject struct{ *collective.Job }

func loadJob(r *record.Reader) object { return jobObject{collective.LoadJob(r)} }

func (j jobObject) copy() object { return jobObject{j.Copy()} }

// under returns the job to be changed, under the rules of the state's level.
func (j jobObject) under(t *tx) *collective.Job {
	j.Rules = t.jobRules()
	return j.Job
}

func (j jobObject) withdraw(t *tx, ticket uint64) string { return j.Withdraw(t.now, ticket) }

func (j jobObject) restored(t *tx) { j.under(t).Restored(t.now, t.lastRevision) }

func (j jobObject) standing() standing {
	if j.InUse() {
		return running
	}
	return ordinary
}

func (j jobObject) serve(t *tx, gate consume.Gate) {
	t.answerAll(j.Serve(gate))
}

func (j jobObject) advance(t *tx) {
	j.serve(t, t.gate())
	effects := j.under(t).Advance(t.now, t.nextGeneration)
	// A later job of this name starts from the state's revision, and so above this one's.
	t.lastRevision = max(t.lastRevision, j.Revision())
	t.noteTasks(j.Name(), effects.Tasks)
	if effects.RosterChanged() {
		t.tellGraphs(j, effects)
	}
	t.carryOut(jobs.key(j.Name()), effects)
}

// tellGraphs has a job's graphs look at what changed in it, or deletes them once it has expired.
func (t *tx) tellGraphs(j jobObject, effects collective.Effects) {
	for _, key := range t.owned.With(jobs.key(j.Name())) {
		if !j.Exists() {
			t.removeObject(key)
			continue
		}
		held, _ := t.objects.GetMut(key)
		t.touch(key)
		for task, devices := range effects.ChangedTasks() {
			held.object.(graphObject).Notice(task, devices)
		}
	}
}

func (t *tx) nextGeneration() uint64 {
	t.lastGeneration++
	return t.lastGeneration
}

func (t *tx) answerAll(answers []consume.Answer) {
	for _, answer := range answers {
		reply := Failure(answer.Err)
		if answer.Err == nil {
			reply = respond(answer.Response)
		}
		if len(answer.Tickets) > 1 {
			reply, t.result.LargestRound = t.atLevel(reply).built(), max(t.result.LargestRound, len(answer.Tickets))
		}
		for _, ticket := range answer.Tickets {
			t.answer(ticket, reply)
		}
	}
}

func (t *tx) carryOut(key string, effects collective.Effects) {
	t.answerAll(effects.Answers)
	if effects.WakeAll {
		effects.Woken = []string{AllParts}
	}
	for _, part := range effects.Woken {
		t.notify(key, part)
	}
	if effects.Spent {
		t.removeObject(key)
	}
}

// changeJob changes a job that must exist.
func changeJob(t *tx, name string, change func(*collective.Job) error) error {
	j, err := jobs.edit(t, name)
	switch {
	case err != nil:
		return err
	case !j.Exists():
		return jobs.missing(name)
	}
	return change(j.under(t))
}

// changeAnyJob changes a job, and makes it first if need be.
func changeAnyJob(t *tx, name string, change func(*collective.Job) error) error {
	if j, err := jobs.edit(t, name); err == nil {
		return change(j.under(t))
	}
	j, err := collective.NewJob(name, t.lastRevision)
	if err == nil {
		err = change(jobObject{j}.under(t))
	}
	if err != nil {
		return err
	}
	return jobs.create(t, name, jobObject{j}, "")
}

// viewJob reads a job that must exist.
func viewJob(s *state, name string, view func(*collective.Job) (proto.Message, error)) (proto.Message, error) {
	return viewAnyJob(s, name, func(j *collective.Job) (proto.Message, error) {
		if !j.Exists() {
			return nil, jobs.missing(name)
		}
		return view(j)
	})
}

// viewAnyJob reads a job, or an empty one in its place.
func viewAnyJob(s *state, name string, view func(*collective.Job) (proto.Message, error)) (proto.Message, error) {
	j, _, err := jobs.get(s, name)
	if err != nil {
		if j.Job, err = collective.NewJob(name, 0); err != nil {
			return nil, err
		}
	}
	response, err := view(j.Job)
	if part, waits := errors.AsType[collective.NotYet](err); waits {
		return nil, notYet{Object: jobs.key(name), Part: string(part)}
	}
	return response, err
}
