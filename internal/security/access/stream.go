package access

import (
	"sync"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// maxExplained bounds the refusals on one stream that await their turn with a message of their own.
const maxExplained = 256

// Authorize returns a stream to the leader that carries only what p may do.
//
// A refused call still travels, emptied, because a write must use up its number. The stream then puts
// the refusal into its reply. What a call may see is settled on its way in, so a client that reuses
// numbers can confuse only itself.
func (p *Principal) Authorize(leader wire.Stream) wire.Stream {
	if p.IsAdmin() {
		return leader
	}
	return &authorized{
		principal: p, leader: leader, unexplained: p.denied("may not make this call"),
		writes: map[uint64]amendment{}, reads: map[uint64]amendment{},
	}
}

type authorized struct {
	principal   *Principal
	leader      wire.Stream
	unexplained error

	mu            sync.Mutex
	writes, reads map[uint64]amendment // by number
}

// amendment is what to do to a reply.
type amendment struct {
	refusal error
	permit  Permit
}

func (s *authorized) Send(request *pb.StreamRequest) error {
	for i, call := range request.Writes {
		if !s.admit(call, s.writes) {
			request.Writes[i] = &pb.Call{Number: call.Number, Withdraw: true}
		}
	}
	for i, call := range request.Reads {
		if !s.admit(call, s.reads) {
			request.Reads[i] = &pb.Call{Number: call.Number, Withdraw: call.Withdraw} // fails, for want of a method
		}
	}
	return s.leader.Send(request)
}

// admit reports whether a call may travel with its request, which it may have narrowed.
func (s *authorized) admit(call *pb.Call, amendments map[uint64]amendment) bool {
	var a amendment
	if !call.Withdraw {
		a.permit, a.refusal = s.principal.Permit(call.Method, call.Request)
		call.Request, a.permit.Request = a.permit.Request, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if a.refusal != nil && len(amendments) >= maxExplained {
		a.refusal = s.unexplained
	}
	if a.refusal == nil && a.permit.nextPrefix == "" {
		delete(amendments, call.Number)
	} else if len(amendments) < wire.MaxOpenCalls { // only a client that breaks the protocol has more
		amendments[call.Number] = a
	}
	return a.refusal == nil && !call.Withdraw
}

func (s *authorized) Recv() (*pb.StreamResponse, error) {
	response, err := s.leader.Recv()
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, reply := range response.Writes {
		// Any other reply is that of an earlier copy of the write, which was let through and has run.
		if a, found := take(s.writes, reply.Number); found && fault.Withdrawn.Has(fault.FromProto(reply.Error)) {
			response.Writes[i] = a.amend(reply)
		}
	}
	for i, reply := range response.Reads {
		if a, found := take(s.reads, reply.Number); found {
			response.Reads[i] = a.amend(reply)
		}
	}
	return response, nil
}

func take(amendments map[uint64]amendment, number uint64) (amendment, bool) {
	a, found := amendments[number]
	delete(amendments, number)
	return a, found
}

func (a amendment) amend(reply *pb.Reply) *pb.Reply {
	switch {
	case a.refusal != nil:
		return &pb.Reply{Number: reply.Number, Error: fault.ToProto(a.refusal)}
	case reply.Error != nil:
		return reply
	}
	return &pb.Reply{Number: reply.Number, Response: a.permit.Complete(reply.Response)}
}
