package transport

import (
	"io"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/admission"
	"github.com/dfnode/dfnode/internal/peerpb"
)

// FuzzPieces holds that a message arrives as it was sent, unless it is cut short or over the limit.
func FuzzPieces(f *testing.F) {
	const limit, framing = 3 * admission.PieceBytes, 8
	for _, size := range []uint32{0, admission.PieceBytes - framing, admission.PieceBytes - framing + 1, limit - framing, limit} {
		f.Add(size, false)
		f.Add(size, true)
	}
	f.Fuzz(func(t *testing.T, size uint32, cut bool) {
		var sent, got pb.StreamRequest
		if size > 0 {
			sent.Writes = []*pb.Call{{Request: slices.Repeat([]byte("1234567"), limit)[:size%(2*limit)]}}
		}
		var pieces []piece
		err := sendPieces(&sent, func(data []byte, more bool) error {
			if len(data) > admission.PieceBytes {
				t.Errorf("a piece has %d bytes", len(data))
			}
			if more || !cut {
				pieces = append(pieces, &peerpb.ForwardRequest{Data: slices.Clone(data), More: more})
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		err = receivePieces(&got, limit, func() (next piece, _ error) {
			if len(pieces) == 0 {
				return nil, io.EOF
			}
			next, pieces = pieces[0], pieces[1:]
			return next, nil
		})
		if whole := !cut && proto.Size(&sent) <= limit; whole != (err == nil) || whole && (!proto.Equal(&got, &sent) || len(pieces) > 0) {
			t.Fatalf("%d bytes arrived as %d, with %d pieces left: %v", proto.Size(&sent), proto.Size(&got), len(pieces), err)
		}
	})
}
