package collective

import (
	"cmp"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/ordered"
)

// extraDeparted is how many departed tasks a job remembers beyond its size.
const extraDeparted = 1024

// Join adds a task, and starts a run if none is under way.
func (j *Job) Join(now time.Duration, id *pb.TaskID, asked *pb.TaskSpec, askedJob *pb.JobSpec) error {
	if err := wire.CheckName("task", id.GetName()); err != nil {
		return err
	}
	if id.Incarnation == 0 {
		return fault.Invalid.Errorf("task %q needs an incarnation other than zero", id.Name)
	}
	if _, err := j.liveTask(id); err == nil || j.known(id) {
		return err
	}
	jobSpec, fresh, err := j.specFor(askedJob)
	if err != nil {
		return err
	}
	spec, err := completeTaskSpec(jobSpec, asked)
	if err != nil {
		return err
	}
	if fresh {
		j.begin(now, jobSpec)
	} else if err := j.checkRoom(id.Name, spec); err != nil {
		return err
	}
	joiner := task{
		name: id.Name, incarnation: id.Incarnation, spec: spec, state: alive,
		formerRank: noRank, evictAt: ordered.Never, drainBy: ordered.Never,
	}
	if old := j.tasks.get(id.Name); old != nil {
		if joiner.formerRank = old.formerRank; old.live() {
			j.lose(now, old, fenced, event{kind: pb.JobEventKind_JOB_EVENT_KIND_TASK_FENCED, message: cause.Fenced.With(old.mention())})
		}
	}
	joiner.order = j.revision + 1
	j.update(joiner)
	j.effects.Tasks = append(j.effects.Tasks, j.liveness(&joiner))
	return nil
}

// known reports whether this very life of a task is on record in the run that is under way.
func (j *Job) known(id *pb.TaskID) bool {
	t := j.tasks.get(id.GetName())
	return j.underWay() && t != nil && t.incarnation == id.GetIncarnation()
}

func (j *Job) checkRoom(name string, spec *pb.TaskSpec) error {
	if spec.Rank != nil {
		if holder, found := j.tasks.pins.Get(pinKey(j.tasks.pool(spec), spec.GetRank())); found && holder != name {
			return fault.Precondition.Errorf("task %q%s claims rank %d of job %q, which task %q%s has claimed",
				name, onHost(spec), spec.GetRank(), j.name, holder, onHost(j.tasks.get(holder).spec))
		}
	}
	if old := j.tasks.get(name); j.tasks.live >= maxTasks && (old == nil || !old.live()) {
		return fault.Limit.Errorf("job %q has reached the limit of %d live tasks", j.name, maxTasks)
	}
	return j.checkCustomDevices(name, spec.Devices)
}

func onHost(spec *pb.TaskSpec) string {
	if spec.GetHost() == "" {
		return ""
	}
	return fmt.Sprintf(" on %q", spec.Host)
}

// update stores a changed task, and tells it so.
func (j *Job) update(t task) {
	t.revision = j.revision + 1
	j.updateQuietly(t)
	j.wake(taskTopic(t.name))
}

// updateQuietly is for a change that the task's own status does not show.
func (j *Job) updateQuietly(t task) {
	j.revision++
	if old := j.tasks.get(t.name); old != nil {
		j.effects.changed = append(j.effects.changed, old)
	}
	j.effects.changed = append(j.effects.changed, &t)
	j.tasks.put(&t)
	j.wake(jobTopic)
}

// liveTask finds the task that a call speaks for.
func (j *Job) liveTask(id *pb.TaskID) (*task, error) {
	t := j.tasks.get(id.GetName())
	switch {
	case t == nil:
		return nil, fault.Evicted.Errorf("job %q has no task %.300q", j.name, id.GetName())
	case t.incarnation != id.GetIncarnation():
		return nil, fault.Evicted.Errorf("task %q of job %q was replaced by another task of its name", t.name, j.name)
	case t.live():
		return t, nil
	case t.reason.IsZero():
		return nil, j.endedError()
	}
	return nil, fault.Evicted.Errorf("in job %q, %s", j.name, t.reason)
}

// workingMember finds a live member of a usable generation.
func (j *Job) workingMember(id *pb.TaskID, generation uint64) (*task, error) {
	t, err := j.liveTask(id)
	if err == nil {
		err = j.checkGeneration(generation)
	}
	if err == nil && !t.member() {
		err = fault.Precondition.Errorf("task %q is a spare of job %q, not a member", t.name, j.name)
	}
	return t, err
}

// remove ends a task's life. It has no reason of its own if it goes with its job.
func (j *Job) remove(t *task, state pb.TaskState, reason cause.Cause) {
	gone := *t
	gone.state, gone.reason, gone.accuser, gone.order = state, j.Rules.Causes.Of(reason), cause.Cause{}, j.revision+1
	gone.evictAt, gone.drainBy = ordered.Never, ordered.Never
	j.update(gone)
	j.effects.Tasks = append(j.effects.Tasks, j.liveness(&gone))
	if j.underWay() { // at its end, every spare has yet to hear of it
		j.tasks.forgetDeparted(j.spec.MaxSize + extraDeparted)
	}
}

// lose removes a task that has not said that its work is done, and ends the generation that needed it.
// One that a draining member held open lasts until the other draining members have gone too.
func (j *Job) lose(now time.Duration, t *task, state pb.TaskState, e event) {
	reason := e.message
	e.task = t.name
	if j.canSpare(t) {
		j.drop(now, *t, state, e)
		return
	}
	j.remove(t, state, reason)
	j.record(now, e)
	died := fault.MemberDied.Errorf("in job %q, %s", j.name, reason)
	if !t.done {
		j.failRounds(now, died, func(p *SyncPoint) bool { return p.id.GetGeneration() == 0 && p.dependsOn(t.name) })
	}
	switch {
	case !t.member() || t.done && state == fenced:
	case t.done:
		j.generation.retired++
	case j.inquiry.open():
		if state != left || t.name != j.inquiry.failure.Task {
			j.excuse(now, reason)
		}
	case j.state != running:
	case t.state == draining && j.tasks.draining > 0:
		j.generation.lost = cmp.Or(j.generation.lost, j.Rules.Causes.Of(reason))
		j.failRounds(now, died, func(p *SyncPoint) bool { return p.id.GetGeneration() != 0 })
	default:
		j.endGeneration(now, reason, died)
	}
}

// Leave removes a task, unless it is gone. Its work counts as done unless it is draining or to be replaced.
func (j *Job) Leave(now time.Duration, id *pb.TaskID, replace bool) error {
	t, err := j.liveTask(id)
	if err != nil {
		if gone := j.tasks.get(id.GetName()); j.previousTask(id) != nil || gone != nil && gone.incarnation == id.GetIncarnation() && gone.state == left {
			return nil
		}
		return err
	}
	switch {
	case t.state == draining:
		j.lose(now, t, left, leaving(t, cause.Drained))
	case replace:
		j.lose(now, t, left, leaving(t, cause.Resigned))
	default:
		j.retire(now, *t)
	}
	return nil
}

func leaving(t *task, how cause.Code) event {
	return event{kind: pb.JobEventKind_JOB_EVENT_KIND_TASK_LEFT, task: t.name, message: how.With(t.mention())}
}

func (j *Job) retire(now time.Duration, t task) {
	e := leaving(&t, cause.Left)
	t.done = true
	j.remove(&t, left, e.message)
	j.record(now, e)
	j.stopWaitingFor(now, t.name)
	if t.member() {
		j.generation.retired++
	}
}

// Finish notes that a member's work in a generation is done. A draining member stays draining.
func (j *Job) Finish(now time.Duration, id *pb.TaskID, generation uint64) error {
	t, err := j.workingMember(id, generation)
	if err == nil && t.state == alive {
		changed := *t
		changed.state, changed.done = finished, true
		j.update(changed)
		j.stopWaitingFor(now, t.name)
	}
	return err
}

// Drain gives a working member its grace period. Any other task has nothing to save, and leaves.
func (j *Job) Drain(now time.Duration, id *pb.TaskID) error {
	t, err := j.liveTask(id)
	switch {
	case err != nil || t.state == draining:
		return err
	case j.state != running || !t.member() || t.done:
		j.lose(now, t, left, leaving(t, cause.LeftAtOnce))
		return nil
	}
	grace, changed := j.spec.DrainGrace.AsDuration(), *t
	changed.state, changed.drainBy = draining, now+grace
	j.update(changed)
	j.record(now, event{kind: pb.JobEventKind_JOB_EVENT_KIND_TASK_DRAINING, task: t.name, message: cause.Draining.With(t.mention(), grace)})
	if j.generation.draining == "" {
		j.generation.draining = t.name
		j.announce()
	}
	return nil
}

// AddDevices adds to a task's devices.
func (j *Job) AddDevices(id *pb.TaskID, devices []*pb.Device) error {
	t, err := j.liveTask(id)
	if err != nil {
		return err
	}
	changed := *t
	changed.spec = proto.CloneOf(t.spec)
	changed.spec.Devices = append(changed.spec.Devices, devices...)
	if err := checkTaskSpecSize(changed.spec); err != nil {
		return err
	}
	if err := cmp.Or(checkDevices(changed.spec.Devices, fault.Exists), j.checkCustomDevices(t.name, devices)); err != nil {
		return err
	}
	j.updateQuietly(changed)
	if t.member() {
		j.generation.revision = j.revision
		j.wake(rosterTopic)
	}
	return nil
}
