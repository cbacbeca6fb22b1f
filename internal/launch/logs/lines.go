package logs

import (
	"bytes"
	"io"
	"strings"
	"sync"
	"time"
)

const (
	// longestLine is how much is held back for want of a line's end.
	longestLine = 64 << 10
	// What a failure report keeps of standard error.
	tailBytes = 4 << 10
	tailLines = 20

	tracebackHeading = "Traceback (most recent call last):"
)

// prefixer writes whole lines, each behind a prefix. A carriage return ends a line too, so that
// progress bars keep moving.
type prefixer struct {
	to      io.Writer
	prefix  func() string
	pending []byte
	afterCR bool
}

func (p *prefixer) Write(text []byte) (int, error) {
	var lines []byte
	for _, b := range text {
		if b == '\n' && p.afterCR {
			lines = append(lines, b)
		} else if p.pending = append(p.pending, b); b == '\n' || b == '\r' || len(p.pending) >= longestLine {
			lines = p.endLine(lines)
		}
		p.afterCR = b == '\r'
	}
	if len(lines) == 0 {
		return len(text), nil
	}
	_, err := p.to.Write(lines)
	return len(text), err
}

func (p *prefixer) endLine(lines []byte) []byte {
	lines = append(append(lines, p.prefix()...), p.pending...)
	if last := lines[len(lines)-1]; last != '\n' && last != '\r' {
		lines = append(lines, '\n')
	}
	p.pending = p.pending[:0]
	return lines
}

// flush writes a last line that has no end.
func (p *prefixer) flush() {
	if len(p.pending) > 0 {
		_, _ = p.to.Write(p.endLine(nil)) // there is nowhere to say that it failed
	}
}

// Tail keeps the end of a process's standard error, and notes when Python reports an exception there.
// It is safe for concurrent use.
type Tail struct {
	mu        sync.Mutex
	text      []byte
	traceback time.Time
}

func (t *Tail) Write(text []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	from := max(len(t.text)-len(tracebackHeading)+1, 0)
	if t.text = append(t.text, text...); bytes.Contains(t.text[from:], []byte(tracebackHeading)) {
		t.traceback = time.Now()
	}
	t.text = t.text[max(len(t.text)-tailBytes, 0):]
	return len(text), nil
}

// String returns the last lines, as UTF-8 of no more than tailBytes.
func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	lines := strings.Split(string(bytes.TrimRight(t.text, "\r\n")), "\n")
	return strings.ToValidUTF8(strings.Join(lines[max(len(lines)-tailLines, 0):], "\n"), "?")
}

// Traceback returns when the latest began, or the zero time.
func (t *Tail) Traceback() time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.traceback
}

// unfinished reports whether the last line has no end.
func (t *Tail) unfinished() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.text) > 0 && t.text[len(t.text)-1] != '\n'
}
