package transport

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/dfnode/dfnode/internal/rpc/admission"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// receive decodes an RPC's only request, and gives up if the RPC is shed while that is still arriving.
func receive(admitted context.Context, pass *admission.Pass, decode func(any) error, request any) error {
	defer pass.StopReceiving()
	decoded := make(chan error, 1)
	go func() { decoded <- decode(request) }()
	select {
	case <-admitted.Done():
		return fault.From(context.Cause(admitted))
	case err := <-decoded:
		return cmp.Or(err, pass.Keep(proto.Size(request.(proto.Message))))
	}
}

// gatedRegistrar bounds a service whose methods take one request.
type gatedRegistrar struct {
	server grpc.ServiceRegistrar
	admit  func(context.Context) (*admission.Pass, context.Context, error)
	// onlyUnary leaves alone the streams, which admit themselves.
	onlyUnary bool
}

func (r gatedRegistrar) RegisterService(service *grpc.ServiceDesc, implementation any) {
	gated := *service
	gated.Methods, gated.Streams = slices.Clone(service.Methods), slices.Clone(service.Streams)
	for i, method := range service.Methods {
		gated.Methods[i].Handler = func(server any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
			pass, admitted, err := r.admit(ctx)
			if err != nil {
				return nil, err
			}
			defer pass.Close()
			return method.Handler(server, ctx, func(request any) error { return receive(admitted, pass, decode, request) }, intercept)
		}
	}
	for i, method := range service.Streams {
		if r.onlyUnary {
			break
		}
		gated.Streams[i].Handler = func(server any, stream grpc.ServerStream) error {
			pass, admitted, err := r.admit(stream.Context())
			if err != nil {
				return err
			}
			defer pass.Close()
			return method.Handler(server, gatedStream{stream, func(request any) error { return receive(admitted, pass, stream.RecvMsg, request) }})
		}
	}
	r.server.RegisterService(&gated, implementation)
}

type gatedStream struct {
	grpc.ServerStream
	receive func(any) error
}

func (s gatedStream) RecvMsg(request any) error { return s.receive(request) }
