package gateway

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/dfnode/dfnode/client"
)

const (
	// exitHung is the status that timeout(1) gives a command that took too long.
	exitHung = 124
	// looks is how many times within the hang timeout the processes and the cluster are looked at.
	looks = 4
)

// watchForHang fails the generation once its processes have stalled. An outage of the cluster starts the
// count again, since it may be what stalls them. A drain ends the watch, since a checkpoint takes time.
func (g *gateways) watchForHang(ctx context.Context) {
	if g.HangTimeout == 0 {
		return
	}
	ticker := time.NewTicker(max(g.HangTimeout/looks, time.Millisecond))
	defer ticker.Stop()
	for since, seen := time.Now(), g.progress(); ; {
		select {
		case <-ticker.C:
		case <-g.generation.Draining():
			return
		case <-ctx.Done():
			return
		}
		if now := g.progress(); now != seen {
			since, seen = time.Now(), now
			continue
		}
		if _, waits := g.oldestWait(g.HangTimeout / looks); g.ProgressFile == "" && !waits {
			continue
		}
		if !g.clusterAnswers(ctx) {
			since = time.Now()
		}
		if failure, hung := g.hang(); hung && time.Since(since) >= g.HangTimeout {
			g.Logger.Warn("the command hangs", "rank", failure.Rank, "cause", failure.Message)
			_ = g.generation.Fail(ctx, failure) // which fails only if the generation is over
			return
		}
	}
}

// mark differs whenever the progress file has been touched or written to.
type mark struct{ modified, size int64 }

func (g *gateways) progress() mark {
	info, err := os.Stat(g.ProgressFile)
	if err != nil {
		return mark{}
	}
	return mark{info.ModTime().UnixNano(), info.Size()}
}

func (g *gateways) clusterAnswers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, max(g.HangTimeout/looks, time.Second))
	defer cancel()
	_, err := g.generation.Store().Len(ctx)
	return err == nil
}

// hang describes the stall, and says whether it counts as one.
func (g *gateways) hang() (client.Failure, bool) {
	if g.ProgressFile == "" {
		return g.oldestWait(g.HangTimeout)
	}
	failure, waits := g.oldestWait(g.HangTimeout / looks)
	stalled := fmt.Sprintf("%s has not changed for the hang timeout of %v", g.ProgressFile, g.HangTimeout)
	if waits {
		stalled += "; " + failure.Message
	}
	failure.Message = stalled
	return failure, true
}

// oldestWait describes the process that has waited longest at its gateway, if that is at least age.
func (g *gateways) oldestWait(age time.Duration) (failure client.Failure, found bool) {
	failure = client.Failure{Rank: g.generation.World.FirstProcess, ExitStatus: exitHung}
	for _, record := range g.records {
		if waits := record.Report(age).Waiting; len(waits) > 0 {
			age, found = time.Since(waits[0].Since), true
			failure.Rank = record.Rank
			failure.Message = fmt.Sprintf("rank %d hangs, waiting %v for %v", record.Rank, age.Round(time.Second), waits[0])
		}
	}
	return failure, found
}
