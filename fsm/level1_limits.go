package fsm

import (
	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// Level 1 has no reserves, and takes a write to add as many bytes as its request has.

func (t *Tx) level1Room(b pb.Budget, request []byte) error {
	if t.Follows(Reserves) || b != pb.Budget_BUDGET_STORES && b != pb.Budget_BUDGET_INSERTS {
		return nil
	}
	return t.RoomFor(int64(len(request)))
}

// RoomForGrowth is RoomFor what a request adds.
func (t *Tx) RoomForGrowth(request proto.Message, growth int64) error {
	if !t.Follows(Reserves) {
		growth = int64(proto.Size(request))
	}
	return t.RoomFor(growth)
}

func (s *State) level1RoomForBackup(bytes int64) error {
	if s.Follows(Reserves) || bytes <= s.limits.stateBytes {
		return nil
	}
	return fault.Limit.Errorf("the backup holds at least %d bytes, over the cluster's max_state_bytes limit of %d; raise that first", bytes, s.limits.stateBytes)
}
