package kv

import (
	"cmp"

	"github.com/tidwall/btree"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/consume"
)

// rendezvous hands tensors from senders to receivers, each key once.
type rendezvous struct {
	handovers btree.Map[string, handover]
	receivers btree.Map[uint64, string] // the key of each ticket
	due       btree.Set[uint64]         // the tickets whose tensors have come
	abort     cause.Cause
}

// handover has a tensor that waits for its receiver, a receiver that waits for its tensor, both until the
// gate opens to the receiver, or, once they have met, neither.
type handover struct {
	tensor *pb.Tensor
	ticket uint64
}

func (h handover) size(key string) int64 {
	return itemSize(key, h.tensor.GetData()) + int64(8*len(h.tensor.GetShape()))
}

func (s *Store) setHandover(key string, h handover) {
	s.dropHandover(key)
	s.handovers.Set(key, h)
	if s.bytes += h.size(key); h.ticket != 0 {
		s.receivers.Set(h.ticket, key)
	}
	if h.due() {
		s.due.Insert(h.ticket)
	}
}

func (s *Store) dropHandover(key string) handover {
	h, found := s.handovers.Delete(key)
	if found {
		s.bytes -= h.size(key)
		s.receivers.Delete(h.ticket)
		s.due.Delete(h.ticket)
	}
	return h
}

// dropHandovers frees keys, and fails their receivers. One whose tensor has come gets it without a sign
// of life, since it would be lost otherwise.
func (s *Store) dropHandovers(keys []string, err error) (answers []consume.Answer) {
	failure := consume.Answer{Err: err}
	for _, key := range keys {
		if h := s.dropHandover(key); h.due() {
			answers = append(answers, h.delivery())
		} else if h.ticket != 0 {
			failure.Tickets = append(failure.Tickets, h.ticket)
		}
	}
	return append(answers, failure)
}

// DropReceivers fails the calls that wait for tensors.
func (s *Store) DropReceivers(err error) []consume.Answer {
	return s.dropHandovers(s.receivers.Values(), err)
}

// Withdraw forgets a receiver, and returns its key.
func (s *Store) Withdraw(ticket uint64) (key string, found bool) {
	if key, found = s.receivers.Get(ticket); found {
		if h := s.dropHandover(key); h.due() {
			s.setHandover(key, handover{tensor: h.tensor})
		}
	}
	return key, found
}

func (s *Store) abortError() error {
	if s.abort.IsZero() {
		return nil
	}
	return fault.RendezvousAborted.Errorf("%s", s.abort)
}

// Send leaves a tensor under a key, for its receiver.
func (s *Store) Send(key string, sent *pb.Tensor) error {
	value, tensorErr := wire.TensorFromProto(sent)
	if err := cmp.Or(checkKey(key), tensorErr, checkValueSize(key, len(sent.GetData())), s.abortError()); err != nil {
		return err
	}
	h, found := s.handovers.Get(key)
	if found && (h.ticket == 0 || h.due()) {
		return fault.Exists.Errorf("a tensor was sent under %.200q before", key)
	}
	s.setHandover(key, handover{wire.TensorToProto(value), h.ticket})
	return nil
}

// Receive returns the tensor under a key, or nil if it now holds the call under its ticket.
// It fails with inVain, if that is set, where it would wait.
func (s *Store) Receive(ticket uint64, key string, limit consume.Limit, inVain error) (*pb.Tensor, error) {
	if err := cmp.Or(checkKey(key), s.abortError()); err != nil {
		return nil, err
	}
	h, found := s.handovers.Get(key)
	switch {
	case h.tensor != nil && h.ticket == 0:
		if err := checkReceivable(h.tensor, limit); err != nil {
			return nil, err
		}
		s.setHandover(key, handover{})
	case found:
		return nil, fault.Exists.Errorf("another call has received %.200q, or waits for it", key)
	case inVain != nil:
		return nil, inVain
	default:
		s.setHandover(key, handover{ticket: ticket})
	}
	return h.tensor, nil
}

// AbortRendezvous drops every tensor, and fails waiting and later calls.
func (s *Store) AbortRendezvous(reason string, form cause.Form) []consume.Answer {
	s.abort = cmp.Or(s.abort, form.Of(cause.WithDetail(cause.RendezvousAbort.With(), cause.Text(reason))))
	return s.dropHandovers(s.handovers.Keys(), s.abortError())
}

// ResetRendezvous frees the keys with a prefix. An empty one also lifts an abort.
func (s *Store) ResetRendezvous(prefix string) []consume.Answer {
	if prefix == "" {
		s.abort = cause.Cause{}
	}
	return s.dropHandovers(keysWithPrefix(&s.handovers, prefix), fault.RendezvousAborted.Errorf("the rendezvous was reset"))
}
