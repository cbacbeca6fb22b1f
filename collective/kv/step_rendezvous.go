package kv

import (
	"fmt"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/consume"
	"github.com/dfnode/dfnode/internal/state/ordered"
	"github.com/dfnode/dfnode/internal/state/record"
)

const rendezvousOverhead = 512

// Rendezvous is one that belongs to a step and to no job. The zero value is empty.
type Rendezvous struct {
	store   Store
	answers []consume.Answer // since the last Advance
}

// LoadRendezvous reads what Save wrote. The result is of use only if the reader has not failed.
func LoadRendezvous(r *record.Reader) *Rendezvous {
	var loaded Rendezvous
	loaded.store.Load(r)
	return &loaded
}

// Save writes the rendezvous.
func (r *Rendezvous) Save(w *record.Writer) { r.store.Save(w) }

// Copy returns an independent rendezvous, in constant time.
func (r *Rendezvous) Copy() *Rendezvous {
	return &Rendezvous{store: r.store.Copy(), answers: r.answers}
}

// Size estimates its bytes of memory.
func (r *Rendezvous) Size() int64 { return rendezvousOverhead + r.store.bytes }

// Deadline is ordered.Never: it lasts as long as its step.
func (r *Rendezvous) Deadline() time.Duration { return ordered.Never }

// Advance returns the answers of the changes since it was last called.
func (r *Rendezvous) Advance() (answers []consume.Answer) {
	answers, r.answers = r.answers, nil
	return answers
}

// Withdraw forgets a wait, and says what it was waiting for.
func (r *Rendezvous) Withdraw(ticket uint64) string {
	key, _ := r.store.Withdraw(ticket)
	return fmt.Sprintf("no tensor was sent under %.200q in the step", key)
}

// Send leaves a tensor under a key, for its receiver.
func (r *Rendezvous) Send(key string, sent *pb.Tensor) error { return r.store.Send(key, sent) }

// Receive returns the tensor under a key, or nil if it now holds the call under its ticket.
func (r *Rendezvous) Receive(ticket uint64, key string, limit consume.Limit) (*pb.Tensor, error) {
	return r.store.Receive(ticket, key, limit, nil)
}

// Abort drops every tensor, and fails waiting and later calls.
func (r *Rendezvous) Abort(reason string, form cause.Form) {
	r.answers = append(r.answers, r.store.AbortRendezvous(reason, form)...)
}

// Reset frees the keys with a prefix. An empty one also lifts an abort.
func (r *Rendezvous) Reset(prefix string) {
	r.answers = append(r.answers, r.store.ResetRendezvous(prefix)...)
}
