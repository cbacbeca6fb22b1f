package dial

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// OpenPieces is [Open] for a stream whose messages travel in pieces, unless the node is of the first release.
func OpenPieces(ctx, life context.Context, conn *grpc.ClientConn) (Greeted, error) {
	greeted, err := greet(ctx, life, func(life context.Context) (wire.Stream, error) {
		stream, err := pb.NewStreamServiceClient(conn).StreamPieces(life)
		return &pieceStream{stream, wire.Assembler{MaxBytes: wire.MaxStreamResponseBytes}}, err
	})
	if status.Code(err) == codes.Unimplemented {
		return Open(ctx, life, conn)
	}
	return greeted, err
}

type pieceStream struct {
	node      pb.StreamService_StreamPiecesClient
	assembler wire.Assembler
}

func (s *pieceStream) Send(request *pb.StreamRequest) error {
	return wire.SendPieces(request, func(data []byte, more bool) error {
		return s.node.Send(&pb.StreamPiecesRequest{Data: data, More: more})
	})
}

// Recv returns an empty response for each piece but the last, so that bytes that move count as an answer.
func (s *pieceStream) Recv() (*pb.StreamResponse, error) {
	next, err := s.node.Recv()
	if err != nil {
		return nil, err
	}
	response := &pb.StreamResponse{}
	_, err = s.assembler.Add(next, response)
	return response, err
}
