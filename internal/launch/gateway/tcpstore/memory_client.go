package tcpstore

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dfnode/dfnode/internal/rpc/activity"
)

// MemoryClient is one connection to a [Memory].
type MemoryClient struct {
	store *Memory
	to    io.Writer
	// sending is taken before the store's lock, which guards parked.
	sending sync.Mutex
	parked  []*waiter
}

// waiter is a parked WAIT or BARRIER.
type waiter struct {
	client  *MemoryClient
	kind    string
	since   time.Time
	missing map[string]struct{}
	size    int64 // of a barrier
}

// NewClient returns a client whose replies go to a writer.
func (m *Memory) NewClient(to io.Writer) *MemoryClient { return &MemoryClient{store: m, to: to} }

// Serve runs requests until they end, or one is refused. It returns nil if the client has merely gone.
func (c *MemoryClient) Serve(from *bufio.Reader) error {
	defer c.cancelWaits()
	err := validate(from)
	for err == nil {
		var r request
		var reply []byte
		if r, err = readRequest(from); err == nil {
			reply, err = c.execute(r)
		}
		if err == nil && reply != nil {
			c.sending.Lock()
			_, _ = c.to.Write(reply) // what it sent before it went must still run
			c.sending.Unlock()
		}
	}
	if ordinary(err) {
		return nil
	}
	return err
}

func (c *MemoryClient) execute(r request) ([]byte, error) {
	switch r.op {
	case opCancelWait:
		c.cancelWaits()
		return []byte{replyCanceled}, nil
	case opWait, opBarrier:
		return c.wait(r)
	default:
		return c.store.execute(r)
	}
}

func (c *MemoryClient) wait(r request) ([]byte, error) {
	m := c.store
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(c.parked) == maxWaits {
		return nil, fmt.Errorf("it is over the limit of %d waits at once", maxWaits)
	}
	w := &waiter{client: c, kind: activity.Key, since: time.Now(), missing: map[string]struct{}{}}
	if r.op == opBarrier {
		sum, err := m.add(r.keys[0], 1)
		if err != nil {
			return nil, err
		}
		if w.kind, w.size = activity.Barrier, r.number; sum < w.size {
			m.barriers.add(r.keys[0], w)
		} else {
			m.barriers.wake(r.keys[0], sum)
		}
	} else {
		for _, key := range r.keys {
			if !m.has(key) {
				m.keys.add(key, w)
			}
		}
	}
	if len(w.missing) == 0 {
		return []byte{replyReady}, nil
	}
	c.parked = append(c.parked, w)
	return nil, nil
}

// release replies, unless the wait has been cancelled.
func (w *waiter) release() {
	c := w.client
	c.sending.Lock()
	defer c.sending.Unlock()
	c.store.mu.Lock()
	i := slices.Index(c.parked, w)
	if i >= 0 {
		c.parked = slices.Delete(c.parked, i, i+1)
	}
	c.store.mu.Unlock()
	if i >= 0 {
		_, _ = c.to.Write([]byte{replyReady})
	}
}

func (c *MemoryClient) cancelWaits() {
	m := c.store
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, w := range c.parked {
		for key := range w.missing {
			m.keys.remove(key, w)
			m.barriers.remove(key, w)
		}
	}
	c.parked = nil
}

// Waits names some of what the client waits for.
func (c *MemoryClient) Waits() (waits []activity.Wait) {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	for _, w := range c.parked {
		waits = append(waits, activity.Waits(w.kind, w.since, slices.Sorted(maps.Keys(w.missing)))...)
	}
	return waits
}
