// Package roster holds the runs of a job: its tasks, their generations and ranks, and its history.
// It follows the conventions of package collective.
package roster

import (
	"time"

	"github.com/tidwall/btree"
	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/collective/goodput"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/ordered"
)

const (
	// IdleLife is how long a job without tasks outlasts its last use.
	IdleLife = 24 * time.Hour
	// HistoryLife is how long the events outlast the job.
	HistoryLife = 24 * time.Hour
	jobOverhead = 2048
)

const (
	// expired is the state of a job of which only the history is left.
	expired   = pb.JobState_JOB_STATE_UNSPECIFIED
	idle      = pb.JobState_JOB_STATE_IDLE
	forming   = pb.JobState_JOB_STATE_FORMING
	running   = pb.JobState_JOB_STATE_RUNNING
	succeeded = pb.JobState_JOB_STATE_SUCCEEDED
	failed    = pb.JobState_JOB_STATE_FAILED
	aborted   = pb.JobState_JOB_STATE_ABORTED
)

// Rules are the choices that a job's user makes for it. They are not saved, so it sets them before each
// change. The zero value holds the defaults.
type Rules struct {
	// Causes is the form in which new causes are kept.
	Causes cause.Form
	// ForgetFailedRuns starts a run after a failed one as it would after a success.
	ForgetFailedRuns bool
	// OnlyCountRestarts blames the first failure reported, and keeps no budget but the count of restarts.
	OnlyCountRestarts bool
}

// Contents is what a job holds besides its roster: its stores and sync points. The roster says when the
// calls that wait there are in vain, and when what they hold is of no more use.
type Contents interface {
	// FailWaits ends the waits under the generation, and with wide those of the whole job too.
	FailWaits(now time.Duration, wide bool, err error)
	// FailRoundsWith fails the job-wide rounds that a party is in or missing from.
	FailRoundsWith(now time.Duration, party string, err error)
	// FailGenerationRounds fails the rounds under the generation, and leaves its other waits.
	FailGenerationRounds(now time.Duration, err error)
	// StopWaitingFor lets the open rounds go on without a task whose work is done.
	StopWaitingFor(now time.Duration, party string)
	// DropGenerationStore follows FailWaits.
	DropGenerationStore()
	// BeginRun keeps only what the next run starts with, which is more if it resumes the work.
	BeginRun(resumes bool)
	// Drop fails whatever still waits, and keeps nothing.
	Drop(now time.Duration, err error)

	// WaitingAt names a few of the sync points at which a party waits.
	WaitingAt(party string) []string
	// HoldsKeys reports whether a caller holds a key of the job's store.
	HoldsKeys() bool
	// Size estimates its bytes of memory.
	Size() int64
}

// Roster is a job's runs, one after another, with their tasks and generations.
type Roster struct {
	Rules Rules

	run
	previous previousRun
	history  history
	runIDs   runIDs
	// revision counts changes. Announced is its value at the last that every task must hear of.
	revision, announced uint64

	contents Contents
	effects  Effects // since the last Advance
}

// New returns one that has had no run. Its revisions count up from the one given.
func New(name string, revision uint64, contents Contents) Roster {
	return Roster{run: run{name: name, formAt: ordered.Never}, revision: revision, contents: contents}
}

// CopyFor returns an independent roster for a copy of the contents, in constant time.
func (r *Roster) CopyFor(contents Contents) Roster {
	c := *r
	c.tasks, c.previous.tasks, c.contents = r.tasks.copy(), *r.previous.tasks.Copy(), contents
	return c
}

// run is one use of a job's name. Its methods only answer questions; the roster makes every change.
type run struct {
	name      string
	spec      *pb.JobSpec // nil until it is declared
	specBytes int64
	state     pb.JobState
	reason    cause.Cause
	// since is when it entered its state or, without tasks, was last used.
	since time.Duration
	// formAt is when the next generation begins, unless tasks are lost meanwhile.
	formAt        time.Duration
	restarts      int64
	failure       *pb.Failure
	outOfRestarts bool
	inquiry       inquiry
	budget        budget
	steps         goodput.Record
	generation    generation
	tasks         taskTable
}

// previousRun lets a task learn how its job ended, even though the name is in use again.
type previousRun struct {
	outcome *pb.TaskStatus // without its reason
	reason  cause.Cause
	tasks   btree.Map[string, *task]
	bytes   int64
}

// Effects are what the changes of a roster mean for others.
type Effects struct {
	// Woken holds the topics that have changed, unless WakeAll says that any may have.
	Woken   []string
	WakeAll bool
	// Tasks became live or ceased to be, in this order.
	Tasks []Liveness
	// Spent says that nothing is left to keep.
	Spent bool
	// changed holds each task that changed, as it was before and after.
	changed []*task
}

// NotYet is the error of a read that should be tried again once one of these topics is woken.
type NotYet []string

func (NotYet) Error() string { return "nothing to answer yet" }

const (
	jobTopic    = "job"
	rosterTopic = "roster"
	eventsTopic = "events"
)

// TaskTopic changes with what one task must know.
func TaskTopic(name string) string { return "task/" + name }

// Name returns the job's name.
func (r *run) Name() string { return r.name }

// Exists reports whether there is more to the job than its history.
func (r *run) Exists() bool { return r.state != expired }

// Size estimates the whole job's bytes of memory.
func (r *Roster) Size() int64 {
	return jobOverhead + r.specBytes + r.generation.leftBytes + r.tasks.bytes + r.previous.bytes + r.history.bytes +
		r.budget.size() + r.steps.Size() + r.runIDs.size() + r.contents.Size()
}

func (r *run) underWay() bool { return r.state == forming || r.state == running }

// Ended reports whether the run has succeeded, failed or been aborted.
func (r *run) Ended() bool { return r.state >= succeeded }

// Deadline is when Advance next has work to do, or ordered.Never.
func (r *Roster) Deadline() time.Duration {
	return min(r.stateDeadline(), r.tasks.timers.Next())
}

func (r *run) stateDeadline() time.Duration {
	switch {
	case r.state == expired:
		return r.since + HistoryLife
	case r.state == idle:
		return r.since + IdleLife
	case r.Ended():
		return r.since + r.spec.GetRetention().AsDuration()
	case r.inquiry.open():
		return r.inquiryDeadline()
	case r.state == forming && r.formAt == ordered.Never:
		return r.since + r.spec.GetFormTimeout().AsDuration()
	}
	return min(r.formAt, r.refillAt())
}

// Advance does what is due, and returns the effects of that and of the changes before it.
// NextGeneration issues the number of a generation.
func (r *Roster) Advance(now time.Duration, nextGeneration func() uint64) Effects {
	r.evictOverdue(now)
	if r.inquiry.open() {
		r.inquire(now)
	}
	if r.state == running {
		r.reviewGeneration(now)
	}
	if r.state == forming && !r.inquiry.open() {
		r.tryToForm(now, nextGeneration)
	}
	if !r.underWay() && now >= r.stateDeadline() {
		r.expire(now)
	}
	effects := r.effects
	r.effects = Effects{}
	return effects
}

// Wake notes that a topic has changed.
func (r *Roster) Wake(topic string) {
	if woken := r.effects.Woken; !r.effects.WakeAll && (len(woken) == 0 || woken[len(woken)-1] != topic) {
		r.effects.Woken = append(r.effects.Woken, topic)
	}
}

// announce marks a change that every task must hear of.
func (r *Roster) announce() {
	r.revision++
	r.announced, r.effects.WakeAll = r.revision, true
}

func (r *Roster) enter(now time.Duration, state pb.JobState, reason cause.Cause) {
	r.state, r.since, r.reason = state, now, r.Rules.Causes.Of(reason)
	r.announce()
}

// Use notes a write to the store or a sync point, which keeps a job without tasks from expiring.
func (r *Roster) Use(now time.Duration) {
	if r.state == expired {
		r.enter(now, idle, cause.Cause{})
	} else if !r.underWay() {
		r.since = now
	}
}

// Create declares the job, and reports whether it is new.
func (r *Roster) Create(now time.Duration, asked *pb.JobSpec) (bool, error) {
	spec, fresh, err := r.specFor(asked)
	if fault.Precondition.Has(err) {
		return false, fault.Exists.Errorf("%v", err)
	}
	if err == nil && fresh {
		r.begin(now, spec)
	}
	return fresh, err
}

// specFor returns the spec in force for a caller that asks for one, and whether that starts a new run.
// A job that has lost every task gives way to one of another shape.
func (r *run) specFor(asked *pb.JobSpec) (spec *pb.JobSpec, fresh bool, err error) {
	if r.underWay() {
		err = agree(r.name, r.spec, asked)
		if deserted := r.tasks.live == 0 && r.tasks.byName.Len() > 0; err == nil || !deserted {
			return r.spec, false, err
		}
	}
	spec, err = completeSpec(r.name, asked)
	return spec, true, err
}

// begin starts a run. Of an earlier one it keeps the history and the keys written since its end. If that
// one failed or lost every task, this one resumes its work, and so keeps the job's store.
func (r *Roster) begin(now time.Duration, spec *pb.JobSpec) {
	resumes := (r.state == failed || r.underWay()) && !r.Rules.ForgetFailedRuns
	if r.underWay() {
		r.end(now, aborted, cause.Replaced.With())
	}
	if r.Ended() {
		r.previous = previousRun{outcome: r.outcome(), reason: r.reason, tasks: r.tasks.byName}
		for _, t := range r.previous.tasks.Scan {
			r.previous.bytes += t.size()
		}
		r.contents.BeginRun(resumes)
	}
	r.run = run{name: r.name, spec: spec, specBytes: int64(proto.Size(spec)), formAt: ordered.Never}
	r.tasks.byRole = len(spec.Roles) > 0
	r.enter(now, forming, cause.Cause{})
	r.record(now, event{kind: pb.JobEventKind_JOB_EVENT_KIND_CREATED, message: cause.Created.With(sizeText(spec))})
}

// Abort ends a job that is under way.
func (r *Roster) Abort(now time.Duration, reason string) error {
	if r.Ended() {
		return r.endedError()
	}
	if !r.underWay() {
		return fault.Precondition.Errorf("job %q has no tasks to abort; delete it instead", r.name)
	}
	r.end(now, aborted, cause.WithDetail(cause.Aborted.With(), cause.Text(reason)))
	return nil
}

// Dissolve prepares the job's removal, and returns the tasks that were live.
func (r *run) Dissolve(force bool) ([]Liveness, error) {
	if r.tasks.live > 0 && !force {
		return nil, fault.Precondition.Errorf("job %q has %s; abort it first, or force the deletion", r.name, count(r.tasks.live, "live task"))
	}
	gone := r.LiveTasks()
	for i := range gone {
		gone[i].Live = false
	}
	return gone, nil
}

var endEvents = map[pb.JobState]pb.JobEventKind{
	succeeded: pb.JobEventKind_JOB_EVENT_KIND_SUCCEEDED,
	failed:    pb.JobEventKind_JOB_EVENT_KIND_FAILED,
	aborted:   pb.JobEventKind_JOB_EVENT_KIND_ABORTED,
}

func (r *Roster) end(now time.Duration, state pb.JobState, reason cause.Cause) {
	r.enter(now, state, reason)
	r.inquiry, r.formAt = inquiry{}, ordered.Never
	r.runIDs.end(r.outcome(), r.reason)
	r.contents.FailWaits(now, true, r.endedError())
	if state != succeeded {
		r.contents.DropGenerationStore()
	}
	for _, t := range r.tasks.byName.Values() {
		if t.live() {
			r.remove(t, left, cause.Cause{})
		}
	}
	r.record(now, event{kind: endEvents[state], message: reason})
}

func (r *run) endedError() error {
	return fault.JobEnded.Errorf("job %q has ended (%s): %s", r.name, wire.EnumWord(r.state), r.reason)
}

func (r *Roster) expire(now time.Duration) {
	if r.state == idle && r.contents.HoldsKeys() {
		r.since = now
		return
	}
	r.contents.Drop(now, fault.Deleted.Errorf("job %q expired while the call waited", r.name))
	r.effects.Spent = r.state == expired || len(r.history.events) == 0
	r.run, r.previous = run{name: r.name, formAt: ordered.Never}, previousRun{}
	r.enter(now, expired, cause.Cause{})
}
