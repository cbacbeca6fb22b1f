package transport

import (
	"context"
	"time"

	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/admission"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// progressInterval is how often a request that is still arriving counts as a ping.
const progressInterval = 250 * time.Millisecond

func (s streamService) StreamPieces(client pb.StreamService_StreamPiecesServer) error {
	forwarded := len(metadata.ValueFromIncomingContext(client.Context(), forwardedHeader)) > 0
	pass, ctx, err := s.gate.AdmitPieces(client.Context(), forwarded)
	if err != nil {
		return err
	}
	defer pass.Close()
	return s.join(ctx, inPieces{ctx, client, pass})
}

// inPieces is a stream whose messages travel in pieces: a follower's, or that of a client on a slow link.
type inPieces struct {
	admitted context.Context
	client   pb.StreamService_StreamPiecesServer
	pass     *admission.PiecesPass
}

func (p inPieces) receive(progress func()) (*pb.StreamRequest, error) {
	request, assembler := &pb.StreamRequest{}, wire.Assembler{MaxBytes: wire.MaxStreamRequestBytes}
	for reported := time.Now(); ; {
		next, err := p.client.Recv()
		if err == nil {
			err = p.pass.Keep(len(next.GetData()))
		}
		if err != nil {
			return nil, err
		}
		if whole, err := assembler.Add(next, request); whole || err != nil {
			return request, err
		}
		if time.Since(reported) >= progressInterval {
			progress()
			reported = time.Now()
		}
	}
}

func (p inPieces) release() { p.pass.Release() }

// send gives up a large reply when the stream is shed, which frees all of it that gRPC has not taken.
func (p inPieces) send(response *pb.StreamResponse) error {
	size := proto.Size(response)
	if err := p.pass.Send(size); err != nil {
		return err
	}
	send := func() error {
		return wire.SendPieces(response, func(data []byte, more bool) error {
			defer p.pass.Sent(len(data))
			return p.client.Send(&pb.StreamPiecesResponse{Data: data, More: more})
		})
	}
	if size <= wire.PieceBytes {
		return send()
	}
	sent := make(chan error, 1)
	go func() { sent <- send() }()
	select {
	case err := <-sent:
		return err
	case <-p.admitted.Done():
		return fault.From(context.Cause(p.admitted))
	}
}
