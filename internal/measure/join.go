package measure

import (
	"bytes"
	"context"
	"strconv"
	"sync"
	"sync/atomic"
)

// The shape of the keyed join. A component is 64 float32, or [ValueBytes].
const (
	Components = 2
	BatchSize  = 256
)

// Joiner is used by one worker.
type Joiner interface {
	// Insert gives each key a component. The values lie end to end.
	Insert(ctx context.Context, component int, keys []string, values []byte) error
	// Take waits for a batch of keys that have every component, and removes them.
	Take(ctx context.Context) ([]Tuple, error)
}

// Tuple is a joined key.
type Tuple struct {
	Key    string
	Values [Components][]byte
}

// Join has each worker insert both components of a batch of new keys, in opposite orders, and then
// take a batch. Every tuple must be taken once, with its own values. A latency covers the three calls.
func Join(ctx context.Context, target Target, load Load) (Result, error) {
	return drive(ctx, target, load, func(ctx context.Context, r *run) (Result, error) {
		j := &join{joiners: make([]Joiner, r.Workers)}
		err := r.each(r.Workers, func(i int) (err error) {
			j.joiners[i], err = r.client(i).Joiner(ctx, i)
			return err
		})
		if err != nil {
			return Result{}, err
		}
		result, err := r.measure(ctx, r.Workers, j.cycle)
		result.Operations *= BatchSize
		return result, err
	})
}

// join takes as many tuples as it inserts. So if none is unknown or comes twice, none was lost.
type join struct {
	joiners []Joiner
	issued  atomic.Int64 // keys

	mu    sync.Mutex
	taken []bool
}

func (j *join) cycle(ctx context.Context, worker int) error {
	first := int(j.issued.Add(BatchSize)) - BatchSize
	for component := range Components {
		keys, values := make([]string, BatchSize), make([]byte, BatchSize*ValueBytes)
		for i := range keys {
			key := first + i
			if component > 0 {
				key = first + BatchSize - 1 - i
			}
			keys[i] = strconv.Itoa(key)
			Fill(values[i*ValueBytes:][:ValueBytes], uint64(key*Components+component))
		}
		if err := j.joiners[worker].Insert(ctx, component, keys, values); err != nil {
			return err
		}
	}
	tuples, err := j.joiners[worker].Take(ctx)
	if err != nil {
		return err
	}
	return j.checkOff(tuples)
}

func (j *join) checkOff(tuples []Tuple) error {
	if len(tuples) != BatchSize {
		return wrong("a take of %d tuples returned %d", BatchSize, len(tuples))
	}
	var keys [BatchSize]int
	var want [ValueBytes]byte
	issued := int(j.issued.Load())
	for i, tuple := range tuples {
		key, err := strconv.Atoi(tuple.Key)
		if err != nil || key < 0 || key >= issued {
			return wrong("key %q was never inserted", tuple.Key)
		}
		for component, value := range tuple.Values {
			if Fill(want[:], uint64(key*Components+component)); !bytes.Equal(value, want[:]) {
				return wrong("component %d of key %d is not what was inserted", component, key)
			}
		}
		keys[i] = key
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.taken = append(j.taken, make([]bool, max(issued-len(j.taken), 0))...)
	for _, key := range keys {
		if j.taken[key] {
			return wrong("key %d was taken twice", key)
		}
		j.taken[key] = true
	}
	return nil
}
