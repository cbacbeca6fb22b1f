// Package collective holds the rules of jobs. A job is a roster (tasks, generations and ranks), two stores
// and its sync points; each of those has a package below this one, and knows nothing of the others.
//
// It has no clock, goroutine or lock. Its user passes in the time, calls Advance after each change and
// at the Deadline, and carries out the Effects. A method that fails has changed nothing. The messages
// that go in and come out are shared, and must not be changed. A job keeps its reasons as causes, and
// words them only for a reply.
//
// This package is a part of the server. Programs use packages client and worker.
package collective

import (
	"fmt"
	"time"

	"github.com/dfnode/dfnode/collective/kv"
	"github.com/dfnode/dfnode/collective/roster"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/consume"
	"github.com/dfnode/dfnode/internal/state/record"
)

// Job is all that is kept under a job's name.
type Job struct {
	roster.Roster
	contents jobContents
}

// Effects are what the changes of a job mean for others.
type Effects struct {
	roster.Effects
	Answers []consume.Answer
}

// NewJob returns a job that holds nothing yet. Its revisions count up from the one given.
func NewJob(name string, revision uint64) (*Job, error) {
	j := &Job{}
	j.Roster = roster.New(name, revision, &j.contents)
	return j, wire.CheckName("job", name)
}

// Copy returns an independent job, in constant time.
func (j *Job) Copy() *Job {
	from := &j.contents
	c := &Job{contents: jobContents{from.wideStore.Copy(), from.generationStore.Copy(), from.points.Copy(), from.answers}}
	c.Roster = j.CopyFor(&c.contents)
	return c
}

// InUse reports whether it has live tasks or, as under a gateway, parties that wait or keys that are held.
func (j *Job) InUse() bool {
	_, live := j.Progress()
	return live > 0 || j.contents.points.AnyOpen() || j.contents.HoldsKeys()
}

// Deadline is when Advance next has work to do, or ordered.Never.
func (j *Job) Deadline() time.Duration {
	return min(j.Roster.Deadline(), j.contents.points.Deadline())
}

// Advance does what is due, and returns the effects of that and of the changes before it.
// NextGeneration issues the number of a generation.
func (j *Job) Advance(now time.Duration, nextGeneration func() uint64) Effects {
	j.contents.points.ForgetIdle(now)
	effects := Effects{Effects: j.Roster.Advance(now, nextGeneration)}
	effects.Answers, j.contents.answers = j.contents.answers, nil
	return effects
}

// Withdraw forgets a wait, and says what it was waiting for.
func (j *Job) Withdraw(now time.Duration, ticket uint64) string {
	for _, s := range []*kv.Store{&j.contents.wideStore, &j.contents.generationStore} {
		if key, found := s.Withdraw(ticket); found {
			return fmt.Sprintf("no tensor was sent under %.200q in job %q", key, j.Name())
		}
		if key, found := s.Release(ticket); found {
			return fmt.Sprintf("key %.200q of job %q is no longer held", key, j.Name())
		}
	}
	return j.contents.points.Withdraw(now, ticket, j)
}

// Save writes the job. Equal jobs give equal records.
func (j *Job) Save(w *record.Writer) {
	j.SaveHead(w, j.contents.points.Len())
	j.contents.points.Save(w)
	j.contents.wideStore.Save(w)
	j.contents.generationStore.Save(w)
}

// LoadJob reads what Save wrote. The result is of use only if the reader has not failed.
func LoadJob(r *record.Reader) *Job {
	j, syncPoints := &Job{}, int64(0)
	j.Roster, syncPoints = roster.Load(r, &j.contents)
	j.contents.points.Load(r, syncPoints, j)
	j.contents.wideStore.Load(r)
	j.contents.generationStore.Load(r)
	return j
}
