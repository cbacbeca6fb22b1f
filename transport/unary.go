package transport

import (
	"context"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/security/access"
)

// longestMargin is the most that a wait ends before its caller's deadline.
const longestMargin = 500 * time.Millisecond

// registerUnary serves each method of the state machine as a plain RPC. The node makes the call
// under its own caller ID, so it acts once and survives a change of leader, though not of this node.
func (s *Server) registerUnary() {
	services := map[string][]grpc.MethodDesc{}
	for _, path := range wire.Operations() {
		service, method, _ := strings.Cut(path[1:], "/")
		services[service] = append(services[service], grpc.MethodDesc{MethodName: method, Handler: s.unaryHandler(path)})
	}
	for name, methods := range services {
		s.grpc.RegisterService(&grpc.ServiceDesc{ServiceName: name, Methods: methods}, nil)
	}
}

// unaryHandler passes messages through undecoded, as the unknown fields of an empty one.
func (s *Server) unaryHandler(path string) grpc.MethodHandler {
	return func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		pass, admitted, err := s.gate.Admit(ctx)
		if err != nil {
			return nil, err
		}
		defer pass.Close()
		var request emptypb.Empty
		if err := receive(admitted, pass, decode, &request); err != nil {
			return nil, err
		}
		permit, err := access.From(ctx).Permit(path, request.ProtoReflect().GetUnknown())
		if err != nil {
			return nil, err
		}
		ctx, cancel := withMargin(ctx)
		defer cancel()
		answer, err := s.caller.Do(ctx, path, permit.Request)
		if fault.Withdrawn.Has(err) && s.draining.Err() != nil {
			// The caller did not cancel, and should try another node.
			err = fault.Unreachable.Errorf("the node is stopping; the call took no effect")
		}
		if err != nil {
			return nil, fault.From(err)
		}
		var response emptypb.Empty
		response.ProtoReflect().SetUnknown(permit.Complete(answer))
		// A write has taken effect, and its answer cannot be asked for again.
		return pass.Send(&response, len(answer), wire.IsRead(path))
	}
}

// withMargin brings the deadline forward, so that the outcome reaches a caller that still listens.
func withMargin(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, set := ctx.Deadline()
	if !set {
		return ctx, func() {}
	}
	return context.WithDeadline(ctx, deadline.Add(-min(time.Until(deadline)/10, longestMargin)))
}
