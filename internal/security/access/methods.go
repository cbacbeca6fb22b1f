package access

import (
	"strings"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// IsOpen reports whether a gRPC method needs no credentials.
func IsOpen(method string) bool { return strings.HasPrefix(method, "/grpc.health.v1.Health/") }

// MayCall refuses a gRPC method that is beyond p whatever the request. One with an operation is left
// to [Principal.Permit], and the stream to [Principal.Authorize].
func (p *Principal) MayCall(method string) error {
	op := wire.Operation(method)
	switch {
	case strings.HasPrefix(method, "/dfnode.peer.") && !p.IsNode():
		return p.denied("is not a node, and only nodes may call %.200q", method)
	case p.IsAdmin(), op != nil && !op.GetAdmin(), strings.HasPrefix(method, "/grpc.reflection."):
	case strings.HasPrefix(method, "/dfnode.v1.StreamService/"), method == pb.ClusterService_Status_FullMethodName:
	default:
		return p.notAdmin(method)
	}
	return nil
}

func (p *Principal) notAdmin(method string) error {
	return p.denied("is not an admin, and only admins may call %.200q", method)
}
