package tcpstore

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/dfnode/dfnode/client"
)

const (
	// neverEnough is a number of parties that no job has gateways for.
	neverEnough = 1_000_000
	// maxGateways is how many a sync point can name.
	maxGateways = 10_000
	idLength    = 12
	retryPause  = 5 * time.Millisecond
)

// run is one use of the keys under a prefix. It lasts while a client that has touched them is connected
// to any gateway of the job, and the first client of the next run finds them deleted.
//
// A gateway with such clients waits at a sync point that is never released, since the cluster drops
// that wait by itself if the gateway dies. A key lists the gateways that have joined the present run.
type run struct {
	prefix   string
	store    *client.Store
	presence *client.SyncPoint
	listKey  string

	lock    *semaphore.Weighted
	clients int
	depart  func()
}

// newRuns covers the keys that PyTorch names alike in every run: those of init_process_group, and those
// of torchrun's agents.
func newRuns(c *client.Client, job string) (runs []*run) {
	for name, prefix := range map[string]string{"workers": "/default_pg/", "agents": "/torch.rendezvous."} {
		name = "dfnode-gateway/" + name
		// A sync point of the job would be closed once tasks under that name had ended it.
		presence := c.SyncPoint(fmt.Sprintf("%s/%.40s/%.8x", name, job, sha256.Sum256([]byte(job))))
		runs = append(runs, &run{prefix: prefix, store: c.Job(job).Store(0), presence: presence, listKey: name, lock: semaphore.NewWeighted(1)})
	}
	return runs
}

func (c *connection) joinRuns(keys []string) error {
	for _, r := range c.runs {
		if !c.joined[r] && slices.ContainsFunc(keys, func(key string) bool { return strings.HasPrefix(key, r.prefix) }) {
			if err := r.join(c.ctx); err != nil {
				return fmt.Errorf("cannot tell whether a new run begins: %w", err)
			}
			c.joined[r] = true
		}
	}
	return nil
}

func (r *run) join(ctx context.Context) error {
	if err := r.lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.lock.Release(1)
	if r.clients == 0 {
		if err := r.arrive(ctx); err != nil {
			return err
		}
	}
	r.clients++
	return nil
}

func (r *run) leave() {
	_ = r.lock.Acquire(context.Background(), 1) // cannot fail
	defer r.lock.Release(1)
	if r.clients--; r.clients == 0 {
		r.depart()
	}
}

func (r *run) arrive(ctx context.Context) error {
	id := rand.Text()[:idLength]
	present, withdraw := context.WithCancelCause(context.WithoutCancel(ctx))
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		_, err := r.presence.Arrive(present, id, client.WithParties(neverEnough))
		withdraw(err)
	}()
	r.depart = func() {
		withdraw(nil)
		<-gone
	}
	for {
		listed, err := r.enlist(ctx, id)
		if listed {
			return nil
		}
		if err = errors.Join(err, context.Cause(present)); err != nil {
			r.depart()
			return err
		}
		time.Sleep(retryPause)
	}
}

// enlist joins the present run, or begins the next if none of its gateways is left. It must be tried
// again if the arrival does not show yet, or another gateway has just begun the run.
func (r *run) enlist(ctx context.Context, id string) (bool, error) {
	// Appending nothing makes the key exist.
	results, err := r.store.Update(ctx,
		client.StoreOperation{Action: client.OpAppend, Key: r.listKey}, client.StoreOperation{Action: client.OpGet, Key: r.listKey})
	if err != nil {
		return false, err
	}
	list := results[1].Value
	info, err := r.presence.Info(ctx, maxGateways)
	if errors.Is(err, client.ErrNotFound) || err == nil && !slices.Contains(info.Waiting, id) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	ops := []client.StoreOperation{{Action: client.OpAppend, Key: r.listKey, Value: []byte(id + " ")}}
	if !slices.ContainsFunc(info.Waiting, func(other string) bool { return bytes.Contains(list, []byte(other)) }) {
		ops = append([]client.StoreOperation{
			{Action: client.OpExpect, Key: r.listKey, Expected: list},
			{Action: client.OpDeletePrefix, Key: storeKey(r.prefix)},
			{Action: client.OpDeletePrefix, Key: releasePrefix + storeKey(r.prefix)},
			{Action: client.OpDelete, Key: r.listKey},
		}, ops...)
	}
	if _, err = r.store.Update(ctx, ops...); errors.Is(err, client.ErrConflict) {
		return false, nil
	}
	return err == nil, err
}
