package barrier

import (
	"time"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/consume"
	"github.com/dfnode/dfnode/internal/state/ordered"
)

// Acknowledge ends the life of the leased tuples at the positions, or of all if none is given.
func (b *Barrier) Acknowledge(token uint64, positions []int64) (count int, err error) {
	if _, claimed := b.claims.byToken.Get(token); claimed {
		return 0, fault.Invalid.Errorf("lease %d is a claim: insert its values under it, or release it", token)
	}
	if err := b.checkWholeGroups(positions); err != nil {
		return 0, err
	}
	_, count, err = b.leases.settle(b.Name, token, positions)
	b.acknowledged += int64(count)
	return count, err
}

// Release gives back the leased tuples or claimed keys at the positions, or all if none is given.
func (b *Barrier) Release(token uint64, positions []int64) (count int, err error) {
	if _, claimed := b.claims.byToken.Get(token); claimed {
		return b.releaseClaim(token, positions)
	}
	if err := b.checkWholeGroups(positions); err != nil {
		return 0, err
	}
	settled, count, err := b.leases.settle(b.Name, token, positions)
	for _, r := range settled {
		returned := *r
		if returned.Returns++; returned.Returns == b.Options.MaxDeliveries {
			b.setAside.put(&returned)
		} else {
			b.ready.put(&returned)
		}
	}
	b.dropStaleReady()
	return count, err
}

func (b *Barrier) endLeases(now time.Duration) {
	for _, ends := range []*ordered.Timers[uint64]{&b.leases.ends, &b.claims.ends} {
		for token := range ends.Due(now) {
			_, _ = b.Release(token, nil) // a lease with a timer exists
		}
	}
}

func (d *Definition) lastChance(r *Run) bool {
	return r.Returns > 0 && r.Returns == d.Options.MaxDeliveries-1
}

// isolateLastChance shortens a batch so that a tuple which has come back, and will be set aside if it
// does again, travels alone. Otherwise one that crashes its reader would take its neighbours with it.
func (b *Barrier) isolateLastChance(count int) int {
	position := 0
	for r := range b.ready.all() {
		if b.lastChance(r) {
			return max(position, 1)
		}
		if position++; position == count {
			break
		}
	}
	return count
}

// TakeSetAside removes up to count of the tuples that reached the delivery limit, as many as fit a reply.
func (b *Barrier) TakeSetAside(count int64, limit consume.Limit) ([]*Run, error) {
	if count < 0 {
		return nil, fault.Invalid.Errorf("cannot take a negative count of tuples: %d", count)
	}
	fit, err := b.receivableGroups(&b.setAside, b.fitting(&b.setAside, count, 0), true, limit)
	return b.setAside.popOldest(fit), err
}

// Extend makes a lease last until end at least.
func (b *Barrier) Extend(token uint64, end time.Duration) error {
	if b.claims.extend(token, end) {
		return nil
	}
	return b.leases.extend(b.Name, token, end)
}

// ReleaseAll ends every lease and claim, as if it had run out.
func (b *Barrier) ReleaseAll() {
	for _, token := range append(b.leases.byToken.Keys(), b.claims.byToken.Keys()...) {
		_, _ = b.Release(token, nil) // the lease exists
	}
}
