package transport

import (
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/dfnode/dfnode/internal/admission"
	"github.com/dfnode/dfnode/internal/fault"
	"github.com/dfnode/dfnode/internal/wire"
)

// piece is a part of a forwarded stream's message, in either direction.
type piece interface {
	GetData() []byte
	GetMore() bool
}

// sendPieces cuts up a message. Send must be done with the data when it returns.
func sendPieces(message proto.Message, send func(data []byte, more bool) error) error {
	encoded, err := wire.Codec{}.Marshal(message)
	if err != nil {
		return err
	}
	defer encoded.Free()
	for rest := encoded[0].ReadOnlyData(); ; rest = rest[admission.PieceBytes:] {
		more := len(rest) > admission.PieceBytes
		if err := send(rest[:min(len(rest), admission.PieceBytes)], more); err != nil || !more {
			return err
		}
	}
}

// receivePieces puts together a message of at most maxBytes.
func receivePieces[P piece](message proto.Message, maxBytes int, receive func() (P, error)) error {
	var pieces mem.BufferSlice
	for size, more := 0, true; more; {
		next, err := receive()
		if err != nil {
			return err
		}
		if size += len(next.GetData()); size > maxBytes {
			return fault.Limit.Errorf("a forwarded message is over the limit of %d bytes", maxBytes)
		}
		if more = next.GetMore(); more && len(next.GetData()) < admission.PieceBytes {
			return fault.Invalid.Errorf("a forwarded message has a short piece before its last")
		}
		pieces = append(pieces, mem.SliceBuffer(next.GetData()))
	}
	return wire.Codec{}.Unmarshal(pieces, message)
}
