// Package memory divides a node's memory among the things that clients can make it hold.
package memory

import (
	"math"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// Least leaves room for the fixed costs: the largest requests on their way through the log, and the largest reply.
	Least = 512 << 20
	// streamBytes is about what a client costs with a connection of its own.
	streamBytes = 64 << 10
	maxQueued   = 256 << 20
)

// Available returns the limit of the process's container or service, or else the memory of the host,
// but never less than Least.
func Available() int64 {
	limit := int64(math.MaxInt64)
	for _, provider := range []memlimit.Provider{memlimit.FromCgroup, memlimit.FromSystem} {
		if bytes, err := provider(); err == nil && bytes < uint64(limit) {
			limit = int64(bytes)
		}
	}
	return max(limit, Least)
}

// Budget is what a node may hold.
type Budget struct {
	// State leaves as much again for a snapshot, which keeps what has changed since it began.
	State int64
	// Queued bounds each of: requests, replies being sent, and waiting reads.
	Queued  int64
	Streams int
}

// Divide returns the budget of a node with so many bytes of memory.
func Divide(bytes int64) Budget {
	return Budget{State: bytes / 4, Queued: min(bytes/16, maxQueued), Streams: int(min(bytes/4/streamBytes, math.MaxInt32))}
}
