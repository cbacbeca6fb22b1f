package roster

import (
	"fmt"
	"slices"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

// maxRunIDs is how many a job remembers, of its run and of ended ones each.
const maxRunIDs = 64

// runIDs let a task that comes after the end of its run learn the result, and not start another.
// The slices are replaced, not changed.
type runIDs struct {
	current []string
	ended   []*statepb.EndedRun
}

// check fails for the ID of a run that has ended.
func (ids *runIDs) check(job, id string) error {
	for _, run := range ids.ended {
		if run.Id == id {
			state := wire.EnumWord(run.State)
			err := fault.JobEnded.Errorf("run %q of job %q has already ended (%s): %s", id, job, state, cause.Load("", run.CodedReason))
			return fault.WithFact(fault.WithFact(err, fault.FactJobState, state), fault.FactExitStatus, fmt.Sprint(run.ExitStatus))
		}
	}
	return checkOptionalName("run", id)
}

func (ids *runIDs) add(id string) {
	if id != "" && !slices.Contains(ids.current, id) {
		ids.current = latest(append(slices.Clip(ids.current), id))
	}
}

// end gives the run's IDs its result.
func (ids *runIDs) end(outcome *pb.TaskStatus, reason cause.Cause) {
	_, coded := reason.Save()
	for _, id := range ids.current {
		ids.ended = latest(append(slices.Clip(ids.ended), &statepb.EndedRun{
			Id: id, State: outcome.JobState, ExitStatus: outcome.Failure.GetExitStatus(), CodedReason: coded,
		}))
	}
	ids.current = nil
}

func latest[T any](items []T) []T { return items[max(len(items)-maxRunIDs, 0):] }

func (ids *runIDs) size() (bytes int64) {
	for _, id := range ids.current {
		bytes += int64(len(id)) + 16
	}
	for _, run := range ids.ended {
		bytes += int64(len(run.Id)) + 64 + cause.Load("", run.CodedReason).Size()
	}
	return bytes
}
