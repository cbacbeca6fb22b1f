package cli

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

// output is standard output. Writes are buffered and the first failure sticks, so a command need
// check only flush, and App.Run does that last of all.
type output struct {
	*bufio.Writer
	// json says to print JSON Lines, and nothing for people.
	json bool
	// terminal says that users' bytes must not be written as they are.
	terminal bool
	// direct is past the buffer, for a command that must know how much was written.
	direct      io.Writer
	destination destination
}

// quotedBytes is the most unwritten output that an error repeats.
const quotedBytes = 256

func newOutput(stdout io.Writer, console *console) *output {
	o := &output{terminal: isTerminal(stdout), direct: console.beside(stdout), destination: destinationOf(stdout)}
	o.Writer = bufio.NewWriterSize(writerFunc(func(text []byte) (int, error) {
		written, err := o.direct.Write(text)
		switch {
		case err == nil:
			return written, nil
		case len(text) > quotedBytes:
			return written, outputError{cause: err}
		}
		return written, outputError{err, string(text)}
	}), 64<<10)
	return o
}

func (o *output) flush() error { return o.Flush() }

// object prints a line of JSON.
func (o *output) object(value any) {
	encoder := json.NewEncoder(o)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // a failed write shows at flush
}

// result prints the outcome of a command: value as JSON, or else a line for people.
func (o *output) result(value any, format string, args ...any) {
	if o.json {
		o.object(value)
		return
	}
	fmt.Fprintf(o, format+"\n", args...)
}

// table prints rows in aligned columns, or as JSON Lines.
type table struct {
	out     *output
	columns *tabwriter.Writer
	header  []any // printed with the first row
	rows    int
}

// pageRows is how many rows are aligned together, and so held in memory.
const pageRows = 1000

func (o *output) table(header ...any) *table {
	return &table{out: o, columns: tabwriter.NewWriter(o, 0, 0, 2, ' ', 0), header: header}
}

// row prints value as JSON, or else the cells. Users' text among them must pass through label.
func (t *table) row(value any, cells ...any) error {
	if t.out.json {
		t.out.object(value)
	} else {
		t.cells(cells...)
	}
	if t.rows++; t.rows%pageRows == 0 {
		return t.flush()
	}
	return nil
}

// cells prints a row for people.
func (t *table) cells(cells ...any) {
	if header := t.header; header != nil {
		t.header = nil
		t.cells(header...)
	}
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = fmt.Sprint(cell)
	}
	fmt.Fprintln(t.columns, strings.Join(texts, "\t"))
}

func (t *table) flush() error {
	_ = t.columns.Flush() // a failed write shows below
	return t.out.flush()
}

// label shows a name or key to people: as it is if that is unmistakable, and quoted otherwise.
func label(text string) string {
	if quoted := strconv.Quote(text); text == "" || len(quoted) != len(text)+2 || strings.Contains(text, " ") {
		return quoted
	}
	return text
}

func printable(text string) string { return plain.Text(text) }

func count[N int | int64](n N, noun string) string { return plain.Count(int64(n), noun) }

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
