package backup

import (
	"io"
	"slices"
)

// PieceBytes is the most of a backup that one message or log entry carries.
const PieceBytes = 1 << 20

// Sender is an io.Writer that passes on pieces of at most PieceBytes, which it may keep.
type Sender func(piece []byte) error

func (send Sender) Write(data []byte) (written int, err error) {
	for piece := range slices.Chunk(data, PieceBytes) {
		if err := send(slices.Clone(piece)); err != nil {
			return written, err
		}
		written += len(piece)
	}
	return written, nil
}

// Joined returns a reader of the pieces that next returns, until it fails.
func Joined(next func() ([]byte, error)) io.Reader { return &joined{next: next} }

type joined struct {
	next func() ([]byte, error)
	rest []byte
	err  error
}

func (j *joined) Read(p []byte) (int, error) {
	for len(j.rest) == 0 {
		if j.err != nil {
			return 0, j.err
		}
		j.rest, j.err = j.next()
	}
	n := copy(p, j.rest)
	j.rest = j.rest[n:]
	return n, nil
}
