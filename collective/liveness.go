package collective

import (
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/ordered"
)

// Liveness is what the leader needs to watch a task.
type Liveness struct {
	Name                      string
	Incarnation               uint64
	Live, Evicted             bool
	Timeout                   time.Duration
	GossipAddress, GossipName string
}

func (j *Job) liveness(t *task) Liveness {
	return Liveness{
		Name: t.name, Incarnation: t.incarnation, Live: t.live(), Evicted: t.state == dead,
		Timeout: j.spec.GetLivenessTimeout().AsDuration(), GossipAddress: t.spec.GossipAddress, GossipName: t.spec.GossipName,
	}
}

// LiveTasks returns the live tasks in the order of their names.
func (j *Job) LiveTasks() []Liveness {
	if j.tasks.live == 0 {
		return nil
	}
	tasks := make([]Liveness, 0, j.tasks.live)
	for _, t := range j.tasks.byName.Scan {
		if t.live() {
			tasks = append(tasks, j.liveness(t))
		}
	}
	return tasks
}

// Evict declares a live task dead. An incarnation of zero stands for any. The reason should name the
// timer that fired.
func (j *Job) Evict(now time.Duration, id *pb.TaskID, accuser, reason cause.Cause) error {
	t := j.tasks.get(id.GetName())
	if t == nil || !t.live() || id.Incarnation != 0 && id.Incarnation != t.incarnation {
		return fault.NotFound.Errorf("job %q has no such live task as %.300q", j.name, id.GetName())
	}
	j.evict(now, t, accuser, reason)
	return nil
}

func (j *Job) evict(now time.Duration, t *task, accuser, reason cause.Cause) {
	accuser = clipped(accuser, wire.MaxNameBytes)
	j.lose(now, t, dead, event{
		kind: pb.JobEventKind_JOB_EVENT_KIND_TASK_EVICTED, message: withDetail(cause.Evicted.With(t.mention(), accuser), reason), accuser: accuser,
	})
}

// Suspect has a live task evicted at a deadline, unless it is cleared first. It never postpones an
// earlier deadline, so a run of elections cannot keep a dead task.
func (j *Job) Suspect(id *pb.TaskID, deadline time.Duration, accuser, reason cause.Cause) {
	if t, err := j.liveTask(id); err == nil && deadline < t.evictAt {
		changed := *t
		changed.evictAt, changed.accuser = deadline, clipped(j.Rules.Causes.Of(accuser), wire.MaxNameBytes)
		changed.reason = clipped(j.Rules.Causes.Of(reason), maxMessageBytes)
		j.updateQuietly(changed)
	}
}

// Clear lifts a suspicion.
func (j *Job) Clear(id *pb.TaskID) {
	if t, err := j.liveTask(id); err == nil && t.suspected() {
		changed := *t
		changed.evictAt, changed.accuser, changed.reason = ordered.Never, cause.Cause{}, cause.Cause{}
		j.updateQuietly(changed)
	}
}

func (j *Job) evictOverdue(now time.Duration) {
	for name := range j.tasks.timers.Due(now) {
		if t := j.tasks.get(name); t.evictAt <= now {
			j.evict(now, t, t.accuser, t.reason)
		} else {
			j.evict(now, t, cause.ByJob.With(), cause.DrainTimeout.With(j.spec.GetDrainGrace().AsDuration()))
		}
	}
}
