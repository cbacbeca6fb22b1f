package collective

import (
	"cmp"
	"time"

	"github.com/tidwall/btree"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/fault"
	"github.com/dfnode/dfnode/internal/wire"
)

// rendezvous hands tensors from senders to receivers, each key once.
type rendezvous struct {
	handovers btree.Map[string, handover]
	receivers btree.Map[uint64, string] // the key of each ticket
	abort     string
}

// handover has a tensor that waits for its receiver, a receiver that waits for its tensor, or, once they
// have met, neither.
type handover struct {
	tensor *pb.Tensor
	ticket uint64
}

func (h handover) size(key string) int64 {
	return itemSize(key, h.tensor.GetData()) + int64(8*len(h.tensor.GetShape()))
}

func (s *store) setHandover(key string, h handover) {
	s.dropHandover(key)
	s.handovers.Set(key, h)
	if s.bytes += h.size(key); h.ticket != 0 {
		s.receivers.Set(h.ticket, key)
	}
}

func (s *store) dropHandover(key string) handover {
	h, found := s.handovers.Delete(key)
	if found {
		s.bytes -= h.size(key)
		s.receivers.Delete(h.ticket)
	}
	return h
}

// dropHandovers frees keys, and returns the tickets that waited for them.
func (s *store) dropHandovers(keys []string) (tickets []uint64) {
	for _, key := range keys {
		if h := s.dropHandover(key); h.ticket != 0 {
			tickets = append(tickets, h.ticket)
		}
	}
	return tickets
}

func (s *store) dropReceivers() []uint64 { return s.dropHandovers(s.receivers.Values()) }

func (s *store) withdraw(ticket uint64) (key string, found bool) {
	if key, found = s.receivers.Get(ticket); found {
		s.dropHandover(key)
	}
	return key, found
}

func (s *store) abortError() error {
	if s.abort == "" {
		return nil
	}
	return fault.RendezvousAborted.Errorf("%s", s.abort)
}

func (s *store) send(key string, sent *pb.Tensor) (Answer, error) {
	value, tensorErr := wire.TensorFromProto(sent)
	if err := cmp.Or(checkKey(key), tensorErr, checkValueSize(key, len(sent.GetData())), s.abortError()); err != nil {
		return Answer{}, err
	}
	sent = wire.TensorToProto(value)
	switch h, found := s.handovers.Get(key); {
	case !found:
		s.setHandover(key, handover{tensor: sent})
		return Answer{}, nil
	case h.ticket != 0:
		s.setHandover(key, handover{})
		return Answer{Tickets: []uint64{h.ticket}, Response: &pb.ReceiveTensorResponse{Tensor: sent}}, nil
	}
	return Answer{}, fault.Exists.Errorf("a tensor was sent under %.200q before", key)
}

// receive fails with inVain, if that is set, where it would wait.
func (s *store) receive(ticket uint64, key string, inVain error) (*pb.Tensor, error) {
	if err := cmp.Or(checkKey(key), s.abortError()); err != nil {
		return nil, err
	}
	h, found := s.handovers.Get(key)
	switch {
	case h.tensor != nil:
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

func (s *store) abortRendezvous(reason string) Answer {
	s.abort = cmp.Or(s.abort, withDetail("the rendezvous was aborted", reason))
	return Answer{Tickets: s.dropHandovers(s.handovers.Keys()), Err: s.abortError()}
}

func (s *store) resetRendezvous(prefix string) Answer {
	if prefix == "" {
		s.abort = ""
	}
	tickets := s.dropHandovers(keysWithPrefix(&s.handovers, prefix))
	return Answer{Tickets: tickets, Err: fault.RendezvousAborted.Errorf("the rendezvous was reset")}
}

// Send leaves a tensor under a key, or hands it to the receiver that waits.
func (j *Job) Send(now time.Duration, id *pb.StoreID, key string, sent *pb.Tensor) error {
	s, err := j.store(id)
	if err != nil {
		return err
	}
	answer, err := s.send(key, sent)
	if err == nil {
		j.answer(answer)
		j.use(now)
	}
	return err
}

// Receive returns the tensor under a key, or nil if it now holds the call under its ticket.
func (j *Job) Receive(now time.Duration, ticket uint64, id *pb.StoreID, key string) (*pb.Tensor, error) {
	s, err := j.store(id)
	if err != nil {
		return nil, err
	}
	received, err := s.receive(ticket, key, j.checkWait(id.GetGeneration()))
	if err == nil {
		j.use(now)
	}
	return received, err
}

// AbortRendezvous drops every tensor, and fails waiting and later calls.
func (j *Job) AbortRendezvous(now time.Duration, id *pb.StoreID, reason string) error {
	s, err := j.store(id)
	if err == nil {
		j.use(now)
		j.answer(s.abortRendezvous(reason))
	}
	return err
}

// ResetRendezvous frees the keys with a prefix. An empty one also lifts an abort.
func (j *Job) ResetRendezvous(now time.Duration, id *pb.StoreID, prefix string) error {
	s, err := j.store(id)
	if err == nil {
		j.use(now)
		j.answer(s.resetRendezvous(prefix))
	}
	return err
}
