package admission

import (
	"container/list"
	"sync"
	"time"
)

const (
	// A reader that takes less than leastProgress in stallLimit has stopped reading.
	leastProgress = 128 << 10
	stallLimit    = time.Second
)

// outbox counts the replies on their way to one reader: a connection, or a forwarded stream.
type outbox struct {
	gate *Gate
	// drop gets rid of the reader, and so of its replies.
	drop func()

	mu     sync.Mutex
	closed bool
	unsent list.List // of *int64: what is left of each reply, oldest first
	owed   int64     // their sum
	// What has been written since progress was last noted, and when that was.
	written  int64
	progress time.Time
}

func (g *Gate) newOutbox(drop func()) *outbox {
	o := &outbox{gate: g, drop: drop}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.outboxes[o] = struct{}{}
	return o
}

// owe counts a reply until it is written, or until gone says that nothing holds it any more.
func (o *outbox) owe(bytes int64) (gone func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return func() {}
	}
	if o.owed == 0 {
		o.written, o.progress = 0, time.Now()
	}
	o.owed += bytes
	o.gate.outbound.Add(bytes)
	reply := o.unsent.PushBack(&bytes)
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.settle(reply, bytes)
	}
}

// settle takes up to so many bytes off a reply, and returns the rest of them.
func (o *outbox) settle(reply *list.Element, bytes int64) int64 {
	left := reply.Value.(*int64)
	taken := min(bytes, *left)
	o.owed -= taken
	o.gate.outbound.Add(-taken)
	if *left -= taken; *left == 0 {
		o.unsent.Remove(reply)
	}
	return bytes - taken
}

// settleOldest stands in for knowing which reply the bytes were of. Each is put right once it is gone.
func (o *outbox) settleOldest(bytes int64) {
	for bytes > 0 && o.unsent.Len() > 0 {
		bytes = o.settle(o.unsent.Front(), bytes)
	}
}

func (o *outbox) wrote(bytes int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.owed > 0 {
		o.settleOldest(int64(bytes))
		if o.written += int64(bytes); o.written >= leastProgress {
			o.written, o.progress = 0, time.Now()
		}
	}
}

func (o *outbox) stalled() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.owed > small && time.Since(o.progress) > stallLimit
}

func (o *outbox) close() {
	o.gate.mu.Lock()
	delete(o.gate.outboxes, o)
	o.gate.mu.Unlock()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.settleOldest(o.owed)
}
