package client

import (
	"context"
	"errors"
	"time"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// keeper renews the lease of a lock or a claim, and tells by this process's clock when it may be lost.
type keeper struct {
	what string
	// known says that it was last known to last for lease, counted from no earlier than asked.
	known func() (asked time.Time, lease time.Duration)
	renew func(ctx context.Context, lease time.Duration) error
}

// refresh renews a lease of which more than a quarter may be used up, until some of it is sure to be left.
func (k keeper) refresh(ctx context.Context) error {
	asked, lease := k.known()
	for limit := lease / 4; time.Since(asked) > limit; limit = lease {
		if err := k.renew(ctx, lease); err != nil {
			return err
		}
		asked, lease = k.known()
	}
	return nil
}

// keep renews the lease until ctx ends, which is no error, or the lease cannot be counted on.
func (k keeper) keep(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// A call may outlast its context, so renewals run beside the loop that watches the time.
	renewed := make(chan error, 1)
	for {
		asked, lease := k.known()
		go func() {
			select {
			case <-time.After(time.Until(asked.Add(lease / 4))):
				renewed <- k.renew(ctx, lease)
			case <-ctx.Done():
			}
		}()
		select {
		case err := <-renewed:
			if errors.Is(err, ErrLeaseLost) || errors.Is(err, ErrGraphFailed) {
				return err
			} else if err != nil && ctx.Err() == nil {
				return publicError(fault.LeaseLost.Errorf("%s cannot be renewed: %v", k.what, err))
			}
		case <-time.After(time.Until(asked.Add(lease - lease/4))):
			return publicError(fault.LeaseLost.Errorf("%s may be lost: its lease of %v was not renewed in time", k.what, lease))
		case <-ctx.Done():
			return nil
		}
	}
}
