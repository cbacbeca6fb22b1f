package client

import (
	"context"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// StepTimes are a task's part in a training step.
type StepTimes struct {
	Number int64
	Took   time.Duration
	// SlowestRank is the task's that worked longest before it waited for others. Slowest is how long that
	// was, and SecondSlowest the next longest.
	SlowestRank            int
	Slowest, SecondSlowest time.Duration
}

// Commit is [SyncPoint.Arrive] for the members of a generation that agree to apply a step. All are told
// alike whether one of them is draining.
func (p *SyncPoint) Commit(ctx context.Context, id string, step StepTimes) (draining bool, err error) {
	response, err := invoke[pb.ArriveResponse](ctx, p.client, pb.SyncService_Arrive_FullMethodName, &pb.ArriveRequest{Point: p.id, Id: id, Step: &pb.Step{
		Number: step.Number, Took: wire.OptionalDuration(step.Took), SlowestRank: int64(step.SlowestRank),
		Slowest: wire.OptionalDuration(step.Slowest), SecondSlowest: wire.OptionalDuration(step.SecondSlowest),
	}})
	return response.GetDraining(), err
}

// Goodput says how a run has spent the time since its first step began, as far as the cluster was serving.
type Goodput struct {
	// Steps is the number after that of the latest step committed.
	Steps int64
	// Share is the part of Elapsed that went into steps which were committed for the first time.
	Share                  float64
	Elapsed, SinceLastStep time.Duration
	// Recoveries counts the times that a new generation has taken over, and Latest has up to 16 of them.
	Recoveries int64
	Latest     []Recovery
	// Straggler is nil unless one rank was the slowest in at least half of the latest steps.
	Straggler *Straggler
}

// Recovery is what a failure, or any other end of a generation, cost.
type Recovery struct {
	// Generation took over, for a Reason.
	Generation    uint64
	Reason        string
	Lost          time.Duration
	RepeatedSteps int64
}

// Straggler is a rank that was the slowest in SlowestIn of the latest Steps, and then Behind all others on average.
type Straggler struct {
	Rank, SlowestIn, Steps int
	Behind                 time.Duration
}

func goodput(g *pb.Goodput) *Goodput {
	if g == nil {
		return nil
	}
	converted := &Goodput{
		Steps: g.Steps, Share: wire.GoodputShare(g), Elapsed: g.Elapsed.AsDuration(), SinceLastStep: g.SinceLastStep.AsDuration(), Recoveries: g.Recoveries,
		Latest: convertAll(g.LatestRecoveries, func(r *pb.Recovery) Recovery {
			return Recovery{r.Generation, r.Reason, r.Lost.AsDuration(), r.RepeatedSteps}
		}),
	}
	if s := g.Straggler; s != nil {
		converted.Straggler = &Straggler{int(s.Rank), int(s.SlowestIn), int(s.Steps), s.Behind.AsDuration()}
	}
	return converted
}
