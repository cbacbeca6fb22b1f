package barrier

import (
	"cmp"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/text/tensorjson"
	"github.com/dfnode/dfnode/tensor"
)

const (
	// wholeChunkBytes is a request, less a bound on the fields that do not grow with the keys.
	wholeChunkBytes = wire.MaxRequestBytes - 1024
	// columnBytes bounds what a column takes besides its values.
	columnBytes = 512
	// laterChunkBytes holds once the input cannot be one insert. Small inserts delay other callers less.
	laterChunkBytes = wire.BatchBytes
)

// entry is a line of an insert's input.
type entry struct {
	line int
	tensorjson.Row
	err error
}

// requestBytes is the most that the entry adds to an InsertRequest. A plain one has no columns.
func (e entry) requestBytes(specs []tensor.Spec, plain bool) int {
	const tag, position = 1, 3
	bytes := tag + protowire.SizeBytes(len(e.Key))
	if !plain {
		bytes += tag + protowire.SizeBytes(len(e.Group)) + protowire.SizeVarint(uint64(e.Version))
	}
	for component, value := range e.Values {
		if value.DType() == 0 {
			continue
		}
		if bytes += len(value.Bytes()); !plain {
			bytes += position
		}
		for d, extent := range specs[component].Shape {
			if extent == tensor.Varying {
				bytes += protowire.SizeVarint(uint64(value.Shape()[d]))
			}
		}
	}
	return bytes
}

// chunk holds the entries of one insert.
type chunk struct {
	keys, groups []string
	versions     []int64
	columns      [][]tensor.Tensor // nil for a component that no entry has
	lines        []int
	// latest has each key's last position, so that lines with different components of it become one row.
	latest   map[string]int
	labelled bool
	bytes    int
	last     int // the line of the last entry
}

func (c *chunk) add(e entry, bytes int, merges bool) {
	c.bytes, c.last = c.bytes+bytes, e.line
	if c.labelled = c.labelled || e.Group != "" || e.Version != 0; c.columns == nil {
		c.columns, c.latest = make([][]tensor.Tensor, len(e.Values)), map[string]int{}
	}
	position, seen := c.latest[e.Key]
	if !seen || !c.takes(position, e) {
		position = len(c.keys)
		c.keys, c.groups, c.versions, c.lines = append(c.keys, e.Key), append(c.groups, e.Group), append(c.versions, e.Version), append(c.lines, e.line)
	}
	if merges {
		c.latest[e.Key] = position
	}
	for component, value := range e.Values {
		if value.DType() != 0 {
			c.pad(component)[position] = value
		}
	}
}

// takes reports whether an entry only adds to the row at a position.
func (c *chunk) takes(position int, e entry) bool {
	for component, value := range e.Values {
		if value.DType() != 0 && c.pad(component)[position].DType() != 0 {
			return false
		}
	}
	return cmp.Or(e.Group, c.groups[position]) == c.groups[position] && cmp.Or(e.Version, c.versions[position]) == c.versions[position]
}

// pad returns a column with a place for each key.
func (c *chunk) pad(component int) []tensor.Tensor {
	c.columns[component] = append(c.columns[component], make([]tensor.Tensor, len(c.keys)-len(c.columns[component]))...)
	return c.columns[component]
}

// values returns one component's.
func (c *chunk) values(component int) []tensor.Tensor {
	if c.columns == nil {
		return nil
	}
	return c.columns[component]
}

func (c *chunk) rows(labels []string) client.Rows {
	rows := client.Rows{Keys: c.keys, Values: map[string][]tensor.Tensor{}}
	for component, column := range c.columns {
		if column != nil {
			rows.Values[labels[component]] = c.pad(component)
		}
	}
	if c.labelled {
		rows.Groups, rows.Versions = c.groups, c.versions
	}
	return rows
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
