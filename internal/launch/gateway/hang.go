package gateway

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/rpc/activity"
	"github.com/dfnode/dfnode/internal/wait"
)

const (
	// exitHung is the status that timeout(1) gives a command that took too long.
	exitHung = 124
	// looks is how many times within the hang timeout the processes and the cluster are looked at.
	looks = 4
	// maxNamedRanks bounds the list of those that did not arrive.
	maxNamedRanks = 16
	// progressKey is written in the job's store, which shows the job that a generation has made progress.
	progressKey = "dfnode-run/progress"
)

// watchForHang fails the generation once its processes have stalled. An outage of the cluster starts the
// count again, since it may be what stalls them. A drain ends the watch, since a checkpoint takes time.
func (g *gateways) watchForHang(ctx context.Context) {
	if g.HangTimeout == 0 {
		return
	}
	noteProgress := sync.OnceFunc(func() { g.noteProgress(ctx) })
	for since, seen := time.Now(), g.progress(); ; {
		// Waking when the timeout is due makes the task that stalled first the first to say so.
		pause := g.HangTimeout / looks
		if left := g.HangTimeout - time.Since(since); left > 0 {
			pause = min(pause, left)
		}
		if !wait.For(ctx, max(pause, time.Millisecond)) || g.Task().Status().Draining != "" {
			return
		}
		if now := g.progress(); now != seen {
			since, seen = now.within(time.Now().Add(-pause), time.Now()), now
			noteProgress()
			continue
		}
		if _, waits := g.oldestWait(g.HangTimeout / looks); g.ProgressFile == "" && !g.InProcess && !waits {
			continue
		}
		if !g.clusterAnswers(ctx) {
			since = time.Now()
		}
		if failure, hung := g.hang(); hung && time.Since(since) >= g.HangTimeout {
			evidence := client.Evidence{Age: g.HangTimeout, Culprit: g.blameAbsent(ctx, &failure)}
			g.Logger.Warn("the command hangs", "rank", failure.Rank, "cause", failure.Message)
			if g.FailWith(ctx, failure, evidence) == nil {
				return
			}
		}
	}
}

// mark differs whenever the progress file has been touched or written to.
type mark struct{ modified, size int64 }

// within returns when the file changed, or to if its clock disagrees with this one.
func (m mark) within(from, to time.Time) time.Time {
	if age := to.Sub(time.Unix(0, m.modified)); age >= 0 && age <= to.Sub(from) {
		return to.Add(-age)
	}
	return to
}

// bySteps reports whether committed steps stand for a progress file.
func (g *gateways) bySteps() bool { return g.InProcess && g.ProgressFile == "" }

func (g *gateways) progress() mark {
	if g.bySteps() {
		return mark{modified: (*g.processes.Load()).LastCommit().UnixNano()}
	}
	info, err := os.Stat(g.ProgressFile)
	if err != nil {
		return mark{}
	}
	return mark{info.ModTime().UnixNano(), info.Size()}
}

func (g *gateways) noteProgress(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = g.Store().JobWide().Set(ctx, progressKey, nil) // running for a while counts too
}

func (g *gateways) clusterAnswers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, max(g.HangTimeout/looks, time.Second))
	defer cancel()
	_, err := g.Store().Len(ctx)
	return err == nil
}

// hang describes the stall, and says whether it counts as one.
func (g *gateways) hang() (client.Failure, bool) {
	if g.ProgressFile == "" && !g.InProcess {
		return g.oldestWait(g.HangTimeout)
	}
	failure, waits := g.oldestWait(g.HangTimeout / looks)
	stalled := fmt.Sprintf("%s has not changed for the hang timeout of %v", g.ProgressFile, g.HangTimeout)
	if g.bySteps() {
		stalled = fmt.Sprint("no step was committed for the hang timeout of ", g.HangTimeout)
	}
	if waits {
		stalled += "; " + failure.Message
	}
	failure.Message = stalled
	return failure, true
}

// oldestWait describes the process that has waited longest at its gateway, if that is at least age.
func (g *gateways) oldestWait(age time.Duration) (failure client.Failure, found bool) {
	failure = client.Failure{Rank: g.World.FirstProcess, ExitStatus: exitHung}
	for _, record := range append([]*activity.Process{&g.untraced}, g.records...) {
		waits := record.Report(age).Waiting
		if len(waits) == 0 {
			continue
		}
		who := fmt.Sprintf("a process of task %q", g.Task().Name())
		if record != &g.untraced {
			who, failure.Rank = fmt.Sprint("rank ", record.Rank), record.Rank
		}
		age, found = time.Since(waits[0].Since), true
		failure.Message = fmt.Sprintf("%s has waited %v for %v", who, age.Round(time.Second), waits[0])
	}
	return failure, found
}

// blameAbsent puts a hang down to the ranks that the others wait for, and returns the task of the first.
func (g *gateways) blameAbsent(ctx context.Context, failure *client.Failure) (task string) {
	reports, err := Reports(ctx, g.Store())
	roster, rosterErr := g.Roster(ctx)
	if err != nil || rosterErr != nil {
		return ""
	}
	for _, record := range g.records {
		reports[record.Rank] = record.Report(g.interval())
	}
	absent := absentRanks(reports, g.World.Processes)
	if len(absent) == 0 {
		return ""
	}
	named := strings.Trim(strings.ReplaceAll(fmt.Sprint(absent[:min(len(absent), maxNamedRanks)]), " ", ", "), "[]")
	if len(absent) > maxNamedRanks {
		named += fmt.Sprintf(" and %d more", len(absent)-maxNamedRanks)
	}
	noun := "rank"
	if len(absent) > 1 {
		noun = "ranks"
	}
	failure.Rank, failure.Message = absent[0], fmt.Sprintf("%s %s did not arrive: %s", noun, named, failure.Message)
	for _, member := range roster.Members {
		if member.Placement.World.FirstProcess <= failure.Rank {
			task = member.Name
		}
	}
	return task
}

// absentRanks returns those that never reached their gateway, or else those that wait for nothing there,
// unless no rank waits.
func absentRanks(reports map[int]activity.Report, size int) []int {
	var unseen, elsewhere []int
	for rank := range size {
		if report := reports[rank]; !report.Reached {
			unseen = append(unseen, rank)
		} else if len(report.Waiting) == 0 {
			elsewhere = append(elsewhere, rank)
		}
	}
	switch {
	case len(unseen)+len(elsewhere) == size:
		return nil
	case unseen != nil:
		return unseen
	}
	return elsewhere
}
