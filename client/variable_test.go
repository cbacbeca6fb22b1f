package client_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
	"github.com/dfnode/dfnode/tensor"
)

func TestSharedState(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 1).Client(t)
	for name, test := range map[string]func(fixture, *client.Client){
		"variables": testVariables, "lists": testLists, "locks in any order": testLocksInAnyOrder, "hold": testHoldRenews,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(fixture{t: t}, c)
		})
	}
}

func testVariables(f fixture, c *client.Client) {
	ctx, v, one := f.t.Context(), c.Variable("v"), tensor.Scalar(uint8(1))
	version, err := v.AssignIfVersion(ctx, 0, one)
	f.is(err, nil)
	_, err = v.AssignIfVersion(ctx, 0, one)
	f.is(err, client.ErrConditionFailed)
	sum, err := v.Subtract(ctx, one)
	f.is(err, nil)
	f.same(sum, tensor.Scalar(uint8(0)))
	_, err = v.Subtract(ctx, one)
	f.is(err, client.ErrOverflow)

	large := tensor.Vector(make([]int8, 257))
	result, err := c.UpdateVariables(ctx, client.VariableUpdate{
		If:     []client.Condition{client.IfExists("v"), client.IfValue("v", sum)},
		Writes: []client.Write{client.DeleteVariable("v"), client.AssignTo("v2", large)},
	})
	f.is(err, nil)
	found, err := c.ReadVariables(ctx, "v", "v2")
	f.is(err, nil)
	f.same([]any{found[0].Exists(), found[1].Value, found[1].Version, result.Version > version}, []any{false, large, result.Version, true})
	listed := collect(f, c.Variables(ctx, "v"))
	f.same([]any{len(listed), listed[0].Spec, listed[0].Value}, []any{1, large.Spec(), tensor.Tensor{}})
}

func testLists(f fixture, c *client.Client) {
	ctx, spec := f.t.Context(), client.ListSpec{Element: tensor.Spec{DType: tensor.String}, Capacity: 2}
	l, err := c.ReserveList(ctx, "l", spec)
	f.is(err, nil)
	_, err = c.ReserveList(ctx, "l", client.ListSpec{Element: spec.Element, Capacity: 3})
	f.is(err, client.ErrExists)
	_, err = l.Pop(ctx)
	f.is(err, client.ErrListEmpty)
	_, err = l.Push(ctx, texts("a", "b", "c")...)
	f.is(err, client.ErrListFull)
	length, err := l.Push(ctx, texts("a", "b")...)
	f.is(err, nil)
	last, err := l.PopWaiting(ctx)
	f.is(err, nil)
	stacked, err := l.Read(ctx)
	f.is(err, nil)
	f.same([]any{length, last, stacked}, []any{2, tensor.Scalar("b"), tensor.Vector([]string{"a"})})
	f.same(collect(f, c.Lists(ctx, ""))[0].ListSpec, spec)
}

func testLocksInAnyOrder(f fixture, c *client.Client) {
	const workers, rounds = 4, 5
	ctx, counter := testcluster.Context(f.t), c.Variable("counter")
	_, err := counter.Assign(ctx, tensor.Scalar(int64(0)))
	f.is(err, nil)
	increment := func(names []string) error {
		lock, err := c.AcquireLock(ctx, names, time.Minute)
		if err != nil {
			return err
		}
		return lock.Hold(ctx, func(ctx context.Context) error {
			read, err := counter.Read(ctx)
			count, _ := tensor.ToScalar[int64](read.Value)
			_, writeErr := counter.Under(lock).Assign(ctx, tensor.Scalar(count+1))
			return errors.Join(err, writeErr)
		})
	}
	var group errgroup.Group
	for worker := range workers {
		names := []string{"counter", "other"}
		if worker%2 == 1 {
			slices.Reverse(names)
		}
		group.Go(func() (err error) {
			for range rounds {
				err = errors.Join(err, increment(names))
			}
			return err
		})
	}
	f.is(group.Wait(), nil)
	read, err := counter.Read(ctx)
	f.is(err, nil)
	f.same(read.Value, tensor.Scalar(int64(workers*rounds)))
}

func testHoldRenews(f fixture, c *client.Client) {
	const lease = 16 * time.Second
	ctx := testcluster.Context(f.t)
	lock, err := c.AcquireLock(ctx, []string{"held"}, lease, client.WithHolder("me"))
	f.is(err, nil)
	f.is(lock.Hold(ctx, func(context.Context) error {
		testcluster.Until(f.t, "the lock lasts beyond its first lease", func() bool {
			listed := collect(f, c.Locks(ctx, "held"))
			return len(listed) == 0 || listed[0].Holders[0].Age+listed[0].Holders[0].ExpiresIn > lease+time.Second
		})
		_, err := c.AcquireLock(ctx, []string{"held"}, lease, client.WithWrites(), client.NoWait())
		return err
	}), client.ErrLocked)
	f.is(lock.Extend(ctx, lease), client.ErrLeaseLost)
}

func TestHoldGivesUpWithoutTheCluster(t *testing.T) {
	t.Parallel()
	nodes, ctx, f := testcluster.Start(t, 1), testcluster.Context(t), fixture{t: t}
	lock, err := nodes.Client(t).AcquireLock(ctx, []string{"a"}, 2*time.Second)
	f.is(err, nil)
	var cause error
	f.is(lock.Hold(ctx, func(ctx context.Context) error {
		nodes.Stop(0)
		<-ctx.Done()
		cause = context.Cause(ctx)
		return nil
	}), client.ErrLeaseLost)
	f.is(cause, client.ErrLeaseLost)
}
