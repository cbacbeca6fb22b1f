package roster

import (
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/cause"
)

// Revision counts the job's changes.
func (r *Roster) Revision() uint64 { return r.revision }

// Restored ends what the job may have ended after the backup was made: its generation, and the life of
// every task. Its revisions and event numbers continue from floor, past any that a watcher has seen.
func (r *Roster) Restored(now time.Duration, floor uint64) {
	r.revision = floor
	r.announce()
	reason := cause.Restored.With()
	if len(r.history.events) > 0 {
		e := event{kind: pb.JobEventKind_JOB_EVENT_KIND_RESTORED, message: reason}
		r.history = r.history.with(e, now, floor, r.generation.number, r.Rules.Causes)
	}
	if !r.underWay() {
		return
	}
	r.inquiry = inquiry{}
	r.endGeneration(now, reason, fault.StaleGeneration.Errorf("%s", reason))
	for _, t := range r.tasks.byName.Values() {
		if t.live() {
			r.remove(t, dead, cause.Dropped.With(t.mention(), reason))
		}
	}
}
