package roster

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

// ExtraDeparted is how many departed tasks a job remembers beyond its size.
const ExtraDeparted = 1024

// Join adds a task, and starts a run if none is under way.
func (r *Roster) Join(now time.Duration, call *pb.JoinJobRequest) error {
	id := call.Task
	if err := cmp.Or(wire.CheckName("task", id.GetName()), r.runIDs.check(r.name, call.RunId)); err != nil {
		return err
	}
	if id.Incarnation == 0 {
		return fault.Invalid.Errorf("task %q needs an incarnation other than zero", id.Name)
	}
	if _, err := r.liveTask(id); err == nil || r.known(id) {
		return err
	}
	jobSpec, fresh, err := r.specFor(call.JobSpec)
	if err != nil {
		return err
	}
	spec, err := completeTaskSpec(jobSpec, call.TaskSpec)
	if err != nil {
		return err
	}
	if fresh {
		r.begin(now, jobSpec)
	} else if err := r.checkRoom(id.Name, spec); err != nil {
		return err
	}
	r.runIDs.add(call.RunId)
	joiner := task{
		name: id.Name, incarnation: id.Incarnation, spec: spec, state: alive,
		formerRank: noRank, evictAt: ordered.Never, drainBy: ordered.Never,
	}
	if old := r.tasks.get(id.Name); old != nil {
		if joiner.formerRank = old.formerRank; old.live() {
			r.lose(now, old, fenced, event{kind: pb.JobEventKind_JOB_EVENT_KIND_TASK_FENCED, message: cause.Fenced.With(old.mention())})
		}
	}
	if r.Ended() { // of that death
		joiner.state, joiner.order = left, r.revision+1
		r.update(joiner)
		return nil
	}
	joiner.order = r.revision + 1
	r.update(joiner)
	r.effects.Tasks = append(r.effects.Tasks, r.liveness(&joiner))
	return nil
}

// known reports whether this very life of a task is on record in the run that is under way.
func (r *run) known(id *pb.TaskID) bool {
	t := r.tasks.get(id.GetName())
	return r.underWay() && t != nil && t.incarnation == id.GetIncarnation()
}

func (r *run) checkRoom(name string, spec *pb.TaskSpec) error {
	if spec.Rank != nil {
		if holder, found := r.tasks.pins.Get(pinKey(r.tasks.pool(spec), spec.GetRank())); found && holder != name {
			return fault.Precondition.Errorf("task %q%s claims rank %d of job %q, which task %q%s has claimed",
				name, onHost(spec), spec.GetRank(), r.name, holder, onHost(r.tasks.get(holder).spec))
		}
	}
	if old := r.tasks.get(name); r.tasks.live >= maxTasks && (old == nil || !old.live()) {
		return fault.Limit.Errorf("job %q has reached the limit of %d live tasks", r.name, maxTasks)
	}
	return r.checkCustomDevices(name, spec.Devices)
}

func onHost(spec *pb.TaskSpec) string {
	if spec.GetHost() == "" {
		return ""
	}
	return fmt.Sprintf(" on %q", spec.Host)
}

// update stores a changed task, and tells it so.
func (r *Roster) update(t task) {
	t.revision = r.revision + 1
	r.updateQuietly(t)
	r.Wake(TaskTopic(t.name))
}

// updateQuietly is for a change that the task's own status does not show.
func (r *Roster) updateQuietly(t task) {
	r.revision++
	if old := r.tasks.get(t.name); old != nil {
		r.effects.changed = append(r.effects.changed, old)
	}
	r.effects.changed = append(r.effects.changed, &t)
	r.tasks.put(&t)
	r.Wake(jobTopic)
}

// liveTask finds the task that a call speaks for.
func (r *run) liveTask(id *pb.TaskID) (*task, error) {
	t := r.tasks.get(id.GetName())
	switch {
	case t == nil:
		return nil, fault.Evicted.Errorf("job %q has no task %.300q", r.name, id.GetName())
	case t.incarnation != id.GetIncarnation():
		return nil, fault.Evicted.Errorf("task %q of job %q was replaced by another task of its name", t.name, r.name)
	case t.live():
		return t, nil
	case t.reason.IsZero():
		return nil, r.endedError()
	}
	return nil, fault.Evicted.Errorf("in job %q, %s", r.name, t.reason)
}

// workingMember finds a live member of a usable generation.
func (r *run) workingMember(id *pb.TaskID, generation uint64) (*task, error) {
	t, err := r.liveTask(id)
	if err == nil {
		err = r.CheckGeneration(generation)
	}
	if err == nil && !t.member() {
		err = fault.Precondition.Errorf("task %q is a spare of job %q, not a member", t.name, r.name)
	}
	return t, err
}

// remove ends a task's life. It has no reason of its own if it goes with its job.
func (r *Roster) remove(t *task, state pb.TaskState, reason cause.Cause) {
	gone := *t
	gone.state, gone.reason, gone.accuser, gone.order = state, r.Rules.Causes.Of(reason), cause.Cause{}, r.revision+1
	gone.evictAt, gone.drainBy = ordered.Never, ordered.Never
	r.update(gone)
	r.effects.Tasks = append(r.effects.Tasks, r.liveness(&gone))
	if r.underWay() { // at its end, every spare has yet to hear of it
		r.tasks.forgetDeparted(r.spec.MaxSize + ExtraDeparted)
	}
}

// lose removes a task that has not said that its work is done, and ends the generation that needed it.
// One that a draining member held open lasts until the other draining members have gone too.
func (r *Roster) lose(now time.Duration, t *task, state pb.TaskState, e event) {
	reason := e.message
	e.task = t.name
	if r.canSpare(t) {
		r.drop(now, *t, state, e)
		return
	}
	r.remove(t, state, reason)
	r.record(now, e)
	died := fault.MemberDied.Errorf("in job %q, %s", r.name, reason)
	if !t.done {
		r.contents.FailRoundsWith(now, t.name, died)
	}
	switch {
	case !t.member() || t.done && state == fenced:
	case t.done:
		r.generation.retired++
	case r.inquiry.open():
		if state != left || t.name != r.inquiry.failure.Task {
			r.excuse(now, reason)
			r.countDeath(now, t, state, e)
		}
	case r.state != running:
	case t.state == draining && r.tasks.draining > 0:
		r.generation.lost = cmp.Or(r.generation.lost, r.Rules.Causes.Of(reason))
		r.contents.FailGenerationRounds(now, died)
	default:
		r.endGeneration(now, reason, died)
		r.countDeath(now, t, state, e)
	}
}

// Leave removes a task, unless it is gone. Its work counts as done unless it is draining or to be replaced.
func (r *Roster) Leave(now time.Duration, id *pb.TaskID, replace bool) error {
	t, err := r.liveTask(id)
	if err != nil {
		if gone := r.tasks.get(id.GetName()); r.previous.task(id, &r.run) != nil || gone != nil && gone.incarnation == id.GetIncarnation() && gone.state == left {
			return nil
		}
		return err
	}
	switch {
	case t.state == draining:
		r.lose(now, t, left, leaving(t, cause.Drained))
	case replace:
		r.lose(now, t, left, leaving(t, cause.Resigned))
	default:
		r.retire(now, *t)
	}
	return nil
}

func leaving(t *task, how cause.Code) event {
	return event{kind: pb.JobEventKind_JOB_EVENT_KIND_TASK_LEFT, task: t.name, message: how.With(t.mention())}
}

func (r *Roster) retire(now time.Duration, t task) {
	e := leaving(&t, cause.Left)
	t.done = true
	r.remove(&t, left, e.message)
	r.record(now, e)
	r.contents.StopWaitingFor(now, t.name)
	if t.member() {
		r.generation.retired++
	}
}

// Finish notes that a member's work in a generation is done. A draining member stays draining.
func (r *Roster) Finish(now time.Duration, id *pb.TaskID, generation uint64) error {
	t, err := r.workingMember(id, generation)
	if err == nil && t.state == alive {
		changed := *t
		changed.state, changed.done = finished, true
		r.update(changed)
		r.contents.StopWaitingFor(now, t.name)
	}
	return err
}

// Drain gives a working member its grace period. Any other task has nothing to save, and leaves.
func (r *Roster) Drain(now time.Duration, id *pb.TaskID) error {
	t, err := r.liveTask(id)
	switch {
	case err != nil || t.state == draining:
		return err
	case r.state != running || !t.member() || t.done:
		r.lose(now, t, left, leaving(t, cause.LeftAtOnce))
		return nil
	}
	grace, changed := r.spec.DrainGrace.AsDuration(), *t
	changed.state, changed.drainBy = draining, now+grace
	r.update(changed)
	r.record(now, event{kind: pb.JobEventKind_JOB_EVENT_KIND_TASK_DRAINING, task: t.name, message: cause.Draining.With(t.mention(), grace)})
	if r.generation.draining == "" {
		r.generation.draining = t.name
		r.announce()
	}
	return nil
}

// AddDevices adds to a task's devices.
func (r *Roster) AddDevices(id *pb.TaskID, devices []*pb.Device) error {
	t, err := r.liveTask(id)
	if err != nil {
		return err
	}
	changed := *t
	changed.spec = proto.CloneOf(t.spec)
	changed.spec.Devices = append(changed.spec.Devices, devices...)
	if err := checkTaskSpecSize(changed.spec); err != nil {
		return err
	}
	if err := cmp.Or(checkDevices(changed.spec.Devices, fault.Exists), r.checkCustomDevices(t.name, devices)); err != nil {
		return err
	}
	r.updateQuietly(changed)
	if t.member() {
		r.generation.revision = r.revision
		r.Wake(rosterTopic)
	}
	return nil
}
