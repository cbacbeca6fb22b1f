package lock

import (
	"iter"
	"slices"
	"time"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

const (
	// minLease refuses a lease that would be over before its holder had heard of it.
	minLease = 100 * time.Millisecond

	// What a request, and each name in it, counts besides its text.
	requestOverhead = 512
	nameOverhead    = 256
)

// Request asks for a set of names at once. It never changes.
type Request struct {
	exclusive, shared []string // sorted
	holder            string
	lease             time.Duration
}

// NewRequest asks for the names: exclusively those among writes, and shared the others. The holder is
// for people to read.
func NewRequest(names, writes []string, lease time.Duration, holder string) (*Request, error) {
	all, err := sortedSet("names", names)
	if err != nil {
		return nil, err
	}
	r := &Request{holder: holder, lease: lease}
	if r.exclusive, err = sortedSet("names to write", writes); err != nil {
		return nil, err
	}
	for _, name := range r.exclusive {
		if !contains(all, name) {
			return nil, fault.Invalid.Errorf("%q is to be written, but is not among the names to lock", name)
		}
	}
	switch {
	case len(all) == 0:
		return nil, fault.Invalid.Errorf("a lock needs at least one name")
	case lease < minLease:
		return nil, fault.Invalid.Errorf("a lock needs a lease of at least %v, not %v", minLease, lease)
	case holder != "":
		err = wire.CheckName("holder", holder)
	}
	r.shared = slices.Clone(slices.DeleteFunc(all, r.writes))
	return r, err
}

func sortedSet(what string, names []string) ([]string, error) {
	if err := wire.CheckNameCount(what, len(names)); err != nil {
		return nil, err
	}
	sorted := slices.Sorted(slices.Values(names))
	for i, name := range sorted {
		if err := wire.CheckName("lock", name); err != nil {
			return nil, err
		}
		if i > 0 && name == sorted[i-1] {
			return nil, fault.Invalid.Errorf("%q is given twice among the %s", name, what)
		}
	}
	return sorted, nil
}

func contains(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}

func (r *Request) writes(name string) bool { return contains(r.exclusive, name) }

func (r *Request) has(name string) bool { return r.writes(name) || contains(r.shared, name) }

// names yields each name, and whether it is wanted exclusively.
func (r *Request) names() iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		for _, name := range r.exclusive {
			if !yield(name, true) {
				return
			}
		}
		for _, name := range r.shared {
			if !yield(name, false) {
				return
			}
		}
	}
}

// Size estimates the bytes of memory that the request takes in a Table.
func (r *Request) Size() int64 {
	size := requestOverhead + len(r.holder)
	for name := range r.names() {
		size += nameOverhead + len(name)
	}
	return int64(size)
}
