// Package goodput accounts for the time of a run whose tasks commit their steps together.
package goodput

import (
	"cmp"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

const (
	maxRecoveries = 16
	// A straggler is the slowest in half of the latest steps, of which there are leastLags to maxLags.
	leastLags, maxLags = 8, 64
	// noticeable is the part of a step below which a lag is noise.
	noticeable = 20
)

// Record is a value, whose zero has no steps. What it points to is replaced, not changed.
type Record struct {
	generation             uint64
	began, last, committed time.Duration
	// next follows the latest step committed, and highest the highest.
	next, highest int64
	recoveries    int64
	latest        []*statepb.Steps_Recovery
	lags          []*statepb.Steps_Lag
	pace          *statepb.Steps_Pace
}

// Check refuses a step that makes no sense. Nil is none.
func Check(step *pb.Step) error {
	if step.GetNumber() < 0 || step.GetNumber() == math.MaxInt64 {
		return fault.Invalid.Errorf("there is no step %d", step.GetNumber())
	}
	_, took := wire.Duration("took", step.GetTook())
	_, slowest := wire.Duration("slowest", step.GetSlowest())
	_, second := wire.Duration("second_slowest", step.GetSecondSlowest())
	return cmp.Or(took, slowest, second)
}

// Arrive notes a task's part in the step under way.
func (r *Record) Arrive(step *pb.Step) {
	own := &statepb.Steps_Pace{Rank: step.SlowestRank, Slowest: int64(step.Slowest.AsDuration()), Second: int64(step.SecondSlowest.AsDuration())}
	first, other := r.pace, own
	if first == nil || own.Slowest > first.Slowest {
		first, other = own, first
	}
	r.pace = &statepb.Steps_Pace{Rank: first.Rank, Slowest: first.Slowest, Second: max(first.Second, other.GetSlowest())}
}

// Abandon forgets the step under way.
func (r *Record) Abandon() { r.pace = nil }

// Commit follows the last arrival. Reason is why the generation began.
func (r *Record) Commit(now time.Duration, step *pb.Step, generation uint64, reason cause.Cause) {
	took := now - r.last
	switch {
	case r.generation == 0:
		took = min(step.Took.AsDuration(), now)
		r.began, r.highest = now-took, step.Number
	case r.generation != generation:
		lost := max(took-step.Took.AsDuration(), 0)
		_, coded := reason.Save()
		took, r.lags, r.recoveries = took-lost, nil, r.recoveries+1
		r.latest = appendLatest(r.latest, &statepb.Steps_Recovery{Generation: generation, Reason: coded, Lost: int64(lost)}, maxRecoveries)
	}
	if step.Number >= r.highest {
		r.committed += took
	} else if n := len(r.latest); n > 0 {
		again := proto.CloneOf(r.latest[n-1])
		again.Lost, again.Repeated = again.Lost+int64(took), again.Repeated+1
		r.latest = append(slices.Clone(r.latest[:n-1]), again)
	}
	lag := &statepb.Steps_Lag{}
	if behind := r.pace.Slowest - r.pace.Second; r.pace.Second > 0 && behind > int64(took/noticeable) {
		lag.Rank, lag.Behind = r.pace.Rank, behind
	}
	r.lags, r.pace = appendLatest(r.lags, lag, maxLags), nil
	r.generation, r.last, r.next, r.highest = generation, now, step.Number+1, max(r.highest, step.Number+1)
}

func appendLatest[T any](items []T, item T, most int) []T {
	return append(slices.Clip(items[max(len(items)+1-most, 0):]), item)
}

// Describe returns nil before the first commit. The time of a run that has ended stops at its last step.
func (r *Record) Describe(now time.Duration, ended bool) *pb.Goodput {
	if r.generation == 0 {
		return nil
	}
	g := &pb.Goodput{
		Steps: r.next, Elapsed: durationpb.New(now - r.began), Committed: durationpb.New(r.committed), SinceLastStep: durationpb.New(now - r.last),
		Recoveries: r.recoveries, Straggler: r.straggler(),
	}
	if ended {
		g.Elapsed = durationpb.New(r.last - r.began)
	}
	for _, one := range r.latest {
		g.LatestRecoveries = append(g.LatestRecoveries, &pb.Recovery{
			Generation: one.Generation, Reason: cause.Load("", one.Reason).String(), Lost: durationpb.New(time.Duration(one.Lost)), RepeatedSteps: one.Repeated,
		})
	}
	return g
}

func (r *Record) straggler() *pb.Straggler {
	steps, counts, sums := int64(len(r.lags)), map[int64]int64{}, map[int64]int64{}
	var worst int64
	for _, lag := range r.lags {
		if lag.Behind > 0 {
			if counts[lag.Rank], sums[lag.Rank] = counts[lag.Rank]+1, sums[lag.Rank]+lag.Behind; counts[lag.Rank] > counts[worst] {
				worst = lag.Rank
			}
		}
	}
	if steps < leastLags || 2*counts[worst] < steps {
		return nil
	}
	return &pb.Straggler{Rank: worst, SlowestIn: counts[worst], Steps: steps, Behind: durationpb.New(time.Duration(sums[worst] / counts[worst]))}
}

// Size estimates its bytes of memory.
func (r *Record) Size() int64 {
	size := 64 * int64(len(r.lags))
	for _, one := range r.latest {
		size += 96 + cause.Load("", one.Reason).Size()
	}
	return size
}

// Saved returns nil for the zero Record.
func (r *Record) Saved() *statepb.Steps {
	if r.generation == 0 && r.pace == nil {
		return nil
	}
	return &statepb.Steps{
		Generation: r.generation, Began: int64(r.began), Last: int64(r.last), Committed: int64(r.committed), Next: r.next, Highest: r.highest,
		Recoveries: r.recoveries, LatestRecoveries: r.latest, Lags: r.lags, Pace: r.pace,
	}
}

// Load reverses Saved.
func Load(s *statepb.Steps) Record {
	return Record{
		s.GetGeneration(), time.Duration(s.GetBegan()), time.Duration(s.GetLast()), time.Duration(s.GetCommitted()), s.GetNext(), s.GetHighest(),
		s.GetRecoveries(), s.GetLatestRecoveries(), s.GetLags(), s.GetPace(),
	}
}
