package statuspage

import (
	"context"
	"slices"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

const (
	// The overview looks through so many objects of a kind for those that are waited on, and shows a few.
	overviewReads = 500
	overviewRows  = 12
	pageRows      = 200
	// bulkPage is small enough that no page of tasks holds up the leader's log for long.
	bulkPage = 1000
	// maxReadBytes bounds the memory of one page, since tasks and keys can be large.
	maxReadBytes = 64 << 20
)

// reader makes the reads of one page.
type reader struct {
	ctx    context.Context
	source Source
	bytes  *atomic.Int64 // read so far
}

type message[T any] interface {
	*T
	proto.Message
}

func read[T any, Response message[T]](r reader, method string, request proto.Message) (Response, error) {
	if r.bytes.Load() > maxReadBytes {
		return new(T), fault.Limit.Errorf("the page has reached its limit of %s of reads; ask for fewer names", size(maxReadBytes))
	}
	encoded, err := proto.Marshal(request)
	if err == nil {
		encoded, err = r.source.Read(r.ctx, method, encoded)
	}
	r.bytes.Add(int64(len(encoded)))
	response := Response(new(T))
	if err == nil {
		err = proto.Unmarshal(encoded, response)
	}
	return response, err
}

// pager reads one page of a listing.
type pager[Item any] func(size int64, token string) (items []Item, next string, err error)

// pages makes a pager of a List method, given the way to its items and to a request.
func pages[T any, Response interface {
	message[T]
	GetNextPageToken() string
}, Item any](r reader, method string, items func(Response) []Item, request func(size int64, token string) proto.Message) pager[Item] {
	return func(size int64, token string) ([]Item, string, error) {
		response, err := read[T, Response](r, method, request(size, token))
		return items(response), response.GetNextPageToken(), err
	}
}

// upTo reads on from a token until it has so many items, since a page may be short before the last.
func (p pager[Item]) upTo(most int, token string) (all []Item, next string, err error) {
	for {
		items, next, err := p(int64(min(most-len(all), bulkPage)), token)
		if all, token = append(all, items...), next; err != nil || next == "" || len(all) >= most {
			return all, next, err
		}
	}
}

// section is the objects of one kind that a page shows.
type section[Item any] struct {
	Items []Item
	// Count is how many were read, and Partial says that there are more.
	Count   int
	Partial bool
	// More links to the objects that are left out, if any are.
	More string
}

// ranking orders the overview: first the objects with findings, wherever their names lie, and then the rest by urgency.
type ranking[Item any] struct {
	troubled []string
	name     func(Item) string
	urgency  func(Item) int
}

func (r ranking[Item]) apply(items []Item, p pager[Item]) (first []Item, _ error) {
	for _, name := range r.troubled {
		named := func(item Item) bool { return r.name(item) == name }
		if i := slices.IndexFunc(items, named); i >= 0 {
			first = append(first, items[i])
			items = slices.Delete(items, i, i+1)
		} else if page, _, err := p(1, name); err != nil {
			return nil, err
		} else if len(page) > 0 && named(page[0]) {
			first = append(first, page[0])
		}
	}
	slices.SortStableFunc(items, func(a, b Item) int { return r.urgency(b) - r.urgency(a) })
	return append(first, items...), nil
}

// load fills the section if the query asks for its kind.
func (s *section[Item]) load(q query, kind string, p pager[Item], order ranking[Item]) error {
	if q.Only != "" && q.Only != kind {
		return nil
	}
	most := overviewReads
	if q.Only != "" {
		most = pageRows
	}
	items, next, err := p.upTo(most, q.From)
	if fault.Unimplemented.Has(err) {
		return nil // the leader is of an earlier release, and has no objects of this kind
	}
	s.Items, s.Count, s.Partial = items, len(items), next != ""
	switch {
	case q.Only == "":
		if order.urgency != nil && err == nil {
			items, err = order.apply(items, p)
		}
		if s.Items = items; len(items) > overviewRows {
			s.Items, s.More = items[:overviewRows], query{Prefix: q.Prefix, Only: kind}.link()
		}
	case next != "":
		s.More = query{Prefix: q.Prefix, Only: kind, From: next}.link()
	}
	return err
}
