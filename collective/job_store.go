package collective

import (
	"cmp"
	"iter"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/collective/kv"
	"github.com/dfnode/dfnode/collective/roster"
	"github.com/dfnode/dfnode/internal/state/consume"
)

func (j *Job) store(id *pb.StoreID) (*kv.Store, error) {
	if id.GetGeneration() == 0 {
		return &j.contents.wideStore, nil
	}
	if id.JobWide {
		return &j.contents.wideStore, j.CheckGeneration(id.Generation)
	}
	return &j.contents.generationStore, j.CheckGeneration(id.Generation)
}

// outlivesRun reports whether a write is meant for the next run: it comes from outside one that has ended.
func (j *Job) outlivesRun(id *pb.StoreID) bool { return j.Ended() && id.GetGeneration() == 0 }

// written follows a write to a store, unless that has failed.
func (j *Job) written(now time.Duration, id *pb.StoreID, topics []string, err error) error {
	if err == nil {
		if id.GetJobWide() && id.GetGeneration() != 0 {
			j.NoteProgress()
		}
		j.Use(now)
		for _, topic := range topics {
			j.Wake(topic)
		}
	}
	return err
}

// Set gives a key a value.
func (j *Job) Set(now time.Duration, id *pb.StoreID, key string, value []byte) error {
	s, err := j.store(id)
	if err != nil {
		return err
	}
	topics, err := s.Set(key, value, j.outlivesRun(id))
	return j.written(now, id, topics, err)
}

// Update runs operations in order, all or none. It removes no value unless the reply is within the limit.
func (j *Job) Update(now time.Duration, id *pb.StoreID, operations []*pb.StoreOperation, limit consume.Limit) ([]*pb.StoreResult, error) {
	s, err := j.store(id)
	if err != nil {
		return nil, err
	}
	results, topics, err := s.Update(operations, limit, j.outlivesRun(id))
	j.contents.answer(s.TakeLost()...)
	return results, j.written(now, id, topics, err)
}

// Hold makes a key that ends when the call with the ticket is withdrawn, and holds that call.
func (j *Job) Hold(now time.Duration, ticket uint64, id *pb.StoreID, key string, value []byte) error {
	s, err := j.store(id)
	if err == nil && s == &j.contents.generationStore {
		err = j.CheckWait(id.Generation)
	}
	if err != nil {
		return err
	}
	topics, err := s.Hold(ticket, key, value)
	return j.written(now, id, topics, err)
}

// Get reads keys, or returns NotYet if it is to wait for them.
func (j *Job) Get(call *pb.GetKeysRequest) (*pb.GetKeysResponse, error) {
	s, err := j.store(call.Store)
	if err != nil {
		return nil, err
	}
	response, topics, err := s.Get(call)
	switch {
	case err != nil || topics == nil:
		return response, err
	case call.Store.GetGeneration() == 0: // even a job that has ended may be given the key
		return nil, roster.NotYet(topics)
	}
	return nil, cmp.Or(j.CheckWait(call.Store.Generation), error(roster.NotYet(topics)))
}

// List yields the keys that start with a prefix, from a page's token on.
func (j *Job) List(call *pb.ListKeysRequest) (iter.Seq[*pb.StoreEntry], error) {
	s, err := j.store(call.Store)
	return s.List(call), err
}

// Send leaves a tensor under a key, for its receiver.
func (j *Job) Send(now time.Duration, id *pb.StoreID, key string, sent *pb.Tensor) error {
	s, err := j.store(id)
	if err != nil {
		return err
	}
	if err = s.Send(key, sent); err == nil {
		j.Use(now)
	}
	return err
}

// Receive returns the tensor under a key, or nil if it now holds the call under its ticket.
func (j *Job) Receive(now time.Duration, ticket uint64, id *pb.StoreID, key string, limit consume.Limit) (*pb.Tensor, error) {
	s, err := j.store(id)
	if err != nil {
		return nil, err
	}
	received, err := s.Receive(ticket, key, limit, j.CheckWait(id.GetGeneration()))
	if err == nil {
		j.Use(now)
	}
	return received, err
}

// AbortRendezvous drops every tensor, and fails waiting and later calls.
func (j *Job) AbortRendezvous(now time.Duration, id *pb.StoreID, reason string) error {
	s, err := j.store(id)
	if err == nil {
		j.Use(now)
		j.contents.answer(s.AbortRendezvous(reason, j.Rules.Causes)...)
	}
	return err
}

// ResetRendezvous frees the keys with a prefix. An empty one also lifts an abort.
func (j *Job) ResetRendezvous(now time.Duration, id *pb.StoreID, prefix string) error {
	s, err := j.store(id)
	if err == nil {
		j.Use(now)
		j.contents.answer(s.ResetRendezvous(prefix)...)
	}
	return err
}

// Serve hands over the tensors that have come, as far as the gate lets it. It comes before Advance.
func (j *Job) Serve(gate consume.Gate) []consume.Answer {
	return append(j.contents.wideStore.Serve(gate), j.contents.generationStore.Serve(gate)...)
}

// Due returns the receivers whose tensors have come, up to consume.Window of each store.
func (j *Job) Due() []uint64 {
	return append(j.contents.wideStore.Due(), j.contents.generationStore.Due()...)
}
