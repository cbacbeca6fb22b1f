package ops

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/collective/roster"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/rpc/activity"
	"github.com/dfnode/dfnode/internal/text/plain"
)

const (
	// A failure stays a finding for failureShown, or for twice the gap after the one before it; a failed job for failedShown.
	failureShown, failedShown = 5 * time.Minute, time.Hour
	// A job that commits steps is stalled after so many usual steps without one, and no sooner than leastStall.
	stallSteps, leastStall = 10, 30 * time.Second
	// So many missing ranks are read at a sync point, and so many reports of waiting gateways.
	namedRanks, decodedReports = 1000, 256
	longestReport              = 64 << 10
)

// finding says how the job fails and what holds it up, or nothing.
func (j jobObject) finding(s *fsm.State) (text string, severe bool) {
	if !j.Exists() {
		return "", false
	}
	job, trouble := j.Summary(), roster.TroubleOf(&j.Roster, s.Now)
	var held string
	switch job.State {
	case pb.JobState_JOB_STATE_FAILED:
		if trouble.InState < failedShown {
			return "has failed: " + job.Reason + lastWords(job.Failure.GetStderr()) + ".", true
		}
		return "", false
	case pb.JobState_JOB_STATE_SUCCEEDED, pb.JobState_JOB_STATE_ABORTED:
		return "", false
	case pb.JobState_JOB_STATE_FORMING:
		if lasting(trouble.InState) {
			held = "is forming: " + job.Reason + "."
		}
	}
	held = cmp.Or(held, j.syncWait(s), j.gatewayWait(job), suspicion(trouble.Suspected), stall(j.Goodput(s.Now)))
	switch f := trouble.Failures; {
	case f.Count == 0 || f.Age >= max(failureShown, 2*f.Gap):
		return held, false
	case f.Count == 1 || f.Gap >= failedShown:
		text = fmt.Sprintf("had a failure %s ago: %s%s.", plain.Duration(f.Age), f.Cause, lastWords(f.Stderr))
	default:
		text, severe = fmt.Sprintf("is failing: %s, the latest %s ago: %s%s.", plain.Count(f.Count, "failure"), plain.Duration(f.Age), f.Cause, lastWords(f.Stderr)), true
	}
	if held != "" {
		text += " It " + held
	}
	return text, severe
}

func lastWords(stderr string) string {
	screen := strings.TrimSpace(plain.Screen(stderr))
	if screen == "" {
		return ""
	}
	return fmt.Sprintf("; its last line was “%.200s”", screen[strings.LastIndexByte(screen, '\n')+1:])
}

// syncWait names the fullest of the sync points at which a wait has lasted.
func (j jobObject) syncWait(s *fsm.State) string {
	var fullest *pb.SyncPoint
	for p := range j.OpenSyncPoints(s.Now, "", 0) {
		if lasting(p.Age.AsDuration()) && p.Arrived > fullest.GetArrived() {
			fullest = p
		}
	}
	if fullest == nil {
		return ""
	}
	point, _ := j.SyncPoint(fullest.Id) // it is open
	var ranks []int64
	for _, party := range j.DescribeSyncPoint(s.Now, point, namedRanks).Missing {
		if party.Rank != nil {
			ranks = append(ranks, party.GetRank())
		}
	}
	absentees := plain.Numbered("rank", "ranks", ranks)
	if absent := fullest.Parties - fullest.Arrived; int64(len(ranks)) != absent || absent == 0 {
		absentees = fmt.Sprintf("%s of %s parties", plain.Number(absent), plain.Number(fullest.Parties))
	}
	return fmt.Sprintf("has waited %s at “%s” for %s.", plain.Duration(fullest.Age.AsDuration()), fullest.Id.GetName(), absentees)
}

// gatewayWait goes by the clocks of the hosts, as the reports do.
func (j jobObject) gatewayWait(job *pb.Job) string {
	if job.State != pb.JobState_JOB_STATE_RUNNING {
		return ""
	}
	entries, err := j.List(&pb.ListKeysRequest{Store: &pb.StoreID{Job: job.Name, Generation: job.Generation}, Prefix: activity.KeyPrefix})
	if err != nil {
		return ""
	}
	reports, decoded := map[int]activity.Report{}, 0
	for entry := range entries {
		if decoded < decodedReports && bytes.Contains(entry.Value, []byte(`"waiting_for"`)) && len(entry.Value) <= longestReport {
			_ = activity.Decode(entry.Value, reports) // a damaged one explains nothing
			decoded++
		}
	}
	waits := activity.Shared(reports)
	if i := slices.IndexFunc(waits, func(w *activity.SharedWait) bool { return lasting(w.Age) }); i >= 0 {
		return fmt.Sprintf("has waited %s for %s “%s”.", plain.Duration(waits[i].Age), waits[i].Kind, waits[i].Name)
	}
	return ""
}

func suspicion(ranks []int64) string {
	if len(ranks) == 0 {
		return ""
	}
	return "has lost touch with " + plain.Numbered("rank", "ranks", ranks) + "."
}

func stall(g *pb.Goodput) string {
	idle := g.GetSinceLastStep().AsDuration()
	if idle < max(leastStall, stallSteps*g.GetCommitted().AsDuration()/time.Duration(max(g.GetSteps(), 1))) {
		return ""
	}
	return "has committed no step for " + plain.Duration(idle) + "."
}
