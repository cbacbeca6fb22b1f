// Package record reads and writes the body of a snapshot: a run of length-prefixed protobuf messages.
// Errors are sticky, so that code which saves or loads state checks once, at the end.
package record

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"google.golang.org/protobuf/proto"
)

// maxBytes is above any record that is written, and keeps a damaged length from exhausting memory.
const maxBytes = 256 << 20

// Writer writes records. Equal messages give equal bytes.
type Writer struct {
	out    io.Writer
	buffer []byte
	err    error
	shared map[uint64]bool
}

// NewWriter returns a writer to out, which should be buffered.
func NewWriter(out io.Writer) *Writer { return &Writer{out: out, shared: map[uint64]bool{}} }

// Write adds a record, and reports whether all has gone well so far.
func (w *Writer) Write(message proto.Message) bool {
	if w.err != nil {
		return false
	}
	w.buffer = binary.AppendUvarint(w.buffer[:0], uint64(proto.Size(message)))
	w.buffer, w.err = proto.MarshalOptions{Deterministic: true, UseCachedSize: true}.MarshalAppend(w.buffer, message)
	if w.err == nil {
		_, w.err = w.out.Write(w.buffer)
	}
	return w.err == nil
}

// First reports whether it is asked about this ID for the first time. What several objects share is
// written only then, and read with Shared.
func (w *Writer) First(id uint64) bool {
	seen := w.shared[id]
	w.shared[id] = true
	return !seen
}

// Err returns the first error.
func (w *Writer) Err() error { return w.err }

// Reader reads records.
type Reader struct {
	in     *bufio.Reader
	buffer []byte
	err    error
	shared map[uint64]any
}

// NewReader returns a reader that takes from in no more than the records read.
func NewReader(in *bufio.Reader) *Reader { return &Reader{in: in, shared: map[uint64]any{}} }

// Read fills message from the next record, and reports whether all has gone well so far.
func (r *Reader) Read(message proto.Message) bool {
	if r.err == nil {
		r.Fail(r.read(message))
	}
	return r.err == nil
}

func (r *Reader) read(message proto.Message) error {
	size, err := binary.ReadUvarint(r.in)
	if err != nil {
		return err
	}
	if size > maxBytes {
		return fmt.Errorf("a record claims %d bytes", size)
	}
	r.buffer = slices.Grow(r.buffer[:0], int(size))[:size]
	if _, err := io.ReadFull(r.in, r.buffer); err != nil {
		return err
	}
	return proto.Unmarshal(r.buffer, message)
}

// Fail stops the reader if err is not nil, as for a record that makes no sense.
func (r *Reader) Fail(err error) {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if r.err == nil {
		r.err = err
	}
}

// Err returns the first error.
func (r *Reader) Err() error { return r.err }

// Shared returns what load gave when the reader first met this ID; see Writer.First.
func Shared[T any](r *Reader, id uint64, load func() T) T {
	value, seen := r.shared[id].(T)
	if !seen {
		value = load()
		r.shared[id] = value
	}
	return value
}

// Each yields the next count records, or fewer if the reader fails.
func Each[Message any, M interface {
	*Message
	proto.Message
}](r *Reader, count int64) iter.Seq[M] {
	return func(yield func(M) bool) {
		for range count {
			if message := M(new(Message)); !r.Read(message) || !yield(message) {
				return
			}
		}
	}
}
