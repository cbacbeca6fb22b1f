package launcher

import (
	"bytes"
	"io"
	"strings"
	"sync"
)

const (
	// longestLine is how much is held back for want of a line's end.
	longestLine = 64 << 10
	// What a failure report keeps of standard error.
	tailBytes = 4 << 10
	tailLines = 20
)

// prefixer writes whole lines, each behind a prefix. A carriage return ends a line too, so that
// progress bars keep moving.
type prefixer struct {
	to      io.Writer
	prefix  string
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
	lines = append(append(lines, p.prefix...), p.pending...)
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

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(text []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, text[max(len(text)-tailBytes, 0):]...)
	t.text = t.text[max(len(t.text)-tailBytes, 0):]
	return len(text), nil
}

// String returns the last lines, as UTF-8 of no more than tailBytes.
func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	lines := strings.Split(string(bytes.TrimRight(t.text, "\r\n")), "\n")
	return strings.ToValidUTF8(strings.Join(lines[max(len(lines)-tailLines, 0):], "\n"), "?")
}

// unfinished reports whether the last line has no end.
func (t *tail) unfinished() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.text) > 0 && t.text[len(t.text)-1] != '\n'
}
