// Package consume holds what the rules need to know of a caller before they remove something for it,
// and the answers that they give to its waiting calls.
package consume

import (
	"github.com/tidwall/btree"
	"google.golang.org/protobuf/proto"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// Window is how many of an object's waiting calls have their callers asked for a sign of life at once.
const Window = 256

// First returns the first tickets of a line: count of them, or Window if that is fewer.
func First(line *btree.Set[uint64], count int) (tickets []uint64) {
	for i := range min(count, line.Len(), Window) {
		ticket, _ := line.GetAt(i)
		tickets = append(tickets, ticket)
	}
	return tickets
}

// Gate stands between an object and the waiting calls that would consume from it.
type Gate interface {
	// Open reports whether the call's caller has shown that it lives since the call could be served.
	Open(ticket uint64) bool
	// Limit returns what the call's caller can receive.
	Limit(ticket uint64) Limit
}

// Freely is the Gate of callers that are all there, and can receive any reply.
type Freely struct{}

// Open is always true.
func (Freely) Open(uint64) bool { return true }

// Limit is always none.
func (Freely) Limit(uint64) Limit { return 0 }

// Limit is the largest encoded reply that a caller can receive, in bytes. Zero is any.
type Limit int64

// PlainLimit is what gRPC libraries receive by default.
const PlainLimit Limit = 4 << 20

// TensorFraming bounds what the tags, lengths and dimensions of a tensor add to a reply.
func TensorFraming(rank int) int64 { return 24 + 10*int64(rank) }

// Allows reports whether the caller can receive a reply of the size.
func (l Limit) Allows(size int64) bool { return l == 0 || size <= int64(l) }

// Check refuses a reply that the caller would drop.
func (l Limit) Check(size int64) error {
	if l.Allows(size) {
		return nil
	}
	err := fault.Limit.Errorf("nothing was consumed: a reply of %d bytes is over the %d that the caller can receive; "+
		"raise your gRPC client's limit on received messages, and set max_reply_bytes in the request to it (%d fits any reply)",
		size, l, wire.MaxStreamResponseBytes)
	return fault.WithFact(err, fault.FactNeeds, "max_reply_bytes")
}

// Answer ends waits, all in the same way.
type Answer struct {
	Tickets  []uint64
	Response proto.Message
	Err      error
}
