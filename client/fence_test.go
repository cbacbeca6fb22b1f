package client_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
	"github.com/dfnode/dfnode/tensor"
)

func TestWritesToTheJobOfTheEnvironmentAreFenced(t *testing.T) {
	f := newJobFixture(t, testcluster.Start(t, 1))
	f.join(1, "a")
	first := f.formed(0, "a")
	t.Setenv("DFNODE_JOB", f.Name())
	t.Setenv("DFNODE_GENERATION", fmt.Sprint(first))
	c := f.nodes.Client(t)
	job := c.Job(f.Name())
	store := job.Store(0)
	arrive := func(job *client.Job) error {
		return second(job.SyncPoint(0, "p").Arrive(f.ctx, "a", client.WithParties(1)))
	}
	f.ok(errors.Join(store.Set(f.ctx, "checkpoint", []byte("old")), arrive(job)))

	f.join(1, "a")
	f.formed(first, "a")
	f.ok(f.Store(0).Set(f.ctx, "checkpoint", []byte("new")))
	for name, err := range map[string]error{
		"set":      store.Set(f.ctx, "checkpoint", nil),
		"job-wide": store.JobWide().Set(f.ctx, "checkpoint", nil),
		"delete":   second(store.Delete(f.ctx, "checkpoint")),
		"pop":      second(store.StartUpdate(f.ctx, client.StoreOperation{Action: client.OpPop, Key: "q"})()),
		"send":     store.Rendezvous().Send(f.ctx, "k", tensor.Scalar(true)),
		"receive":  second(store.Rendezvous().Receive(f.ctx, "k")),
		"reset":    store.Rendezvous().Reset(f.ctx, ""),
		"arrive":   arrive(job),
		"evict":    job.Evict(f.ctx, "a", ""),
		"abort":    job.Abort(f.ctx, ""),
		"remove":   job.Delete(f.ctx, client.DeleteJobOptions{Force: true}),
	} {
		if !errors.Is(err, client.ErrStaleGeneration) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	value, err := store.Get(f.ctx, "checkpoint")
	f.same([]any{string(value), err}, "[new <nil>]")
	f.ok(errors.Join(c.Job("other").Store(0).Set(f.ctx, "k", nil), arrive(c.Job("other"))))

	free, err := client.New(f.nodes.Endpoints(), client.Unfenced())
	f.ok(err)
	defer free.Close()
	f.ok(errors.Join(free.Job(f.Name()).Store(0).Set(f.ctx, "checkpoint", nil), free.Job(f.Name()).Abort(f.ctx, "")))

	t.Setenv("DFNODE_GENERATION", "first")
	f.is(second(client.New(f.nodes.Endpoints())), client.ErrInvalid, "DFNODE_GENERATION")
}
