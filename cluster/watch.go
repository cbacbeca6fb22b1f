package cluster

import (
	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/fault"
	"github.com/dfnode/dfnode/internal/wire"
)

// watch is a read that has nothing to answer yet. Its request says what the client has seen, so
// sending it again, to any leader, resumes it.
type watch struct {
	session *Session
	call    *pb.Call
	topic   fsm.Topic
}

// watches holds the waiting reads by object and part.
type watches struct {
	machine *fsm.Machine
	waiting map[string]map[string]map[*watch]struct{}
	woken   []*watch
}

func newWatches(machine *fsm.Machine) watches {
	return watches{machine: machine, waiting: map[string]map[string]map[*watch]struct{}{}}
}

// read answers a call, keeps it until there is something to answer, or withdraws it.
func (ws *watches) read(s *Session, call *pb.Call) {
	if earlier := s.watches[call.Number]; earlier != nil {
		ws.remove(earlier)
	}
	if call.Withdraw || s.ctx.Err() != nil {
		return
	}
	reply, topic := ws.machine.Read(call)
	if topic != nil && len(s.watches) >= wire.MaxOpenCalls {
		reply, topic = fsm.Failure(fault.Limit.Errorf("the stream has reached the limit of %d waiting reads", wire.MaxOpenCalls)), nil
	}
	if topic == nil {
		s.post(outgoing{number: call.Number, read: true, reply: reply})
		return
	}
	w := &watch{s, call, *topic}
	put(&s.watches, call.Number, w)
	parts := ws.waiting[topic.Object]
	set := parts[topic.Part]
	put(&set, w, struct{}{})
	put(&parts, topic.Part, set)
	ws.waiting[topic.Object] = parts
}

func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func (ws *watches) remove(w *watch) {
	delete(w.session.watches, w.call.Number)
	parts := ws.waiting[w.topic.Object]
	if delete(parts[w.topic.Part], w); len(parts[w.topic.Part]) == 0 {
		delete(parts, w.topic.Part)
	}
	if len(parts) == 0 {
		delete(ws.waiting, w.topic.Object)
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
