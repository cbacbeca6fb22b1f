package workload

import (
	"context"
	"errors"
	"fmt"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/jepsen/internal/check"
	"github.com/dfnode/dfnode/jepsen/internal/history"
	"github.com/dfnode/dfnode/jepsen/internal/testbed"
	"github.com/dfnode/dfnode/tensor"
)

// signsLevel is the format level from which a wait needs a sign of life.
const signsLevel = 2

// source is an object that a call can wait to consume from.
type source struct {
	consume func(context.Context, *client.Client) error
	supply  func() error
	count   func() (items, waiting int, err error)
	remove  func(context.Context) error
}

func barrierSource(a *actor) (source, error) {
	b, err := a.client.CreateBarrier(a.ctx, a.name, []tensor.Spec{{DType: tensor.Int64}})
	return source{
		consume: func(ctx context.Context, c *client.Client) error {
			_, err := c.Barrier(a.name).Take(ctx, 1)
			return err
		},
		supply: func() error { return b.Insert(a.ctx, 0, []string{"k"}, []tensor.Tensor{tensor.Scalar(int64(1))}) },
		count: func() (int, int, error) {
			info, err := b.Info(a.ctx)
			return info.Ready, info.WaitingTakes, err
		},
		remove: func(ctx context.Context) error { return b.Delete(ctx) },
	}, err
}

func listSource(a *actor) (source, error) {
	l, err := a.client.ReserveList(a.ctx, a.name, client.ListSpec{Element: tensor.Spec{DType: tensor.Int64}, Capacity: 1})
	return source{
		consume: func(ctx context.Context, c *client.Client) error {
			_, err := c.List(a.name).PopWaiting(ctx)
			return err
		},
		supply: func() error {
			_, err := l.Push(a.ctx, tensor.Scalar(int64(1)))
			return err
		},
		count: func() (int, int, error) {
			info, err := l.Info(a.ctx)
			return info.Length, info.WaitingPops, err
		},
		remove: func(ctx context.Context) error { return l.Delete(ctx) },
	}, err
}

// awaitLine returns the number of items once so many calls wait.
func (s source) awaitLine(ctx context.Context, length int) (items int, err error) {
	err = testbed.Poll(ctx, func() (err error) {
		var waiting int
		if items, waiting, err = s.count(); err == nil && waiting != length {
			err = fmt.Errorf("%d calls wait, not %d", waiting, length)
		}
		return err
	})
	return items, err
}

// playGone kills or freezes a caller that waits, supplies what it waited for, and counts what is left once its wait has ended.
func playGone(r *round) error {
	if err := r.bed.AwaitLevel(r.ctx, signsLevel); err != nil {
		return err
	}
	a, create := r.as(0), barrierSource
	if a.oneIn(2) {
		create = listSource
	}
	s, err := create(a)
	if err != nil {
		return err
	}
	nodes := r.bed.Nodes
	if a.oneIn(2) {
		nodes = []*testbed.Node{nodes[a.random.IntN(len(nodes))]}
	}
	victim, err := r.bed.NewMortal(r.name+"/victim", nodes)
	if err != nil {
		return err
	}
	defer r.afterwards.Go(victim.Close)
	began := r.bed.Recorder.Now()
	r.afterwards.Go(func() { _ = s.consume(r.ctx, victim.Client.Client) })
	if _, err := s.awaitLine(r.ctx, 1); err != nil {
		return err
	}
	fault := history.Op{Source: history.Faults, Object: victim.Name, Actor: "caller", Kind: "kill-caller", Outcome: history.OK, Note: victim.Name}
	if a.oneIn(2) {
		fault.Kind = "freeze-caller"
		victim.Freeze()
	} else {
		victim.Vanish()
	}
	fault.Call = r.bed.Recorder.Now()
	err = a.record(r.ctx, fault.Kind, check.Death{Waited: fault.Call - began, Supplied: 1}, func(ctx context.Context) (any, error) {
		if err := s.supply(); err != nil {
			return nil, err
		}
		return s.awaitLine(ctx, 0)
	})
	r.bed.Recorder.Add(fault)
	return errors.Join(err, s.remove(r.ctx))
}
