package client

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/dfnode/dfnode/internal/fault"
)

// releasePatience bounds a release that nobody asked for in so many words. The lease ends the lock anyway.
const releasePatience = 5 * time.Second

// Hold runs work while it renews the lock, and then releases it.
//
// The context of work ends with ctx. It also ends, with [ErrLeaseLost] as its cause, when the lock is
// lost or the cluster has confirmed no renewal for three quarters of the lease; that leaves work the last
// quarter in which to stop. Hold then returns that error, and otherwise the one of work.
//
// A lock from [Client.Lock] must be renewed once before, which tells Hold its lease.
func (l *Lock) Hold(ctx context.Context, work func(ctx context.Context) error) (err error) {
	if _, lease := l.known(); lease == 0 {
		return publicError(fault.Invalid.Errorf("the lease of lock %d is not known: renew it first", l.token))
	}
	defer func() {
		if released := l.releaseAfter(ctx); errors.Is(released, ErrLeaseLost) && !errors.Is(err, ErrLeaseLost) {
			err = released
		}
	}()
	if err := l.refresh(ctx); err != nil {
		return err
	}
	working, stopWork := context.WithCancelCause(ctx)
	defer stopWork(nil)
	renewing, stopRenewing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopRenewing()
	lost := make(chan error, 1)
	go func() {
		err := l.keep(renewing)
		lost <- err
		stopWork(err)
	}()
	err = work(working)
	stopRenewing()
	return cmp.Or(<-lost, err)
}

func (l *Lock) known() (asked time.Time, lease time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.asked, l.lease
}

// refresh renews a lock of which more than a quarter may be used up, until some of it is sure to be left.
func (l *Lock) refresh(ctx context.Context) error {
	asked, lease := l.known()
	for limit := lease / 4; time.Since(asked) > limit; limit = lease {
		if err := l.Renew(ctx, lease); err != nil {
			return err
		}
		asked, lease = l.known()
	}
	return nil
}

// keep renews the lock until ctx ends, which is no error, or the lock cannot be counted on.
func (l *Lock) keep(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// A call may outlast its context, so renewals run beside the loop that watches the time.
	renewed := make(chan error, 1)
	for {
		asked, lease := l.known()
		go func() {
			select {
			case <-time.After(time.Until(asked.Add(lease / 4))):
				renewed <- l.Renew(ctx, lease)
			case <-ctx.Done():
			}
		}()
		select {
		case err := <-renewed:
			if errors.Is(err, ErrLeaseLost) {
				return err
			} else if err != nil && ctx.Err() == nil {
				return publicError(fault.LeaseLost.Errorf("lock %d cannot be renewed: %v", l.token, err))
			}
		case <-time.After(time.Until(asked.Add(lease - lease/4))):
			return publicError(fault.LeaseLost.Errorf("lock %d may be lost: its lease of %v was not renewed in time", l.token, lease))
		case <-ctx.Done():
			return nil
		}
	}
}

// releaseAfter releases the lock even if ctx has ended.
func (l *Lock) releaseAfter(ctx context.Context) error {
	_, lease := l.known()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), min(lease, releasePatience))
	defer cancel()
	return l.Release(ctx)
}
