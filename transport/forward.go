package transport

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/admission"
	"github.com/dfnode/dfnode/internal/dial"
	"github.com/dfnode/dfnode/internal/fault"
	"github.com/dfnode/dfnode/internal/peerpb"
	"github.com/dfnode/dfnode/internal/wire"
)

// openForwarded is [dial.Open] for a follower.
func openForwarded(ctx, life context.Context, conn *grpc.ClientConn) (dial.Greeted, error) {
	lasting, end := context.WithCancel(life)
	spare := context.AfterFunc(ctx, end)
	var greeting *pb.StreamResponse
	stream, err := peerpb.NewForwardServiceClient(conn).Forward(lasting)
	if err == nil {
		greeting, err = toLeader{stream}.Recv()
	}
	if !spare() {
		err = ctx.Err()
	}
	if err == nil {
		return dial.Greeted{Stream: toLeader{stream}, Leader: greeting.GetLeader(), Close: end}, nil
	}
	if end(); status.Code(err) == codes.Unimplemented { // a leader that knows only format level 1
		return dial.Open(ctx, life, conn)
	}
	return dial.Greeted{}, err
}

// toLeader is the follower's end of a forwarded stream.
type toLeader struct {
	leader peerpb.ForwardService_ForwardClient
}

func (t toLeader) Send(request *pb.StreamRequest) error {
	return sendPieces(request, func(data []byte, more bool) error {
		return t.leader.Send(&peerpb.ForwardRequest{Data: data, More: more})
	})
}

func (t toLeader) Recv() (*pb.StreamResponse, error) {
	response := &pb.StreamResponse{}
	return response, receivePieces(response, wire.MaxStreamResponseBytes, t.leader.Recv)
}

type forwardService struct {
	peerpb.UnimplementedForwardServiceServer
	streams streamService
}

func (s forwardService) Forward(follower peerpb.ForwardService_ForwardServer) error {
	pass, ctx, err := s.streams.gate.AdmitForwarded(follower.Context())
	if err != nil {
		return err
	}
	defer pass.Close()
	return s.streams.join(ctx, fromFollower{ctx, follower, pass})
}

// fromFollower is the leader's end of a forwarded stream.
type fromFollower struct {
	admitted context.Context
	follower peerpb.ForwardService_ForwardServer
	pass     *admission.Forwarded
}

func (f fromFollower) receive() (*pb.StreamRequest, error) {
	request := &pb.StreamRequest{}
	return request, receivePieces(request, wire.MaxStreamRequestBytes, func() (piece, error) {
		next, err := f.follower.Recv()
		if err != nil {
			return nil, err
		}
		return next, f.pass.Keep(len(next.GetData()))
	})
}

func (f fromFollower) release() { f.pass.Release() }

// send gives up a large reply when the stream is shed, which frees all of it that gRPC has not taken.
func (f fromFollower) send(response *pb.StreamResponse) error {
	size := proto.Size(response)
	if err := f.pass.Send(size); err != nil {
		return err
	}
	send := func() error {
		return sendPieces(response, func(data []byte, more bool) error {
			defer f.pass.Sent(len(data))
			return f.follower.Send(&peerpb.ForwardResponse{Data: data, More: more})
		})
	}
	if size <= admission.PieceBytes {
		return send()
	}
	sent := make(chan error, 1)
	go func() { sent <- send() }()
	select {
	case err := <-sent:
		return err
	case <-f.admitted.Done():
		return fault.From(context.Cause(f.admitted))
	}
}
