package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/tensor"
)

// The components of the barrier.
const (
	tokens = iota
	reward
)

const (
	batchSize = 100
	leaseTime = 2 * time.Second
)

// pipeline is what the processes have in common. Each role may be killed at any moment.
type pipeline struct {
	barrier  *client.Barrier
	rollouts int
	rate     int    // rollouts a second
	dir      string // holds the producers' checkpoints and the learners' journal
}

func createBarrier(ctx context.Context, c *client.Client) (*client.Barrier, error) {
	return c.CreateBarrier(ctx, "rollouts", []tensor.Spec{
		tokens: {DType: tensor.Int32, Shape: tensor.Shape{tensor.Varying}},
		reward: {DType: tensor.Float32},
	},
		client.WithCapacity(20*batchSize),          // slow learners hold the actor back
		client.WithIncompleteTTL(10*time.Second),   // some rewards never come
		client.WithDuplicateWindow(15*time.Second), // restarted producers resend
		client.WithMaxDeliveries(5),                // some rollouts crash their reader
	)
}

func tokensOf(id int) tensor.Tensor {
	return tensor.Vector(slices.Repeat([]int32{int32(id)}, id*37%512))
}

func isUnrewarded(id int) bool { return id%97 == 3 }

func isPoison(id int) bool { return id%40_000 == 1234 }

// act produces the rollouts.
func (p pipeline) act(ctx context.Context) error {
	return p.produce(ctx, tokens, func(int) { time.Sleep(time.Second * batchSize / time.Duration(p.rate)) },
		func(id int) (tensor.Tensor, bool) { return tokensOf(id), true })
}

// score produces a reward for most of the rollouts that exist.
func (p pipeline) score(ctx context.Context) error {
	return p.produce(ctx, reward, func(first int) {
		for p.checkpoint(tokens) <= first && ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
	}, func(id int) (tensor.Tensor, bool) { return tensor.Scalar(float32(id)), !isUnrewarded(id) })
}

// produce starts at its checkpoint, so it resends what it sent just before it was killed.
func (p pipeline) produce(ctx context.Context, component int, prepare func(first int), value func(id int) (tensor.Tensor, bool)) error {
	for first := p.checkpoint(component); first < p.rollouts; first += batchSize {
		prepare(first)
		var keys []string
		var values []tensor.Tensor
		for id := first; id < min(first+batchSize, p.rollouts); id++ {
			if v, exists := value(id); exists {
				keys, values = append(keys, strconv.Itoa(id)), append(values, v)
			}
		}
		if _, err := p.barrier.InsertSkippingDuplicates(ctx, component, keys, values); err != nil {
			return err
		}
		if err := p.saveCheckpoint(component, first+batchSize); err != nil {
			return err
		}
	}
	return nil
}

func (p pipeline) checkpointPath(component int) string {
	return filepath.Join(p.dir, fmt.Sprint("checkpoint-", component))
}

// checkpoint returns the first rollout that a producer is not known to have sent.
func (p pipeline) checkpoint(component int) int {
	text, _ := os.ReadFile(p.checkpointPath(component))
	next, _ := strconv.Atoi(string(text))
	return next
}

func (p pipeline) saveCheckpoint(component, next int) error {
	path := p.checkpointPath(component)
	if err := os.WriteFile(path+".new", []byte(strconv.Itoa(next)), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// learn consumes rollouts under a lease, until the barrier is closed and drained.
func (p pipeline) learn(ctx context.Context) error {
	for batch, err := range p.barrier.Batches(ctx, batchSize, client.WithLease(leaseTime), client.WithMaxWait(100*time.Millisecond)) {
		if err != nil {
			return err
		}
		for _, tuple := range batch.Tuples {
			id, _ := strconv.Atoi(tuple.Key)
			if isPoison(id) {
				os.Exit(exitPoisoned)
			}
			if score, _ := tensor.ToScalar[float32](tuple.Values[reward]); score != float32(id) || !tuple.Values[tokens].Equal(tokensOf(id)) {
				return fmt.Errorf("rollout %d arrived with another's values", id)
			}
		}
		if err := p.journal(trained, batch); err != nil {
			return err
		}
		// A lease that ran out is no failure: another learner has the batch now.
		if err := batch.Lease.Ack(ctx); errors.Is(err, client.ErrLeaseLost) {
			continue
		} else if err != nil {
			return err
		}
		if err := p.journal(acknowledged, batch); err != nil {
			return err
		}
	}
	return nil
}
