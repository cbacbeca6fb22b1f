package measure

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// Party arrives at the next round, waits for the others, and returns the round's number. They count from 1.
type Party func(context.Context) (round uint64, err error)

// Rounds has the workers meet again and again. A round lasts from the first arrival to the last
// release. Nobody may be released before all have set out; one round of the warm-up holds a party
// back to put that to the test.
func Rounds(ctx context.Context, target Target, load Load) (Result, error) {
	return meet(ctx, target, load, func(ctx context.Context, m *meeting) (Result, error) {
		if err := m.round(ctx, func() error { return m.straggle(ctx, 50*time.Millisecond) }); err != nil {
			return Result{}, err
		}
		return m.measure(ctx, 1, func(ctx context.Context, _ int) error { return m.round(ctx, nil) })
	})
}

// Release has all parties but one wait for the warm-up. The last arrives after a fault, and the
// result is the time from that fault until all are released.
func Release(ctx context.Context, target Target, load Load, fault Fault) (Result, error) {
	return meet(ctx, target, load, func(ctx context.Context, m *meeting) (Result, error) {
		var start time.Time
		err := m.round(ctx, func() (err error) {
			if err = m.straggle(ctx, m.Warmup); err == nil {
				start, err = fault(ctx)
			}
			return err
		})
		if err != nil {
			return Result{}, err
		}
		result := once(time.Since(start))
		return result, m.round(ctx, nil) // an arrival that counted twice would show here
	})
}

type meeting struct {
	*run
	number   uint64
	starts   []chan uint64 // tell each party to arrive, and which round to expect
	outcomes chan error
	setOut   atomic.Uint64 // arrivals begun, in all rounds
}

// meet calls workload once every party has been through a round, and so has its connection.
func meet(ctx context.Context, target Target, load Load, workload func(context.Context, *meeting) (Result, error)) (Result, error) {
	return drive(ctx, target, load, func(ctx context.Context, r *run) (Result, error) {
		m := &meeting{run: r, starts: make([]chan uint64, r.Workers), outcomes: make(chan error, r.Workers)}
		var parties sync.WaitGroup
		defer parties.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		err := r.each(r.Workers, func(i int) error {
			party, err := r.client(i).Party(ctx, i, r.Workers)
			if err == nil {
				m.starts[i] = make(chan uint64, 1)
				parties.Go(func() { m.attend(ctx, party, m.starts[i]) })
			}
			return err
		})
		if err == nil {
			err = m.round(ctx, nil)
		}
		if err != nil {
			return Result{}, err
		}
		return workload(ctx, m)
	})
}

func (m *meeting) attend(ctx context.Context, arrive Party, start <-chan uint64) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for {
		select {
		case <-ctx.Done():
			return
		case want := <-start:
			m.setOut.Add(1)
			got, err := arrive(ctx)
			if missing := want*uint64(m.Workers) - m.setOut.Load(); err == nil && missing > 0 {
				err = wrong("round %d was released before %d of its parties had set out", want, missing)
			} else if err == nil && got != want {
				err = wrong("a party of round %d was released from round %d", want, got)
			}
			m.outcomes <- err
		}
	}
}

// straggle waits until so long after all the other parties have set out.
func (m *meeting) straggle(ctx context.Context, d time.Duration) error {
	for m.setOut.Load() < m.number*uint64(m.Workers)-1 {
		if err := Sleep(ctx, time.Millisecond); err != nil {
			return err
		}
	}
	return Sleep(ctx, d)
}

// round runs one round. If beforeLast is set, the last party waits for it.
func (m *meeting) round(ctx context.Context, beforeLast func() error) error {
	m.number++
	for i, start := range m.starts {
		if beforeLast != nil && i == len(m.starts)-1 {
			if err := beforeLast(); err != nil {
				return err
			}
		}
		start <- m.number
	}
	for range m.starts {
		select {
		case err := <-m.outcomes:
			if err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	m.progress.Store(true)
	return nil
}
