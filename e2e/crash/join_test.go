//go:build unix

package crash

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/testing/scratch"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
	"github.com/dfnode/dfnode/tensor"
)

const floats = 64

// join is a workload: producers insert both components of numbered keys, and consumers check each
// tuple off. No call may fail, whatever happens to the nodes.
type join struct {
	t       testing.TB
	batch   int
	barrier *client.Barrier

	produced, taken      atomic.Int64
	limit                atomic.Int64 // no batch starts at or above this key
	producers, consumers errgroup.Group

	mu   sync.Mutex
	seen []bool
}

type joinShape struct {
	clients              int // pairs of a producing and a consuming one
	producers, consumers int // goroutines on each
	batch                int
	limit                int64
	pause                time.Duration // between a producer's batches
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startJoin(t testing.TB, nodes *scratch.Cluster, shape joinShape) *join {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	t.Cleanup(cancel)
	spec := tensor.Spec{DType: tensor.Float32, Shape: tensor.Shape{floats}}
	barrier, err := nodes.Client(t).CreateBarrier(ctx, "join", []tensor.Spec{spec, spec}, client.WithCapacity(64*shape.batch))
	check(t, err)
	j := &join{t: t, batch: shape.batch, barrier: barrier}
	j.limit.Store(shape.limit)
	var next atomic.Int64
	for range shape.clients {
		producer, consumer := nodes.Client(t).Barrier("join"), nodes.Client(t).Barrier("join")
		for range shape.producers {
			j.producers.Go(func() error { return j.produce(ctx, producer, &next, shape.pause) })
		}
		for range shape.consumers {
			j.consumers.Go(func() error { return j.consume(ctx, consumer) })
		}
	}
	return j
}

// mark is the first element of a value, which ties it to its key and component.
func mark(key, component int) float32 { return float32((2*key + component) % (1 << 24)) }

func (j *join) produce(ctx context.Context, b *client.Barrier, next *atomic.Int64, pause time.Duration) error {
	keys, elements := make([]string, j.batch), make([]float32, j.batch*floats)
	for {
		first := int(next.Add(int64(j.batch))) - j.batch
		if int64(first) >= j.limit.Load() {
			return nil
		}
		for i := range keys {
			keys[i] = strconv.Itoa(first + i)
		}
		for component := range 2 {
			for i := range keys {
				elements[i*floats] = mark(first+i, component)
			}
			stacked, _ := tensor.FromSlice(elements, j.batch, floats)
			values, _ := stacked.Unstack()
			if err := b.Insert(ctx, component, keys, values); err != nil {
				return err
			}
		}
		j.produced.Add(int64(j.batch))
		time.Sleep(pause)
	}
}

func (j *join) consume(ctx context.Context, b *client.Barrier) error {
	for batch, err := range b.Batches(ctx, j.batch) {
		if err != nil {
			return err
		}
		for _, tuple := range batch.Tuples {
			if err := j.checkOff(tuple); err != nil {
				return err
			}
		}
		j.taken.Add(int64(len(batch.Tuples)))
	}
	return nil
}

func (j *join) checkOff(tuple client.Tuple) error {
	key, _ := strconv.Atoi(tuple.Key)
	for component, value := range tuple.Values {
		if data := value.Bytes(); len(data) != 4*floats || math.Float32frombits(binary.LittleEndian.Uint32(data)) != mark(key, component) {
			return fmt.Errorf("component %d of key %d is not what was inserted", component, key)
		}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.seen = append(j.seen, make([]bool, max(0, key+1-len(j.seen)))...)
	if j.seen[key] {
		return fmt.Errorf("key %d was delivered twice", key)
	}
	j.seen[key] = true
	return nil
}

// progress waits until many more tuples have gone through.
func (j *join) progress() {
	j.t.Helper()
	target := j.taken.Load() + int64(20*j.batch)
	testcluster.Until(j.t, "tuples flow", func() bool { return j.taken.Load() >= target })
}

// stop ends the production early.
func (j *join) stop() *join {
	j.limit.Store(0)
	return j
}

// finish drains the barrier. As no tuple came twice, equal counts mean that each came once.
func (j *join) finish() {
	j.t.Helper()
	check(j.t, j.producers.Wait())
	check(j.t, j.barrier.Close(j.t.Context()))
	check(j.t, j.consumers.Wait())
	if j.taken.Load() != j.produced.Load() {
		j.t.Fatalf("%d tuples were acknowledged, and %d taken", j.produced.Load(), j.taken.Load())
	}
}
