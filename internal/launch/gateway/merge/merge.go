// Package merge lets equal reads share one call to the cluster.
package merge

import (
	"context"
	"sync"
	"time"
)

// headStart is the longest that a call holds up the next. One that waits for a key may never return,
// and its followers would miss a key that is set and soon deleted.
const headStart = 2 * time.Millisecond

// Group merges reads by key. A read never joins a call that has already started, whose answer could be
// older than a write that the reader has seen finish. It shares the next call with all that came
// meanwhile, so a burst of any size costs two, or one for each headStart that it lasts. The zero value is ready.
type Group[Key comparable, Value any] struct {
	mu sync.Mutex
	// next has an entry for each key whose latest call has its head start: the call to follow it, or nil.
	next map[Key]*call[Value]
}

type call[Value any] struct {
	read    func() (Value, error)
	cancel  context.CancelFunc
	readers int
	done    chan struct{}
	value   Value
	err     error
}

// Do returns the result of read, or of an equal one. It must not be changed, since others have it too.
// The context given to read ends when nobody is left to want the result.
func (g *Group[Key, Value]) Do(ctx context.Context, key Key, read func(context.Context) (Value, error)) (Value, error) {
	c := g.join(key, read)
	select {
	case <-c.done:
		return c.value, c.err
	case <-ctx.Done():
		g.leave(key, c)
		var none Value
		return none, context.Cause(ctx)
	}
}

func (g *Group[Key, Value]) join(key Key, read func(context.Context) (Value, error)) *call[Value] {
	g.mu.Lock()
	defer g.mu.Unlock()
	c, busy := g.next[key]
	if c == nil {
		ctx, cancel := context.WithCancel(context.Background())
		c = &call[Value]{read: func() (Value, error) { return read(ctx) }, cancel: cancel, done: make(chan struct{})}
	}
	c.readers++
	if g.next == nil {
		g.next = map[Key]*call[Value]{}
	}
	if busy {
		g.next[key] = c
	} else {
		g.next[key] = nil
		go g.run(key, c)
	}
	return c
}

func (g *Group[Key, Value]) leave(key Key, c *call[Value]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if c.readers--; c.readers == 0 {
		c.cancel()
		if g.next[key] == c {
			g.next[key] = nil
		}
	}
}

func (g *Group[Key, Value]) run(key Key, c *call[Value]) {
	for c != nil {
		go c.perform()
		select {
		case <-c.done:
		case <-time.After(headStart):
		}
		c = g.advance(key)
	}
}

func (c *call[Value]) perform() {
	c.value, c.err = c.read()
	c.cancel()
	close(c.done)
}

func (g *Group[Key, Value]) advance(key Key) *call[Value] {
	g.mu.Lock()
	defer g.mu.Unlock()
	c := g.next[key]
	if g.next[key] = nil; c == nil {
		delete(g.next, key)
	}
	return c
}
