// Package memory divides a node's memory among the things that clients can make it hold.
package memory

import (
	"cmp"
	"fmt"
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

// Limit returns what a node must stay within: the least of what was asked for, unless that is zero, the
// limit of the process's container or service, and the memory of the host. It fails if that is under Least.
func Limit(asked int64) (int64, error) {
	return limit(asked, memlimit.FromCgroup, memlimit.FromSystem)
}

func limit(asked int64, container, host memlimit.Provider) (int64, error) {
	bytes, source := cmp.Or(asked, math.MaxInt64), "--max-memory is"
	lower := func(provider memlimit.Provider, its string) {
		if found, err := provider(); err == nil && found > 0 && found <= math.MaxInt64 && int64(found) < bytes {
			bytes, source = int64(found), its
		}
	}
	lower(host, "the host has")
	lower(container, "the memory limit of its container or service is")
	if bytes < Least {
		return 0, fmt.Errorf("a node needs at least %d MiB of memory, but %s %d MiB", Least>>20, source, bytes>>20)
	}
	return bytes, nil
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
