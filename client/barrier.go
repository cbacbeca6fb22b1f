package client

import (
	"context"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/tensor"
)

// Barrier joins tensors by key. A key is incomplete until each component has a value; it then
// becomes a ready tuple, and the key is free again.
//
// A Barrier is only a name on a Client, and is safe for concurrent use. Its calls fail with
// [ErrNotFound] while no barrier has that name.
type Barrier struct {
	client *Client
	name   string
}

// BarrierOption sets a rule that a barrier keeps for life.
type BarrierOption func(*barrierSettings)

type barrierSettings struct {
	options pb.BarrierOptions
	step    string
	names   []string
}

// WithStep deletes the barrier when that step ends. A barrier that exists must have been made in it.
func WithStep(step string) BarrierOption {
	return func(s *barrierSettings) { s.step = step }
}

// WithCapacity makes an insert of only new keys wait while n tuples are ready or leased. Other
// inserts pass and may overshoot, so producers with different key orders cannot deadlock.
func WithCapacity(n int) BarrierOption {
	return func(s *barrierSettings) { s.options.Capacity = int64(n) }
}

// WithComponentNames names the components, in their order.
func WithComponentNames(names ...string) BarrierOption {
	return func(s *barrierSettings) { s.names = names }
}

// WithGroupSize makes tuples ready only once n keys of one group are complete. They then move as one.
func WithGroupSize(n int) BarrierOption {
	return func(s *barrierSettings) { s.options.GroupSize = int64(n) }
}

// WithIncompleteCapacity makes an insert of only new keys wait while n keys are incomplete, not counting
// groups that lack members. One that gives a component which some key lacks never waits.
func WithIncompleteCapacity(n int) BarrierOption {
	return func(s *barrierSettings) { s.options.IncompleteCapacity = int64(n) }
}

// WithKeptRounds keeps n rounds before the latest of which every share was taken; see [Barrier.TakeShare].
func WithKeptRounds(n int) BarrierOption {
	return func(s *barrierSettings) { s.options.KeptRounds = int64(n) }
}

// WithMaxIncomplete fails, with [ErrLimit], an insert that would leave more than n keys incomplete.
func WithMaxIncomplete(n int) BarrierOption {
	return func(s *barrierSettings) { s.options.MaxIncomplete = int64(n) }
}

// WithIncompleteTTL drops a key that is still incomplete this long after its first value.
func WithIncompleteTTL(ttl time.Duration) BarrierOption {
	return func(s *barrierSettings) { s.options.IncompleteTtl = wire.OptionalDuration(ttl) }
}

// WithMaxDeliveries sets aside a tuple that has come back from n leases, or claims in a row; see [Barrier.SetAside].
// [Barrier.Batches] and [WithMaxWait] deliver a returned tuple alone the last time, so that one which
// crashes its reader is set aside without its neighbours.
func WithMaxDeliveries(n int) BarrierOption {
	return func(s *barrierSettings) { s.options.MaxDeliveries = int64(n) }
}

// WithDuplicateWindow remembers a completed key this long, for [Barrier.InsertSkippingDuplicates].
func WithDuplicateWindow(window time.Duration) BarrierOption {
	return func(s *barrierSettings) { s.options.DuplicateWindow = wire.OptionalDuration(window) }
}

// CreateBarrier makes a barrier. If the name is taken, it succeeds when the components and the
// options given match that barrier's, and fails with [ErrExists] otherwise. So every process of a
// job may call it.
func (c *Client) CreateBarrier(ctx context.Context, name string, components []tensor.Spec, options ...BarrierOption) (*Barrier, error) {
	var s barrierSettings
	for _, option := range options {
		option(&s)
	}
	request := &pb.CreateBarrierRequest{Name: name, Components: wire.SpecsToProto(components), Options: &s.options, Step: s.step, ComponentNames: s.names}
	if _, err := invoke[pb.CreateBarrierResponse](ctx, c, pb.BarrierService_CreateBarrier_FullMethodName, request); err != nil {
		return nil, err
	}
	return c.Barrier(name), nil
}

// Barrier returns the barrier of that name, without asking whether it exists.
func (c *Client) Barrier(name string) *Barrier { return &Barrier{client: c, name: name} }

// Name returns the barrier's name.
func (b *Barrier) Name() string { return b.name }

// Insert gives a component, counted from 0, one value for each key: all of them or none. It fails
// with [ErrDuplicateKey] if a key has that component already, and with [ErrBarrierClosed] if a key is new
// and the barrier is closed. It may wait for room; see [WithCapacity].
func (b *Barrier) Insert(ctx context.Context, component int, keys []string, values []tensor.Tensor) error {
	_, err := b.insert(ctx, component, keys, values, false)
	return err
}

// InsertSkippingDuplicates is Insert for a producer that may resend. It passes over a key that is
// repeated, has the component already, or was completed within [WithDuplicateWindow].
func (b *Barrier) InsertSkippingDuplicates(ctx context.Context, component int, keys []string, values []tensor.Tensor) (skipped int, err error) {
	return b.insert(ctx, component, keys, values, true)
}

func (b *Barrier) insert(ctx context.Context, component int, keys []string, values []tensor.Tensor, skip bool) (int, error) {
	if len(keys) != len(values) {
		return 0, publicError(fault.Invalid.Errorf("there are %d keys but %d values", len(keys), len(values)))
	}
	batch, err := wire.Pack(values)
	if err != nil {
		return 0, publicError(err)
	}
	response, err := invoke[pb.InsertResponse](ctx, b.client, pb.BarrierService_Insert_FullMethodName,
		&pb.InsertRequest{Name: b.name, Component: int64(component), Keys: keys, Values: batch, SkipDuplicates: skip})
	return int(response.GetSkipped()), err
}

// DeleteKeys drops incomplete keys with their values, and returns how many. Other keys are passed over.
func (b *Barrier) DeleteKeys(ctx context.Context, keys ...string) (int, error) {
	response, err := invoke[pb.DeleteKeysResponse](ctx, b.client, pb.BarrierService_DeleteKeys_FullMethodName,
		&pb.DeleteKeysRequest{Name: b.name, Keys: keys})
	return int(response.GetCount()), err
}

// DropBelow removes the incomplete and ready tuples of lower versions, with their groups, and returns how
// many. From then on such tuples are passed over when inserted, and dropped when they come back from a lease.
func (b *Barrier) DropBelow(ctx context.Context, version int64) (int, error) {
	response, err := invoke[pb.DropVersionsResponse](ctx, b.client, pb.BarrierService_DropVersions_FullMethodName,
		&pb.DropVersionsRequest{Name: b.name, Below: version})
	return int(response.GetCount()), err
}

// Close refuses new keys from now on, fails the waiting inserts, and sets aside the groups that lack members.
// Incomplete keys can still be
// completed, and tuples taken. Closing again fails with [ErrBarrierClosed].
func (b *Barrier) Close(ctx context.Context) error { return b.close(ctx, false) }

// Cancel closes the barrier, drops its incomplete keys and refuses every later insert. Ready and
// leased tuples stay. It may follow Close; cancelling again fails with [ErrBarrierClosed].
func (b *Barrier) Cancel(ctx context.Context) error { return b.close(ctx, true) }

func (b *Barrier) close(ctx context.Context, cancel bool) error {
	_, err := invoke[pb.CloseBarrierResponse](ctx, b.client, pb.BarrierService_CloseBarrier_FullMethodName,
		&pb.CloseBarrierRequest{Name: b.name, CancelPending: cancel})
	return err
}

// Delete removes the barrier with all that it holds. Its waiting calls fail with [ErrDeleted].
func (b *Barrier) Delete(ctx context.Context) error {
	_, err := invoke[pb.DeleteBarrierResponse](ctx, b.client, pb.BarrierService_DeleteBarrier_FullMethodName,
		&pb.DeleteBarrierRequest{Name: b.name})
	return err
}
