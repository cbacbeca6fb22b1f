package list

import (
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/record"
	"github.com/dfnode/dfnode/internal/state/statepb"
	"github.com/dfnode/dfnode/tensor"
)

// Save writes the list. Equal lists give equal records.
func (l *List) Save(w *record.Writer) {
	w.Write(&statepb.TensorList{Name: l.Name, Element: wire.SpecToProto(l.Element), Capacity: l.Capacity, Length: l.Len(), Pops: l.pops.Keys()})
	var saved statepb.Value
	for _, saved.Data = range l.elements.Scan {
		w.Write(&saved)
	}
}

// Load reads what Save wrote. If the reader has failed afterwards, the list is of no use.
func Load(r *record.Reader) *List {
	var head statepb.TensorList
	r.Read(&head)
	l, err := New(Definition{Name: head.Name, Element: wire.SpecFromProto(head.Element), Capacity: head.Capacity})
	if err != nil {
		r.Fail(err)
		return nil
	}
	for saved := range record.Each[statepb.Value](r, head.Length) {
		value, err := tensor.New(l.Element.DType, l.Element.Shape, saved.Data)
		if err == nil {
			err = l.Push(value)
		}
		r.Fail(err)
	}
	for _, ticket := range head.Pops {
		l.Await(ticket)
	}
	return l
}
