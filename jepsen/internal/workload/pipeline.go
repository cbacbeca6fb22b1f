package workload

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/jepsen/internal/model"
	"github.com/dfnode/dfnode/tensor"
)

const (
	pipelineKeys       = 120
	pipelineComponents = 2
	pipelineCapacity   = 24
	pipelineLease      = 700 * time.Millisecond
)

// playPipeline joins ragged values under back-pressure. Producers insist on each insert. Consumers
// take with leases and without, give tuples back, walk away from them, and die. No call of a
// survivor has a last deadline, so the round ends only if every wait does.
func playPipeline(r *round) error {
	ragged := tensor.Spec{DType: tensor.Int64, Shape: tensor.Shape{tensor.Varying}}
	barrier, err := r.clients[0].CreateBarrier(r.ctx, r.name, slices.Repeat([]tensor.Spec{ragged}, pipelineComponents), client.WithCapacity(pipelineCapacity))
	if err != nil {
		return err
	}
	var finished atomic.Int64
	for component := range pipelineComponents {
		r.start(component, func(a *actor) error {
			if err := produce(a, component); err != nil || finished.Add(1) < pipelineComponents {
				return err
			}
			return a.record(a.ctx, model.Close, nil, a.insisting(closing(a, model.BarrierCall{})))
		})
	}
	r.start(2, func(a *actor) error { return consume(a.ctx, a, false) })
	r.start(3, func(a *actor) error { return consume(a.ctx, a, true) })
	r.start(0, consumeAndDie)
	if err := r.wait(); err != nil {
		return err
	}
	if info, err := barrier.Info(r.ctx); err != nil || info.Ready+info.Incomplete+info.Leased > 0 {
		return errors.Join(fmt.Errorf("after it was drained, the barrier is %+v", info), err)
	}
	return barrier.Delete(r.ctx)
}

// produce goes through the keys in an order of its own, though near enough to the others' that tuples complete all along.
func produce(a *actor, component int) error {
	keys := make([]string, pipelineKeys)
	for i := range keys {
		keys[i] = fmt.Sprint("k", i)
	}
	for near := range slices.Chunk(keys, 10) {
		a.random.Shuffle(len(near), func(i, j int) { near[i], near[j] = near[j], near[i] })
	}
	for len(keys) > 0 && a.think() {
		count := min(1+a.random.IntN(4), len(keys))
		in := model.BarrierCall{Components: pipelineComponents, Component: component, Keys: keys[:count]}
		keys = keys[count:]
		values := make([]tensor.Tensor, count)
		for i := range values {
			elements := make([]int64, 1+a.random.IntN(60))
			for e := range elements {
				elements[e] = a.random.Int64()
			}
			values[i] = tensor.Vector(elements)
			in.Values = append(in.Values, digest(values[i]))
		}
		if err := a.record(a.ctx, model.Insert, in, a.insisting(func(ctx context.Context) (any, error) {
			return nil, a.client.Barrier(a.name).Insert(ctx, component, in.Keys, values)
		})); err != nil {
			return err
		}
	}
	return nil
}

func digest(t tensor.Tensor) string {
	return fmt.Sprintf("%v:%08x", t.Shape(), crc32.ChecksumIEEE(t.Bytes()))
}

// consume takes until the barrier is drained or its life ends.
func consume(life context.Context, a *actor, leased bool) error {
	var options []client.TakeOption
	if leased {
		options = append(options, client.WithLease(pipelineLease))
	}
	for a.think() && life.Err() == nil {
		in := model.BarrierCall{Take: a.next(), Count: 1 + a.random.IntN(4), Leased: leased}
		var batch client.Batch
		err := a.record(life, model.Take, in, a.insisting(func(ctx context.Context) (_ any, err error) {
			for batch, err = range a.client.Barrier(a.name).Batches(ctx, in.Count, options...) {
				return taken(batch, digest), err
			}
			return nil, client.ErrDrained
		}))
		if errors.Is(err, client.ErrDrained) {
			return nil
		}
		if err == nil && leased && !a.oneIn(10) {
			err = settle(life, a, in.Take, batch.Lease, a.oneIn(8), a.insisting)
		}
		if unforeseen(err) != nil {
			return err
		}
	}
	return nil
}

func consumeAndDie(a *actor) error {
	return a.untilItVanishes(func(life context.Context) error { return consume(life, a, true) })
}

// untilItVanishes acts on a client that vanishes from the network at a random moment, whatever it then holds or waits for.
func (a *actor) untilItVanishes(act func(life context.Context) error) (err error) {
	if a.client, err = a.bed.NewClient(a.name+"/mortal", a.bed.Nodes); err != nil {
		return err
	}
	life, end := context.WithCancel(a.ctx)
	defer end()
	defer a.afterwards.Go(a.client.Close)
	defer time.AfterFunc(a.upTo(time.Second), func() {
		a.client.Vanish()
		end()
	}).Stop()
	return act(life)
}
