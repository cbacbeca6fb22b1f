package fsm

import (
	"google.golang.org/protobuf/proto"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// Level 1 has no reserves, and takes a write to add as many bytes as its request has.

func (t *tx) level1Room(b budget, request []byte) error {
	if t.follows(reserves) || b != stores && b != inserts {
		return nil
	}
	return t.roomFor(int64(len(request)))
}

// roomForGrowth is roomFor what a request adds.
func (t *tx) roomForGrowth(request proto.Message, growth int64) error {
	if !t.follows(reserves) {
		growth = int64(proto.Size(request))
	}
	return t.roomFor(growth)
}

func (s *state) level1RoomForBackup(bytes int64) error {
	if s.follows(reserves) || bytes <= s.limits.stateBytes {
		return nil
	}
	return fault.Limit.Errorf("the backup holds at least %d bytes, over the cluster's max_state_bytes limit of %d; raise that first", bytes, s.limits.stateBytes)
}
