package job

import (
	"fmt"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
)

func printGoodput(a *core.App, g *client.Goodput) {
	if g == nil {
		return
	}
	fmt.Fprintf(a.Out, "\nGoodput is %.1f%% over %v, with %s committed, the last %v ago.\n", 100*g.Share, core.Age(g.Elapsed), core.Count(g.Steps, "step"), core.Age(g.SinceLastStep))
	if s := g.Straggler; s != nil {
		fmt.Fprintf(a.Out, "Rank %d was the slowest in %d of the last %d steps, by %v on average.\n", s.Rank, s.SlowestIn, s.Steps, s.Behind.Round(time.Millisecond))
	}
	if len(g.Latest) == 0 {
		return
	}
	fmt.Fprintln(a.Out)
	table := a.Out.Table("GENERATION", "LOST", "STEPS REPEATED", "AFTER")
	for _, r := range g.Latest {
		table.Cells(r.Generation, r.Lost.Round(time.Millisecond), r.RepeatedSteps, core.Printable(r.Reason))
	}
	_ = table.Flush() // the failure sticks, and App.Run reports it
}

type goodputJSON struct {
	Share                float64        `json:"share"`
	Steps                int64          `json:"steps"`
	ElapsedSeconds       float64        `json:"elapsed_seconds"`
	SinceLastStepSeconds float64        `json:"since_last_step_seconds"`
	Recoveries           int64          `json:"recoveries"`
	Latest               []recoveryJSON `json:"latest_recoveries,omitempty"`
	Straggler            *stragglerJSON `json:"straggler,omitempty"`
}

type recoveryJSON struct {
	Generation    uint64  `json:"generation"`
	Reason        string  `json:"reason"`
	LostSeconds   float64 `json:"lost_seconds"`
	RepeatedSteps int64   `json:"repeated_steps"`
}

type stragglerJSON struct {
	Rank          int     `json:"rank"`
	SlowestIn     int     `json:"slowest_in"`
	Steps         int     `json:"steps"`
	BehindSeconds float64 `json:"behind_seconds"`
}

func newGoodputJSON(g *client.Goodput) *goodputJSON {
	if g == nil {
		return nil
	}
	described := &goodputJSON{Share: g.Share, Steps: g.Steps, ElapsedSeconds: g.Elapsed.Seconds(), SinceLastStepSeconds: g.SinceLastStep.Seconds(), Recoveries: g.Recoveries}
	for _, r := range g.Latest {
		described.Latest = append(described.Latest, recoveryJSON{r.Generation, r.Reason, r.Lost.Seconds(), r.RepeatedSteps})
	}
	if s := g.Straggler; s != nil {
		described.Straggler = &stragglerJSON{s.Rank, s.SlowestIn, s.Steps, s.Behind.Seconds()}
	}
	return described
}
