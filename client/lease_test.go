package client_test

import (
	"testing"
	"time"

	"github.com/dfnode/dfnode/client"
)

func testLeases(t *testing.T, c *client.Client) {
	f, ctx := newFixture(t, c, 1, client.WithMaxDeliveries(2)), t.Context()
	f.is(f.put(0, "a", "b", "c"), nil)
	_, err := f.Take(ctx, 1, client.WithLease(0))
	f.is(err, client.ErrInvalid)

	lease := f.Lease(f.take(3, client.WithLease(time.Hour)).Lease.Token())
	f.is(lease.Extend(ctx, 2*time.Hour), nil)
	f.is(lease.AckPositions(ctx, nil), nil)
	f.is(lease.ReleasePositions(ctx, []int{}), nil)
	f.is(lease.AckPositions(ctx, []int{0, 2}), nil)
	f.is(lease.AckPositions(ctx, []int{0, 1}), client.ErrLeaseLost)
	f.is(lease.ReleasePositions(ctx, []int{2}), client.ErrLeaseLost)
	f.is(lease.Release(ctx), nil)

	again := f.take(1, client.WithLease(time.Millisecond))
	f.same(again.Tuples, []client.Tuple{{Key: "b", Values: texts("b"), Deliveries: 2}})
	f.await(func(info client.BarrierInfo) bool { return info.SetAside == 1 && info.Acknowledged == 2 })
	f.is(again.Lease.Extend(ctx, time.Hour), client.ErrLeaseLost)
	f.same(collect(f, f.SetAside(ctx)), []client.Tuple{{Key: "b", Deliveries: 2}})
	tuples, err := f.TakeSetAside(ctx, 5)
	f.is(err, nil)
	f.same(keysOf(tuples), []string{"b"})
	f.same(tuples[0].Values, texts("b"))
}
