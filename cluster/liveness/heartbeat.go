package liveness

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// heartbeat is a call that is not yet answered. Holding it back paces the tasks, lets the leader ask
// them for a sign of life at any moment, and makes the end of their stream a hint of their death.
type heartbeat struct {
	stream *Stream
	number uint64
	tasks  []fsm.TaskKey
}

func isHeartbeat(call *pb.Call) bool {
	return call.GetMethod() == pb.LivenessService_Heartbeat_FullMethodName && !call.GetWithdraw()
}

// Stream is the heartbeats' share of a client's stream.
type Stream struct {
	tracker *Tracker
	ctx     context.Context
	reply   func(number uint64, reply fsm.Reply)
	// beats is set once it has carried a heartbeat.
	beats atomic.Bool
}

// Open returns a stream that lasts as long as ctx. Reply must not block.
func (l *Tracker) Open(ctx context.Context, reply func(number uint64, reply fsm.Reply)) *Stream {
	return &Stream{tracker: l, ctx: ctx, reply: reply}
}

// Take takes the heartbeats out of a request, so that they never queue behind writes.
func (s *Stream) Take(request *pb.StreamRequest) error {
	l := s.tracker
	for _, call := range request.Reads {
		withdrawal := call.GetWithdraw() && s.beats.Load()
		if !withdrawal && !isHeartbeat(call) {
			continue
		}
		s.beats.Store(true)
		h := &heartbeat{stream: s, number: call.GetNumber()}
		tasks, hold, err := fsm.DecodeHeartbeat(call.GetRequest())
		if err != nil {
			h.reply(fsm.Failure(err))
			continue
		}
		size := int64(len(call.GetRequest()) + heartbeatOverhead)
		if l.room.Acquire(s.ctx, size) != nil {
			return context.Cause(s.ctx)
		}
		h.tasks = tasks
		l.post(func() {
			l.room.Release(size)
			l.drop(l.held[s][h.number])
			if !withdrawal {
				l.beat(h, hold)
			}
		})
	}
	request.Reads = slices.DeleteFunc(request.Reads, isHeartbeat)
	return nil
}

// Close drops the heartbeats that are held, once the stream has ended.
func (s *Stream) Close() {
	if l := s.tracker; s.beats.Load() {
		l.post(func() {
			for _, h := range l.held[s] {
				l.drop(h)
			}
		})
	}
}

func (h *heartbeat) reply(reply fsm.Reply) {
	h.stream.reply(h.number, reply)
}

func (l *Tracker) beat(h *heartbeat, hold bool) {
	unknown := slices.ContainsFunc(h.tasks, func(key fsm.TaskKey) bool { return l.tasks[key] == nil })
	hold = hold && !unknown && len(h.tasks) > 0 && h.stream.ctx.Err() == nil
	for _, key := range h.tasks {
		if t := l.tasks[key]; t != nil {
			l.markAlive(t)
			t.beatDespitePort(l.now)
			if hold {
				l.holdFor(t, h)
			}
			l.schedule(t)
		}
	}
	switch {
	case hold:
		if l.held[h.stream] == nil {
			l.held[h.stream] = map[uint64]*heartbeat{}
		}
		l.held[h.stream][h.number] = h
	case unknown:
		l.unsure = append(l.unsure, h)
	default:
		l.answer(h)
	}
}

func (l *Tracker) holdFor(t *tracked, h *heartbeat) {
	if earlier := t.hold; earlier != nil && earlier != h {
		l.release(earlier)
		earlier.reply(fsm.Failure(fault.Precondition.Errorf("a later heartbeat is held for task %q", t.Name)))
	}
	t.hold, t.holdUntil, t.onGossip = h, l.now+t.span(beatInterval), false
	l.relyOnGossip(t)
}

// relyOnGossip prolongs the hold of a heartbeat as soon as gossip watches the task. One that was warned
// about its port first gets an answer, to hear that all is well again.
func (l *Tracker) relyOnGossip(t *tracked) {
	if t.hold != nil && !t.onGossip && !t.warned && l.gossipWatches(t) {
		t.holdUntil, t.onGossip = t.heard+l.holdOnGossip(t), true
	}
}

// release stops holding a heartbeat. A task that gossip watches has as long to answer as one
// that sent a heartbeat an interval ago.
func (l *Tracker) release(h *heartbeat) {
	if delete(l.held[h.stream], h.number); len(l.held[h.stream]) == 0 {
		delete(l.held, h.stream)
	}
	for _, key := range h.tasks {
		if t := l.tasks[key]; t != nil && t.hold == h {
			if t.onGossip {
				t.heard = max(t.heard, l.now-t.span(beatInterval))
			}
			t.hold, t.onGossip = nil, false
			t.postponeCheck(l.now)
			l.schedule(t)
		}
	}
}

// requestHeartbeat asks a task for a heartbeat, by answering the one that is held.
func (l *Tracker) requestHeartbeat(t *tracked) {
	if h := t.hold; h != nil {
		l.release(h)
		l.answer(h)
	}
}

// drop forgets a held heartbeat that nobody awaits, as happens when a process dies.
func (l *Tracker) drop(h *heartbeat) {
	if h == nil {
		return
	}
	l.release(h)
	for _, key := range h.tasks {
		if t := l.tasks[key]; t != nil {
			t.hastenCheck(l.now)
			l.schedule(t)
		}
	}
}

func (l *Tracker) answer(h *heartbeat) {
	response := &pb.HeartbeatResponse{Gossiping: true}
	var interval time.Duration
	for _, key := range h.tasks {
		t := l.tasks[key]
		if t == nil {
			response.Gone = append(response.Gone, key.Proto())
			continue
		}
		interval = min(cmp.Or(interval, t.Timeout), t.span(beatInterval))
		response.Gossiping = response.Gossiping && l.gossipWatches(t)
		response.GossipProblem, t.warned = cmp.Or(response.GossipProblem, t.problem), t.problem != ""
	}
	response.Interval = wire.OptionalDuration(interval)
	h.reply(fsm.Success(response))
}
