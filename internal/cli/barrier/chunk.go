package barrier

import (
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/dfnode/dfnode/internal/rpc/fault"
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

// linesAtFault returns the first two lines, at most, with the key that an insert was refused for.
func (c *chunk) linesAtFault(refusal error) (lines []int) {
	position, err := strconv.ParseUint(fault.Fact(refusal, fault.FactPosition), 10, 32)
	if err != nil || position >= uint64(len(c.keys)) {
		return nil
	}
	for i := 0; i < len(c.keys) && len(lines) < 2; i++ {
		if c.keys[i] == c.keys[position] {
			lines = append(lines, c.lines[i])
		}
	}
	return lines
}
