package cli

import (
	"fmt"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/tensor"
)

const (
	// wholeChunkBytes is a request, less a bound on the fields that do not grow with the keys.
	wholeChunkBytes = wire.MaxRequestBytes - 1024
	// laterChunkBytes holds once the input cannot be one insert. Small inserts delay other callers less.
	laterChunkBytes = wire.BatchBytes
)

// entry is a line of an insert's input.
type entry struct {
	line  int
	key   string
	value tensor.Tensor
	err   error
}

// requestBytes is the most that the entry adds to an InsertRequest.
func (e entry) requestBytes(spec tensor.Spec) int {
	const tag = 1
	bytes := tag + protowire.SizeBytes(len(e.key)) + len(e.value.Bytes())
	for d, extent := range spec.Shape {
		if extent == tensor.Varying {
			bytes += protowire.SizeVarint(uint64(e.value.Shape()[d]))
		}
	}
	return bytes
}

// chunk holds the entries of one insert.
type chunk struct {
	keys   []string
	values []tensor.Tensor
	lines  []int
	bytes  int
}

func (c *chunk) add(e entry, bytes int) {
	c.keys, c.values, c.lines = append(c.keys, e.key), append(c.values, e.value), append(c.lines, e.line)
	c.bytes += bytes
}

func (c *chunk) reset() { *c = chunk{} }

// linesNamedIn returns the first two lines, at most, whose key a node's message quotes.
func (c *chunk) linesNamedIn(message string) (lines []int) {
	named, found := quotedKey(message)
	for i := 0; found && i < len(c.keys) && len(lines) < 2; i++ {
		// A key that is too long is quoted only in part, with its size.
		key := c.keys[i]
		if key == named || strings.HasPrefix(key, named) && strings.Contains(message, fmt.Sprintf(" has %d bytes", len(key))) {
			lines = append(lines, c.lines[i])
		}
	}
	return lines
}

// quotedKey finds the quoted text that follows the word "key", passing over other quoted text.
func quotedKey(message string) (key string, found bool) {
	for {
		start := strings.IndexByte(message, '"')
		if start < 0 {
			return "", false
		}
		quoted, err := strconv.QuotedPrefix(message[start:])
		if err != nil {
			return "", false
		}
		if strings.HasSuffix(message[:start], "key ") {
			key, err = strconv.Unquote(quoted)
			return key, err == nil
		}
		message = message[start+len(quoted):]
	}
}
