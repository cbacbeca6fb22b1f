package wire

import "github.com/dfnode/dfnode/internal/rpc/fault"

const (
	// MaxNames bounds the variables that one call may read, test, write or lock.
	MaxNames = 10_000
	// MaxValueBytes bounds a variable, and an element of a list.
	MaxValueBytes = 16 << 20
	// ReplyRoom is what values may take of a reply; the rest is for their names and shapes.
	ReplyRoom = MaxReplyBytes - 64<<10
)

// CheckNameCount refuses more than MaxNames of what is counted.
func CheckNameCount(what string, count int) error {
	if count > MaxNames {
		return fault.Limit.Errorf("%d %s are over the limit of %d in one call", count, what, MaxNames)
	}
	return nil
}
