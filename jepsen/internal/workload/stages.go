package workload

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/wait"
	"github.com/dfnode/dfnode/jepsen/internal/check"
	"github.com/dfnode/dfnode/jepsen/internal/model"
	"github.com/dfnode/dfnode/tensor"
)

const (
	stagesLevel = 2
	groupSize   = 2
	// Each generator's last group stays unfilled.
	samplesEach = 25
	trainers    = 2
	roundSize   = trainers * groupSize
)

// playStages runs generators, scorers of which one dies, and trainers that share rounds, ask again and drop old
// versions. What the rounds leave is taken under a lease.
func playStages(r *round) error {
	if err := r.bed.AwaitLevel(r.ctx, stagesLevel); err != nil {
		return err
	}
	b, err := r.clients[0].CreateBarrier(r.ctx, r.name, []tensor.Spec{{DType: tensor.Int64}, {DType: tensor.Int64}}, client.WithComponentNames("tokens", "reward"),
		client.WithGroupSize(groupSize), client.WithIncompleteCapacity(8), client.WithMaxDeliveries(3), client.WithKeptRounds(samplesEach))
	if err != nil {
		return err
	}
	var finished atomic.Int64
	for i := range trainers {
		r.start(i, func(a *actor) error {
			if err := generate(a, i); err != nil || finished.Add(1) < trainers {
				return err
			}
			return a.record(a.ctx, model.Close, nil, a.insisting(closing(a, model.BarrierCall{})))
		})
		r.start(i+1, func(a *actor) error { return score(a.ctx, a) })
		r.start(i+2, func(a *actor) error { return train(a, i) })
	}
	r.start(0, func(a *actor) error {
		return a.untilItVanishes(func(life context.Context) error { return score(life, a) })
	})
	if err := r.wait(); err != nil {
		return err
	}
	a := r.as(0)
	if err := takeRest(a); err != nil {
		return err
	}
	return errors.Join(a.record(a.ctx, check.Account, nil, func(ctx context.Context) (any, error) {
		info, err := b.Info(ctx)
		return check.StageResult{Removed: int(info.Dropped+info.Late) + info.SetAside}, err
	}), b.Delete(r.ctx))
}

func generate(a *actor, generator int) error {
	for next := 0; next < samplesEach && a.think(); {
		var in check.StageCall
		rows := client.Rows{Values: map[string][]tensor.Tensor{}}
		for end := min(next+1+a.random.IntN(4), samplesEach); next < end; next++ {
			sample := check.Sample{Key: fmt.Sprint(generator, "/", next), Group: fmt.Sprint(generator, "/", next/groupSize)}
			in.Samples, rows.Keys, rows.Groups = append(in.Samples, sample), append(rows.Keys, sample.Key), append(rows.Groups, sample.Group)
			rows.Versions, rows.Values["tokens"] = append(rows.Versions, int64(next/groupSize)), append(rows.Values["tokens"], tensor.Scalar(int64(next)))
		}
		if err := a.record(a.ctx, check.Generate, in, a.insisting(func(ctx context.Context) (any, error) {
			_, err := a.client.Barrier(a.name).InsertRows(ctx, rows)
			return nil, err
		})); err != nil {
			return err
		}
	}
	return nil
}

// score writes a reward that names the claim. Now and then it is too late.
func score(life context.Context, a *actor) error {
	stage := client.Stage{Reads: []string{"tokens"}, Writes: []string{"reward"}, Lease: pipelineLease}
	for a.think() && life.Err() == nil {
		var claim client.KeyClaim
		err := a.record(life, "claim", nil, a.insisting(func(ctx context.Context) (_ any, err error) {
			claim, err = a.client.Barrier(a.name).Claim(ctx, stage, 3)
			return claim.Keys(), err
		}))
		if errors.Is(err, client.ErrDrained) {
			return nil
		} else if err == nil {
			err = reward(life, a, claim)
		}
		if unforeseen(err) != nil {
			return err
		}
	}
	return nil
}

func reward(life context.Context, a *actor, claim client.KeyClaim) error {
	if a.oneIn(15) {
		wait.For(life, pipelineLease+a.upTo(4*thinkTime))
	}
	var in check.StageCall
	rows := client.Rows{Keys: claim.Keys(), Values: map[string][]tensor.Tensor{}}
	for _, key := range rows.Keys {
		in.Samples = append(in.Samples, check.Sample{Key: key, Reward: int64(claim.Token())})
		rows.Values["reward"] = append(rows.Values["reward"], tensor.Scalar(int64(claim.Token())))
	}
	return a.record(life, check.Score, in, a.insisting(func(ctx context.Context) (any, error) {
		_, err := claim.Insert(ctx, rows)
		return nil, err
	}))
}

func train(a *actor, index int) error {
	b := a.client.Barrier(a.name)
	for round := int64(0); a.think(); round++ {
		if round > 0 && a.oneIn(4) { // as after a restart
			round--
		}
		in := check.StageCall{Part: fmt.Sprintf("share %d of round %d", index, round), GroupSize: groupSize}
		err := a.record(a.ctx, check.Share, in, a.insisting(func(ctx context.Context) (any, error) {
			tuples, err := b.TakeShare(ctx, roundSize, client.Share{Round: round, Index: index, Shares: trainers, Balance: "tokens"})
			return samplesOf(tuples), err
		}))
		if errors.Is(err, client.ErrDrained) {
			return nil
		} else if err == nil && a.oneIn(3) {
			err = a.record(a.ctx, "drop", round, a.insisting(func(ctx context.Context) (any, error) { return b.DropBelow(ctx, round+2) }))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func takeRest(a *actor) error {
	for batch, err := range a.client.Barrier(a.name).Batches(a.ctx, groupSize, client.WithLease(time.Hour)) {
		if err == nil {
			in := check.StageCall{Part: fmt.Sprint("lease ", batch.Lease.Token()), GroupSize: groupSize}
			err = a.record(a.ctx, check.Rest, in, func(ctx context.Context) (any, error) { return samplesOf(batch.Tuples), batch.Lease.Ack(ctx) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func samplesOf(tuples []client.Tuple) (result check.StageResult) {
	for _, t := range tuples {
		result.Samples = append(result.Samples, check.Sample{Key: t.Key, Group: t.Group, Reward: int64(binary.LittleEndian.Uint64(t.Values[1].Bytes()))})
	}
	return result
}
