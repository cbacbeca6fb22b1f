package client

import (
	"context"
	"errors"
	"iter"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/tensor"
)

// Tuple is a key with a value for each component.
type Tuple struct {
	// Index says which insert brought the key, counting the inserts that had new keys from 0.
	Index int64
	Key   string
	// Values share their memory with the rest of the batch; see [tensor.Tensor.Clone]. A tuple that was set
	// aside has the zero Tensor for each component that it lacks.
	Values []tensor.Tensor
	// Deliveries is how often the tuple has been taken, this time included.
	Deliveries int
	// Group and Version are those of the key's first insert.
	Group   string
	Version int64
}

// Batch is the result of a take.
type Batch struct {
	// Tuples holds the oldest first.
	Tuples []Tuple
	// Lease is nil unless the take was [WithLease] and found tuples.
	Lease *Lease
}

// TakeOption adjusts a take.
type TakeOption func(*takeSettings)

type takeSettings struct{ request pb.TakeRequest }

// WithAllowSmallBatch accepts fewer tuples from a closed barrier. As in TensorFlow, a take that arrives
// at a closed barrier with nothing ready fails, even though keys are incomplete; [Barrier.Batches]
// waits for those.
func WithAllowSmallBatch() TakeOption {
	return func(s *takeSettings) { s.request.AllowSmallBatch = true }
}

// WithLease lends the tuples: they go back, in their old order, unless acknowledged within d.
// Without it, tuples are lost if their consumer dies.
func WithLease(d time.Duration) TakeOption {
	return func(s *takeSettings) { s.request.Lease = durationpb.New(d) }
}

// WithMaxWait accepts however many tuples are ready, or none, after d, which may be zero.
func WithMaxWait(d time.Duration) TakeOption {
	return func(s *takeSettings) { s.request.MaxWait = durationpb.New(d) }
}

// WithMaxBytes accepts fewer tuples, so that their keys and values stay within n bytes. The first
// tuple comes whatever its size.
func WithMaxBytes(n int) TakeOption {
	return func(s *takeSettings) { s.request.MaxBytes = int64(n) }
}

// Take removes the n oldest ready tuples, waiting in line until there are enough. It fails with
// [ErrDrained] once a closed barrier can no longer fill it. A take that fails has consumed nothing,
// unless the error is [ErrOutcomeUnknown].
func (b *Barrier) Take(ctx context.Context, n int, options ...TakeOption) (Batch, error) {
	return b.take(ctx, b.takeRequest(n, options))
}

// Batches takes n tuples at a time, and at the end whatever is left. It stops without an error once
// the barrier is closed and nothing is ready, incomplete or leased, and after any error. No batch is
// empty, even [WithMaxWait], and none is taken before the loop asks for it.
func (b *Barrier) Batches(ctx context.Context, n int, options ...TakeOption) iter.Seq2[Batch, error] {
	request := b.takeRequest(n, options)
	request.Follow = true
	return func(yield func(Batch, error) bool) {
		if n < 1 {
			yield(Batch{}, publicError(fault.Invalid.Errorf("a batch size of %d would never drain the barrier: it must be at least 1", n)))
			return
		}
		for {
			batch, err := b.take(ctx, request)
			if errors.Is(err, ErrDrained) || !yield(batch, err) || err != nil {
				return
			}
		}
	}
}

// Share is one of the equal parts of a round.
type Share struct {
	Round int64
	// Index counts from 0 to Shares - 1.
	Index, Shares int
	// Balance may name a component, whose bytes are then spread over the shares as evenly as whole groups allow.
	Balance string
}

// TakeShare returns a share of a round of n tuples, as soon as so many are ready. Asking again returns the same,
// until every share of a later round has been taken; then it fails with [ErrRoundOver].
func (b *Barrier) TakeShare(ctx context.Context, n int, share Share) ([]Tuple, error) {
	batch, err := b.take(ctx, &pb.TakeRequest{Name: b.name, Count: int64(n), Share: &pb.Share{
		Round: share.Round, Index: int64(share.Index), Shares: int64(share.Shares), Balance: share.Balance,
	}})
	return batch.Tuples, err
}

// TakeSetAside removes up to n of the tuples that reached the delivery limit, oldest first. It never waits.
func (b *Barrier) TakeSetAside(ctx context.Context, n int) ([]Tuple, error) {
	response, err := invoke[pb.TakeSetAsideResponse](ctx, b.client, pb.BarrierService_TakeSetAside_FullMethodName,
		&pb.TakeSetAsideRequest{Name: b.name, Count: int64(n)})
	if err != nil {
		return nil, err
	}
	return tuplesFromProto(response.GetTuples())
}

func (b *Barrier) takeRequest(n int, options []TakeOption) *pb.TakeRequest {
	s := &takeSettings{request: pb.TakeRequest{Name: b.name, Count: int64(n)}}
	for _, option := range options {
		option(s)
	}
	return &s.request
}

func (b *Barrier) take(ctx context.Context, request *pb.TakeRequest) (Batch, error) {
	// Were zero read as no lease, a consumer that counts on one would lose tuples.
	if lease := request.GetLease(); lease != nil && lease.AsDuration() <= 0 {
		return Batch{}, publicError(fault.Invalid.Errorf("the lease is %v; it must be positive", lease.AsDuration()))
	}
	response, err := invoke[pb.TakeResponse](ctx, b.client, pb.BarrierService_Take_FullMethodName, request)
	if err != nil {
		return Batch{}, err
	}
	tuples, err := tuplesFromProto(response.GetTuples())
	if err != nil {
		return Batch{}, err
	}
	batch := Batch{Tuples: tuples}
	if token := response.GetLease(); token != 0 {
		batch.Lease = b.granted(token, request.GetLease().AsDuration(), len(tuples))
	}
	return batch, nil
}

// tuplesFromProto turns columns into rows, with one array for the values of all the tuples.
func tuplesFromProto(message *pb.Tuples) ([]Tuple, error) {
	keys, indices, deliveries := message.GetKeys(), message.GetIndices(), message.GetDeliveries()
	if len(keys) == 0 {
		return nil, nil
	}
	if len(indices) != len(keys) || len(deliveries) != len(keys) {
		return nil, publicError(fault.Internal.Errorf("the answer has %d keys, %d indices and %d delivery counts", len(keys), len(indices), len(deliveries)))
	}
	width := len(message.GetValues())
	values := make([]tensor.Tensor, len(keys)*width)
	for component, batch := range message.GetValues() {
		column, err := unpackPresent(batch, len(keys), message.GetMissing(), component)
		if err != nil {
			return nil, publicError(fault.Internal.Errorf("component %d of the answer: %v", component, err))
		}
		for i, value := range column {
			values[i*width+component] = value
		}
	}
	tuples := make([]Tuple, len(keys))
	for i, key := range keys {
		end := (i + 1) * width
		tuples[i] = Tuple{Index: indices[i], Key: key, Values: values[i*width : end : end], Deliveries: int(deliveries[i])}
		if i < min(len(message.GetGroups()), len(message.GetVersions())) {
			tuples[i].Group, tuples[i].Version = message.Groups[i], message.Versions[i]
		}
	}
	return tuples, nil
}

// unpackPresent gives the zero Tensor to each tuple that lacks the component.
func unpackPresent(batch *pb.TensorBatch, count int, missing []uint64, component int) ([]tensor.Tensor, error) {
	if len(missing) != count {
		return wire.Unpack(batch, count)
	}
	var positions []int
	for i, lacked := range missing {
		if lacked>>component&1 == 0 {
			positions = append(positions, i)
		}
	}
	present, err := wire.Unpack(batch, len(positions))
	column := make([]tensor.Tensor, count)
	for i, value := range present {
		column[positions[i]] = value
	}
	return column, err
}
