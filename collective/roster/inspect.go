package roster

import (
	"cmp"
	"iter"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/cause"
)

// Describe returns the job, or NotYet while its revision is the known one.
func (r *Roster) Describe(known uint64) (*pb.Job, error) {
	if known == r.revision {
		return nil, NotYet{jobTopic}
	}
	job := &pb.Job{
		Name: r.name, Spec: r.spec, State: r.state, Reason: r.reason.String(), Generation: r.generation.number,
		Size: int64(r.tasks.members.Len()), Live: r.tasks.live, Restarts: r.restarts, Failure: r.failure,
		Revision: r.revision, Bytes: r.Size(),
	}
	if r.state == forming {
		if job.Reason != "" {
			job.Reason += "; "
		}
		job.Reason += r.awaited()
	}
	return job, nil
}

// Progress returns the job's state and how many of its tasks live.
func (r *run) Progress() (state pb.JobState, live int64) { return r.state, r.tasks.live }

func (r *run) awaited() string {
	switch {
	case r.inquiry.open():
		return "waiting to learn whether a member has died"
	case r.formableSize() > 0:
		return "last call for more tasks"
	}
	return "waiting for tasks: " + r.shortage().String()
}

// outcome returns what the next run keeps of this one's status. It is state, so a field that only replies
// need belongs in sharedStatus.
func (r *Roster) outcome() *pb.TaskStatus {
	status := &pb.TaskStatus{
		Revision: r.announced, JobState: r.state, Restarts: r.restarts, MaxRestarts: r.spec.GetMaxRestarts(),
		LivenessTimeout: r.spec.GetLivenessTimeout(), DrainGrace: r.spec.GetDrainGrace(),
	}
	if r.outOfRestarts {
		status.Failure = r.failure
	}
	return status
}

// sharedStatus returns the part of a status that is the same for every task, without the reason.
func (r *Roster) sharedStatus() *pb.TaskStatus {
	status := r.outcome()
	status.LastFailure = r.failure
	if r.state == running {
		status.Draining, status.Error = r.generation.draining, r.generation.report
	}
	return status
}

// task returns one that the present run does not know.
func (p *previousRun) task(id *pb.TaskID, present *run) *task {
	if t, found := p.tasks.Get(id.GetName()); found && t.incarnation == id.GetIncarnation() && !present.known(id) {
		return t
	}
	return nil
}

// Status returns what a task must know, or NotYet while it is live and that has the known revision.
func (r *Roster) Status(id *pb.TaskID, known uint64) (*pb.TaskStatus, error) {
	t, status, reason := r.tasks.get(id.GetName()), r.sharedStatus(), r.reason
	switch earlier := r.previous.task(id, &r.run); {
	case t != nil && t.incarnation == id.GetIncarnation():
	case earlier != nil:
		o := r.previous.outcome
		t, reason = earlier, r.previous.reason
		status = &pb.TaskStatus{JobState: o.GetJobState(), Restarts: o.GetRestarts(), MaxRestarts: o.GetMaxRestarts(), Failure: o.GetFailure()}
	case t != nil:
		t = &task{state: fenced, reason: cause.NameTaken.With(), revision: t.revision}
	default:
		return nil, fault.Evicted.Errorf("job %q has no task %.300q", r.name, id.GetName())
	}
	status.State, status.Revision, status.RollCall = t.state, max(status.Revision, t.revision), r.rollCallFor(t)
	switch {
	case !t.live():
		reason = cmp.Or(t.reason, reason)
	case status.Revision == known:
		return nil, NotYet{TaskTopic(t.name)}
	case r.state == running:
		status.Placement = t.placement
	}
	status.Reason = reason.String()
	return status, nil
}

func (t *task) describe() *pb.Task {
	return &pb.Task{
		Name: t.name, Incarnation: t.incarnation, Spec: withDeviceNames(t.spec, t.placement), State: t.state, Reason: t.reason.String(),
		Placement: t.placement, Joined: t.joined, Suspected: t.suspected(),
	}
}

// Tasks yields the tasks whose names are not below from.
func (r *Roster) Tasks(from string) iter.Seq[*pb.Task] {
	return func(yield func(*pb.Task) bool) {
		r.tasks.byName.Ascend(from, func(name string, t *task) bool {
			described := t.describe()
			described.WaitingAt = r.contents.WaitingAt(name)
			return yield(described)
		})
	}
}

// Generation describes a generation without its members, or returns NotYet while its revision is the known
// one. Zero stands for the usable generation, and gives NotYet while there is none.
func (r *run) Generation(generation, known uint64) (*pb.GetRosterResponse, error) {
	if generation == 0 && (r.state == idle || r.state == forming) {
		return nil, NotYet{rosterTopic}
	}
	if generation == 0 && r.generation.number == 0 {
		return nil, r.endedError()
	}
	if err := r.CheckGeneration(cmp.Or(generation, r.generation.number)); err != nil {
		return nil, err
	}
	if known == r.generation.revision {
		return nil, cmp.Or(r.CheckWait(0), error(NotYet{rosterTopic}))
	}
	return &pb.GetRosterResponse{Generation: r.generation.number, Revision: r.generation.revision, Left: r.generation.left}, nil
}

// Members yields the members of the latest generation, from a rank on.
func (r *run) Members(from int64) iter.Seq[*pb.Task] {
	return func(yield func(*pb.Task) bool) {
		r.tasks.members.Ascend(from, func(_ int64, t *task) bool { return yield(t.describe()) })
	}
}

// Summary returns the job without its roles, which can be large.
func (r *Roster) Summary() *pb.Job {
	job, _ := r.Describe(r.revision + 1)
	if s := r.spec; len(s.GetRoles()) > 0 {
		job.Spec = &pb.JobSpec{
			MinSize: s.MinSize, MaxSize: s.MaxSize, SizeStep: s.SizeStep, MaxRestarts: s.MaxRestarts,
			LastCall: s.LastCall, GrowthCooldown: s.GrowthCooldown, FormTimeout: s.FormTimeout,
			DrainGrace: s.DrainGrace, LivenessTimeout: s.LivenessTimeout, Retention: s.Retention,
			RefillAfter: s.RefillAfter, MaxDeaths: s.MaxDeaths, InProcess: s.InProcess,
		}
	}
	return job
}
