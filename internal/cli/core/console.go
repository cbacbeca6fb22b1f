package cli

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

// console is standard error. On a terminal it also holds a live line, which gives way to any other
// output. It is safe for concurrent use.
type console struct {
	stderr   io.Writer
	terminal *os.File // nil unless stderr is a terminal

	mu      sync.Mutex
	showing bool
	closed  bool
}

func newConsole(stderr io.Writer) *console {
	c := &console{stderr: stderr}
	if isTerminal(stderr) && os.Getenv("TERM") != "dumb" {
		c.terminal, _ = stderr.(*os.File)
	}
	return c
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (c *console) Write(text []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return len(text), nil
	}
	c.erase()
	return c.stderr.Write(text)
}

// close writes the last words; whatever a straggling goroutine logs afterwards is dropped.
func (c *console) close(last string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erase()
	c.closed = true
	if last != "" {
		fmt.Fprint(c.stderr, last)
	}
}

func (c *console) erase() {
	if c.showing {
		c.showing = false
		fmt.Fprint(c.stderr, eraseLine)
	}
}

// beside wraps standard output, which may be the same terminal.
func (c *console) beside(stdout io.Writer) io.Writer {
	if !isTerminal(stdout) {
		return stdout
	}
	return writerFunc(func(text []byte) (int, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.erase()
		return stdout.Write(text)
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(text []byte) (int, error) { return f(text) }

// live keeps a line up to date while a command lasts, until stop is called. Feed runs only on a
// terminal, and only once the command has taken a while. Its show pauses, and reports whether to go on.
func (c *console) live(ctx context.Context, feed func(ctx context.Context, show func(line string) bool)) (stop func()) {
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

func (c *console) draw(line string) {
	columns, _, err := term.GetSize(int(c.terminal.Fd()))
	if err != nil || columns == 0 {
		columns = 80
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		c.showing = true
		fmt.Fprint(c.stderr, eraseLine+clip(printable(line), columns-1))
	}
}

// clip keeps a line from wrapping, after which it could not be erased.
func clip(line string, columns int) string {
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

// logger writes a client command's warnings.
func (a *app) logger() *slog.Logger {
	if a.out.json {
		return slog.New(slog.NewJSONHandler(a.console, nil))
	}
	return slog.New(slog.NewTextHandler(a.console, &slog.HandlerOptions{ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return attr
	}}))
}
