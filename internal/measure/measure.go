// Package measure holds the workloads of `dfnode bench` and of the comparisons in bench/. Each drives
// a [Target], times it, checks what it answered, and clears what it wrote.
package measure

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// ErrWrong is an answer that a correct target cannot give.
var ErrWrong = errors.New("verification failed")

func wrong(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrWrong, fmt.Sprintf(format, args...))
}

// Target is a cluster, under names that only one workload at a time uses.
type Target interface {
	// Connect returns a client with connections of its own. Clients are numbered from 0.
	Connect(ctx context.Context, number int) (Client, error)
	// Clear removes all that its clients wrote.
	Clear(ctx context.Context) error
}

// Client is safe for concurrent use.
type Client interface {
	Set(ctx context.Context, key string, value []byte) error
	// Get is a linearizable read of a key that was set.
	Get(ctx context.Context, key string) ([]byte, error)
	// Scan visits each key that was set, once.
	Scan(ctx context.Context, visit func(key string, value []byte) error) error
	// Party returns one of so many parties, which lasts as long as ctx.
	Party(ctx context.Context, number, parties int) (Party, error)
	// Joiner returns one worker's access to the keyed join, which lasts as long as ctx.
	Joiner(ctx context.Context, worker int) (Joiner, error)
	Close() error
}

// Load says how hard and how long a workload runs.
type Load struct {
	// Clients is the number of clients, which the Workers share evenly. Each worker makes one call
	// at a time. The default is a worker for each client.
	Clients, Workers int
	// Warmup passes untimed. The timed part lasts for Duration, and until each worker has made Steps.
	Warmup, Duration time.Duration
	Steps            int
	// Interval, if set, spaces each worker's steps.
	Interval time.Duration
	// Patience, if set, fails a workload that makes no progress for so long.
	Patience time.Duration
	// Begin and End, if set, are called around the timed part.
	Begin, End func()
}

// Result is the timed part of a workload.
type Result struct {
	// Operations counts writes, reads, rounds or tuples.
	Operations int
	Elapsed    time.Duration
	// Latencies has the time of each step, in ascending order.
	Latencies []time.Duration
}

// Rate returns the operations in a second.
func (r Result) Rate() float64 { return float64(r.Operations) / r.Elapsed.Seconds() }

// Quantile returns the least latency that the fraction q of the steps did not exceed.
func (r Result) Quantile(q float64) time.Duration {
	return r.Latencies[max(int(math.Ceil(q*float64(len(r.Latencies))))-1, 0)]
}

// run is one workload under way.
type run struct {
	Load
	clients  []Client
	progress atomic.Bool
}

const (
	// dialers bounds the connections made at once, which would otherwise overflow a listen queue.
	dialers = 64
	// leastClearTime outlasts an election.
	leastClearTime = 10 * time.Second
)

// drive connects the clients for a workload, and clears the target afterwards, even once ctx has ended.
func drive(ctx context.Context, target Target, load Load, workload func(context.Context, *run) (Result, error)) (Result, error) {
	r := &run{Load: load, clients: make([]Client, load.Clients)}
	r.Workers = cmp.Or(r.Workers, r.Clients)
	watched, stop := context.WithCancelCause(ctx)
	if r.Patience > 0 {
		go r.watch(watched, stop)
	}
	var result Result
	err := r.each(r.Clients, func(i int) (err error) {
		r.clients[i], err = target.Connect(watched, i)
		return err
	})
	if err == nil {
		result, err = workload(watched, r)
	}
	// What became of the calls that were cut short does not matter.
	if err != nil && ctx.Err() != nil {
		err = ctx.Err()
	} else if err != nil && watched.Err() != nil {
		err = context.Cause(watched)
	}
	stop(nil)
	r.disconnect()
	clearing, cancel := context.WithTimeout(context.WithoutCancel(ctx), max(r.Patience, leastClearTime))
	defer cancel()
	left := target.Clear(clearing)
	if err != nil && left != nil {
		return result, fmt.Errorf("%w; %w", err, left)
	}
	return result, cmp.Or(err, left)
}

// watch stands in for a deadline on each call, which would add to the cost being measured.
func (r *run) watch(ctx context.Context, stop context.CancelCauseFunc) {
	for Sleep(ctx, r.Patience) == nil {
		if !r.progress.Swap(false) {
			stop(fmt.Errorf("no call was answered for %v: %w", r.Patience, context.DeadlineExceeded))
		}
	}
}

func (r *run) disconnect() {
	var closing sync.WaitGroup
	for _, c := range r.clients {
		if c != nil {
			closing.Go(func() { _ = c.Close() })
		}
	}
	closing.Wait()
}

func (r *run) client(worker int) Client { return r.clients[worker%len(r.clients)] }

// each prepares n things, several at a time.
func (r *run) each(n int, prepare func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(dialers)
	for i := range n {
		group.Go(func() error {
			defer r.progress.Store(true)
			return prepare(i)
		})
	}
	return group.Wait()
}

type step func(ctx context.Context, worker int) error

// measure warms up, and then times the steps of so many workers. The clock runs from an idle target
// until the last step has ended, so no work is left out of it or carried into it.
func (r *run) measure(ctx context.Context, workers int, next step) (Result, error) {
	if _, err := r.repeat(ctx, workers, r.Warmup, 1, next); err != nil {
		return Result{}, err
	}
	if r.Begin != nil {
		r.Begin()
	}
	start := time.Now()
	each, err := r.repeat(ctx, workers, r.Duration, max(r.Steps, 1), next)
	elapsed := time.Since(start)
	if r.End != nil {
		r.End()
	}
	latencies := slices.Concat(each...)
	slices.Sort(latencies)
	return Result{Operations: len(latencies), Elapsed: elapsed, Latencies: latencies}, err
}

func (r *run) repeat(ctx context.Context, workers int, length time.Duration, least int, next step) ([][]time.Duration, error) {
	latencies := make([][]time.Duration, workers)
	group, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	for worker := range workers {
		group.Go(func() error {
			// A context for each, or all the calls would contend for the lock of one.
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			due := start.Add(r.Interval * time.Duration(worker) / time.Duration(workers))
			for n := 0; n < least || time.Since(start) < length; n++ {
				if err := Sleep(ctx, time.Until(due)); err != nil {
					return err
				}
				due = due.Add(r.Interval)
				began := time.Now()
				if err := next(ctx, worker); err != nil {
					return err
				}
				latencies[worker] = append(latencies[worker], time.Since(began))
				r.progress.Store(true)
			}
			return nil
		})
	}
	return latencies, group.Wait()
}

// Sleep waits so long, and fails if ctx has ended.
func Sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// Fill gives a value, whose length is a multiple of 8, bytes that no other seed gives.
func Fill(value []byte, seed uint64) {
	const odd = 0x9e3779b97f4a7c15
	for word := seed; len(value) > 0; value = value[8:] {
		word = (word + 1) * odd
		binary.LittleEndian.PutUint64(value, word)
	}
}
