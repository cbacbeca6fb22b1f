package core

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// MaxLineBytes leaves room for the largest value, written out.
const MaxLineBytes = 128 << 20

// OpenInput opens the optional FILE argument; none, or "-", is standard input.
func (a *App) OpenInput(args []string) (io.ReadCloser, error) {
	if len(args) == 0 || args[0] == "-" {
		return io.NopCloser(a.Stdin), nil
	}
	file, err := os.Open(args[0])
	if err != nil {
		return nil, fault.Invalid.Errorf("%v", err)
	}
	return file, nil
}

// DecodeText drops a byte order mark, and turns UTF-16 that has one into UTF-8. Other bytes pass
// unchanged, so that a parser can refuse what is not UTF-8.
func DecodeText(input io.Reader) io.Reader {
	return transform.NewReader(bufio.NewReaderSize(input, 64<<10), unicode.BOMOverride(transform.Nop))
}

// AtMost stops a JSON decoder, with a [*fault.Error], before it builds more than so many of a type. Two
// bytes of text can stand for a hundred in memory, so a count afterwards would come too late.
func AtMost[T any](limit int, whole, parts string) *json.Unmarshalers {
	seen := 0
	return json.UnmarshalFromFunc(func(*jsontext.Decoder, *T) error {
		if seen++; seen > limit {
			return fault.Limit.Errorf("%s is over the limit of %d %s", whole, limit, parts)
		}
		return errors.ErrUnsupported // which leaves it to the usual decoding
	})
}

// LineReader reads the lines that are not blank. bufio.Scanner would search a long line again
// after each read, in quadratic time.
type LineReader struct {
	source   *bufio.Reader
	maxBytes int
	line     []byte
	// Number is that of the line returned or refused last, from 1.
	Number int
}

// NewLineReader returns one that refuses a line of over so many bytes.
func NewLineReader(input io.Reader, maxBytes int) *LineReader {
	return &LineReader{source: bufio.NewReaderSize(DecodeText(input), 64<<10), maxBytes: maxBytes}
}

// Next returns a line, valid until the next call, or io.EOF.
func (r *LineReader) Next() ([]byte, error) {
	r.line = r.line[:0]
	for r.Number++; ; {
		part, err := r.source.ReadSlice('\n')
		if len(r.line)+len(part) > r.maxBytes {
			return nil, fault.Limit.Errorf("it is over the line limit of %s", Size(int64(r.maxBytes)))
		}
		if len(part) > cap(r.line)-len(r.line) {
			r.line = append(make([]byte, 0, min(2*(len(r.line)+len(part)), r.maxBytes)), r.line...)
		}
		r.line = append(r.line, part...)
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case err != nil && !errors.Is(err, io.EOF):
			return nil, fault.Invalid.Errorf("%v", err)
		case len(bytes.TrimSpace(r.line)) > 0:
			return r.line, nil
		case err != nil:
			return nil, io.EOF
		default:
			r.line = r.line[:0]
			r.Number++
		}
	}
}
