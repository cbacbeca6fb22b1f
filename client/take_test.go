package client_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/dfnode/dfnode/client"
)

func testBatches(t *testing.T, c *client.Client) {
	f := newFixture(t, c, 2)
	f.is(errors.Join(f.put(0, "a", "b", "c", "d", "e", "f"), f.put(1, "a", "b", "c", "d", "e"), f.Close(t.Context())), nil)
	batches := f.Batches(t.Context(), 2)
	for range batches {
		break // must take no more than the first batch
	}
	var got [][]string
	for batch, err := range batches {
		f.is(err, nil)
		if got = append(got, keysOf(batch.Tuples)); len(got) == 2 {
			f.is(f.put(1, "f"), nil)
		}
	}
	f.same(got, [][]string{{"c", "d"}, {"e"}, {"f"}})
}

func testFlexibleTakes(t *testing.T, c *client.Client) {
	f := newFixture(t, c, 1)
	empty := f.take(1, client.WithMaxWait(time.Millisecond), client.WithLease(time.Hour))
	f.same(empty, client.Batch{})
	f.is(empty.Lease.Ack(t.Context()), nil)

	f.is(f.put(0, "a", "b"), nil)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := f.Take(ctx, 3)
	f.is(err, context.DeadlineExceeded)
	f.same(keysOf(f.take(2, client.WithMaxBytes(1)).Tuples), []string{"a"})
	f.is(f.Close(t.Context()), nil)
	f.same(keysOf(f.take(3, client.WithAllowSmallBatch()).Tuples), []string{"b"})
}
