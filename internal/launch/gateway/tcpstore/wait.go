package tcpstore

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/rpc/activity"
)

const (
	// maxWaits is generous: PyTorch has one at a time on a connection.
	maxWaits = 64
	// maxTracked is how many missing keys are ticked off as each appears, which takes a read for each.
	// More than that must exist all at once.
	maxTracked = 256
	// opAppear is no opcode of PyTorch's: it names the read for one key of a longer wait.
	opAppear opcode = 255
)

// waits are a connection's parked requests. Only the connection's own goroutine calls its methods.
type waits struct {
	ctx    context.Context
	stop   context.CancelFunc
	parked sync.WaitGroup
	count  atomic.Int64
}

// cancel returns once none of them can reply any more.
func (w *waits) cancel() {
	if w.ctx != nil {
		w.stop()
		w.parked.Wait()
		w.ctx = nil
	}
}

// park replies once wait has returned, and lets the connection go on meanwhile.
func (c *connection) park(wait func(context.Context) error) error {
	w := &c.waits
	if w.count.Add(1) > maxWaits {
		return fmt.Errorf("it is over the limit of %d waits at once", maxWaits)
	}
	if w.ctx == nil {
		w.ctx, w.stop = context.WithCancel(c.ctx)
	}
	ctx, written := w.ctx, c.written
	w.parked.Go(func() {
		err := wait(ctx)
		w.count.Add(-1)
		if err == nil {
			c.send(ctx, written, []byte{replyReady})
		} else if ctx.Err() == nil {
			c.hangUp(fmt.Errorf("a wait failed: %w", err))
		}
	})
	return nil
}

// sighting is what a WAIT for one key found. PyTorch sends a GET only directly after a WAIT of the
// same call, so that value is as good as a later one, and costs no further read.
type sighting struct {
	key   string
	entry atomic.Pointer[client.StoreEntry] // nil until the wait is over
}

// answer returns nil unless the sighting, which may be nil, answers a GET of these keys.
func (s *sighting) answer(keys []string) *client.StoreEntry {
	if s == nil || len(keys) != 1 || keys[0] != s.key {
		return nil
	}
	return s.entry.Load()
}

func (c *connection) waitForKeys(keys []string) error {
	if len(keys) == 1 {
		return c.waitForKey(keys[0])
	}
	return c.park(func(ctx context.Context) error {
		entries, err := c.read(ctx, opCheck, keys, client.KeysOnly())
		if err != nil {
			return err
		}
		if keys = missing(keys, entries); len(keys) > maxTracked {
			defer c.process.Await(activity.Key, keys...)()
			_, err = c.store.Read(ctx, storeKeys(keys), client.WaitForAll(), client.OrQueues(), client.KeysOnly())
			return err
		}
		each, ctx := errgroup.WithContext(ctx)
		for _, key := range keys {
			done := c.process.Await(activity.Key, key)
			each.Go(func() error {
				defer done()
				_, err := c.read(ctx, opAppear, []string{key}, client.WaitForAny(), client.OrQueues(), client.KeysOnly())
				return err
			})
		}
		return each.Wait()
	})
}

func (c *connection) waitForKey(key string) error {
	seen := &sighting{key: key}
	c.sighting = seen
	return c.park(func(ctx context.Context) error {
		defer c.process.Await(activity.Key, key)()
		entries, err := c.read(ctx, opWait, []string{key}, client.WaitForAny(), client.OrQueues())
		if err == nil {
			seen.entry.Store(&entries[0])
		}
		return err
	})
}
