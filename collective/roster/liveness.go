package roster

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

func (r *run) liveness(t *task) Liveness {
	return Liveness{
		Name: t.name, Incarnation: t.incarnation, Live: t.live(), Evicted: t.state == dead,
		Timeout: r.spec.GetLivenessTimeout().AsDuration(), GossipAddress: t.spec.GossipAddress, GossipName: t.spec.GossipName,
	}
}

// LiveTasks returns the live tasks in the order of their names.
func (r *run) LiveTasks() []Liveness {
	if r.tasks.live == 0 {
		return nil
	}
	tasks := make([]Liveness, 0, r.tasks.live)
	for _, t := range r.tasks.byName.Scan {
		if t.live() {
			tasks = append(tasks, r.liveness(t))
		}
	}
	return tasks
}

// Evict declares a live task dead. An incarnation of zero stands for any. The reason should name the
// timer that fired.
func (r *Roster) Evict(now time.Duration, id *pb.TaskID, accuser, reason cause.Cause) error {
	t := r.tasks.get(id.GetName())
	if t == nil || !t.live() || id.Incarnation != 0 && id.Incarnation != t.incarnation {
		return fault.NotFound.Errorf("job %q has no such live task as %.300q", r.name, id.GetName())
	}
	r.evict(now, t, accuser, reason)
	return nil
}

func (r *Roster) evict(now time.Duration, t *task, accuser, reason cause.Cause) {
	accuser = cause.Clipped(accuser, wire.MaxNameBytes)
	r.lose(now, t, dead, event{
		kind: pb.JobEventKind_JOB_EVENT_KIND_TASK_EVICTED, message: cause.WithDetail(cause.Evicted.With(t.mention(), accuser), reason), accuser: accuser,
	})
}

// Suspect has a live task evicted at a deadline, unless it is cleared first. It never postpones an
// earlier deadline, so a run of elections cannot keep a dead task.
func (r *Roster) Suspect(id *pb.TaskID, deadline time.Duration, accuser, reason cause.Cause) {
	if t, err := r.liveTask(id); err == nil && deadline < t.evictAt {
		changed := *t
		changed.evictAt, changed.accuser = deadline, cause.Clipped(r.Rules.Causes.Of(accuser), wire.MaxNameBytes)
		changed.reason = cause.Clipped(r.Rules.Causes.Of(reason), cause.MaxMessageBytes)
		r.updateQuietly(changed)
	}
}

// Clear lifts a suspicion.
func (r *Roster) Clear(id *pb.TaskID) {
	if t, err := r.liveTask(id); err == nil && t.suspected() {
		changed := *t
		changed.evictAt, changed.accuser, changed.reason = ordered.Never, cause.Cause{}, cause.Cause{}
		r.updateQuietly(changed)
	}
}

func (r *Roster) evictOverdue(now time.Duration) {
	for name := range r.tasks.timers.Due(now) {
		if t := r.tasks.get(name); !t.live() { // the death before ended the job
			break
		} else if t.evictAt <= now {
			r.evict(now, t, t.accuser, t.reason)
		} else {
			r.evict(now, t, cause.ByJob.With(), cause.DrainTimeout.With(r.spec.GetDrainGrace().AsDuration()))
		}
	}
}
