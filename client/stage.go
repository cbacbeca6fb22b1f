package client

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/tensor"
)

// Stage is work that reads some components and writes others, each given by its name or number.
type Stage struct {
	Reads, Writes []string
	// Lease is how long a claim lasts unless it is renewed.
	Lease time.Duration
}

// KeyClaim holds keys for one worker, until an insert under its lease settles them.
type KeyClaim struct {
	// Tuples have the values of the components that were read, in the order of Components.
	Tuples     []Tuple
	Components []string
	*Lease
}

// Claim returns up to n of the oldest keys that have what a stage reads and lack some of what it writes,
// waiting for the first. It fails with [ErrDrained] once the barrier is closed and no key lacks that.
func (b *Barrier) Claim(ctx context.Context, stage Stage, n int) (KeyClaim, error) {
	response, err := invoke[pb.ClaimKeysResponse](ctx, b.client, pb.BarrierService_ClaimKeys_FullMethodName,
		&pb.ClaimKeysRequest{Name: b.name, Reads: stage.Reads, Writes: stage.Writes, Count: int64(n), Lease: durationpb.New(stage.Lease)})
	if err != nil {
		return KeyClaim{}, err
	}
	tuples, err := tuplesFromProto(response.GetTuples())
	lease := b.granted(response.GetLease(), stage.Lease, len(tuples))
	lease.claim = true
	return KeyClaim{tuples, response.GetTuples().GetComponentNames(), lease}, err
}

// Keys returns those that were claimed.
func (c KeyClaim) Keys() []string {
	keys := make([]string, len(c.Tuples))
	for i, tuple := range c.Tuples {
		keys[i] = tuple.Key
	}
	return keys
}

// Values returns each key's value for a component that was read, or nil for any other.
func (c KeyClaim) Values(component string) (values []tensor.Tensor) {
	if column := slices.Index(c.Components, component); column >= 0 {
		for _, tuple := range c.Tuples {
			values = append(values, tuple.Values[column])
		}
	}
	return values
}

// Insert writes under the lease of a claim, and settles the keys that then have all that its stage writes.
// It fails with [ErrLeaseLost] if the claim has ended, and passes over keys that have left the barrier.
func (l *Lease) Insert(ctx context.Context, rows Rows) (inserted Inserted, err error) {
	if l.Token() == 0 {
		return Inserted{}, publicError(fault.LeaseLost.Errorf("there is no claim 0"))
	}
	err = l.settle(func() (int64, error) {
		inserted, err = l.barrier.insertRows(ctx, rows, l.token)
		return int64(inserted.Settled), err
	})
	return inserted, err
}

// StageInfo is the workers of a barrier that read and write the same components.
type StageInfo struct {
	Reads, Writes []string
	// Waiting counts the keys that it could claim now, Claimed those that it holds, and Done those ever settled.
	Waiting, Claimed, Done int64
	// IdleWorkers counts the claims that wait for keys.
	IdleWorkers int
	// Bottleneck says that more keys wait for it than for any other, and none of its workers is idle.
	Bottleneck bool
}

func stageInfos(stages []*pb.Stage) (all []StageInfo) {
	for _, s := range stages {
		all = append(all, StageInfo{s.GetReads(), s.GetWrites(), s.GetWaiting(), s.GetClaimed(), s.GetDone(), int(s.GetIdleWorkers()), s.GetBottleneck()})
	}
	return all
}
