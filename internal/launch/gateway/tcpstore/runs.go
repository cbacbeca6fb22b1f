package tcpstore

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/wait"
)

const (
	idLength   = 12
	retryPause = 5 * time.Millisecond
	// lookInterval is the time between a gateway's checks that its run goes on, and its attempts to be present again.
	lookInterval = time.Second
)

var errOvertaken = errors.New("a new run began while this gateway was cut off from the cluster, and deleted the keys of the client's run")

// run is one use of the keys under a prefix. It lasts while one of its clients is connected
// to any gateway of the job, and the first client of the next run finds them deleted.
//
// A gateway with such clients holds a key, which ends if the gateway dies. Another key lists the gateways
// that have joined the present run, and a third names the one that began it.
type run struct {
	prefix            string
	store             *client.Store
	listKey, firstKey string
	// presentPrefix starts the key that each gateway holds.
	presentPrefix string
	hold          func(ctx context.Context, key string, value []byte) error

	lock *semaphore.Weighted
	stay *stay // the latest, or nil
}

// stay is a gateway's part in one run.
type stay struct {
	id      string
	clients int // guarded by the run's lock
	listed  atomic.Bool
	ctx     context.Context
	end     context.CancelCauseFunc
	tasks   sync.WaitGroup
}

func (s *stay) depart() {
	s.end(nil)
	s.tasks.Wait()
}

func newRun(store *client.Store, name, prefix string) *run {
	name = "dfnode-gateway/" + name
	return &run{
		prefix: prefix, store: store, listKey: name, firstKey: name + "/first", presentPrefix: name + "/present/",
		hold: store.Hold, lock: semaphore.NewWeighted(1),
	}
}

// joinRuns comes before each request. A client is a worker from its greeting on, unless the first key that it
// touches is an agent's.
func (c *connection) joinRuns(keys []string) error {
	if c.workers == nil {
		return nil
	}
	if slices.ContainsFunc(keys, isAgentKey) {
		if leave := c.joined[c.workers]; leave != nil && !c.worked {
			leave()
			delete(c.joined, c.workers)
		}
		if err := c.joinRun(c.agents); err != nil {
			return err
		}
	}
	c.worked = c.worked || slices.ContainsFunc(keys, func(key string) bool { return !isAgentKey(key) })
	if c.worked || c.joined[c.agents] == nil {
		return c.joinRun(c.workers)
	}
	return nil
}

func (c *connection) joinRun(r *run) error {
	if c.joined[r] != nil {
		return nil
	}
	s, err := r.join(c.ctx)
	if err != nil {
		return fmt.Errorf("cannot tell whether a new run begins: %w", err)
	}
	stop := context.AfterFunc(s.ctx, func() { c.hangUp(context.Cause(s.ctx)) })
	c.joined[r] = func() {
		stop()
		r.leave(s)
	}
	return nil
}

func (r *run) join(ctx context.Context) (_ *stay, err error) {
	if err := r.lock.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer r.lock.Release(1)
	if r.stay == nil || r.stay.ctx.Err() != nil {
		if r.stay, err = r.arrive(ctx); err != nil {
			return nil, err
		}
	}
	r.stay.clients++
	return r.stay, nil
}

func (r *run) leave(s *stay) {
	_ = r.lock.Acquire(context.Background(), 1) // cannot fail
	defer r.lock.Release(1)
	if s.clients--; s.clients == 0 {
		s.depart()
	}
}

func (r *run) arrive(ctx context.Context) (*stay, error) {
	s := &stay{id: rand.Text()[:idLength]}
	s.ctx, s.end = context.WithCancelCause(context.WithoutCancel(ctx))
	s.tasks.Go(func() { r.bePresent(s) })
	for {
		first, err := r.enlist(ctx, s.id)
		if err = errors.Join(err, context.Cause(s.ctx)); err != nil {
			s.depart()
			return nil, err
		}
		if first != nil {
			s.listed.Store(true)
			s.tasks.Go(func() { r.watch(s, first) })
			return s, nil
		}
		time.Sleep(retryPause)
	}
}

// bePresent gives up only before the run is joined. After that, clients depend on it.
func (r *run) bePresent(s *stay) {
	for again := true; again; again = wait.For(s.ctx, lookInterval) {
		if err := r.hold(s.ctx, r.presentPrefix+s.id, nil); !s.listed.Load() {
			s.end(err)
		}
	}
}

// watch ends a stay once another run has begun. A key that is missing shows no such thing, since the
// store of a job that has ended expires.
func (r *run) watch(s *stay, first []byte) {
	for wait.For(s.ctx, lookInterval) {
		if entries, err := r.store.Read(s.ctx, []string{r.firstKey}); err == nil && entries[0].Found && !bytes.Equal(entries[0].Value, first) {
			s.end(errOvertaken)
		}
	}
}

// enlist joins the present run, or begins the next if none of its gateways is left, and returns who began
// it. With nil it must be tried again: its own key does not show yet, or another gateway has just begun the run.
func (r *run) enlist(ctx context.Context, id string) (first []byte, err error) {
	type op = client.StoreOperation
	// Appending nothing makes the key exist.
	results, err := r.store.Update(ctx, op{Action: client.OpAppend, Key: r.listKey}, op{Action: client.OpGet, Key: r.listKey})
	if err != nil {
		return nil, err
	}
	list := results[1].Value
	var present []string
	for entry, err := range r.store.List(ctx, r.presentPrefix) {
		if err != nil {
			return nil, err
		}
		present = append(present, strings.TrimPrefix(entry.Key, r.presentPrefix))
	}
	if !slices.Contains(present, id) {
		return nil, nil
	}
	var ops []op
	if !slices.ContainsFunc(present, func(other string) bool { return bytes.Contains(list, []byte(other)) }) {
		ops = []op{
			{Action: client.OpExpect, Key: r.listKey, Expected: list},
			{Action: client.OpDeletePrefix, Key: r.prefix},
			{Action: client.OpClearQueues, Key: r.prefix},
			{Action: client.OpDeletePrefix, Key: releasePrefix + r.prefix},
			{Action: client.OpDelete, Key: r.listKey},
			{Action: client.OpDelete, Key: r.firstKey},
		}
	}
	ops = append(ops, op{Action: client.OpAppend, Key: r.listKey, Value: []byte(id + " ")}, op{Action: client.OpCompareAndSet, Key: r.firstKey, Value: []byte(id)})
	if results, err = r.store.Update(ctx, ops...); errors.Is(err, client.ErrConflict) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return results[len(ops)-1].Value, nil
}
