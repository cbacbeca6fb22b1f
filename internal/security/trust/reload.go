package trust

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// settleTime is how long changed files must stay as they are. A file that is being written may parse.
const settleTime = 20 * time.Millisecond

// reloader holds what some files last parsed to. It compares their contents, because Kubernetes swaps a
// symbolic link above them, which changes neither their names nor, reliably, their times.
type reloader[T any] struct {
	paths   []string
	parse   func([]file) (T, error)
	current atomic.Pointer[T]

	mu   sync.Mutex
	seen []file
	err  error // of seen
}

func newReloader[T any](parse func([]file) (T, error), paths ...string) (*reloader[T], error) {
	r := &reloader[T]{paths: paths, parse: parse}
	_, err := r.adopt(r.readAll())
	return r, err
}

func (r *reloader[T]) readAll() []file {
	files := make([]file, len(r.paths))
	for i, path := range r.paths {
		files[i] = read(path)
	}
	return files
}

func (r *reloader[T]) adopt(files []file) (adopted bool, err error) {
	parsed, err := r.parse(files)
	if r.seen, r.err = files, err; err == nil {
		r.current.Store(&parsed)
	}
	return err == nil, err
}

// reload reports whether there is a new value, or else why changed files were passed over. Those are
// tried again each time, since a certificate may become valid.
func (r *reloader[T]) reload() (adopted bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	files := r.readAll()
	if slices.EqualFunc(files, r.seen, file.equal) {
		if r.err == nil {
			return false, nil
		}
	} else if time.Sleep(settleTime); !slices.EqualFunc(files, r.readAll(), file.equal) {
		return false, r.err
	}
	return r.adopt(files)
}

// fresh returns the value of the files as they are now, or else the last good one.
func (r *reloader[T]) fresh() T {
	_, _ = r.reload()
	return *r.current.Load()
}

// FollowGossipKeys reads a file of gossip keys, and returns a function that gives the latest good ones.
func FollowGossipKeys(path string) (func() [][]byte, error) {
	r, err := newReloader(func(files []file) ([][]byte, error) { return files[0].gossipKeys() }, path)
	return r.fresh, err
}
