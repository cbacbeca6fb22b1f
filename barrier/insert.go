package barrier

import (
	"strconv"
	"time"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/tensor"
)

const maxGroupBytes = 1024

// Insert gives keys values. InsertRequest in the gRPC API describes the fields.
type Insert struct {
	Keys    []string
	Columns []Column
	// Groups and Versions are empty, or have one for each key.
	Groups         []string
	Versions       []int64
	SkipDuplicates bool
	Lease          uint64
}

// Column has a value for each key, or the zero Tensor. The values may share one buffer with each other,
// but with nothing else.
type Column struct {
	Component int
	Values    []tensor.Tensor
}

// Passed counts the keys that an insert Skipped, those of them that were Late for their version, and those
// that it Settled.
type Passed struct{ Skipped, Late, Settled int }

func (in *Insert) components() (all Set) {
	for _, c := range in.Columns {
		all |= only(c.Component)
	}
	return all
}

// gives returns the components that the key at a position has values for.
func (in *Insert) gives(position int) (given Set) {
	for _, c := range in.Columns {
		if c.Values[position].DType() != 0 {
			given |= only(c.Component)
		}
	}
	return given
}

func (in *Insert) bytesAt(position int, components Set) (bytes int64) {
	for _, c := range in.Columns {
		if components.covers(only(c.Component)) {
			bytes += valueBytes(c.Values[position])
		}
	}
	return bytes
}

func (in *Insert) group(position int) string { return optionalAt(in.Groups, position) }

func (in *Insert) version(position int) int64 { return optionalAt(in.Versions, position) }

func optionalAt[T any](items []T, position int) (item T) {
	if len(items) > 0 {
		item = items[position]
	}
	return item
}

// Insert applies all of an insert or none. If it must wait for room, an Outcome ends it later.
func (b *Barrier) Insert(now time.Duration, ticket uint64, in Insert, room Room) (passed Passed, waits bool, err error) {
	if err := b.checkInsert(in); err != nil {
		return Passed{}, false, err
	}
	p, err := b.plan(in)
	if err == nil {
		err = b.checkRoom(in, p, room)
	}
	if err != nil {
		return Passed{}, false, err
	}
	if b.mustWait(&in, p) {
		b.parkInsert(ticket, &in)
		return Passed{}, true, nil
	}
	return b.apply(now, in, p), false, nil
}

// checkInsert finds what is wrong with an insert whatever the barrier holds.
func (d *Definition) checkInsert(in Insert) error {
	if err := d.checkColumns(in); err != nil {
		return err
	}
	for i, key := range in.Keys {
		if err := d.checkKey(in, i, key); err != nil {
			return atPosition(i, err)
		}
	}
	return nil
}

func (d *Definition) checkColumns(in Insert) error {
	var seen Set
	for _, c := range in.Columns {
		switch {
		case c.Component < 0 || c.Component >= len(d.Components):
			return fault.Invalid.Errorf("component %d is out of range: barrier %q has components 0 to %d", c.Component, d.Name, len(d.Components)-1)
		case len(in.Keys) != len(c.Values):
			return fault.Invalid.Errorf("there are %d keys but %d values", len(in.Keys), len(c.Values))
		case seen.covers(only(c.Component)):
			return fault.Invalid.Errorf("component %s is given twice", d.label(c.Component))
		}
		seen |= only(c.Component)
	}
	if keys := len(in.Keys); len(in.Groups) != 0 && len(in.Groups) != keys || len(in.Versions) != 0 && len(in.Versions) != keys {
		return fault.Invalid.Errorf("there are %d keys, but %d groups and %d versions", keys, len(in.Groups), len(in.Versions))
	}
	return nil
}

func (d *Definition) checkKey(in Insert, i int, key string) error {
	switch {
	case len(key) > maxKeyBytes:
		return fault.Invalid.Errorf("key %.40q has %d bytes, over the key limit of %d", key, len(key), maxKeyBytes)
	case len(in.group(i)) > maxGroupBytes:
		return fault.Invalid.Errorf("the group of key %q has %d bytes, over the limit of %d", key, len(in.group(i)), maxGroupBytes)
	case in.version(i) < 0:
		return fault.Invalid.Errorf("the version of key %q is negative: %d", key, in.version(i))
	case in.gives(i) == 0:
		return fault.Invalid.Errorf("key %q is given no value", key)
	}
	for _, c := range in.Columns {
		if value, spec := c.Values[i], d.Components[c.Component]; value.DType() != 0 && !spec.Matches(value) {
			return fault.Invalid.Errorf("the value of key %q is %v, but component %s is %v", key, value.Spec(), d.label(c.Component), spec)
		}
	}
	return nil
}

// atPosition says which of an insert's keys an error is about.
func atPosition(position int, err error) error {
	return fault.WithFact(err, fault.FactPosition, strconv.Itoa(position))
}
