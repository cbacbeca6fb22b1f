package client_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
	"github.com/dfnode/dfnode/tensor"
)

// fixture is a barrier whose components are strings.
type fixture struct {
	*client.Barrier
	t *testing.T
}

func newFixture(t *testing.T, c *client.Client, components int, options ...client.BarrierOption) fixture {
	t.Helper()
	b, err := c.CreateBarrier(t.Context(), t.Name(), slices.Repeat([]tensor.Spec{{DType: tensor.String}}, components), options...)
	if err != nil {
		t.Fatal(err)
	}
	return fixture{b, t}
}

func texts(values ...string) (tensors []tensor.Tensor) {
	for _, value := range values {
		tensors = append(tensors, tensor.Scalar(value))
	}
	return tensors
}

// put gives each key itself as its value.
func (f fixture) put(component int, keys ...string) error {
	return f.Insert(f.t.Context(), component, keys, texts(keys...))
}

func (f fixture) is(got, want error) {
	f.t.Helper()
	if !errors.Is(got, want) {
		f.t.Fatalf("got the error %v, want %v", got, want)
	}
}

func (f fixture) same(got, want any) {
	f.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		f.t.Fatalf("-want +got:\n%s", diff)
	}
}

func (f fixture) take(n int, options ...client.TakeOption) client.Batch {
	f.t.Helper()
	batch, err := f.Take(f.t.Context(), n, options...)
	f.is(err, nil)
	return batch
}

func (f fixture) await(holds func(client.BarrierInfo) bool) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), time.Minute)
	defer cancel()
	for info, err := range f.Watch(ctx) {
		if f.is(err, nil); holds(info) {
			return
		}
	}
}

func collect[Item any](f fixture, items iter.Seq2[Item, error]) (all []Item) {
	f.t.Helper()
	for item, err := range items {
		f.is(err, nil)
		all = append(all, item)
	}
	return all
}

func keysOf(tuples []client.Tuple) (keys []string) {
	for _, tuple := range tuples {
		keys = append(keys, tuple.Key)
	}
	return keys
}

func TestBarrier(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 1).Client(t)
	for name, test := range map[string]func(*testing.T, *client.Client){
		"ragged join": testRaggedJoin, "errors": testBarrierErrors, "listings": testListings, "resends": testResends,
		"batches": testBatches, "flexible takes": testFlexibleTakes, "leases": testLeases,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, c)
		})
	}
}

func testRaggedJoin(t *testing.T, c *client.Client) {
	b, err := c.CreateBarrier(t.Context(), t.Name(), []tensor.Spec{{DType: tensor.String}, {DType: tensor.Int32, Shape: tensor.Shape{tensor.Varying}}})
	f := fixture{b, t}
	f.is(err, nil)
	long, empty := tensor.Vector([]int32{1, 2, 3}), tensor.Vector([]int32{})
	f.is(errors.Join(f.put(0, "a"), f.put(0, "b")), nil)
	f.is(f.Insert(t.Context(), 1, []string{"b", "a"}, []tensor.Tensor{empty, long}), nil)
	batch := f.take(2)
	_ = append(batch.Tuples[0].Values, empty) // must not reach the next tuple's
	f.same(batch, client.Batch{Tuples: []client.Tuple{
		{Index: 0, Key: "a", Values: append(texts("a"), long), Deliveries: 1},
		{Index: 1, Key: "b", Values: append(texts("b"), empty), Deliveries: 1},
	}})
}

func testBarrierErrors(t *testing.T, c *client.Client) {
	f, ctx := newFixture(t, c, 2, client.WithMaxIncomplete(1)), t.Context()
	_, err := c.CreateBarrier(ctx, f.Name(), []tensor.Spec{{DType: tensor.Bool}})
	f.is(err, client.ErrExists)
	f.is(f.Insert(ctx, 0, []string{"a", "b"}, texts("a")), client.ErrInvalid)
	f.is(f.Insert(ctx, 0, []string{"a", "b"}, append(texts("a"), tensor.Scalar(true))), client.ErrInvalid)
	f.is(f.Insert(ctx, 0, []string{"a"}, []tensor.Tensor{{}}), client.ErrInvalid)
	f.is(f.put(0, "\xff"), client.ErrInvalid)
	f.is(f.put(0, "a"), nil)
	f.is(f.put(0, "a"), client.ErrDuplicateKey)
	f.is(f.put(0, "b"), client.ErrLimit)
	f.is(f.Close(ctx), nil)
	f.is(f.Close(ctx), client.ErrBarrierClosed)
	f.is(f.Cancel(ctx), nil)
	f.is(f.put(1, "a"), client.ErrBarrierClosed)
	_, err = f.Take(ctx, 1)
	f.is(err, client.ErrDrained)
	f.is(f.Delete(ctx), nil)
	_, err = f.Info(ctx)
	f.is(err, client.ErrNotFound)
	var errs []error
	for _, err := range f.Incomplete(ctx) {
		errs = append(errs, err)
	}
	for _, err := range f.Batches(ctx, 1) {
		errs = append(errs, err)
	}
	for _, err := range f.Watch(ctx) {
		errs = append(errs, err)
	}
	f.same(len(errs), 3)
	for _, err := range errs {
		f.is(err, client.ErrNotFound)
	}
}

func testListings(t *testing.T, c *client.Client) {
	f := newFixture(t, c, 3, client.WithCapacity(9), client.WithIncompleteTTL(time.Hour))
	keys := make([]string, 2001) // three pages
	for i := range keys {
		keys[i] = fmt.Sprintf("%04d", i)
	}
	f.is(f.put(1, keys...), nil)
	deleted, err := f.DeleteKeys(t.Context(), "absent")
	f.is(err, nil)
	f.same(deleted, 0)
	var listed []string
	for _, key := range collect(f, f.Incomplete(t.Context())) {
		f.same(key.Missing, []int{0, 2})
		listed = append(listed, key.Key)
	}
	f.same(listed, keys)
	infos := collect(f, c.Barriers(t.Context(), f.Name()))
	f.same(len(infos), 1)
	f.same([]any{infos[0].Name, infos[0].Incomplete, infos[0].Capacity, infos[0].IncompleteTTL}, []any{f.Name(), 2001, 9, time.Hour})
}

func testResends(t *testing.T, c *client.Client) {
	f := newFixture(t, c, 1, client.WithDuplicateWindow(time.Hour))
	f.is(f.put(0, "a"), nil)
	skipped, err := f.InsertSkippingDuplicates(t.Context(), 0, []string{"a", "b", "b"}, texts("x", "y", "z"))
	f.is(err, nil)
	f.same(skipped, 2)
	f.same(keysOf(f.take(9, client.WithMaxWait(0)).Tuples), []string{"a", "b"})
}
