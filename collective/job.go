// Package collective holds the rules of jobs: tasks, generations, ranks, sync points and the store.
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

	"github.com/tidwall/btree"
	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/ordered"
)

const (
	// idleLife is how long a job without tasks outlasts its last use, and historyLife how long the events
	// outlast the job.
	idleLife    = 24 * time.Hour
	historyLife = 24 * time.Hour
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
}

// Job is all that is kept under a job's name.
type Job struct {
	Rules Rules

	name string
	run
	previous previousRun
	history  history
	// revision counts changes. Announced is its value at the last that every task must hear of.
	revision, announced uint64

	wideStore, generationStore store
	points                     jobPoints

	effects Effects // since the last Advance
}

// run is one use of a job's name.
type run struct {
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

// Effects are what the changes of a job or a sync point mean for others.
type Effects struct {
	Answers []Answer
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

// Answer ends waits, all in the same way.
type Answer struct {
	Tickets  []uint64
	Response proto.Message
	Err      error
}

// NotYet is the error of a read that should be tried again once this topic is woken.
type NotYet string

func (NotYet) Error() string { return "nothing to answer yet" }

const (
	jobTopic    = "job"
	rosterTopic = "roster"
	eventsTopic = "events"
	anyKeyTopic = "keys"
)

func taskTopic(name string) string { return "task/" + name }
func keyTopic(key string) string   { return "key/" + key }

// NewJob returns a job that holds nothing yet. Its revisions count up from the one given.
func NewJob(name string, revision uint64) (*Job, error) {
	return &Job{name: name, run: run{formAt: ordered.Never}, revision: revision}, wire.CheckName("job", name)
}

// Copy returns an independent job, in constant time.
func (j *Job) Copy() *Job {
	c := *j
	c.tasks, c.previous.tasks, c.points = j.tasks.copy(), *j.previous.tasks.Copy(), j.points.copy()
	c.wideStore, c.generationStore = j.wideStore.copy(), j.generationStore.copy()
	return &c
}

// Name returns the job's name.
func (j *Job) Name() string { return j.name }

// Exists reports whether there is more to the job than its history.
func (j *Job) Exists() bool { return j.state != expired }

// InUse reports whether it has live tasks or, as under a gateway, parties that wait.
func (j *Job) InUse() bool { return j.tasks.live > 0 || j.points.open.Len() > 0 }

// Size estimates its bytes of memory.
func (j *Job) Size() int64 {
	return jobOverhead + j.specBytes + j.generation.leftBytes + j.tasks.bytes + j.previous.bytes + j.history.bytes +
		j.wideStore.bytes + j.generationStore.bytes + j.points.bytes
}

func (j *Job) underWay() bool { return j.state == forming || j.state == running }
func (j *Job) ended() bool    { return j.state >= succeeded }

// Deadline is when Advance next has work to do, or ordered.Never.
func (j *Job) Deadline() time.Duration {
	return min(j.stateDeadline(), j.tasks.timers.Next(), j.points.timers.Next())
}

func (j *Job) stateDeadline() time.Duration {
	switch {
	case j.state == expired:
		return j.since + historyLife
	case j.state == idle:
		return j.since + idleLife
	case j.ended():
		return j.since + j.spec.GetRetention().AsDuration()
	case j.inquiry.open():
		return j.inquiryDeadline()
	case j.state == forming && j.formAt == ordered.Never:
		return j.since + j.spec.GetFormTimeout().AsDuration()
	}
	return j.formAt
}

// Advance does what is due, and returns the effects of that and of the changes before it.
// NextGeneration issues the number of a generation.
func (j *Job) Advance(now time.Duration, nextGeneration func() uint64) Effects {
	j.evictOverdue(now)
	j.points.forgetIdle(now)
	if j.inquiry.open() {
		j.inquire(now)
	}
	if j.state == running {
		j.reviewGeneration(now)
	}
	if j.state == forming && !j.inquiry.open() {
		j.tryToForm(now, nextGeneration)
	}
	if !j.underWay() && now >= j.stateDeadline() {
		j.expire(now)
	}
	effects := j.effects
	j.effects = Effects{}
	return effects
}

// Withdraw forgets a wait, and says what it was waiting for.
func (j *Job) Withdraw(now time.Duration, ticket uint64) string {
	for _, s := range []*store{&j.wideStore, &j.generationStore} {
		if key, found := s.withdraw(ticket); found {
			return fmt.Sprintf("no tensor was sent under %.200q in job %q", key, j.name)
		}
	}
	return j.withdrawArrival(now, ticket)
}

func (j *Job) wake(topic string) {
	if woken := j.effects.Woken; !j.effects.WakeAll && (len(woken) == 0 || woken[len(woken)-1] != topic) {
		j.effects.Woken = append(j.effects.Woken, topic)
	}
}

func (j *Job) answer(answers ...Answer) {
	for _, a := range answers {
		if len(a.Tickets) > 0 {
			j.effects.Answers = append(j.effects.Answers, a)
		}
	}
}

// announce marks a change that every task must hear of.
func (j *Job) announce() {
	j.revision++
	j.announced, j.effects.WakeAll = j.revision, true
}

func (j *Job) enter(now time.Duration, state pb.JobState, reason cause.Cause) {
	j.state, j.since, j.reason = state, now, j.Rules.Causes.Of(reason)
	j.announce()
}

// use notes a write to the store or a sync point, which keeps a job without tasks from expiring.
func (j *Job) use(now time.Duration) {
	if j.state == expired {
		j.enter(now, idle, cause.Cause{})
	} else if !j.underWay() {
		j.since = now
	}
}

// Create declares the job, and reports whether it is new.
func (j *Job) Create(now time.Duration, asked *pb.JobSpec) (bool, error) {
	spec, fresh, err := j.specFor(asked)
	if fault.Precondition.Has(err) {
		return false, fault.Exists.Errorf("%v", err)
	}
	if err == nil && fresh {
		j.begin(now, spec)
	}
	return fresh, err
}

// specFor returns the spec in force for a caller that asks for one, and whether that starts a new run.
// A job that has lost every task gives way to one of another shape.
func (j *Job) specFor(asked *pb.JobSpec) (spec *pb.JobSpec, fresh bool, err error) {
	if j.underWay() {
		err = agree(j.name, j.spec, asked)
		if deserted := j.tasks.live == 0 && j.tasks.byName.Len() > 0; err == nil || !deserted {
			return j.spec, false, err
		}
	}
	spec, err = completeSpec(j.name, asked)
	return spec, true, err
}

// begin starts a run. Of an earlier one it keeps the history and the keys written since its end. If that
// one failed or lost every task, this one resumes its work, and so keeps the job's store.
func (j *Job) begin(now time.Duration, spec *pb.JobSpec) {
	resumes := (j.state == failed || j.underWay()) && !j.Rules.ForgetFailedRuns
	if j.underWay() {
		j.end(now, aborted, cause.Replaced.With())
	}
	if j.ended() {
		j.previous = previousRun{outcome: j.outcome(), reason: j.reason, tasks: j.tasks.byName}
		for _, t := range j.previous.tasks.Scan {
			j.previous.bytes += t.size()
		}
		j.wideStore, j.generationStore, j.points = j.wideStore.forNextRun(resumes), store{}, jobPoints{}
	}
	j.run = run{spec: spec, specBytes: int64(proto.Size(spec)), formAt: ordered.Never}
	j.tasks.byRole = len(spec.Roles) > 0
	j.enter(now, forming, cause.Cause{})
	j.record(now, event{kind: pb.JobEventKind_JOB_EVENT_KIND_CREATED, message: cause.Created.With(sizeText(spec))})
}

// Abort ends a job that is under way.
func (j *Job) Abort(now time.Duration, reason string) error {
	if j.ended() {
		return j.endedError()
	}
	if !j.underWay() {
		return fault.Precondition.Errorf("job %q has no tasks to abort; delete it instead", j.name)
	}
	j.end(now, aborted, withDetail(cause.Aborted.With(), cause.Text(reason)))
	return nil
}

// Dissolve prepares the job's removal, and returns the tasks that were live.
func (j *Job) Dissolve(force bool) ([]Liveness, error) {
	if j.tasks.live > 0 && !force {
		return nil, fault.Precondition.Errorf("job %q has %s; abort it first, or force the deletion", j.name, count(j.tasks.live, "live task"))
	}
	gone := j.LiveTasks()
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

func (j *Job) end(now time.Duration, state pb.JobState, reason cause.Cause) {
	j.enter(now, state, reason)
	j.inquiry, j.formAt = inquiry{}, ordered.Never
	j.failWaits(now, true, j.endedError())
	if state != succeeded {
		j.generationStore = store{}
	}
	for _, t := range j.tasks.byName.Values() {
		if t.live() {
			j.remove(t, left, cause.Cause{})
		}
	}
	j.record(now, event{kind: endEvents[state], message: reason})
}

func (j *Job) endedError() error {
	return fault.JobEnded.Errorf("job %q has ended (%s): %s", j.name, wire.EnumWord(j.state), j.reason)
}

// failWaits ends the waits under the generation, and with wide those of the whole job too.
func (j *Job) failWaits(now time.Duration, wide bool, err error) {
	j.answer(j.generationStore.dropReceivers(err)...)
	if wide {
		j.answer(j.wideStore.dropReceivers(err)...)
	}
	j.failRounds(now, err, func(p *SyncPoint) bool { return wide || p.id.GetGeneration() != 0 })
}

func (j *Job) expire(now time.Duration) {
	j.failWaits(now, true, fault.Deleted.Errorf("job %q expired while the call waited", j.name))
	j.effects.Spent = j.state == expired || len(j.history.events) == 0
	j.run, j.previous = run{formAt: ordered.Never}, previousRun{}
	j.wideStore, j.generationStore, j.points = store{}, store{}, jobPoints{}
	j.enter(now, expired, cause.Cause{})
}
