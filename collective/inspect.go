package collective

import (
	"cmp"
	"iter"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/cause"
)

// Describe returns the job, or NotYet while its revision is the known one.
func (j *Job) Describe(known uint64) (*pb.Job, error) {
	if known == j.revision {
		return nil, NotYet(jobTopic)
	}
	job := &pb.Job{
		Name: j.name, Spec: j.spec, State: j.state, Reason: j.reason.String(), Generation: j.generation.number,
		Size: int64(j.tasks.members.Len()), Live: j.tasks.live, Restarts: j.restarts, Failure: j.failure,
		Revision: j.revision, Bytes: j.Size(),
	}
	if j.state == forming {
		if job.Reason != "" {
			job.Reason += "; "
		}
		job.Reason += j.awaited()
	}
	return job, nil
}

// Standing returns the job's state and how many of its tasks live.
func (j *Job) Standing() (state pb.JobState, live int64) { return j.state, j.tasks.live }

func (j *Job) awaited() string {
	switch {
	case j.inquiry.open():
		return "waiting to learn whether a member has died"
	case j.formableSize() > 0:
		return "last call for more tasks"
	}
	return "waiting for tasks: " + j.shortage().String()
}

// outcome returns what the next run keeps of this one's status. It is state, so a field that only replies
// need belongs in sharedStatus.
func (j *Job) outcome() *pb.TaskStatus {
	status := &pb.TaskStatus{
		Revision: j.announced, JobState: j.state, Restarts: j.restarts, MaxRestarts: j.spec.GetMaxRestarts(),
		LivenessTimeout: j.spec.GetLivenessTimeout(), DrainGrace: j.spec.GetDrainGrace(),
	}
	if j.outOfRestarts {
		status.Failure = j.failure
	}
	return status
}

// sharedStatus returns the part of a status that is the same for every task, without the reason.
func (j *Job) sharedStatus() *pb.TaskStatus {
	status := j.outcome()
	if j.state == running {
		status.Draining, status.Error = j.generation.draining, j.generation.report
	}
	return status
}

func (j *Job) previousTask(id *pb.TaskID) *task {
	if t, found := j.previous.tasks.Get(id.GetName()); found && t.incarnation == id.GetIncarnation() && !j.known(id) {
		return t
	}
	return nil
}

// Status returns what a task must know, or NotYet while it is live and that has the known revision.
func (j *Job) Status(id *pb.TaskID, known uint64) (*pb.TaskStatus, error) {
	t, status, reason := j.tasks.get(id.GetName()), j.sharedStatus(), j.reason
	switch earlier := j.previousTask(id); {
	case t != nil && t.incarnation == id.GetIncarnation():
	case earlier != nil:
		o := j.previous.outcome
		t, reason = earlier, j.previous.reason
		status = &pb.TaskStatus{JobState: o.GetJobState(), Restarts: o.GetRestarts(), MaxRestarts: o.GetMaxRestarts(), Failure: o.GetFailure()}
	case t != nil:
		t = &task{state: fenced, reason: cause.NameTaken.With(), revision: t.revision}
	default:
		return nil, fault.Evicted.Errorf("job %q has no task %.300q", j.name, id.GetName())
	}
	status.State, status.Revision, status.RollCall = t.state, max(status.Revision, t.revision), j.rollCallFor(t)
	switch {
	case !t.live():
		reason = cmp.Or(t.reason, reason)
	case status.Revision == known:
		return nil, NotYet(taskTopic(t.name))
	case j.state == running:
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
func (j *Job) Tasks(from string) iter.Seq[*pb.Task] {
	return func(yield func(*pb.Task) bool) {
		j.tasks.byName.Ascend(from, func(name string, t *task) bool {
			described := t.describe()
			described.WaitingAt = j.points.waitingAt(name, "")
			return yield(described)
		})
	}
}

// Roster describes a generation without its members, or returns NotYet while its revision is the known
// one. Zero stands for the usable generation, and gives NotYet while there is none.
func (j *Job) Roster(generation, known uint64) (*pb.GetRosterResponse, error) {
	if generation == 0 && (j.state == idle || j.state == forming) {
		return nil, NotYet(rosterTopic)
	}
	if generation == 0 && j.generation.number == 0 {
		return nil, j.endedError()
	}
	if err := j.checkGeneration(cmp.Or(generation, j.generation.number)); err != nil {
		return nil, err
	}
	if known == j.generation.revision {
		return nil, cmp.Or(j.checkWait(0), error(NotYet(rosterTopic)))
	}
	return &pb.GetRosterResponse{Generation: j.generation.number, Revision: j.generation.revision, Left: j.generation.left}, nil
}

// Members yields the members of the latest generation, from a rank on.
func (j *Job) Members(from int64) iter.Seq[*pb.Task] {
	return func(yield func(*pb.Task) bool) {
		j.tasks.members.Ascend(from, func(_ int64, t *task) bool { return yield(t.describe()) })
	}
}

// Summary returns the job without its roles, which can be large.
func (j *Job) Summary() *pb.Job {
	job, _ := j.Describe(j.revision + 1)
	if s := j.spec; len(s.GetRoles()) > 0 {
		job.Spec = &pb.JobSpec{
			MinSize: s.MinSize, MaxSize: s.MaxSize, SizeStep: s.SizeStep, MaxRestarts: s.MaxRestarts,
			LastCall: s.LastCall, GrowthCooldown: s.GrowthCooldown, FormTimeout: s.FormTimeout,
			DrainGrace: s.DrainGrace, LivenessTimeout: s.LivenessTimeout, Retention: s.Retention,
		}
	}
	return job
}
