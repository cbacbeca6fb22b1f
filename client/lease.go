package client

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// Lease holds the tuples of one take, or the keys of one claim, until they are settled or released, or its time is up.
// It belongs to its token, not to a Client, so another process may settle it.
//
// Its calls fail with [ErrLeaseLost] once it has ended. A nil Lease, as in an empty [Batch], holds
// nothing, and its calls do nothing.
type Lease struct {
	barrier *Barrier
	token   uint64
	claim   bool
	since   time.Time
	// length is what Hold renews it to, and left counts what it holds, if that is known.
	length, left atomic.Int64
	// settling is read-locked while left may lag behind the cluster.
	settling sync.RWMutex
}

// granted returns a lease whose length and size are known.
func (b *Barrier) granted(token uint64, length time.Duration, size int) *Lease {
	l := &Lease{barrier: b, token: token, since: time.Now()}
	l.length.Store(int64(length))
	l.left.Store(int64(size))
	return l
}

// Lease returns the lease that a token names, without asking whether it lasts.
func (b *Barrier) Lease(token uint64) *Lease { return b.granted(token, 0, math.MaxInt) }

// Token names the lease within its barrier.
func (l *Lease) Token() uint64 {
	if l == nil {
		return 0
	}
	return l.token
}

// Ack ends the life of every tuple not yet settled.
func (l *Lease) Ack(ctx context.Context) error { return l.ack(ctx, nil) }

// AckPositions ends the life of the tuples at the given positions in their batch, all or none.
// With no positions, it does nothing.
func (l *Lease) AckPositions(ctx context.Context, positions []int) error {
	if len(positions) == 0 {
		return nil
	}
	return l.ack(ctx, positions)
}

func (l *Lease) ack(ctx context.Context, positions []int) error {
	if l == nil {
		return nil
	}
	return l.settle(func() (int64, error) {
		response, err := invoke[pb.AcknowledgeResponse](ctx, l.barrier.client, pb.BarrierService_Acknowledge_FullMethodName,
			&pb.AcknowledgeRequest{Name: l.barrier.name, Lease: l.token, Positions: wire.Ints[int64](positions)})
		return response.GetCount(), err
	})
}

// Release gives back every tuple not yet settled, to be taken again.
func (l *Lease) Release(ctx context.Context) error { return l.release(ctx, nil) }

// ReleasePositions gives back the tuples at the given positions in their batch, all or none.
// With no positions, it does nothing.
func (l *Lease) ReleasePositions(ctx context.Context, positions []int) error {
	if len(positions) == 0 {
		return nil
	}
	return l.release(ctx, positions)
}

func (l *Lease) release(ctx context.Context, positions []int) error {
	if l == nil {
		return nil
	}
	return l.settle(func() (int64, error) {
		response, err := invoke[pb.ReleaseResponse](ctx, l.barrier.client, pb.BarrierService_Release_FullMethodName,
			&pb.ReleaseRequest{Name: l.barrier.name, Lease: l.token, Positions: wire.Ints[int64](positions)})
		return response.GetCount(), err
	})
}

// Extend makes the lease last at least d from now.
func (l *Lease) Extend(ctx context.Context, d time.Duration) error {
	if l == nil {
		return nil
	}
	_, err := invoke[pb.ExtendLeaseResponse](ctx, l.barrier.client, pb.BarrierService_ExtendLease_FullMethodName,
		&pb.ExtendLeaseRequest{Name: l.barrier.name, Lease: l.token, Duration: durationpb.New(d)})
	if err == nil {
		l.length.CompareAndSwap(0, int64(d))
	}
	return err
}
