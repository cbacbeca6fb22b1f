package ops

import (
	"cmp"
	"iter"

	"google.golang.org/protobuf/proto"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

const (
	defaultPageSize = 1000
	maxPageSize     = 10_000
	// maxPageBytes ends a page whose items can be large.
	maxPageBytes = 4 << 20
)

// pageOf collects one page of a listing, with the token of the first item that is left.
func pageOf[T proto.Message](size int64, items iter.Seq[T], token func(T) string) (page []T, next string, err error) {
	if size < 0 || size > maxPageSize {
		return nil, "", fault.Invalid.Errorf("a page size of %d is outside the limit of 0 to %d", size, maxPageSize)
	}
	bytes := 0
	for item := range items {
		if len(page) == cmp.Or(int(size), defaultPageSize) || bytes >= maxPageBytes {
			return page, token(item), nil
		}
		page, bytes = append(page, item), bytes+proto.Size(item)
	}
	return page, "", nil
}

// described turns pairs, such as objects with their revisions, into the items of a listing.
func described[A, B, T any](pairs iter.Seq2[A, B], describe func(A, B) T) iter.Seq[T] {
	return func(yield func(T) bool) {
		pairs(func(a A, b B) bool { return yield(describe(a, b)) })
	}
}
