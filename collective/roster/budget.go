package roster

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/ordered"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

const (
	defaultRefillAfter = time.Hour
	defaultMaxDeaths   = 10
	// A generation that has run for longestTrial counts as having made progress.
	longestTrial = 5 * time.Minute
	// The pause before a restart doubles from firstPause, which is that of the second.
	firstPause   = 500 * time.Millisecond
	longestPause = 30 * time.Second
	// A task that is at fault in faultsToGiveWay of the latest maxCulprits failures yields to any spare.
	faultsToGiveWay = 2
	maxCulprits     = 64
)

// budget is what a run has used of its allowance for failures and deaths, besides its restarts.
type budget struct {
	// healthy is how long the past generations have run since a failure last counted.
	healthy time.Duration
	// deaths counts the generations in a row that a death ended before they made progress.
	deaths     int64
	progressed bool
	notBefore  time.Duration
	culprits   []string // replaced, not changed
}

func refillAfter(spec *pb.JobSpec) time.Duration {
	if spec.GetRefillAfter() == nil {
		return defaultRefillAfter
	}
	return spec.RefillAfter.AsDuration()
}

func maxDeaths(spec *pb.JobSpec) int64 {
	if spec.MaxDeaths == nil {
		return defaultMaxDeaths
	}
	return spec.GetMaxDeaths()
}

func checkBudget(spec *pb.JobSpec) error {
	if _, err := wire.Duration("refill_after", spec.RefillAfter); err != nil {
		return err
	}
	if refillAfter(spec) == 0 {
		return fault.Invalid.Errorf("refill_after must be longer than zero")
	}
	if maxDeaths(spec) < 0 {
		return fault.Invalid.Errorf("max_deaths is %d; it cannot be negative", maxDeaths(spec))
	}
	return nil
}

// ran notes the end of a generation.
func (b *budget) ran(lasted time.Duration, spec *pb.JobSpec) {
	if b.healthy += lasted; b.progressed || lasted >= min(longestTrial, refillAfter(spec)) {
		b.deaths, b.progressed = 0, true
	}
}

// blame notes the failure that spends the nth restart, and returns the pause before that. Time spent
// running counts towards it, so only failures in quick succession wait.
func (b *budget) blame(now time.Duration, task string, nth int64) (pause time.Duration) {
	if nth > 1 {
		pause = max(min(firstPause<<min(nth-2, 16), longestPause)-b.healthy, 0).Round(100 * time.Millisecond)
	}
	b.healthy, b.notBefore = 0, now+pause
	b.culprits = append(slices.Clip(b.culprits[max(len(b.culprits)+1-maxCulprits, 0):]), task)
	return pause
}

// repeatCulprits returns how often each was at fault, of the tasks that must give way.
func (b *budget) repeatCulprits() map[string]int {
	faults := map[string]int{}
	for _, name := range b.culprits {
		faults[name]++
	}
	maps.DeleteFunc(faults, func(_ string, n int) bool { return n < faultsToGiveWay })
	return faults
}

func (b *budget) size() (bytes int64) {
	for _, name := range b.culprits {
		bytes += int64(len(name)) + 16
	}
	return bytes
}

// saved returns nil for one that is unused, as it always is at level 1.
func (b *budget) saved() *statepb.Budget {
	saved := &statepb.Budget{Healthy: int64(b.healthy), Deaths: b.deaths, Progressed: b.progressed, NotBefore: int64(b.notBefore), Culprits: b.culprits}
	if proto.Size(saved) == 0 {
		return nil
	}
	return saved
}

func loadBudget(b *statepb.Budget) budget {
	return budget{time.Duration(b.GetHealthy()), b.GetDeaths(), b.GetProgressed(), time.Duration(b.GetNotBefore()), b.GetCulprits()}
}

// refillAt is when a running job gets its restarts back, or ordered.Never.
func (r *run) refillAt() time.Duration {
	if r.state != running || len(r.budget.culprits) == 0 {
		return ordered.Never
	}
	return r.since + refillAfter(r.spec) - r.budget.healthy
}

// countDeath follows the loss that has ended a generation, and fails a job that keeps killing its tasks.
func (r *Roster) countDeath(now time.Duration, t *task, state pb.TaskState, e event) {
	meant := state == left || t.state == draining || e.accuser.Is(cause.ByOperator)
	if meant || r.budget.progressed || r.Rules.OnlyCountRestarts {
		return
	}
	if r.budget.deaths++; r.budget.deaths > maxDeaths(r.spec) {
		r.end(now, failed, cause.OutOfDeaths.With(e.message, r.budget.deaths, maxDeaths(r.spec)))
	}
}

// NoteProgress says that the latest generation has work to show.
func (r *Roster) NoteProgress() {
	if r.state == running && !r.Rules.OnlyCountRestarts {
		r.budget.progressed = true
	}
}
