package fsm

import (
	"cmp"

	"github.com/dfnode/dfnode/internal/fault"
)

const (
	defaultPageSize = 1000
	maxPageSize     = 10_000
)

// page collects one page of a listing. Its token names the first item of the next.
type page[T any] struct {
	size  int
	items []T
	next  string
}

func newPage[T any](size int64) (*page[T], error) {
	if size < 0 || size > maxPageSize {
		return nil, fault.Invalid.Errorf("a page size of %d is outside the limit of 0 to %d", size, maxPageSize)
	}
	return &page[T]{size: cmp.Or(int(size), defaultPageSize)}, nil
}

// add takes an item, or keeps its token if the page is full, and reports whether to go on.
func (p *page[T]) add(item T, token func() string) bool {
	if len(p.items) == p.size {
		p.next = token()
		return false
	}
	p.items = append(p.items, item)
	return true
}
