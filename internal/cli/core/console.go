package core

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
	"golang.org/x/text/width"

	"github.com/dfnode/dfnode/internal/wait"
)

const (
	eraseLine = "\r\x1b[K"
	// liveInterval is the delay before a live line appears, and the least time between its updates.
	liveInterval = 200 * time.Millisecond
)

// Console is standard error. On a terminal it also holds a live line, which gives way to any other
// output. It is safe for concurrent use.
type Console struct {
	Stderr   io.Writer
	terminal *os.File // nil unless stderr is a terminal

	mu      sync.Mutex
	showing bool
	closed  bool
	flush   func(hurry <-chan struct{})
}

func newConsole(stderr io.Writer) *Console {
	c := &Console{Stderr: stderr}
	if IsTerminal(stderr) && os.Getenv("TERM") != "dumb" {
		c.terminal, _ = stderr.(*os.File)
	}
	return c
}

// IsTerminal takes a reader or a writer.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (c *Console) Write(text []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return len(text), nil
	}
	c.erase()
	return c.Stderr.Write(text)
}

// Buffer sends all further text through a writer that does not block. The binary calls flush as it exits.
func (c *Console) Buffer(through io.Writer, flush func(hurry <-chan struct{})) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Stderr, c.flush = through, flush
}

// close writes the last words; whatever a straggling goroutine logs afterwards is dropped.
func (c *Console) close(ctx context.Context, last string) {
	c.mu.Lock()
	c.erase()
	c.closed = true
	if last != "" {
		fmt.Fprint(c.Stderr, last)
	}
	c.mu.Unlock()
	if ctx.Err() != nil { // a second signal kills
		ctx = context.Background()
	}
	if c.flush != nil {
		c.flush(ctx.Done())
	}
}

func (c *Console) erase() {
	if c.showing {
		c.showing = false
		fmt.Fprint(c.Stderr, eraseLine)
	}
}

// beside wraps standard output, which may be the same terminal.
func (c *Console) beside(stdout io.Writer) io.Writer {
	if !IsTerminal(stdout) {
		return stdout
	}
	return WriterFunc(func(text []byte) (int, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.erase()
		return stdout.Write(text)
	})
}

// WriterFunc makes a function an io.Writer.
type WriterFunc func([]byte) (int, error)

func (f WriterFunc) Write(text []byte) (int, error) { return f(text) }

// Live keeps a line up to date while a command lasts, until stop is called. Feed runs only on a
// terminal, and only once the command has taken a while. Its show pauses, and reports whether to go on.
func (c *Console) Live(ctx context.Context, feed func(ctx context.Context, show func(line string) bool)) (stop func()) {
	if c.terminal == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var feeding sync.WaitGroup
	feeding.Go(func() {
		if wait.For(ctx, liveInterval) {
			feed(ctx, func(line string) bool {
				c.draw(line)
				return wait.For(ctx, liveInterval)
			})
		}
	})
	return func() {
		cancel()
		feeding.Wait()
		c.mu.Lock()
		defer c.mu.Unlock()
		c.erase()
	}
}

func (c *Console) draw(line string) {
	columns, _, err := term.GetSize(int(c.terminal.Fd()))
	if err != nil || columns == 0 {
		columns = 80
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		c.showing = true
		fmt.Fprint(c.Stderr, eraseLine+Clip(Printable(line), columns-1))
	}
}

// Clip keeps a line from wrapping, after which it could not be erased.
func Clip(line string, columns int) string {
	for i, r := range line {
		columns--
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			columns--
		}
		if columns < 0 {
			return line[:i]
		}
	}
	return line
}

// Logger writes a client command's warnings.
func (a *App) Logger() *slog.Logger {
	if a.Out.JSON {
		return slog.New(slog.NewJSONHandler(a.Console, nil))
	}
	return slog.New(slog.NewTextHandler(a.Console, &slog.HandlerOptions{ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return attr
	}}))
}
