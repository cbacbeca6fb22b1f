package client

import (
	"context"
	"iter"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/tensor"
)

// BarrierInfo is a barrier's definition and its sizes at one instant.
type BarrierInfo struct {
	Name       string
	Components []tensor.Spec

	// The rules that the [BarrierOption] of the same name sets; zero if there is none.
	Capacity                                  int
	MaxIncomplete                             int
	IncompleteTTL                             time.Duration
	MaxDeliveries                             int
	DuplicateWindow                           time.Duration
	ComponentNames                            []string
	GroupSize, IncompleteCapacity, KeptRounds int

	// Closed is set by Close and by Cancel, Cancelled only by Cancel.
	Closed, Cancelled bool
	// Ready counts the tuples that can be taken.
	Ready int
	// Incomplete counts the keys that lack a component.
	Incomplete int
	// Leased counts the tuples out on lease.
	Leased int
	// SetAside counts the tuples that reached the delivery limit and are still held.
	SetAside int
	// WaitingTakes counts the takes in line, and WaitingInserts the inserts that wait for room.
	WaitingTakes, WaitingInserts int
	// Expired counts the incomplete keys ever dropped for their age.
	Expired int64
	// Acknowledged counts the leased tuples ever acknowledged.
	Acknowledged int64
	// OldestIncompleteAge is the age of the oldest incomplete key.
	OldestIncompleteAge time.Duration
	// Bytes is what the barrier counts against [Limits].StateBytes.
	Bytes int64

	// Stages has those that have been claimed from, then one for each named component that keys lack and none writes.
	Stages []StageInfo
	// MinVersion is the lowest that is kept. Dropped counts the tuples ever dropped for their version, and
	// Late the keys of inserts that were passed over for it.
	MinVersion, Dropped, Late int64
	// Shared counts the tuples ever put into rounds, and Rounds those that are kept.
	Shared int64
	Rounds int
	// InUnfilledGroups counts the incomplete keys whose group lacks members.
	InUnfilledGroups int
}

func barrierInfo(b *pb.Barrier) BarrierInfo {
	options := b.GetOptions()
	return BarrierInfo{
		Name:                b.GetName(),
		Components:          wire.SpecsFromProto(b.GetComponents()),
		Capacity:            int(options.GetCapacity()),
		MaxIncomplete:       int(options.GetMaxIncomplete()),
		IncompleteTTL:       options.GetIncompleteTtl().AsDuration(),
		MaxDeliveries:       int(options.GetMaxDeliveries()),
		DuplicateWindow:     options.GetDuplicateWindow().AsDuration(),
		Closed:              b.GetClosed(),
		Cancelled:           b.GetCancelled(),
		Ready:               int(b.GetReady()),
		Incomplete:          int(b.GetIncomplete()),
		Leased:              int(b.GetLeased()),
		SetAside:            int(b.GetSetAside()),
		WaitingTakes:        int(b.GetWaitingTakes()),
		WaitingInserts:      int(b.GetWaitingInserts()),
		Expired:             b.GetExpired(),
		Acknowledged:        b.GetAcknowledged(),
		OldestIncompleteAge: b.GetOldestIncompleteAge().AsDuration(),
		Bytes:               b.GetBytes(),
		ComponentNames:      b.GetComponentNames(),
		GroupSize:           int(options.GetGroupSize()),
		IncompleteCapacity:  int(options.GetIncompleteCapacity()),
		KeptRounds:          int(options.GetKeptRounds()),
		Stages:              stageInfos(b.GetStages()),
		MinVersion:          b.GetMinVersion(),
		Dropped:             b.GetDropped(),
		Late:                b.GetLate(),
		Shared:              b.GetShared(),
		Rounds:              int(b.GetRounds()),
		InUnfilledGroups:    int(b.GetInUnfilledGroups()),
	}
}

// Info returns the barrier's definition and sizes.
func (b *Barrier) Info(ctx context.Context) (BarrierInfo, error) {
	response, err := invoke[pb.GetBarrierResponse](ctx, b.client, pb.BarrierService_GetBarrier_FullMethodName,
		&pb.GetBarrierRequest{Name: b.name})
	if err != nil {
		return BarrierInfo{}, err
	}
	return barrierInfo(response.GetBarrier()), nil
}

// Watch yields the barrier as it is, and again whenever it has changed; changes made while the loop's
// body runs come as one. It ends with an error, such as that of the context.
func (b *Barrier) Watch(ctx context.Context) iter.Seq2[BarrierInfo, error] {
	return func(yield func(BarrierInfo, error) bool) {
		for revision := uint64(0); ; {
			response, err := invoke[pb.WatchBarrierResponse](ctx, b.client, pb.BarrierService_WatchBarrier_FullMethodName,
				&pb.WatchBarrierRequest{Name: b.name, KnownRevision: revision})
			if err != nil {
				yield(BarrierInfo{}, err)
				return
			}
			if !yield(barrierInfo(response.GetBarrier()), nil) {
				return
			}
			revision = response.GetBarrier().GetRevision()
		}
	}
}

// Barriers yields the barriers whose names start with prefix, in the order of their names. Like
// every listing, it reads a page at a time, each at its own instant, and ends at the first error.
func (c *Client) Barriers(ctx context.Context, prefix string) iter.Seq2[BarrierInfo, error] {
	return paged(barrierInfo, func(token string) ([]*pb.Barrier, string, error) {
		response, err := invoke[pb.ListBarriersResponse](ctx, c, pb.BarrierService_ListBarriers_FullMethodName,
			&pb.ListBarriersRequest{Prefix: prefix, PageToken: token})
		return response.GetBarriers(), response.GetNextPageToken(), err
	})
}

// IncompleteKey is a key that waits for values.
type IncompleteKey struct {
	Key string
	// Index is the one that its tuple will have.
	Index int64
	// Missing lists the components without a value.
	Missing []int
	// Age is the time since its first value.
	Age   time.Duration
	Group string
}

// Incomplete yields the incomplete keys, oldest first.
func (b *Barrier) Incomplete(ctx context.Context) iter.Seq2[IncompleteKey, error] {
	convert := func(k *pb.IncompleteKey) IncompleteKey {
		return IncompleteKey{Key: k.GetKey(), Index: k.GetIndex(), Missing: wire.Ints[int](k.GetMissing()), Age: k.GetAge().AsDuration(), Group: k.GetGroup()}
	}
	return paged(convert, func(token string) ([]*pb.IncompleteKey, string, error) {
		response, err := invoke[pb.ListIncompleteResponse](ctx, b.client, pb.BarrierService_ListIncomplete_FullMethodName,
			&pb.ListIncompleteRequest{Name: b.name, PageToken: token})
		return response.GetKeys(), response.GetNextPageToken(), err
	})
}

// SetAside yields the tuples that reached the delivery limit, oldest first and without their values.
// [Barrier.TakeSetAside] removes them.
func (b *Barrier) SetAside(ctx context.Context) iter.Seq2[Tuple, error] {
	convert := func(t *pb.SetAsideTuple) Tuple {
		return Tuple{Index: t.GetIndex(), Key: t.GetKey(), Group: t.GetGroup(), Deliveries: int(t.GetDeliveries())}
	}
	return paged(convert, func(token string) ([]*pb.SetAsideTuple, string, error) {
		response, err := invoke[pb.ListSetAsideResponse](ctx, b.client, pb.BarrierService_ListSetAside_FullMethodName,
			&pb.ListSetAsideRequest{Name: b.name, PageToken: token})
		return response.GetTuples(), response.GetNextPageToken(), err
	})
}

// paged yields the converted items of one page after another.
func paged[Message, Item any](convert func(Message) Item, page func(token string) (items []Message, next string, err error)) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for token := ""; ; {
			messages, next, err := page(token)
			if err != nil {
				var none Item
				yield(none, err)
				return
			}
			for _, message := range messages {
				if !yield(convert(message), nil) {
					return
				}
			}
			if token = next; token == "" {
				return
			}
		}
	}
}
