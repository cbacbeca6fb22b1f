package core

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/dfnode/dfnode/internal/text/plain"
)

// Output is standard output. Writes are buffered and the first failure sticks, so a command need
// check only flush, and App.Run does that last of all.
type Output struct {
	*bufio.Writer
	// JSON says to print JSON Lines, and nothing for people.
	JSON bool
	// Terminal says that users' bytes must not be written as they are.
	Terminal bool
	// Direct is past the buffer, for a command that must know how much was written.
	Direct      io.Writer
	Destination Destination
}

// quotedBytes is the most unwritten output that an error repeats.
const quotedBytes = 256

func newOutput(stdout io.Writer, console *Console) *Output {
	o := &Output{Terminal: IsTerminal(stdout), Direct: console.beside(stdout), Destination: destinationOf(stdout)}
	o.Writer = bufio.NewWriterSize(WriterFunc(func(text []byte) (int, error) {
		written, err := o.Direct.Write(text)
		switch {
		case err == nil:
			return written, nil
		case len(text) > quotedBytes:
			return written, OutputError{Cause: err}
		}
		return written, OutputError{err, string(text)}
	}), 64<<10)
	return o
}

// Object prints a line of JSON.
func (o *Output) Object(value any) {
	encoder := json.NewEncoder(o)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // a failed write shows at flush
}

// Result prints the outcome of a command: value as JSON, or else a line for people.
func (o *Output) Result(value any, format string, args ...any) {
	if o.JSON {
		o.Object(value)
		return
	}
	fmt.Fprintf(o, format+"\n", args...)
}

// Table prints rows in aligned columns, or as JSON Lines.
type Table struct {
	out     *Output
	columns *tabwriter.Writer
	header  []any // printed with the first row
	Rows    int
}

// pageRows is how many rows are aligned together, and so held in memory.
const pageRows = 1000

// Table prints nothing, not even its header, until it has a row.
func (o *Output) Table(header ...any) *Table {
	return &Table{out: o, columns: tabwriter.NewWriter(o, 0, 0, 2, ' ', 0), header: header}
}

// Row prints value as JSON, or else the cells. Users' text among them must pass through label.
func (t *Table) Row(value any, cells ...any) error {
	if t.out.JSON {
		t.out.Object(value)
	} else {
		t.Cells(cells...)
	}
	if t.Rows++; t.Rows%pageRows == 0 {
		return t.Flush()
	}
	return nil
}

// Cells prints a row for people.
func (t *Table) Cells(cells ...any) {
	if header := t.header; header != nil {
		t.header = nil
		t.Cells(header...)
	}
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = fmt.Sprint(cell)
	}
	fmt.Fprintln(t.columns, strings.Join(texts, "\t"))
}

// Flush aligns and prints the rows so far.
func (t *Table) Flush() error {
	_ = t.columns.Flush() // a failed write shows below
	return t.out.Flush()
}

// Label shows a name or key to people: as it is if that is unmistakable, and quoted otherwise.
func Label(text string) string {
	if quoted := strconv.Quote(text); text == "" || len(quoted) != len(text)+2 || strings.Contains(text, " ") {
		return quoted
	}
	return text
}

// Printable makes users' text safe for a terminal.
func Printable(text string) string { return plain.Text(text) }

// Count returns a form such as "2 keys".
func Count[N int | int64](n N, noun string) string { return plain.Count(int64(n), noun) }

// Size returns a form such as "1.5 MiB".
func Size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
