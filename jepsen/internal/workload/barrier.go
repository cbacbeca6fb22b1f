package workload

import (
	"context"
	"fmt"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/jepsen/internal/model"
	"github.com/dfnode/dfnode/tensor"
)

const (
	barrierCalls = 14 // for each client
	barrierKeys  = 4
	// endlessLease outlasts any round, and is shorter than the clock jumps that must not end it.
	endlessLease = 10 * time.Minute
)

// barrierRound has every client make random calls on few keys, so that they collide.
type barrierRound struct {
	components int
	// leasing rules out small batches, whose rules with leases the model does not claim to know.
	leasing bool
}

func playBarrier(r *round) error {
	b := barrierRound{components: 1 + r.random.IntN(2), leasing: r.random.IntN(2) == 0}
	specs := make([]tensor.Spec, b.components)
	for i := range specs {
		specs[i].DType = tensor.String
	}
	barrier, err := r.clients[0].CreateBarrier(r.ctx, r.name, specs)
	if err != nil {
		return err
	}
	for i := range clientCount {
		r.start(i, b.meddle)
	}
	if err := r.wait(); err != nil {
		return err
	}
	if err := b.audit(r.as(0)); err != nil {
		return err
	}
	return barrier.Delete(r.ctx)
}

func (b barrierRound) meddle(a *actor) error {
	leases := map[int]*client.Lease{}
	var takes []int
	for n := 0; n < barrierCalls && a.think(); n++ {
		var err error
		switch roll := a.random.IntN(100); {
		case roll < 45:
			err = b.insert(a)
		case roll < 60 && len(takes) > 0:
			take := takes[a.random.IntN(len(takes))]
			err = settle(a.ctx, a, take, leases[take], a.oneIn(2), a.impatient)
		case roll < 70:
			in := model.BarrierCall{Take: a.next(), Count: 1 + a.random.IntN(2), Leased: b.leasing && a.oneIn(2), SmallBatch: !b.leasing && a.oneIn(2)}
			var batch client.Batch
			wait := patience / time.Duration(1+a.random.IntN(10))
			if err = a.record(a.ctx, model.Take, in, a.within(wait, b.take(a, in, &batch))); batch.Lease != nil {
				leases[in.Take], takes = batch.Lease, append(takes, in.Take)
			}
		case roll < 94 || n < barrierCalls*2/3:
			err = a.record(a.ctx, model.Sizes, nil, a.impatient(sizes(a, new(client.BarrierInfo))))
		default:
			in := model.BarrierCall{Cancel: a.oneIn(3)}
			err = a.record(a.ctx, model.Close, in, a.impatient(closing(a, in)))
		}
		if unforeseen(err) != nil {
			return err
		}
	}
	return nil
}

// audit reads out all that is left, so that nothing lost goes unseen.
func (b barrierRound) audit(a *actor) error {
	var info client.BarrierInfo
	cancel := model.BarrierCall{Cancel: true}
	if err := a.record(a.ctx, model.Sizes, nil, sizes(a, &info)); err != nil {
		return err
	}
	if err := a.record(a.ctx, model.Close, cancel, closing(a, cancel)); unforeseen(err) != nil {
		return err
	}
	if err := a.record(a.ctx, model.Sizes, nil, sizes(a, &info)); err != nil || info.Ready == 0 {
		return err
	}
	in := model.BarrierCall{Take: a.next(), Count: info.Ready}
	return unforeseen(a.record(a.ctx, model.Take, in, a.impatient(b.take(a, in, new(client.Batch)))))
}

func (b barrierRound) insert(a *actor) error {
	in := model.BarrierCall{Components: b.components, Component: a.random.IntN(b.components)}
	var values []tensor.Tensor
	for _, key := range a.random.Perm(barrierKeys)[:1+a.random.IntN(2)] {
		value := fmt.Sprint("v", a.next())
		in.Keys, in.Values, values = append(in.Keys, string(rune('a'+key))), append(in.Values, value), append(values, tensor.Scalar(value))
	}
	do := func(ctx context.Context) (any, error) {
		return nil, a.client.Barrier(a.name).Insert(ctx, in.Component, in.Keys, values)
	}
	if a.oneIn(4) {
		return a.record(a.ctx, model.Insert, in, a.insisting(do))
	}
	return a.record(a.ctx, model.Insert, in, a.impatient(do))
}

func (barrierRound) take(a *actor, in model.BarrierCall, batch *client.Batch) call {
	var options []client.TakeOption
	if in.Leased {
		options = append(options, client.WithLease(endlessLease))
	}
	if in.SmallBatch {
		options = append(options, client.WithAllowSmallBatch())
	}
	return func(ctx context.Context) (_ any, err error) {
		*batch, err = a.client.Barrier(a.name).Take(ctx, in.Count, options...)
		return taken(*batch, func(t tensor.Tensor) string {
			text, _ := tensor.ToScalar[string](t) // any other tensor shows as a wrong value
			return text
		}), err
	}
}

func taken(batch client.Batch, describe func(tensor.Tensor) string) (result model.BarrierResult) {
	for _, t := range batch.Tuples {
		tuple := model.Tuple{Index: t.Index, Key: t.Key, Deliveries: t.Deliveries}
		for _, value := range t.Values {
			tuple.Values = append(tuple.Values, describe(value))
		}
		result.Tuples = append(result.Tuples, tuple)
	}
	return result
}

func settle(ctx context.Context, a *actor, take int, lease *client.Lease, giveBack bool, manner func(call) call) error {
	kind, do := model.Ack, lease.Ack
	if giveBack {
		kind, do = model.Release, lease.Release
	}
	return a.record(ctx, kind, model.BarrierCall{Take: take}, manner(func(ctx context.Context) (any, error) { return nil, do(ctx) }))
}

func sizes(a *actor, info *client.BarrierInfo) call {
	return func(ctx context.Context) (_ any, err error) {
		*info, err = a.client.Barrier(a.name).Info(ctx)
		return model.BarrierResult{Ready: info.Ready, Incomplete: info.Incomplete, Leased: info.Leased, Waiting: info.WaitingTakes, Closed: info.Closed}, err
	}
}

func closing(a *actor, in model.BarrierCall) call {
	return func(ctx context.Context) (any, error) {
		if in.Cancel {
			return nil, a.client.Barrier(a.name).Cancel(ctx)
		}
		return nil, a.client.Barrier(a.name).Close(ctx)
	}
}
