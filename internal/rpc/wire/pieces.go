package wire

import (
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// PieceBytes is the size of every piece of a message but the last.
const PieceBytes = 64 << 10

// Piece is a part of a message of StreamPieces, in either direction.
type Piece interface {
	GetData() []byte
	GetMore() bool
}

// SendPieces cuts up a message. Send must be done with the data when it returns.
func SendPieces(message proto.Message, send func(data []byte, more bool) error) error {
	encoded, err := Codec{}.Marshal(message)
	if err != nil {
		return err
	}
	defer encoded.Free()
	for rest := encoded[0].ReadOnlyData(); ; rest = rest[PieceBytes:] {
		more := len(rest) > PieceBytes
		if err := send(rest[:min(len(rest), PieceBytes)], more); err != nil || !more {
			return err
		}
	}
}

// Assembler puts messages together from their pieces.
type Assembler struct {
	MaxBytes int

	pieces mem.BufferSlice
	size   int
}

// Add takes the next piece. With the last of a message, it decodes that and reports so.
func (a *Assembler) Add(next Piece, message proto.Message) (whole bool, err error) {
	if a.size += len(next.GetData()); a.size > a.MaxBytes {
		return false, fault.Limit.Errorf("a message in pieces is over the limit of %d bytes", a.MaxBytes)
	}
	if next.GetMore() && len(next.GetData()) < PieceBytes {
		return false, fault.Invalid.Errorf("only the last piece of a message may have under %d bytes", PieceBytes)
	}
	if a.pieces = append(a.pieces, mem.SliceBuffer(next.GetData())); next.GetMore() {
		return false, nil
	}
	pieces := a.pieces
	a.pieces, a.size = nil, 0
	return true, Codec{}.Unmarshal(pieces, message)
}
