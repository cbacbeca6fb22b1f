package leader

import (
	"slices"
	"sync"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// routes knows which sessions await what. None of it is replicated: clients say it again to the next leader.
type routes struct {
	mu sync.Mutex
	// A caller's answers go to all of its sessions, since a late request on an abandoned stream
	// looks just like a new stream.
	sessions map[uint64][]*Session
	callers  *presence
	watches  watches
}

func newRoutes(machine *fsm.Machine, callers *presence, maxWatchBytes int64) *routes {
	return &routes{sessions: map[uint64][]*Session{}, callers: callers, watches: newWatches(machine, maxWatchBytes)}
}

// deliver passes on the result of the writers' entry, and then serves the reads of the whole batch.
func (r *routes) deliver(writers []queued, result *fsm.Result, batch []queued) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, receipt := range result.Receipts {
		if receipt.Caller != 0 {
			r.attach(writers[i].session, receipt.Caller)
		}
	}
	for _, answer := range result.Answers {
		for _, s := range r.sessions[answer.Caller] {
			s.post(outgoing{number: answer.Number, reply: answer.Reply})
		}
	}
	for i, receipt := range result.Receipts {
		switch q := writers[i]; {
		case receipt.Err != nil:
			q.session.post(outgoing{notice: &pb.StreamResponse{Error: fault.ToProto(receipt.Err)}})
			if !q.request.Register {
				q.request.Reads = nil // they would miss the writes before them
			}
		case q.request.Register:
			q.session.post(outgoing{notice: &pb.StreamResponse{Caller: receipt.Caller}})
		case q.request.Unregister:
			q.session.post(outgoing{notice: &pb.StreamResponse{Unregistered: true}})
		}
	}
	for _, topic := range result.Changes {
		r.watches.wake(topic)
	}
	r.watches.retryWoken()
	r.serveReads(batch)
}

// read serves a batch that has only reads, at a log time.
func (r *routes) read(batch []queued, now time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.watches.now = max(r.watches.now, now)
	r.serveReads(batch)
}

func (r *routes) serveReads(batch []queued) {
	for _, q := range batch {
		for _, call := range q.request.Reads {
			r.watches.read(q.session, call)
		}
	}
}

// ask asks callers for signs of life. It returns those that the leader gives for clients that give none,
// which takes an open stream that has carried something lately.
func (r *routes) ask(asks []fsm.Ask) (signs []queued) {
	if len(asks) == 0 {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, ask := range asks {
		lately := r.callers.expect(ask)
		for _, s := range r.sessions[ask.Caller] {
			if s.signs.Load() {
				s.postAsk(ask.Number)
			} else if lately && s.ctx.Err() == nil {
				r.callers.excuse(ask.Caller)
				signs = append(signs, queued{session: s, request: &pb.StreamRequest{Caller: ask.Caller, Sign: ask.Number}})
			}
		}
	}
	return signs
}

func (r *routes) attach(s *Session, caller uint64) {
	if s.caller.Load() != caller && s.ctx.Err() == nil {
		r.detach(s)
		s.caller.Store(caller)
		r.callers.connected(caller)
		r.sessions[caller] = append(r.sessions[caller], s)
	}
}

func (r *routes) detach(s *Session) {
	caller := s.caller.Swap(0)
	r.sessions[caller] = slices.DeleteFunc(r.sessions[caller], func(other *Session) bool { return other == s })
	if len(r.sessions[caller]) == 0 {
		delete(r.sessions, caller)
	}
}

// forget drops a session that has ended.
func (r *routes) forget(s *Session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.detach(s)
	for _, w := range s.watches {
		r.watches.remove(w)
	}
	s.deferred = nil
}

// resume is for a session whose client has collected some of its backlog.
func (r *routes) resume(s *Session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.watches.resume(s)
}
