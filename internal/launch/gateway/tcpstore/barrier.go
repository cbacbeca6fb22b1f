package tcpstore

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/rpc/activity"
)

// releasePrefix starts the keys that record the releases of barriers.
const releasePrefix = "tcpstore-released:"

func (c *connection) barrier(key string, size int64) error {
	mark, err := barrier{c.store.Update, storeKey(key), size}.arrive(c.ctx)
	if err != nil {
		return err
	}
	if mark == "" {
		c.send(c.ctx, c.written, []byte{replyReady})
		return nil
	}
	return c.park(func(ctx context.Context) error {
		defer c.process.Await(activity.Barrier, key)()
		_, err := c.store.Get(ctx, mark)
		return err
	})
}

// barrier counts arrivals in a key, as PyTorch does. The store cannot wait for a sum, so those that come
// early wait for a mark, which the last sets in the update that counts it. Each release has a mark of its
// own, so that one who is slow to look still finds it after the key has been deleted and used again.
type barrier struct {
	update func(context.Context, ...client.StoreOperation) ([]client.StoreResult, error)
	key    string
	size   int64
}

// releases names the key that counts them.
func (b barrier) releases() string { return fmt.Sprint(releasePrefix, b.key, " ", b.size, "#") }

// mark names the key that is set by the release after so many.
func (b barrier) mark(releases int64) string {
	if releases == 0 {
		return fmt.Sprint(releasePrefix, b.key, " ", b.size)
	}
	return fmt.Sprint(b.releases(), releases)
}

// arrive returns the mark to wait for, or none if the barrier is open. An update cannot branch, so there
// is one for the last arrival and one for any other, and each fails whole where it does not apply.
func (b barrier) arrive(ctx context.Context) (mark string, _ error) {
	for releases := int64(0); ; {
		results, err := b.update(ctx,
			add(b.key, 1), add(b.releases(), 0),
			// A sum equal to the size becomes text, to which nothing can be added.
			client.StoreOperation{Action: client.OpCompareAndSet, Key: b.key, Expected: decimal(b.size), Value: []byte("last")}, add(b.key, 0))
		if err == nil {
			return b.afterOther(ctx, results[0].Number, results[1].Number)
		}
		if errors.Is(err, client.ErrConflict) {
			err = b.release(ctx, 1, b.size, releases)
		}
		if !errors.Is(err, client.ErrConflict) {
			return "", err
		}
		// The barrier has been released before, or its key has changed meanwhile, or holds no number.
		if results, err = b.update(ctx, add(b.key, 0), add(b.releases(), 0)); err != nil {
			return "", err
		}
		releases = results[1].Number
	}
}

// afterOther follows an arrival whose sum is not the size. One past it releases too, since an add may
// have skipped the size. If the key has changed again, that is left to the next arrival.
func (b barrier) afterOther(ctx context.Context, sum, releases int64) (mark string, _ error) {
	if sum < b.size {
		return b.mark(releases), nil
	}
	if err := b.release(ctx, 0, sum, releases); !errors.Is(err, client.ErrConflict) {
		return "", err
	}
	return "", nil
}

// release adds arrivals and sets the next mark, if that makes this sum and there have been so many releases.
func (b barrier) release(ctx context.Context, arrivals, sum, releases int64) error {
	_, err := b.update(ctx,
		add(b.key, arrivals), expect(b.key, sum), add(b.releases(), 1), expect(b.releases(), releases+1),
		client.StoreOperation{Action: client.OpSet, Key: b.mark(releases)})
	return err
}

func add(key string, delta int64) client.StoreOperation {
	return client.StoreOperation{Action: client.OpAddLenient, Key: key, Delta: delta}
}

func expect(key string, number int64) client.StoreOperation {
	return client.StoreOperation{Action: client.OpExpect, Key: key, Expected: decimal(number)}
}

func decimal(number int64) []byte { return strconv.AppendInt(nil, number, 10) }
