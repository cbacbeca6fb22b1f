package collective

import (
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/cause"
)

// Revision counts the job's changes.
func (j *Job) Revision() uint64 { return j.revision }

// Restored ends what the job may have ended after the backup was made: its generation, and the life of
// every task. Its revisions and event numbers continue from floor, past any that a watcher has seen.
func (j *Job) Restored(now time.Duration, floor uint64) {
	j.revision = floor
	j.announce()
	reason := cause.Restored.With()
	if len(j.history.events) > 0 {
		j.appendEvent(now, floor, event{kind: pb.JobEventKind_JOB_EVENT_KIND_RESTORED, message: reason})
	}
	if !j.underWay() {
		return
	}
	j.inquiry = inquiry{}
	j.endGeneration(now, reason, fault.StaleGeneration.Errorf("%s", reason))
	for _, t := range j.tasks.byName.Values() {
		if t.live() {
			j.remove(t, dead, cause.Dropped.With(t.mention(), reason))
		}
	}
}
