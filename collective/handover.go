package collective

import (
	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/state/consume"
)

func checkReceivable(sent *pb.Tensor, limit consume.Limit) error {
	return limit.Check(int64(proto.Size(&pb.ReceiveTensorResponse{Tensor: sent})))
}

func (h handover) due() bool { return h.tensor != nil && h.ticket != 0 }

func (h handover) delivery() Answer {
	return Answer{Tickets: []uint64{h.ticket}, Response: &pb.ReceiveTensorResponse{Tensor: h.tensor}}
}

// handOver serves the receivers whose tensors have come, as far as the gate lets it.
func (s *store) handOver(gate consume.Gate) (answers []Answer) {
	if s.due.Len() == 0 {
		return nil
	}
	var open []uint64
	held := 0
	for ticket := range s.due.Scan {
		if gate.Open(ticket) {
			open = append(open, ticket)
		} else if held++; held == consume.Window {
			break
		}
	}
	for _, ticket := range open {
		key, _ := s.receivers.Get(ticket)
		h, _ := s.handovers.Get(key)
		if err := checkReceivable(h.tensor, gate.Limit(ticket)); err != nil {
			s.withdraw(ticket)
			answers = append(answers, Answer{Tickets: []uint64{ticket}, Err: err})
		} else {
			s.setHandover(key, handover{})
			answers = append(answers, h.delivery())
		}
	}
	return answers
}

// Receivers are the calls that wait at a job's rendezvous.
type Receivers struct{ wide, generation *store }

// ReceiversOf returns those of a job.
func ReceiversOf(j *Job) Receivers { return Receivers{&j.wideStore, &j.generationStore} }

// Serve hands over the tensors that have come, as far as the gate lets it. It comes before the job's Advance.
func (r Receivers) Serve(gate consume.Gate) []Answer {
	return append(r.wide.handOver(gate), r.generation.handOver(gate)...)
}

// Due returns those whose tensors have come, up to consume.Window of each store.
func (r Receivers) Due() []uint64 { return append(r.wide.dueTickets(), r.generation.dueTickets()...) }

// Serve is as for Receivers.
func (r *Rendezvous) Serve(gate consume.Gate) []Answer { return r.store.handOver(gate) }

// Due is as for Receivers.
func (r *Rendezvous) Due() []uint64 { return r.store.dueTickets() }

func (s *store) dueTickets() []uint64 { return consume.First(&s.due, consume.Window) }
