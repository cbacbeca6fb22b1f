package workload

import (
	"context"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/jepsen/internal/model"
	"github.com/dfnode/dfnode/tensor"
)

const listCalls = 14 // for each client

// playList has every client push, pop and read on one short list.
func playList(r *round) error {
	l, err := r.clients[0].ReserveList(r.ctx, r.name, client.ListSpec{Element: tensor.Spec{DType: tensor.Int64}, Capacity: model.ListCapacity})
	if err != nil {
		return err
	}
	for i := range clientCount {
		r.start(i, meddleWithList)
	}
	if err := r.wait(); err != nil {
		return err
	}
	if err := r.as(0).record(r.ctx, model.Read, nil, elementsOf(l.Read)); err != nil {
		return err
	}
	return l.Delete(r.ctx)
}

func meddleWithList(a *actor) (err error) {
	l := a.client.List(a.name)
	for n := 0; n < listCalls && unforeseen(err) == nil && a.think(); n++ {
		switch roll := a.random.IntN(10); {
		case roll < 4:
			err = pushSome(a, l)
		case roll < 6:
			err = a.record(a.ctx, model.Pop, nil, a.anyManner(elementsOf(l.Pop)))
		case roll < 8:
			err = a.record(a.ctx, model.WaitingPop, nil, a.within(a.upTo(patience/4)+1, elementsOf(l.PopWaiting)))
		case roll < 9:
			err = a.record(a.ctx, model.Read, nil, a.impatient(elementsOf(l.Read)))
		default:
			err = a.record(a.ctx, model.Length, nil, a.impatient(func(ctx context.Context) (any, error) {
				info, err := l.Info(ctx)
				return model.ListResult{Length: info.Length}, err
			}))
		}
	}
	return unforeseen(err)
}

func pushSome(a *actor, l *client.List) error {
	var numbers []int64
	var values []tensor.Tensor
	for range 1 + a.random.IntN(2) {
		number := int64(a.next())
		numbers, values = append(numbers, number), append(values, tensor.Scalar(number))
	}
	return a.record(a.ctx, model.Push, numbers, a.anyManner(func(ctx context.Context) (any, error) {
		length, err := l.Push(ctx, values...)
		return model.ListResult{Length: length}, err
	}))
}

func elementsOf(get func(context.Context) (tensor.Tensor, error)) call {
	return func(ctx context.Context) (any, error) {
		value, err := get(ctx)
		if err != nil {
			return nil, err
		}
		elements, err := tensor.ToSlice[int64](value)
		return model.ListResult{Elements: elements}, err
	}
}
