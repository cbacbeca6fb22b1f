package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// releasePatience bounds a release that nobody asked for in so many words. The lease ends the lock anyway.
const releasePatience = 5 * time.Second

// Hold runs work while it renews the lock, and then releases it.
//
// The context of work ends with ctx. It also ends, with [ErrLeaseLost] as its cause, when the lock is
// lost or the cluster has confirmed no renewal for three quarters of the lease; that leaves work the last
// quarter in which to stop. Hold then returns that error, and otherwise the one of work.
//
// A lock from [Client.Lock] must be extended once before, which tells Hold its lease.
func (l *Lock) Hold(ctx context.Context, work func(ctx context.Context) error) (err error) {
	if _, lease := l.known(); lease == 0 {
		return publicError(fault.Invalid.Errorf("the lease of lock %d is not known: extend it first", l.token))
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
		err := l.keeper().keep(renewing)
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

func (l *Lock) keeper() keeper {
	return keeper{what: fmt.Sprint("lock ", l.token), known: l.known, renew: l.Extend}
}

func (l *Lock) refresh(ctx context.Context) error { return l.keeper().refresh(ctx) }

// releaseAfter releases the lock even if ctx has ended.
func (l *Lock) releaseAfter(ctx context.Context) error {
	_, lease := l.known()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), min(lease, releasePatience))
	defer cancel()
	return l.Release(ctx)
}
