package measure

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/tensor"
)

// DFNode is a dfnode cluster as a [Target], through the public client.
type DFNode struct {
	// Name is that of the job and the barrier that the workloads make, and that Clear deletes.
	Name string
	// NewClient returns the client of that number.
	NewClient func(number int) (*client.Client, error)
}

// Connect implements [Target].
func (d DFNode) Connect(_ context.Context, number int) (Client, error) {
	c, err := d.NewClient(number)
	if err != nil {
		return nil, err
	}
	return &dfnodeClient{Client: c, name: d.Name, store: c.Job(d.Name).Store(0)}, nil
}

// Clear implements [Target].
func (d DFNode) Clear(ctx context.Context) error {
	c, err := d.NewClient(0)
	if err != nil {
		return err
	}
	defer c.Close()
	for _, err := range []error{c.Job(d.Name).Delete(ctx, client.DeleteJobOptions{}), c.Barrier(d.Name).Delete(ctx)} {
		if err != nil && !errors.Is(err, client.ErrNotFound) {
			return fmt.Errorf("a job or barrier named %q may be left: %w", d.Name, err)
		}
	}
	return nil
}

type dfnodeClient struct {
	*client.Client
	store *client.Store
	name  string
}

func (c *dfnodeClient) Set(ctx context.Context, key string, value []byte) error {
	return c.store.Set(ctx, key, value)
}

func (c *dfnodeClient) Get(ctx context.Context, key string) ([]byte, error) {
	return c.store.Get(ctx, key)
}

func (c *dfnodeClient) Scan(ctx context.Context, visit func(string, []byte) error) error {
	for entry, err := range c.store.List(ctx, "") {
		if err == nil {
			err = visit(entry.Key, entry.Value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *dfnodeClient) Party(_ context.Context, number, parties int) (Party, error) {
	point, id, size := c.Job(c.name).SyncPoint(0, "round"), strconv.Itoa(number), client.WithParties(parties)
	return func(ctx context.Context) (uint64, error) { return point.Arrive(ctx, id, size) }, nil
}

const float32Bytes = 4

// Joiner gives every worker the same barrier.
func (c *dfnodeClient) Joiner(ctx context.Context, _ int) (Joiner, error) {
	spec := tensor.Spec{DType: tensor.Float32, Shape: tensor.Shape{ValueBytes / float32Bytes}}
	barrier, err := c.CreateBarrier(ctx, c.name, []tensor.Spec{spec, spec})
	return dfnodeJoiner{barrier}, err
}

type dfnodeJoiner struct{ barrier *client.Barrier }

func (j dfnodeJoiner) Insert(ctx context.Context, component int, keys []string, values []byte) error {
	stacked, err := tensor.New(tensor.Float32, tensor.Shape{len(keys), ValueBytes / float32Bytes}, values)
	if err != nil {
		return err
	}
	rows, err := stacked.Unstack()
	if err != nil {
		return err
	}
	return j.barrier.Insert(ctx, component, keys, rows)
}

func (j dfnodeJoiner) Take(ctx context.Context) ([]Tuple, error) {
	batch, err := j.barrier.Take(ctx, BatchSize)
	tuples := make([]Tuple, len(batch.Tuples))
	for i, tuple := range batch.Tuples {
		if len(tuple.Values) != Components {
			return nil, wrong("key %q came with %d components", tuple.Key, len(tuple.Values))
		}
		tuples[i] = Tuple{tuple.Key, [Components][]byte{tuple.Values[0].Bytes(), tuple.Values[1].Bytes()}}
	}
	return tuples, err
}
