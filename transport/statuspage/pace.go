package statuspage

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// freshness is how long a result serves further viewers.
	freshness = time.Second
	// maxShared bounds the results that are fresh or in the making.
	maxShared = 256
	// After a page, the node rests so many times as long as that took. So pages take a fifth of its time
	// at most, however many are open, and come more slowly from a leader that is busy.
	restFactor  = 4
	longestRest = 3 * time.Second
	// longestQueue bounds the wait for a turn, since the page's viewers may have gone.
	longestQueue = 15 * time.Second
)

var errBusy = errors.New("too many different pages are being asked for; try again")

// shared makes a result once for all who ask for its key at about the same time.
type shared[T any] struct {
	mu      sync.Mutex
	results map[string]*result[T]
}

type result[T any] struct {
	done  chan struct{}
	value T
	err   error
}

// get gives produce the values of the first asker's context, but goes on if that one leaves.
func (s *shared[T]) get(ctx context.Context, key string, produce func(context.Context) (T, error)) (none T, err error) {
	s.mu.Lock()
	r := s.results[key]
	if r == nil && len(s.results) < maxShared {
		if s.results == nil {
			s.results = map[string]*result[T]{}
		}
		r = &result[T]{done: make(chan struct{})}
		s.results[key] = r
		go func() {
			r.value, r.err = produce(context.WithoutCancel(ctx))
			close(r.done)
			time.AfterFunc(freshness, func() { s.forget(key) })
		}()
	}
	s.mu.Unlock()
	if r == nil {
		return none, errBusy
	}
	select {
	case <-r.done:
		return r.value, r.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func (s *shared[T]) forget(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.results, key)
}

// turns lets one page be made at a time, in the order of asking, with a rest after each.
type turns chan struct{}

func newTurns() turns { return make(turns, 1) }

func (t turns) take() (finish func(), err error) {
	select {
	case t <- struct{}{}:
	case <-time.After(longestQueue):
		return nil, errBusy
	}
	start := time.Now()
	return func() { time.AfterFunc(min(restFactor*time.Since(start), longestRest), func() { <-t }) }, nil
}
