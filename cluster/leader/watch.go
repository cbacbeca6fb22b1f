package leader

import (
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// watchOverhead is about what a waiting read takes for each topic, besides its request.
const watchOverhead = 256

// watch is a read that has nothing to answer yet. Its request says what the client has seen, so
// sending it again, to any leader, resumes it.
type watch struct {
	session *Session
	call    *pb.Call
	topics  []fsm.Topic
}

// watches holds the waiting reads by object and part.
type watches struct {
	machine         *fsm.Machine
	waiting         map[string]map[string]map[*watch]struct{}
	woken           []*watch
	bytes, maxBytes int64
	// now is the log time of the latest reads, which no entry need carry.
	now time.Duration
}

func newWatches(machine *fsm.Machine, maxBytes int64) watches {
	return watches{machine: machine, waiting: map[string]map[string]map[*watch]struct{}{}, maxBytes: maxBytes}
}

// read answers a call, keeps it for later, or withdraws it. Later is still linearizable, since the
// state only moves on through committed entries.
func (ws *watches) read(s *Session, call *pb.Call) {
	if earlier := s.watches[call.Number]; earlier != nil {
		ws.remove(earlier)
		earlier.call = nil // it may still stand in s.deferred
	}
	switch {
	case call.Withdraw || s.ctx.Err() != nil:
	case len(s.deferred) > 0 || s.backlogged():
		if w := ws.keep(s, call, nil); w != nil {
			s.deferred = append(s.deferred, w)
		}
	default:
		ws.run(s, call)
	}
}

// resume runs a session's deferred reads, until it has a backlog again.
func (ws *watches) resume(s *Session) {
	for len(s.deferred) > 0 && !s.backlogged() {
		w := s.deferred[0]
		s.deferred[0], s.deferred = nil, s.deferred[1:]
		if call := w.call; call != nil {
			ws.remove(w)
			ws.run(s, call)
		}
	}
}

func (ws *watches) run(s *Session, call *pb.Call) {
	reply, topics := ws.machine.Read(call, ws.now)
	if topics == nil {
		s.post(outgoing{number: call.Number, read: true, reply: reply})
	} else {
		ws.keep(s, call, topics)
	}
}

// keep makes a call wait on topics, or refuses it and returns nil.
func (ws *watches) keep(s *Session, call *pb.Call, topics []fsm.Topic) *watch {
	w := &watch{s, call, topics}
	var err error
	if max(len(s.watches), len(s.deferred)) >= wire.MaxOpenCalls {
		err = fault.Limit.Errorf("the stream has reached the limit of %d waiting reads", wire.MaxOpenCalls)
	} else if ws.bytes+w.bytes() > ws.maxBytes {
		err = fault.Limit.Errorf("the leader is overloaded: it has reached its limit of %d bytes of waiting reads", ws.maxBytes)
	}
	if err != nil {
		s.committer.service.Refusals.Add(1)
		s.post(outgoing{number: call.Number, read: true, reply: fsm.Failure(err)})
		return nil
	}
	ws.bytes += w.bytes()
	put(&s.watches, call.Number, w)
	for _, topic := range topics {
		parts := ws.waiting[topic.Object]
		set := parts[topic.Part]
		put(&set, w, struct{}{})
		put(&parts, topic.Part, set)
		ws.waiting[topic.Object] = parts
	}
	return w
}

func (w *watch) bytes() int64 {
	return int64(len(w.call.Request) + watchOverhead*max(len(w.topics), 1))
}

func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func (ws *watches) remove(w *watch) {
	delete(w.session.watches, w.call.Number)
	ws.bytes -= w.bytes()
	for _, topic := range w.topics {
		parts := ws.waiting[topic.Object]
		if delete(parts[topic.Part], w); len(parts[topic.Part]) == 0 {
			delete(parts, topic.Part)
		}
		if len(parts) == 0 {
			delete(ws.waiting, topic.Object)
		}
	}
}

// wake sets aside the reads that wait on a topic, so that each is tried once however often it changed.
func (ws *watches) wake(topic fsm.Topic) {
	if topic.Part == fsm.AllParts {
		for _, set := range ws.waiting[topic.Object] {
			ws.wakeAll(set)
		}
	} else {
		ws.wakeAll(ws.waiting[topic.Object][topic.Part])
	}
}

func (ws *watches) wakeAll(set map[*watch]struct{}) {
	for w := range set {
		ws.remove(w)
		ws.woken = append(ws.woken, w)
	}
}

func (ws *watches) retryWoken() {
	for _, w := range ws.woken {
		ws.read(w.session, w.call)
	}
	ws.woken = nil
}
