package kv

import (
	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/state/consume"
)

func checkReceivable(sent *pb.Tensor, limit consume.Limit) error {
	return limit.Check(int64(proto.Size(&pb.ReceiveTensorResponse{Tensor: sent})))
}

func (h handover) due() bool { return h.tensor != nil && h.ticket != 0 }

func (h handover) delivery() consume.Answer {
	return consume.Answer{Tickets: []uint64{h.ticket}, Response: &pb.ReceiveTensorResponse{Tensor: h.tensor}}
}

// Serve serves the receivers whose tensors have come, as far as the gate lets it.
func (s *Store) Serve(gate consume.Gate) (answers []consume.Answer) {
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
			s.Withdraw(ticket)
			answers = append(answers, consume.Answer{Tickets: []uint64{ticket}, Err: err})
		} else {
			s.setHandover(key, handover{})
			answers = append(answers, h.delivery())
		}
	}
	return answers
}

// Serve is as for a Store.
func (r *Rendezvous) Serve(gate consume.Gate) []consume.Answer { return r.store.Serve(gate) }

// Due is as for a Store.
func (r *Rendezvous) Due() []uint64 { return r.store.Due() }

// Due returns the receivers whose tensors have come, up to consume.Window.
func (s *Store) Due() []uint64 { return consume.First(&s.due, consume.Window) }
