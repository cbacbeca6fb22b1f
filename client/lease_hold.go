package client

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/wait"
)

// Hold runs work while it renews the lease. If work succeeds it acknowledges the tuples not yet settled; if
// it fails, or they are the keys of a claim, it releases them.
//
// The context of work ends with ctx, and with [ErrLeaseLost] as its cause when the lease is lost. Hold then
// returns that error. A lease from [Barrier.Lease] must be extended once before, which tells Hold its length.
func (l *Lease) Hold(ctx context.Context, work func(ctx context.Context) error) (err error) {
	if l == nil {
		return work(ctx)
	}
	length := time.Duration(l.length.Load())
	if length == 0 {
		return publicError(fault.Invalid.Errorf("the length of lease %d is not known: extend it first", l.token))
	}
	working, stopWork := context.WithCancelCause(ctx)
	defer stopWork(nil)
	lost := make(chan error, 1)
	go func() {
		err := l.renew(working, length)
		if lost <- err; err != nil {
			stopWork(err)
		}
	}()
	err = work(working)
	stopWork(nil)
	if err = cmp.Or(<-lost, err); l.over() {
		return err
	}
	if err == nil && !l.claim {
		return l.Ack(context.WithoutCancel(ctx))
	}
	releasing, cancel := context.WithTimeout(context.WithoutCancel(ctx), min(length, releasePatience))
	defer cancel()
	_ = l.Release(releasing) // it runs out anyway
	return err
}

// renew needs no clock of its own to doubt the lease by: whatever is done under a lost one is refused.
func (l *Lease) renew(ctx context.Context, length time.Duration) error {
	for pause := time.Until(l.since.Add(length / 4)); wait.For(ctx, max(pause, 0)); pause = length / 4 {
		err := l.Extend(ctx, length)
		if ended := errors.Is(err, ErrLeaseLost) || errors.Is(err, ErrNotFound); ended && l.over() {
			break
		} else if ended {
			return err
		}
	}
	return nil
}

func (l *Lease) settle(call func() (count int64, err error)) error {
	l.settling.RLock()
	defer l.settling.RUnlock()
	count, err := call()
	l.left.Add(-count)
	return err
}

// over reports whether this process has settled all that the lease held.
func (l *Lease) over() bool {
	l.settling.Lock()
	defer l.settling.Unlock()
	return l.left.Load() == 0
}
