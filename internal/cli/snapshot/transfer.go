package snapshot

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

const (
	// slowestLoad is the bytes a second at which the nodes may load a backup once they have all of it.
	slowestLoad = 4 << 20
)

// transfer holds the cluster to the limit of one call between two steps of a backup, however large that
// is. Time spent on the file or pipe does not count.
type transfer struct {
	ctx              context.Context
	cancel           context.CancelCauseFunc
	limit            time.Duration
	timeout, warning *time.Timer
	bytes            int64
}

func beginTransfer(ctx context.Context, a *core.App, s *core.Session) *transfer {
	ctx, cancel := context.WithCancelCause(ctx)
	t := &transfer{ctx: core.TimedOutByCause{Context: ctx}, cancel: cancel, limit: cmp.Or(s.CallLimit, core.Forever/2)}
	t.timeout = time.AfterFunc(t.limit, func() { cancel(context.DeadlineExceeded) })
	t.warning = core.WarnIfWaiting(a)
	return t
}

// step reads or writes the file.
func (t *transfer) step(move func([]byte) (int, error), data []byte) (int, error) {
	t.timeout.Stop()
	t.warning.Stop()
	n, err := move(data)
	t.bytes += int64(n)
	allowance := time.Duration(0)
	if errors.Is(err, io.EOF) {
		allowance = time.Duration(t.bytes/slowestLoad) * time.Second
	}
	t.timeout.Reset(t.limit + allowance)
	t.warning.Reset(core.WarnOfSilence + allowance)
	return n, err
}

func (t *transfer) end() {
	t.timeout.Stop()
	t.warning.Stop()
	t.cancel(nil)
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(data []byte) (int, error) { return f(data) }

// writeWhole leaves at path what was there before, or else all that write wrote, for its owner alone to
// read. A device or a named pipe is written to as it is.
func writeWhole(path string, write func(io.Writer) error) error {
	if stat, err := os.Stat(path); err == nil && !stat.Mode().IsRegular() {
		device, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return fault.Invalid.Errorf("%v", err)
		}
		return errors.Join(write(device), device.Close())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return fault.Invalid.Errorf("%v", err)
	}
	defer dir.Close()
	partial, err := os.CreateTemp(dir.Name(), ".dfnode-*.partial")
	if err != nil {
		return fault.Invalid.Errorf("%v", err)
	}
	if err = write(partial); err == nil {
		err = partial.Sync()
	}
	if err = cmp.Or(err, partial.Close()); err == nil {
		err = os.Rename(partial.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(partial.Name()))
	}
	return dir.Sync()
}
