package ops

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/barrier"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/consume"
	"github.com/dfnode/dfnode/internal/state/record"
)

const barriers fsm.Kind[barrierObject] = "barrier"

var barrierMethods = []fsm.Method{
	fsm.Write(createBarrier),
	fsm.Write(insert),
	fsm.Consumes(take),
	fsm.Consumes(claimKeys),
	fsm.Write(dropVersions),
	fsm.Write(closeBarrier),
	fsm.Write(deleteBarrier),
	fsm.Write(acknowledge),
	fsm.Write(release),
	fsm.Write(extendLease),
	fsm.Write(deleteKeys),
	fsm.Consumes(takeSetAside),
	fsm.Read(getBarrier),
	fsm.Read(watchBarrier),
	fsm.Read(listBarriers),
	fsm.Read(listIncomplete),
	fsm.Read(listSetAside),
}

type barrierObject struct{ *barrier.Barrier }

func loadBarrier(r *record.Reader) fsm.Object { return barrierObject{barrier.Load(r)} }

func (b barrierObject) Clone() fsm.Object { return barrierObject{b.Copy()} }

func (b barrierObject) Forget(_ *fsm.Tx, ticket uint64) string { return b.Withdraw(ticket) }

func (b barrierObject) AfterRestore(*fsm.Tx) { b.ReleaseAll() }

func (b barrierObject) Proceed(t *fsm.Tx) { b.ServeWaits(t, t.Gate()) }

func (b barrierObject) ServeWaits(t *fsm.Tx, gate consume.Gate) {
	for _, o := range b.Advance(t.Now, gate, roomIn(t, b.Barrier)) {
		switch {
		case o.Err != nil:
			t.Answer(o.Ticket, fsm.Failure(o.Err))
		case o.Inserted:
			t.Answer(o.Ticket, fsm.Respond(inserted(o.Passed)))
		case o.Stage.Writes != 0:
			t.Answer(o.Ticket, b.claimed(o))
		case o.Leased:
			t.Answer(o.Ticket, b.taken(o.Taken, o.Ticket))
		default:
			t.Answer(o.Ticket, b.taken(o.Taken, 0))
		}
	}
}

func createBarrier(t *fsm.Tx, request *pb.CreateBarrierRequest) (fsm.Outcome, error) {
	owner, stepErr := stepOwner(t, request.Step)
	if err := cmp.Or(barrier.CheckDurations(request.Options), stepErr); err != nil {
		return fsm.Outcome{}, err
	}
	definition := barrier.Definition{Name: request.Name, Components: wire.SpecsFromProto(request.Components), Names: request.ComponentNames, Options: request.Options}
	if existing, _, err := barriers.Get(t.State, request.Name); err == nil {
		return fsm.Done(&pb.CreateBarrierResponse{}), cmp.Or(existing.Satisfies(definition), madeIn(barriers, t.State, request.Name, request.Step))
	}
	created, err := barrier.New(definition)
	if err != nil {
		return fsm.Outcome{}, err
	}
	return fsm.Done(&pb.CreateBarrierResponse{Created: true}), barriers.Create(t, request.Name, barrierObject{created}, owner)
}

func checkKeyCount(keys []string) error {
	if len(keys) > wire.MaxKeys {
		return fault.Limit.Errorf("%d keys are over the limit of %d keys in one call; send fewer at a time", len(keys), wire.MaxKeys)
	}
	return nil
}

func checkPositionCount(positions []int64) error {
	if len(positions) > wire.MaxKeys {
		return fault.Limit.Errorf("%d positions are over the limit of %d in one call; send fewer at a time", len(positions), wire.MaxKeys)
	}
	return nil
}

func insert(t *fsm.Tx, request *pb.InsertRequest) (fsm.Outcome, error) {
	b, err := barriers.Edit(t, request.Name)
	timeout, timeoutErr := wire.Duration("timeout", request.Timeout)
	if err := cmp.Or(err, timeoutErr, checkKeyCount(request.Keys)); err != nil {
		return fsm.Outcome{}, err
	}
	columns, err := b.columns(request)
	if err != nil {
		return fsm.Outcome{}, err
	}
	passed, waits, err := b.Insert(t.Now, t.Ticket(), barrier.Insert{
		Keys: request.Keys, Columns: columns, Groups: request.Groups, Versions: request.Versions, SkipDuplicates: request.SkipDuplicates, Lease: request.Lease,
	}, roomIn(t, b.Barrier))
	if waits {
		return fsm.Parked(barriers.Key(request.Name), timeout), nil
	}
	return fsm.Done(inserted(passed)), err
}

func inserted(p barrier.Passed) *pb.InsertResponse {
	return &pb.InsertResponse{Skipped: int64(p.Skipped), Late: int64(p.Late), Settled: int64(p.Settled)}
}

func take(t *fsm.Tx, request *pb.TakeRequest, _ consume.Limit) (fsm.Outcome, error) {
	b, err := barriers.Edit(t, request.Name)
	timeout, timeoutErr := wire.Duration("timeout", request.Timeout)
	maxWait, maxWaitErr := wire.Duration("max_wait", request.MaxWait)
	var lease time.Duration
	var leaseErr error
	if request.Lease != nil {
		lease, leaseErr = wire.PositiveDuration("lease", request.Lease)
	}
	if err := cmp.Or(err, timeoutErr, maxWaitErr, leaseErr); err != nil {
		return fsm.Outcome{}, err
	}
	share, err := b.share(request.Share)
	if err != nil {
		return fsm.Outcome{}, err
	}
	waits, err := b.Take(t.Now, t.Ticket(), barrier.Take{
		Count: request.Count, AllowSmallBatch: request.AllowSmallBatch, Lease: lease,
		HasMaxWait: request.MaxWait != nil, MaxWait: maxWait, MaxBytes: request.MaxBytes, Follow: request.Follow, Share: share,
	})
	if waits {
		return fsm.Parked(barriers.Key(request.Name), timeout), nil
	}
	return fsm.Replied(b.taken(nil, 0)), err
}

func (b barrierObject) share(asked *pb.Share) (share barrier.Share, err error) {
	if asked == nil {
		return share, nil
	} else if asked.Shares == 0 {
		return share, fault.Invalid.Errorf("a round has at least 1 share")
	}
	if share = (barrier.Share{Round: asked.Round, Index: asked.Index, Shares: asked.Shares}); asked.Balance != "" {
		share.Balance, err = b.FindAll(asked.Balance)
	}
	return share, err
}

func claimKeys(t *fsm.Tx, request *pb.ClaimKeysRequest, _ consume.Limit) (fsm.Outcome, error) {
	b, err := barriers.Edit(t, request.Name)
	if err != nil {
		return fsm.Outcome{}, err
	}
	reads, readsErr := b.FindAll(request.Reads...)
	writes, writesErr := b.FindAll(request.Writes...)
	lease, leaseErr := wire.PositiveDuration("lease", request.Lease)
	timeout, timeoutErr := wire.Duration("timeout", request.Timeout)
	if err := cmp.Or(readsErr, writesErr, leaseErr, timeoutErr); err != nil {
		return fsm.Outcome{}, err
	}
	err = b.Claim(t.Ticket(), barrier.Claim{Stage: barrier.Stage{Reads: reads, Writes: writes}, Count: request.Count, Lease: lease})
	return fsm.Parked(barriers.Key(request.Name), timeout), err
}

func dropVersions(t *fsm.Tx, request *pb.DropVersionsRequest) (fsm.Outcome, error) {
	b, err := barriers.Edit(t, request.Name)
	if err != nil {
		return fsm.Outcome{}, err
	}
	count, err := b.DropBelow(request.Below)
	return fsm.Done(&pb.DropVersionsResponse{Count: count}), err
}

func closeBarrier(t *fsm.Tx, request *pb.CloseBarrierRequest) (fsm.Outcome, error) {
	b, err := barriers.Edit(t, request.Name)
	if err != nil {
		return fsm.Outcome{}, err
	}
	return fsm.Done(&pb.CloseBarrierResponse{}), b.Close(request.CancelPending)
}

func deleteBarrier(t *fsm.Tx, request *pb.DeleteBarrierRequest) (fsm.Outcome, error) {
	return fsm.Done(&pb.DeleteBarrierResponse{}), barriers.Remove(t, request.Name)
}

func acknowledge(t *fsm.Tx, request *pb.AcknowledgeRequest) (fsm.Outcome, error) {
	b, err := barriers.Edit(t, request.Name)
	if err := cmp.Or(err, checkPositionCount(request.Positions)); err != nil {
		return fsm.Outcome{}, err
	}
	count, err := b.Acknowledge(request.Lease, request.Positions)
	return fsm.Done(&pb.AcknowledgeResponse{Count: int64(count)}), err
}

func release(t *fsm.Tx, request *pb.ReleaseRequest) (fsm.Outcome, error) {
	b, err := barriers.Edit(t, request.Name)
	if err := cmp.Or(err, checkPositionCount(request.Positions)); err != nil {
		return fsm.Outcome{}, err
	}
	count, err := b.Release(request.Lease, request.Positions)
	return fsm.Done(&pb.ReleaseResponse{Count: int64(count)}), err
}

func extendLease(t *fsm.Tx, request *pb.ExtendLeaseRequest) (fsm.Outcome, error) {
	b, err := barriers.Edit(t, request.Name)
	duration, durationErr := wire.PositiveDuration("duration", request.Duration)
	if err := cmp.Or(err, durationErr); err != nil {
		return fsm.Outcome{}, err
	}
	return fsm.Done(&pb.ExtendLeaseResponse{}), b.Extend(request.Lease, t.Now+duration)
}

func deleteKeys(t *fsm.Tx, request *pb.DeleteKeysRequest) (fsm.Outcome, error) {
	b, err := barriers.Edit(t, request.Name)
	if err := cmp.Or(err, checkKeyCount(request.Keys)); err != nil {
		return fsm.Outcome{}, err
	}
	return fsm.Done(&pb.DeleteKeysResponse{Count: int64(b.DeleteKeys(request.Keys))}), nil
}

func takeSetAside(t *fsm.Tx, request *pb.TakeSetAsideRequest, limit consume.Limit) (fsm.Outcome, error) {
	b, err := barriers.Edit(t, request.Name)
	if err != nil {
		return fsm.Outcome{}, err
	}
	tuples, err := b.TakeSetAside(request.Count, limit)
	return fsm.Replied(b.withTuples(tuples, b.All(), func(packed *pb.Tuples) proto.Message { return &pb.TakeSetAsideResponse{Tuples: packed} })), err
}

// roomIn admits a barrier's inserts. Its own changes are not in the state's bytes until it has settled.
func roomIn(t *fsm.Tx, b *barrier.Barrier) barrier.Room {
	if !t.Follows(fsm.Reserves) {
		return barrier.Unlimited
	}
	return func(g barrier.Growth) error {
		p := fsm.NewWork
		if g.Completes {
			p = fsm.CompletesTuples
		} else if g.AddsToKeys {
			p = fsm.AddsToKeys
		}
		return t.RoomAt(p, g.Bytes+b.Size()-barriers.CountedSize(t.State, b.Name))
	}
}
