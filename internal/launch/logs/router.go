package logs

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// Options say where output goes.
type Options struct {
	// Prefix puts the rank before each line.
	Prefix bool
	// Dir gets the streams in Tee, which the console gets too, and those in Redirects, which it does not.
	// Without either it gets a copy of all.
	Dir            string
	Tee, Redirects Choice
}

// Router carries the output of a launcher and its processes.
type Router struct {
	Options
	// Logger hears of destinations that fail. Set it before the first process starts.
	Logger         *slog.Logger
	stdout, stderr *Sink
	terminal       *os.File // standard output, if it is one
	runDir         string
	closing        sync.WaitGroup
	hurry          chan struct{}
}

// NewRouter takes over the launcher's streams.
func NewRouter(options Options, stdout, stderr io.Writer) *Router {
	r := &Router{Options: options, stderr: NewSink(stderr, func(error) {}), hurry: make(chan struct{})}
	if r.stdout = r.stderr; !sameFile(stdout, stderr) {
		r.stdout = r.sink("standard output", stdout)
	}
	if file, is := stdout.(*os.File); is && term.IsTerminal(int(file.Fd())) {
		r.terminal = file
	}
	return r
}

func sameFile(a, b io.Writer) bool {
	stat := func(w io.Writer) os.FileInfo {
		file, _ := w.(*os.File)
		info, _ := file.Stat() // nil for what is no file
		return info
	}
	return os.SameFile(stat(a), stat(b))
}

func (r *Router) sink(name string, to io.Writer) *Sink {
	return NewSink(to, func(err error) { r.Logger.Warn("output is being dropped", "to", name, "cause", err) })
}

// Stderr is for the launcher's own lines.
func (r *Router) Stderr() io.Writer { return r.stderr }

// MakeDir makes the folder for the files of a job, if any are wanted.
func (r *Router) MakeDir(job string) (err error) {
	if r.Dir == "" && !r.Tee.any() && !r.Redirects.any() {
		return nil
	}
	parent := cmp.Or(r.Dir, os.TempDir())
	if err = os.MkdirAll(parent, 0o777); err == nil {
		r.runDir, err = os.MkdirTemp(parent, fmt.Sprintf("%.50s_*", strings.ReplaceAll(job, "/", "_")))
	}
	if err != nil {
		return fault.Invalid.Errorf("--log-dir cannot be written: %v", err)
	}
	r.Logger.Info("writing logs", "folder", r.runDir)
	return nil
}

// Flush waits for the readers that are not stuck, or until hurry is closed.
func (r *Router) Flush(hurry <-chan struct{}) {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		r.closing.Wait()
	}()
	select {
	case <-closed:
	case <-hurry:
		close(r.hurry)
	}
	r.stdout.Flush(hurry)
	r.stderr.Flush(hurry)
}
