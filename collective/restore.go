package collective

import (
	"slices"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/fault"
	"github.com/dfnode/dfnode/internal/statepb"
)

const restoreReason = "the cluster was restored to an earlier state"

// Revision counts the job's changes.
func (j *Job) Revision() uint64 { return j.revision }

// Restored ends what the job may have ended after the backup was made: its generation, and the life of
// every task. Its revisions and event numbers continue from floor, past any that a watcher has seen.
func (j *Job) Restored(now time.Duration, floor uint64) {
	j.revision = floor
	j.announce()
	event := &pb.JobEvent{Number: floor, Kind: pb.JobEventKind_JOB_EVENT_KIND_RESTORED, Generation: j.generation.number, Message: restoreReason}
	if events := j.history.events; len(events) > 0 {
		kept := slices.Clip(events[max(len(events)-maxEvents+1, 0):])
		j.history = newHistory(append(kept, &statepb.JobEvent{Event: event, Time: int64(now)}))
	}
	if !j.underWay() {
		return
	}
	j.inquiry = inquiry{}
	j.endGeneration(now, restoreReason, fault.StaleGeneration.Errorf("%s", restoreReason))
	for _, t := range j.tasks.byName.Values() {
		if t.live() {
			j.remove(t, dead, t.String()+" was dropped: "+restoreReason)
		}
	}
}
