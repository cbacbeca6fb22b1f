package wire

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
)

// FuzzPieces holds that a message arrives as it was sent, unless it is cut short or over the limit.
func FuzzPieces(f *testing.F) {
	const limit, framing = 3 * PieceBytes, 8
	for _, size := range []uint32{0, PieceBytes - framing, PieceBytes - framing + 1, limit - framing, limit} {
		f.Add(size, false)
		f.Add(size, true)
	}
	f.Fuzz(func(t *testing.T, size uint32, cut bool) {
		var sent, got pb.StreamRequest
		if size > 0 {
			sent.Writes = []*pb.Call{{Request: slices.Repeat([]byte("1234567"), limit)[:size%(2*limit)]}}
		}
		var pieces []Piece
		err := SendPieces(&sent, func(data []byte, more bool) error {
			if len(data) > PieceBytes {
				t.Errorf("a piece has %d bytes", len(data))
			}
			if more || !cut {
				pieces = append(pieces, &pb.StreamPiecesRequest{Data: slices.Clone(data), More: more})
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		assembler, arrived := Assembler{MaxBytes: limit}, false
		for ; len(pieces) > 0 && !arrived && err == nil; pieces = pieces[1:] {
			arrived, err = assembler.Add(pieces[0], &got)
		}
		if whole := !cut && proto.Size(&sent) <= limit; whole != arrived || whole && (err != nil || !proto.Equal(&got, &sent) || len(pieces) > 0) {
			t.Fatalf("%d bytes arrived as %d, with %d pieces left: %v", proto.Size(&sent), proto.Size(&got), len(pieces), err)
		}
	})
}
