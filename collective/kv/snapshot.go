package kv

import (
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/record"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

// Save writes the store. Equal ones give equal records.
func (s *Store) Save(w *record.Writer) {
	var queued int
	for _, q := range s.queues.Scan {
		queued += q.values.Len()
	}
	abort, codedAbort := s.abort.Save()
	w.Write(&statepb.Store{Abort: abort, CodedAbort: codedAbort, Keys: int64(s.keys.Len()), Queued: int64(queued), Handovers: int64(s.handovers.Len())})
	for key, it := range s.keys.Scan {
		w.Write(&statepb.Item{Key: key, Value: it.value, ForNextRun: it.forNextRun, Holder: it.holder})
	}
	for name, q := range s.queues.Scan {
		for _, value := range q.values.Scan {
			w.Write(&statepb.Item{Key: name, Value: value})
		}
	}
	for key, h := range s.handovers.Scan {
		w.Write(&statepb.Handover{Key: key, Tensor: h.tensor, Ticket: h.ticket})
	}
}

// Load reads what Save wrote into an empty store.
func (s *Store) Load(r *record.Reader) {
	var saved statepb.Store
	r.Read(&saved)
	s.abort = cause.Load(saved.Abort, saved.CodedAbort)
	for it := range record.Each[statepb.Item](r, saved.Keys) {
		s.put(it.Key, item{value: it.Value, forNextRun: it.ForNextRun, holder: it.Holder})
	}
	for it := range record.Each[statepb.Item](r, saved.Queued) {
		s.push(it.Key, it.Value)
	}
	for h := range record.Each[statepb.Handover](r, saved.Handovers) {
		s.setHandover(h.Key, handover{h.Tensor, h.Ticket})
	}
}
