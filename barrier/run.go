package barrier

import (
	"slices"
	"time"

	"github.com/dfnode/dfnode/tensor"
)

// Run is one or more tuples that have travelled together: they came in one insert, are adjacent in
// key order, and have the same components, group and version. Most calls move whole runs, which costs far less than
// moving tuples. How tuples are grouped shows in no result.
//
// A Run never changes, so snapshots and saved replies can share it.
type Run struct {
	// Index counts the inserts that had new keys, up to the one that brought these or began their group.
	Index int64
	// Born is the time of that insert.
	Born time.Duration
	// Returns counts the leases that gave these tuples back, or while they are incomplete the claims in a row.
	Returns int64
	Group   string
	Version int64

	// claimed has the components that claims are to write.
	claimed Set

	keys    column[string]
	columns []column[tensor.Tensor] // empty for a missing component
}

// Keys returns the keys, in order.
func (r *Run) Keys() []string { return r.keys.items }

// Values returns a component's value for each key, or nothing if it is missing.
func (r *Run) Values(component int) []tensor.Tensor { return r.columns[component].items }

// Has returns the components with values.
func (r *Run) Has() (has Set) {
	for component := range r.columns {
		if r.has(component) {
			has |= only(component)
		}
	}
	return has
}

// Missing returns the others.
func (r *Run) Missing() Set { return (only(len(r.columns)) - 1) &^ r.Has() }

// Bytes returns the size of the keys, groups and values.
func (r *Run) Bytes() int64 {
	bytes := r.keys.bytes + int64(r.len()*len(r.Group))
	for _, c := range r.columns {
		bytes += c.bytes
	}
	return bytes
}

func (r *Run) len() int { return len(r.keys.items) }

func (r *Run) has(component int) bool { return len(r.columns[component].items) > 0 }

func (r *Run) bytesAt(i int) int64 {
	bytes := keyBytes(r.keys.items[i]) + int64(len(r.Group))
	for _, c := range r.columns {
		if len(c.items) > 0 {
			bytes += valueBytes(c.items[i])
		}
	}
	return bytes
}

// edited returns a copy that change has been applied to.
func (r *Run) edited(change func(*Run)) *Run {
	copied := *r
	copied.columns = slices.Clone(r.columns)
	change(&copied)
	return &copied
}

// split returns the first n tuples and the rest. An empty part is nil.
func (r *Run) split(n int) (head, tail *Run) {
	switch n {
	case 0:
		return nil, r
	case r.len():
		return r, nil
	}
	head, tail = new(*r), new(*r)
	head.keys, tail.keys = r.keys.split(n, keyBytes, func(key string) string { return key })
	head.columns, tail.columns = slices.Clone(r.columns), slices.Clone(r.columns)
	for component, c := range r.columns {
		if r.has(component) {
			head.columns[component], tail.columns[component] = c.split(n, valueBytes, tensor.Tensor.Clone)
		}
	}
	return head, tail
}

// around returns count tuples from position from on, and those before and after them.
func (r *Run) around(from, count int) (before, part, after *Run) {
	before, rest := r.split(from)
	part, after = rest.split(count)
	return before, part, after
}

func keyBytes(key string) int64 { return int64(len(key)) }

func valueBytes(value tensor.Tensor) int64 { return int64(len(value.Bytes())) }

// column is the keys of a run, or its values for one component. It shares the memory that they
// arrived in while it accounts for half of that or more; otherwise one orphan could keep a whole
// request alive.
type column[T any] struct {
	items  []T
	bytes  int64
	shared int64 // the weight of the memory that it keeps alive
}

func newColumn[T any](items []T, size func(T) int64) column[T] {
	c := column[T]{items: items}
	for _, item := range items {
		c.bytes += size(item)
	}
	c.shared = c.weight()
	return c
}

func (c column[T]) weight() int64 { return c.bytes + int64(len(c.items))*componentOverhead }

// within returns the column as a part of memory of the given weight, copied out if it is a small part.
func (c column[T]) within(shared int64, clone func(T) T) column[T] {
	if c.shared = shared; 2*c.weight() >= shared {
		return c
	}
	own := make([]T, len(c.items))
	for i, item := range c.items {
		own[i] = clone(item)
	}
	return column[T]{own, c.bytes, c.weight()}
}

// split measures only the shorter part, so taking a long column apart item by item is not quadratic.
func (c column[T]) split(n int, size func(T) int64, clone func(T) T) (head, tail column[T]) {
	if n <= len(c.items)/2 {
		head = newColumn(c.items[:n], size)
		tail = column[T]{items: c.items[n:], bytes: c.bytes - head.bytes}
	} else {
		tail = newColumn(c.items[n:], size)
		head = column[T]{items: c.items[:n], bytes: c.bytes - tail.bytes}
	}
	return head.within(c.shared, clone), tail.within(c.shared, clone)
}
