package fsm

import (
	"google.golang.org/protobuf/proto"

	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// level1ResponseSize is exact, so the sentences in a response cannot change while level 1 is served.
func level1ResponseSize(response proto.Message) int64 {
	return int64(proto.Size(wire.AtLevel(response, 1)))
}
