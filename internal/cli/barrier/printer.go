package barrier

import (
	"bufio"
	"bytes"
	"fmt"
	"strconv"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/text/tensorjson"
)

// tuplePrinter prints values in full, for people too, since a take leaves no other copy.
type tuplePrinter struct {
	table                    *core.Table
	json, leased, deliveries bool
	// claimed has the components that a claim reads, and is nil for a take.
	claimed []string
	lines   bytes.Buffer
}

func newTuplePrinter(json, leased, setAside bool) *tuplePrinter {
	p := &tuplePrinter{json: json, leased: leased, deliveries: leased || setAside}
	p.table = (&core.Output{Writer: bufio.NewWriter(&p.lines)}).Table(p.columns("LEASE", "POSITION", "DELIVERIES", "INDEX", "KEY", "VALUES")...)
	return p
}

// columns drops the leading cells that this kind of take lacks.
func (p *tuplePrinter) columns(cells ...any) []any {
	switch {
	case p.leased:
		return cells
	case p.deliveries:
		return cells[2:]
	}
	return cells[3:]
}

// text returns a line for each tuple, valid until the next call.
func (p *tuplePrinter) text(batch client.Batch) []byte {
	p.lines.Reset()
	for position, tuple := range batch.Tuples {
		if p.json {
			p.lines.Write(p.appendJSON(p.lines.AvailableBuffer(), tuple, batch.Lease.Token(), position))
			continue
		}
		values := core.Printable(string(p.appendValues(nil, tuple, "  ")))
		p.table.Cells(p.columns(batch.Lease.Token(), position, tuple.Deliveries, tuple.Index, core.Label(tuple.Key), values)...)
	}
	_ = p.table.Flush() // into memory
	return p.lines.Bytes()
}

func (p *tuplePrinter) appendJSON(text []byte, tuple client.Tuple, lease uint64, position int) []byte {
	text = strconv.AppendInt(append(text, `{"index":`...), tuple.Index, 10)
	text = tensorjson.AppendString(append(text, `,"key":`...), []byte(tuple.Key))
	if tuple.Group != "" {
		text = tensorjson.AppendString(append(text, `,"group":`...), []byte(tuple.Group))
	}
	if tuple.Group != "" || tuple.Version != 0 {
		text = strconv.AppendInt(append(text, `,"version":`...), tuple.Version, 10)
	}
	brackets := "[]"
	if p.claimed != nil {
		brackets = "{}"
	}
	text = append(p.appendValues(append(append(text, `,"values":`...), brackets[0]), tuple, ","), brackets[1])
	if p.leased {
		text = fmt.Appendf(text, `,"lease":%d,"position":%d`, lease, position)
	}
	if p.deliveries {
		text = fmt.Appendf(text, `,"deliveries":%d`, tuple.Deliveries)
	}
	return append(text, "}\n"...)
}

func (p *tuplePrinter) appendValues(text []byte, tuple client.Tuple, separator string) []byte {
	for i, value := range tuple.Values {
		if i > 0 {
			text = append(text, separator...)
		}
		if p.claimed != nil {
			text = append(tensorjson.AppendString(text, []byte(p.claimed[i])), ':')
		}
		if value.DType() == 0 {
			text = append(text, "null"...)
		} else {
			text = tensorjson.Append(text, value)
		}
	}
	return text
}
