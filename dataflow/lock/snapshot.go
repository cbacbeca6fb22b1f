package lock

import (
	"errors"
	"slices"
	"time"

	"github.com/dfnode/dfnode/internal/state/record"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

var errInconsistent = errors.New("a lock does not fit its table")

// Save writes the table. Equal tables give equal records.
func (t *Table) Save(w *record.Writer) {
	w.Write(&statepb.LockTable{Requests: int64(t.entries.Len())})
	for ticket, e := range t.entries.Scan {
		w.Write(&statepb.LockRequest{
			Ticket: ticket, Exclusive: e.exclusive, Shared: e.shared, Holder: e.holder, Lease: int64(e.lease),
			Since: int64(e.since), Token: e.token, End: int64(e.end),
		})
	}
}

// Load reads what Save wrote. If the reader has failed afterwards, the table is of no use.
func Load(r *record.Reader) *Table {
	var head statepb.LockTable
	r.Read(&head)
	t := New()
	for saved := range record.Each[statepb.LockRequest](r, head.Requests) {
		r.Fail(t.load(saved))
	}
	return t
}

func (t *Table) load(saved *statepb.LockRequest) error {
	request, err := NewRequest(slices.Concat(saved.Exclusive, saved.Shared), saved.Exclusive, time.Duration(saved.Lease), saved.Holder)
	if err != nil {
		return err
	}
	if last, _, _ := t.entries.Max(); saved.Ticket <= last || t.CheckHeld(saved.Token) == nil {
		return errInconsistent
	}
	held := saved.Token != 0
	if err := t.Acquire(time.Duration(saved.Since), saved.Ticket, request, !held); err != nil {
		return err
	}
	if held {
		t.grant(saved.Ticket, saved.Token, time.Duration(saved.Since), time.Duration(saved.End))
	}
	return nil
}
