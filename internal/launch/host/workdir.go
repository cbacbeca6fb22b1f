package host

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/dfnode/dfnode/internal/wait"
)

const (
	restoreInterval = time.Second
	touchInterval   = time.Hour
)

// Workdir is a private temporary folder that outlasts the cleaners of /tmp: its files are kept young, and
// it is made again if it goes.
type Workdir struct {
	path    string
	stop    context.CancelFunc
	keeping sync.WaitGroup
}

// NewWorkdir makes one. Remove it when done.
func NewWorkdir() (*Workdir, error) {
	path, err := os.MkdirTemp("", "dfnode-run-")
	if err != nil {
		return nil, fmt.Errorf("making a temporary folder: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	w := &Workdir{path: path, stop: stop}
	w.keeping.Go(func() {
		for touched := time.Now(); wait.For(ctx, restoreInterval); {
			if w.Restore() == nil && time.Since(touched) > touchInterval {
				touched = time.Now()
				_ = filepath.WalkDir(path, func(name string, _ fs.DirEntry, _ error) error { return os.Chtimes(name, touched, touched) })
			}
		}
	})
	return w, nil
}

// Path returns that of a file in the folder.
func (w *Workdir) Path(name string) string { return filepath.Join(w.path, name) }

// Restore makes the folder again if need be. It fails if another user has taken its name.
func (w *Workdir) Restore() error {
	if err := os.MkdirAll(w.path, 0o700); err != nil {
		return err
	}
	info, err := os.Lstat(w.path)
	if err == nil && (!info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid()) {
		return fmt.Errorf("%s is no longer this user's", w.path)
	}
	return err
}

// Remove deletes the folder for good.
func (w *Workdir) Remove() {
	w.stop()
	w.keeping.Wait()
	_ = os.RemoveAll(w.path)
}
