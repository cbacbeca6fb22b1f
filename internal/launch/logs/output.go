package logs

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
)

// Source names a process: the start of its task, counted from 0, and its place there.
type Source struct {
	Attempt, Index int
	Role           string
}

// Output is where one process writes.
type Output struct {
	Stdout, Stderr io.Writer
	Tail           Tail
	// Hurry stops the waiting for slow readers, once the process has exited.
	Hurry func()

	router     *Router
	dir        string
	hurry      chan struct{}
	closers    []func()
	rankPrefix atomic.Pointer[string]
}

// Open returns the streams of a process. Close them once it is gone.
func (r *Router) Open(from Source) *Output {
	o := &Output{router: r, hurry: make(chan struct{})}
	o.rankPrefix.Store(new("[no rank] "))
	if r.runDir != "" {
		o.dir = filepath.Join(r.runDir, fmt.Sprint("attempt_", from.Attempt), strconv.Itoa(from.Index))
	}
	o.Hurry = sync.OnceFunc(func() { close(o.hurry) })
	o.Stdout = o.stream(from, Stdout, "stdout.log", r.stdout)
	o.Stderr = o.stream(from, Stderr, "stderr.log", r.stderr)
	return o
}

func (o *Output) stream(from Source, stream Streams, name string, console *Sink) io.Writer {
	r := o.router
	teed, redirected := r.Tee.of(from.Index)&stream != 0, r.Redirects.of(from.Index)&stream != 0
	var to []io.Writer
	if stream == Stderr {
		to = append(to, &o.Tail)
	}
	if teed || redirected || o.dir != "" && !r.Tee.any() && !r.Redirects.any() {
		to = append(to, pacedWriter{o.file(name), o.hurry})
	}
	lines := &prefixer{to: pacedWriter{console, o.hurry}, prefix: func() string { return fmt.Sprintf("[%s%d]:", from.Role, from.Index) }}
	if r.Prefix {
		lines.prefix = func() string { return *o.rankPrefix.Load() }
	}
	switch {
	case redirected && !teed:
	case r.Prefix || teed:
		to, o.closers = append(to, lines), append(o.closers, lines.flush)
	case stream == Stdout && len(to) == 0 && r.terminal != nil:
		return r.terminal // so that the command knows it for one
	default:
		to, o.closers = append(to, lines.to), append(o.closers, func() {
			if stream == Stderr && o.Tail.unfinished() { // or it would swallow the launcher's next line
				fmt.Fprintln(console)
			}
		})
	}
	return pipeCopier{io.MultiWriter(to...)}
}

// SetRank is for the prefix, which a process may outlast.
func (o *Output) SetRank(rank int) { o.rankPrefix.Store(new(fmt.Sprintf("[rank %d] ", rank))) }

// Keep saves a file beside the logs, if there are any.
func (o *Output) Keep(name string, content []byte) {
	if o.dir != "" {
		_, _ = o.file(name).Write(content)
	}
}

func (o *Output) file(name string) *Sink {
	path := filepath.Join(o.dir, name)
	file := &lazyFile{path: path}
	sink := o.router.sink(path, file)
	o.closers = append(o.closers, func() {
		o.router.closing.Go(func() {
			sink.Flush(o.router.hurry)
			file.close()
		})
	})
	return sink
}

// Close ends the last lines. It does not wait for them to be read.
func (o *Output) Close() {
	o.Hurry()
	for _, closer := range o.closers {
		closer()
	}
}

type pacedWriter struct {
	sink  *Sink
	hurry <-chan struct{}
}

func (w pacedWriter) Write(text []byte) (int, error) {
	w.sink.paced(text, w.hurry)
	return len(text), nil
}

type pipeCopier struct{ io.Writer }

func (c pipeCopier) ReadFrom(pipe io.Reader) (int64, error) {
	return io.CopyBuffer(c.Writer, struct{ io.Reader }{pipe}, make([]byte, pipeBytes))
}

// lazyFile is made by its first write, so that only its sink waits for the disk.
type lazyFile struct {
	path string
	file atomic.Pointer[os.File]
}

func (f *lazyFile) Write(text []byte) (int, error) {
	if f.file.Load() == nil {
		if err := os.MkdirAll(filepath.Dir(f.path), 0o777); err != nil {
			return 0, err
		}
		file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
		if err != nil {
			return 0, err
		}
		f.file.Store(file)
	}
	return f.file.Load().Write(text)
}

func (f *lazyFile) close() { _ = f.file.Load().Close() } // which a nil file refuses

// pipeBytes is what a pipe holds. Reading that much at once splits no write of the process.
const pipeBytes = 64 << 10
