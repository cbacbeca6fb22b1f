package cluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// heartbeat is a call that is not yet answered. Holding it back paces the tasks, lets the leader ask
// them for a sign of life at any moment, and makes the end of their stream a hint of their death.
type heartbeat struct {
	session *Session
	number  uint64
	tasks   []fsm.TaskKey
}

func isHeartbeat(call *pb.Call) bool {
	return call.GetMethod() == pb.LivenessService_Heartbeat_FullMethodName && !call.GetWithdraw()
}

// takeHeartbeats takes them out of a request, so that they never queue behind writes.
func (l *liveness) takeHeartbeats(s *Session, request *pb.StreamRequest) error {
	for _, call := range request.Reads {
		withdrawal := call.GetWithdraw() && s.beats.Load()
		if !withdrawal && !isHeartbeat(call) {
			continue
		}
		s.beats.Store(true)
		h := &heartbeat{session: s, number: call.GetNumber()}
		tasks, hold, err := fsm.DecodeHeartbeat(call.GetRequest())
		if err != nil {
			h.reply(fsm.Failure(err))
			continue
		}
		size := int64(len(call.GetRequest()) + requestOverhead)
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

func (l *liveness) sessionEnded(s *Session) {
	if s.beats.Load() {
		l.post(func() {
			for _, h := range l.held[s] {
				l.drop(h)
			}
		})
	}
}

func (h *heartbeat) reply(reply fsm.Reply) {
	h.session.post(outgoing{number: h.number, read: true, reply: reply})
}

func (l *liveness) beat(h *heartbeat, hold bool) {
	unknown := slices.ContainsFunc(h.tasks, func(key fsm.TaskKey) bool { return l.wards[key] == nil })
	hold = hold && !unknown && len(h.tasks) > 0 && h.session.ctx.Err() == nil
	for _, key := range h.tasks {
		if w := l.wards[key]; w != nil {
			l.acquit(w)
			w.beatDespitePort(l.now)
			if hold {
				l.holdFor(w, h)
			}
			l.schedule(w)
		}
	}
	switch {
	case hold:
		calls := l.held[h.session]
		put(&calls, h.number, h)
		l.held[h.session] = calls
	case unknown:
		l.unsure = append(l.unsure, h)
	default:
		l.answer(h)
	}
}

func (l *liveness) holdFor(w *ward, h *heartbeat) {
	if earlier := w.hold; earlier != nil && earlier != h {
		l.release(earlier)
		earlier.reply(fsm.Failure(fault.Precondition.Errorf("a later heartbeat is held for task %q", w.Name)))
	}
	w.hold, w.holdUntil, w.vouched = h, l.now+w.span(beatInterval), false
	l.vouch(w)
}

// vouch prolongs the hold of a heartbeat as soon as gossip watches the task. One that was warned
// about its port first gets an answer, to hear that all is well again.
func (l *liveness) vouch(w *ward) {
	if w.hold != nil && !w.vouched && !w.warned && l.gossipWatches(w) {
		w.holdUntil, w.vouched = w.heard+l.vouchedHold(w), true
	}
}

// release stops holding a heartbeat. A task that gossip vouched for has as long to answer as one
// that sent a heartbeat an interval ago.
func (l *liveness) release(h *heartbeat) {
	if delete(l.held[h.session], h.number); len(l.held[h.session]) == 0 {
		delete(l.held, h.session)
	}
	for _, key := range h.tasks {
		if w := l.wards[key]; w != nil && w.hold == h {
			if w.vouched {
				w.heard = max(w.heard, l.now-w.span(beatInterval))
			}
			w.hold, w.vouched = nil, false
			w.postponeCheck(l.now)
			l.schedule(w)
		}
	}
}

// summon asks a task for a heartbeat, by answering the one that is held.
func (l *liveness) summon(w *ward) {
	if h := w.hold; h != nil {
		l.release(h)
		l.answer(h)
	}
}

// drop forgets a held heartbeat that nobody awaits, as happens when a process dies.
func (l *liveness) drop(h *heartbeat) {
	if h == nil {
		return
	}
	l.release(h)
	for _, key := range h.tasks {
		if w := l.wards[key]; w != nil {
			w.hastenCheck(l.now)
			l.schedule(w)
		}
	}
}

func (l *liveness) answer(h *heartbeat) {
	response := &pb.HeartbeatResponse{Gossiping: true}
	var interval time.Duration
	for _, key := range h.tasks {
		w := l.wards[key]
		if w == nil {
			response.Gone = append(response.Gone, key.Proto())
			continue
		}
		interval = min(cmp.Or(interval, w.Timeout), w.span(beatInterval))
		response.Gossiping = response.Gossiping && l.gossipWatches(w)
		response.GossipProblem, w.warned = cmp.Or(response.GossipProblem, w.problem), w.problem != ""
	}
	response.Interval = wire.OptionalDuration(interval)
	h.reply(fsm.Success(response))
}
