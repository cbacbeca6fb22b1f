package caller

import (
	"context"

	"github.com/dfnode/dfnode/internal/wire"
)

// sender is the sending side of one stream. The Caller's lock guards it.
type sender struct {
	stream wire.Stream
	watch  *watchdog
	// room is how many bytes the stream takes without making Send wait.
	room int
	// busy is set during a Send, and for good after one has failed: receive learns the cause.
	busy bool
	// missed says that somebody found it busy.
	missed bool
}

func newSender(stream wire.Stream, watch *watchdog) *sender {
	s := &sender{stream: stream, watch: watch}
	if buffered, is := stream.(interface{ SendBuffer() int }); is {
		s.room = buffered.SendBuffer()
	}
	return s
}

// send keeps a stream supplied until its life ends.
func (c *Caller) send(life context.Context, s *sender) {
	defer context.AfterFunc(life, c.signal)()
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.sender = s; life.Err() == nil; {
		if !c.sendNext(s) {
			c.mu.Unlock()
			<-c.wake
			c.mu.Lock()
		}
	}
	c.sender = nil
}

// dispatch gets a call that was just queued under way. A small one that is alone goes out on its own
// goroutine, since waking another costs about as much as sending it. The lock must be held.
func (c *Caller) dispatch(call *Call) {
	s := c.sender
	if s == nil || c.open > 1 || c.unanswered+len(call.request) >= s.room || !c.sendNext(s) || s.missed || len(c.queue) > 0 {
		c.signal()
	}
}

// sendNext reports whether it sent a request. It lets go of the lock meanwhile.
func (c *Caller) sendNext(s *sender) bool {
	if s.missed = s.busy; s.busy {
		return false
	}
	request, size := c.nextRequest()
	if request == nil {
		return false
	}
	s.busy = true
	c.mu.Unlock()
	s.watch.unanswered.Add(int64(size))
	if len(request.Writes) > 0 {
		s.watch.wrote.Store(true)
	}
	err := s.stream.Send(request)
	c.mu.Lock()
	s.busy = err != nil
	return true
}
