// Package list holds the rules of the list: a bounded stack of tensors of one dtype and shape.
//
// A List has no clock, goroutine or lock. Its owner gives each pop that waits a ticket above all
// earlier ones, and calls Advance after every change. A failed call changes nothing.
//
// This package is a part of the server. Programs use package client.
package list

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/tidwall/btree"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/consume"
	"github.com/dfnode/dfnode/tensor"
)

const (
	// maxRead bounds the elements of one read, and so the time that it can hold up other calls.
	maxRead = 1_000_000

	// What these count besides their bytes. The nodes of a tree that grows at one end are half full.
	listOverhead    = 640
	elementOverhead = 80
	popOverhead     = 256
)

// Definition is what is fixed when a list is reserved.
type Definition struct {
	Name     string
	Element  tensor.Spec
	Capacity int64
}

func (d Definition) check() error {
	if err := wire.CheckName("list", d.Name); err != nil {
		return err
	}
	size, err := d.Element.MinBytes()
	switch {
	case err != nil:
		return fault.Invalid.Errorf("the element of list %q: %v", d.Name, err)
	case slices.Contains(d.Element.Shape, tensor.Varying):
		return fault.Invalid.Errorf("the element of list %q is %v, but elements that vary in shape could not be stacked", d.Name, d.Element)
	case len(d.Element.Shape) == tensor.MaxRank:
		return fault.Invalid.Errorf("the element of list %q is over the limit of %d dimensions", d.Name, tensor.MaxRank-1)
	case size > wire.MaxValueBytes:
		return fault.Invalid.Errorf("an element of %v takes %d bytes, over the value limit of %d", d.Element, size, wire.MaxValueBytes)
	case d.Capacity < 1:
		return fault.Invalid.Errorf("list %q needs a capacity of at least 1, not %d", d.Name, d.Capacity)
	}
	return nil
}

// Satisfies fails unless d is the definition wanted.
func (d Definition) Satisfies(wanted Definition) error {
	if err := wanted.check(); err != nil {
		return err
	}
	if !d.Element.Equal(wanted.Element) || d.Capacity != wanted.Capacity {
		return fault.Exists.Errorf("list %q exists for %d of %v, not %d of %v", d.Name, d.Capacity, d.Element, wanted.Capacity, wanted.Element)
	}
	return nil
}

// List is one list.
type List struct {
	Definition
	elements     btree.Map[int64, []byte] // by position
	elementBytes int64
	pops         btree.Set[uint64]
}

// Outcome ends a waiting pop.
type Outcome struct {
	Ticket uint64
	Value  tensor.Tensor
	Err    error
}

// New returns an empty list.
func New(definition Definition) (*List, error) {
	if err := definition.check(); err != nil {
		return nil, err
	}
	return &List{Definition: definition}, nil
}

// Copy returns an independent list, in constant time.
func (l *List) Copy() *List {
	c := *l
	c.elements, c.pops = *l.elements.Copy(), *l.pops.Copy()
	return &c
}

// Len counts the elements.
func (l *List) Len() int64 { return int64(l.elements.Len()) }

// Waiting counts the pops that wait.
func (l *List) Waiting() int64 { return int64(l.pops.Len()) }

// Size estimates its bytes of memory.
func (l *List) Size() int64 {
	return listOverhead + 2*int64(len(l.Name)) + l.elementBytes + elementOverhead*l.Len() + popOverhead*l.Waiting()
}

// Growth is what pushing the values would add to Size.
func Growth(values []tensor.Tensor) (bytes int64) {
	for _, value := range values {
		bytes += elementOverhead + int64(len(value.Bytes()))
	}
	return bytes
}

// Push puts all the values at the end, or none. It keeps their bytes.
func (l *List) Push(values ...tensor.Tensor) error {
	for i, value := range values {
		if !l.Element.Matches(value) {
			return fault.Invalid.Errorf("value %d is %v, but list %q holds %v", i, value.Spec(), l.Name, l.Element)
		}
		if size := len(value.Bytes()); size > wire.MaxValueBytes {
			return fault.Limit.Errorf("value %d has %d bytes, over the value limit of %d", i, size, wire.MaxValueBytes)
		}
	}
	if int64(len(values)) > l.Capacity-l.Len() {
		return fault.ListFull.Errorf("list %q has no room for %d more: it holds %d of its capacity of %d", l.Name, len(values), l.Len(), l.Capacity)
	}
	for _, value := range values {
		l.elements.Set(l.Len(), value.Bytes())
		l.elementBytes += int64(len(value.Bytes()))
	}
	return nil
}

// Pop removes the last element, unless its caller could not receive it.
func (l *List) Pop(limit consume.Limit) (tensor.Tensor, error) {
	position, data, found := l.elements.Max()
	if !found {
		return tensor.Tensor{}, fault.ListEmpty.Errorf("list %q is empty", l.Name)
	}
	if err := limit.Check(consume.TensorFraming(len(l.Element.Shape)) + int64(len(data))); err != nil {
		return tensor.Tensor{}, err
	}
	l.elements.Delete(position)
	l.elementBytes -= int64(len(data))
	return tensor.New(l.Element.DType, l.Element.Shape, data)
}

// Await puts a pop in line, where an Outcome ends it.
func (l *List) Await(ticket uint64) { l.pops.Insert(ticket) }

// Withdraw removes a waiting pop, and says what it was waiting for.
func (l *List) Withdraw(ticket uint64) string {
	l.pops.Delete(ticket)
	if l.Len() > 0 {
		return fmt.Sprintf("nothing was popped: list %q awaits a sign of life from a caller in line", l.Name)
	}
	return fmt.Sprintf("nothing was popped: list %q is empty", l.Name)
}

// Advance serves the waiting pops in the order in which they came, each once the gate is open to it.
func (l *List) Advance(gate consume.Gate) (outcomes []Outcome) {
	for ticket, found := l.pops.Min(); found && l.Len() > 0 && gate.Open(ticket); ticket, found = l.pops.Min() {
		l.pops.Delete(ticket)
		value, err := l.Pop(gate.Limit(ticket))
		outcomes = append(outcomes, Outcome{ticket, value, err})
	}
	return outcomes
}

// Due returns the waiting pops for which there are elements, up to consume.Window.
func (l *List) Due() []uint64 { return consume.First(&l.pops, l.elements.Len()) }

// Stacked is a tensor that is yet to be put together. Until then it shares the elements' bytes.
type Stacked struct {
	Bytes int
	dtype tensor.DType
	shape tensor.Shape
	parts [][]byte
}

// Tensor copies the elements into one tensor.
func (s Stacked) Tensor() tensor.Tensor {
	whole, _ := tensor.New(s.dtype, s.shape, bytes.Join(s.parts, nil)) // each part was checked as it was pushed
	return whole
}

// Stack returns up to count elements from start on as one tensor. A count of zero is all of them.
func (l *List) Stack(start, count int64) (Stacked, error) {
	if start < 0 || count < 0 {
		return Stacked{}, fault.Invalid.Errorf("cannot read %d elements from position %d: neither may be negative", count, start)
	}
	if rest := max(l.Len()-start, 0); count == 0 || count > rest {
		count = rest
	}
	if count > maxRead {
		return Stacked{}, fault.Limit.Errorf("%d elements of list %q are over the limit of %d in one read; read a part", count, l.Name, maxRead)
	}
	stacked := Stacked{dtype: l.Element.DType, shape: append(tensor.Shape{int(count)}, l.Element.Shape...)}
	l.elements.Ascend(start, func(_ int64, element []byte) bool {
		if int64(len(stacked.parts)) == count || stacked.Bytes+len(element) > wire.ReplyRoom {
			return false
		}
		stacked.parts, stacked.Bytes = append(stacked.parts, element), stacked.Bytes+len(element)
		return true
	})
	if int64(len(stacked.parts)) < count {
		return Stacked{}, fault.Limit.Errorf("%d elements of list %q would pass the reply limit of %d bytes; read a part", count, l.Name, wire.MaxReplyBytes)
	}
	return stacked, nil
}
