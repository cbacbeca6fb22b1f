package caller

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// Upper bounds on what a call and a confirmed range add to a request, besides the call's own text.
const (
	callOverhead  = 48
	rangeOverhead = 24
)

// ledger is the caller's side of the stream protocol, without goroutines or locks.
type ledger struct {
	id                  uint64
	lastWrite, lastRead uint64
	writes, reads       map[uint64]*Call // sent and unanswered, by number
	open                int              // calls not yet finished

	// What the present stream has still to carry.
	queue        []*Call
	confirm      []*pb.NumberRange
	confirmBytes int  // the size of the replies in confirm
	flush        bool // confirm has waited long enough for a call to ride with
	ping         bool
	ask          uint64 // the highest that is not answered
	registering  bool
	leaving      bool
	// Writes above this number have travelled on no other stream.
	sentBefore uint64

	left chan struct{} // gets the answer to unregister
}

func newLedger() ledger {
	return ledger{writes: map[uint64]*Call{}, reads: map[uint64]*Call{}, left: make(chan struct{}, 1)}
}

func (l *ledger) busy() bool { return l.open > 0 }

// restart prepares for a new stream, which knows nothing of what the last one carried.
func (l *ledger) restart() {
	unsent := slices.DeleteFunc(l.queue, func(call *Call) bool { return call.number != 0 })
	l.queue, l.confirm, l.ask, l.registering, l.sentBefore = nil, nil, 0, false, l.lastWrite
	next := uint64(1)
	for _, number := range slices.Sorted(maps.Keys(l.writes)) {
		l.queue = append(l.queue, l.writes[number])
		l.confirmRange(next, number-1)
		next = number + 1
	}
	l.confirmRange(next, l.lastWrite)
	l.queue = append(slices.AppendSeq(l.queue, maps.Values(l.reads)), unsent...)
}

func (l *ledger) confirmRange(first, last uint64) {
	if n := len(l.confirm); n > 0 && l.confirm[n-1].Last+1 == first {
		l.confirm[n-1].Last = last
	} else if first <= last {
		l.confirm = append(l.confirm, &pb.NumberRange{First: first, Last: last})
	}
}

// nextRequest returns what to send now, if anything, and about how large it is.
func (l *ledger) nextRequest() (request *pb.StreamRequest, size int) {
	request = &pb.StreamRequest{Caller: l.id, Ping: l.ping, Unregister: l.leaving, Signs: true}
	size = min(len(l.confirm)*rangeOverhead, wire.BatchBytes-1)
	for ; len(l.queue) > 0 && size < wire.BatchBytes; l.queue[0], l.queue = nil, l.queue[1:] {
		call := l.queue[0]
		if call.finished && (!call.read || call.number == 0) {
			continue
		}
		if l.id == 0 && !call.read {
			request.Register, l.registering = !l.registering, true
			break
		}
		message := l.encode(call)
		size += callOverhead + len(message.Method) + len(message.Request)
		if call.read {
			request.Reads = append(request.Reads, message)
		} else {
			request.Writes = append(request.Writes, message)
		}
	}
	// A sign that overtook a withdrawal would consume for a call that was given up.
	if l.ask != 0 && !slices.ContainsFunc(l.queue, func(call *Call) bool { return call.withdrawn }) {
		request.Sign, l.ask = l.ask, 0
	}
	confirmDue := len(l.confirm) > 0 && (l.flush || l.confirmBytes >= wire.BatchBytes)
	l.flush = false
	if len(request.Reads)+len(request.Writes) == 0 && request.Sign == 0 && !request.Register && !l.ping && !l.leaving && !confirmDue {
		return nil, 0
	}
	request.Confirm = l.confirm
	l.confirm, l.confirmBytes, l.ping, l.leaving = nil, 0, false, false
	return request, size
}

// encode gives a call its number as it is first sent, so one that never left is known to have no effect.
func (l *ledger) encode(call *Call) *pb.Call {
	switch {
	case call.number != 0:
	case call.read:
		l.lastRead++
		call.number, l.reads[l.lastRead] = l.lastRead, call
	default:
		l.lastWrite++
		call.number, l.writes[l.lastWrite] = l.lastWrite, call
	}
	if call.withdrawn {
		return &pb.Call{Number: call.number, Withdraw: true}
	}
	message := &pb.Call{Number: call.number, Method: call.method, Request: call.request}
	if !call.read && !call.deadline.IsZero() {
		message.Timeout = durationpb.New(min(max(time.Until(call.deadline), 1), wire.MaxDuration))
	}
	return message
}

// record takes in a response. An error means that the stream must be replaced.
func (l *ledger) record(response *pb.StreamResponse) error {
	if response.GetCaller() != 0 && l.id == 0 {
		l.id, l.registering = response.GetCaller(), false
	}
	l.ask = max(l.ask, response.GetAsk())
	for _, reply := range response.GetWrites() {
		if call := l.writes[reply.GetNumber()]; call != nil {
			delete(l.writes, call.number)
			l.confirmRange(call.number, call.number)
			l.confirmBytes += len(reply.GetResponse())
			if err := fault.FromProto(reply.GetError()); fault.CallerAbsent.Has(err) {
				l.again(call)
			} else {
				l.finish(call, reply.GetResponse(), err)
			}
		}
	}
	for _, reply := range response.GetReads() {
		if call := l.reads[reply.GetNumber()]; call != nil {
			delete(l.reads, call.number)
			l.finish(call, reply.GetResponse(), fault.FromProto(reply.GetError()))
		}
	}
	if response.GetUnregistered() {
		select {
		case l.left <- struct{}{}:
		default:
		}
	}
	return l.refused(fault.FromProto(response.GetError()))
}

// refused handles the refusal of a whole request.
func (l *ledger) refused(err error) error {
	switch {
	case err == nil:
	case fault.CallerUnknown.Has(err):
		l.forgetID()
	case l.registering:
		l.registering = false
		for _, call := range l.queue {
			if !call.read && !call.finished {
				l.finish(call, nil, err)
			}
		}
		return nil
	}
	return err
}

// forgetID starts afresh after the cluster dropped the ID with its replies. The present stream would
// have brought the reply to any write that it alone carried, so those took no effect.
func (l *ledger) forgetID() {
	unsent := slices.DeleteFunc(l.queue, func(call *Call) bool { return call.number != 0 })
	l.queue = nil
	for _, number := range slices.Sorted(maps.Keys(l.writes)) {
		if call := l.writes[number]; number > l.sentBefore {
			l.again(call)
		} else {
			l.finish(call, nil, fault.OutcomeUnknown.Errorf(
				"outcome unknown: the call may have taken effect, but the cluster has forgotten this client: it was away too long, or a backup was restored"))
		}
	}
	clear(l.writes)
	l.id, l.lastWrite, l.queue = 0, 0, append(l.queue, unsent...)
}

// again queues, as if new, a write that is known to have taken no effect.
func (l *ledger) again(call *Call) {
	if call.withdrawn {
		l.finish(call, nil, fault.Withdrawn.Errorf("the call took no effect"))
		return
	}
	l.queue = append(slices.DeleteFunc(l.queue, func(queued *Call) bool { return queued == call }), call)
	call.number = 0
}

// withdraw gives a call up, and reports whether it is thereby known to have taken no effect.
func (l *ledger) withdraw(call *Call) (harmless bool) {
	if call.number != 0 && !call.withdrawn {
		l.queue = append(l.queue, call)
	}
	call.withdrawn = true
	if call.read {
		delete(l.reads, call.number)
	}
	return call.read || call.number == 0
}

func (l *ledger) finish(call *Call, response []byte, err error) {
	call.finished, call.request, call.response, call.err = true, nil, response, err
	l.open--
	close(call.done)
}
