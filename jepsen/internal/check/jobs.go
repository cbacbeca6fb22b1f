package check

import (
	"slices"
	"time"

	"github.com/dfnode/dfnode/jepsen/internal/history"
)

// The kinds of op of the jobs workload. Each is a TaskNews from or about the task that is its Actor.
const (
	SawRoster = "roster"  // the task was placed, and read its generation's roster
	Synced    = "synced"  // it passed a sync point of the generation
	Evicted   = "evicted" // it was told so, or the job lists it as dead
)

// TaskNews is the output of an op of the jobs workload.
type TaskNews struct {
	Generation uint64 `json:"generation,omitempty"`
	Rank       int    `json:"rank"`
	Size       int    `json:"size,omitempty"`
	// Members are in the order of their ranks.
	Members []string `json:"members,omitempty"`
	Reason  string   `json:"reason,omitempty"`
}

// Rosters compares what the members of each generation were told.
var Rosters = Check{
	Name: "rosters", Promise: "Each generation has one roster, and its sync points wait for exactly those members.", Unit: "rosters",
	judge: func(h *history.History, v *Verdict) {
		// Generations come from one counter, so no two jobs share one.
		first := map[uint64]history.Op{}
		latest := map[string]uint64{} // by task
		for _, op := range h.From("jobs") {
			_, news := decode[struct{}, TaskNews](v, op)
			if op.Kind != SawRoster && op.Kind != Synced {
				continue
			}
			if _, seen := first[news.Generation]; !seen {
				first[news.Generation] = op
			}
			if _, earlier := decode[struct{}, TaskNews](v, first[news.Generation]); !slices.Equal(earlier.Members, news.Members) {
				v.violate("generation %d has two rosters: %v, and %v", news.Generation, first[news.Generation], op)
			}
			distinct := len(slices.Compact(slices.Sorted(slices.Values(news.Members))))
			if distinct != news.Size || len(news.Members) != news.Size || slices.Index(news.Members, op.Actor) != news.Rank {
				v.violate("a task's place does not fit its roster: %v", op)
			}
			if news.Generation < latest[op.Actor] {
				v.violate("a task went back from generation %d: %v", latest[op.Actor], op)
			}
			latest[op.Actor] = news.Generation
			v.Examined++
		}
	},
}

// Liveness allows only the evictions that a fault of the task itself explains. That those do come,
// and that the job forms again, is for [Progress].
var Liveness = Check{
	Name: "liveness", Promise: "No fault of the cluster alone evicts a live task.", Unit: "tasks",
	judge: func(h *history.History, v *Verdict) {
		struck := map[string]time.Duration{}
		for _, op := range h.From(history.Faults) {
			if op.Object != "" {
				struck[op.Object] = op.Call
			}
		}
		tasks := map[string]bool{}
		for _, op := range h.From("jobs") {
			tasks[op.Actor] = true
			if at, wasStruck := struck[op.Actor]; op.Kind == Evicted && (!wasStruck || op.Return < at) {
				v.violate("a live task was evicted: %v", op)
			}
		}
		v.Examined = len(tasks)
	},
}
