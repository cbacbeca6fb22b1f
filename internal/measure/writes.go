package measure

import (
	"bytes"
	"context"
	"strconv"
	"time"
)

// ValueBytes is the size of each write, and of each component of a tuple.
const ValueBytes = 256

// Writes sets new keys until there are about so many, and then overwrites them in turn. It reads them
// all back: each must hold what was last acknowledged.
func Writes(ctx context.Context, target Target, load Load, keys int) (Result, error) {
	return drive(ctx, target, load, func(ctx context.Context, r *run) (Result, error) {
		w := newWriter(r, keys)
		result, err := r.measure(ctx, r.Workers, w.write)
		if err != nil {
			return result, err
		}
		return result, w.verify(ctx)
	})
}

// Fault harms a target, and says when it began to.
type Fault func(context.Context) (time.Time, error)

// Outage writes for the warm-up, and returns the time from a fault to the next acknowledged write.
// No write from before or after may be lost.
func Outage(ctx context.Context, target Target, load Load, fault Fault) (Result, error) {
	const keys = 1 << 30 // so that a client may safely send a write twice
	return drive(ctx, target, load, func(ctx context.Context, r *run) (Result, error) {
		w := newWriter(r, keys)
		if _, err := r.repeat(ctx, r.Workers, r.Warmup, 1, w.write); err != nil {
			return Result{}, err
		}
		start, err := fault(ctx)
		if err == nil {
			err = w.write(ctx, 0)
		}
		if err != nil {
			return Result{}, err
		}
		result := once(time.Since(start))
		return result, w.verify(ctx)
	})
}

func once(took time.Duration) Result {
	return Result{Operations: 1, Elapsed: took, Latencies: []time.Duration{took}}
}

// writer numbers its keys so that a key modulo the number of workers is the worker that sets it.
type writer struct {
	*run
	keysEach int
	written  []int // by each worker
}

func newWriter(r *run, keys int) *writer {
	return &writer{run: r, keysEach: max(keys/r.Workers, 1), written: make([]int, r.Workers)}
}

func (w *writer) write(ctx context.Context, worker int) error {
	n, value := w.written[worker], make([]byte, ValueBytes)
	Fill(value, uint64(n*w.Workers+worker))
	w.written[worker]++
	return w.client(worker).Set(ctx, strconv.Itoa(n%w.keysEach*w.Workers+worker), value)
}

func (w *writer) verify(ctx context.Context) error {
	found, want := 0, make([]byte, ValueBytes)
	err := w.client(0).Scan(ctx, func(key string, value []byte) error {
		w.progress.Store(true)
		number, err := strconv.Atoi(key)
		worker, slot := number%w.Workers, number/w.Workers
		if err != nil || number < 0 || slot >= min(w.written[worker], w.keysEach) {
			return wrong("key %q was never set", key)
		}
		last := slot + (w.written[worker]-1-slot)/w.keysEach*w.keysEach
		if Fill(want, uint64(last*w.Workers+worker)); !bytes.Equal(value, want) {
			return wrong("key %q does not hold the value last acknowledged", key)
		}
		found++
		return nil
	})
	set := 0
	for _, n := range w.written {
		set += min(n, w.keysEach)
	}
	if err == nil && found != set {
		return wrong("%d keys were acknowledged, and %d read back", set, found)
	}
	return err
}
