package fsm

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/barrier"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/consume"
	"github.com/dfnode/dfnode/internal/state/record"
	"github.com/dfnode/dfnode/tensor"
)

const barriers kind[barrierObject] = "barrier"

var barrierMethods = []method{
	write(pb.BarrierService_CreateBarrier_FullMethodName, free, createBarrier),
	write(pb.BarrierService_Insert_FullMethodName, inserts, insert),
	consumes(pb.BarrierService_Take_FullMethodName, take),
	write(pb.BarrierService_CloseBarrier_FullMethodName, free, closeBarrier),
	write(pb.BarrierService_DeleteBarrier_FullMethodName, free, deleteBarrier),
	write(pb.BarrierService_Acknowledge_FullMethodName, free, acknowledge),
	write(pb.BarrierService_Release_FullMethodName, free, release),
	write(pb.BarrierService_ExtendLease_FullMethodName, free, extendLease),
	write(pb.BarrierService_DeleteKeys_FullMethodName, free, deleteKeys),
	consumes(pb.BarrierService_TakeSetAside_FullMethodName, takeSetAside),
	read(pb.BarrierService_GetBarrier_FullMethodName, getBarrier),
	read(pb.BarrierService_WatchBarrier_FullMethodName, watchBarrier),
	read(pb.BarrierService_ListBarriers_FullMethodName, listBarriers),
	read(pb.BarrierService_ListIncomplete_FullMethodName, listIncomplete),
	read(pb.BarrierService_ListSetAside_FullMethodName, listSetAside),
}

type barrierObject struct{ *barrier.Barrier }

func loadBarrier(r *record.Reader) object { return barrierObject{barrier.Load(r)} }

func (b barrierObject) copy() object { return barrierObject{b.Copy()} }

func (b barrierObject) withdraw(_ *tx, ticket uint64) string { return b.Withdraw(ticket) }

func (b barrierObject) restored(*tx) { b.ReleaseAll() }

func (b barrierObject) advance(t *tx) { b.serve(t, t.gate()) }

func (b barrierObject) serve(t *tx, gate consume.Gate) {
	for _, o := range b.Advance(t.now, gate, t.roomIn(b.Barrier)) {
		switch {
		case o.Err != nil:
			t.answer(o.Ticket, Failure(o.Err))
		case o.Inserted:
			t.answer(o.Ticket, respond(&pb.InsertResponse{Skipped: int64(o.Skipped)}))
		case o.Leased:
			t.answer(o.Ticket, b.taken(o.Taken, o.Ticket))
		default:
			t.answer(o.Ticket, b.taken(o.Taken, 0))
		}
	}
}

func (b barrierObject) taken(tuples []*barrier.Run, lease uint64) Reply {
	return b.withTuples(tuples, func(packed *pb.Tuples) proto.Message { return &pb.TakeResponse{Tuples: packed, Lease: lease} })
}

func (b barrierObject) withTuples(tuples []*barrier.Run, wrap func(*pb.Tuples) proto.Message) Reply {
	var size int64
	for _, r := range tuples {
		size += r.Bytes() + 16*int64(len(r.Keys()))
	}
	components := b.Components // and not b, which the reply would keep alive
	return respondLater(size, func() proto.Message { return wrap(packTuples(components, tuples)) })
}

func packTuples(components []tensor.Spec, runs []*barrier.Run) *pb.Tuples {
	packed, columns := &pb.Tuples{}, make([][]tensor.Tensor, len(runs))
	for _, r := range runs {
		count := len(r.Keys())
		packed.Keys = append(packed.Keys, r.Keys()...)
		packed.Indices = append(packed.Indices, slices.Repeat([]int64{r.Index}, count)...)
		packed.Deliveries = append(packed.Deliveries, slices.Repeat([]int64{r.Returns + 1}, count)...)
	}
	for component, spec := range components {
		for i, r := range runs {
			columns[i] = r.Values(component)
		}
		packed.Values = append(packed.Values, wire.PackAs(spec, columns...))
	}
	return packed
}

func createBarrier(t *tx, request *pb.CreateBarrierRequest) (outcome, error) {
	options := request.Options
	ttl, ttlErr := wire.Duration("incomplete_ttl", options.GetIncompleteTtl())
	window, windowErr := wire.Duration("duplicate_window", options.GetDuplicateWindow())
	owner, stepErr := t.stepOwner(request.Step)
	if err := cmp.Or(ttlErr, windowErr, stepErr); err != nil {
		return outcome{}, err
	}
	definition := barrier.Definition{
		Name: request.Name, Components: wire.SpecsFromProto(request.Components),
		Capacity: options.GetCapacity(), MaxIncomplete: options.GetMaxIncomplete(), MaxDeliveries: options.GetMaxDeliveries(),
		IncompleteTTL: ttl, DuplicateWindow: window,
	}
	if existing, _, err := barriers.get(t.state, request.Name); err == nil {
		return done(&pb.CreateBarrierResponse{}), cmp.Or(existing.Satisfies(definition), barriers.madeIn(t.state, request.Name, request.Step))
	}
	created, err := barrier.New(definition)
	if err != nil {
		return outcome{}, err
	}
	return done(&pb.CreateBarrierResponse{Created: true}), barriers.create(t, request.Name, barrierObject{created}, owner)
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

func insert(t *tx, request *pb.InsertRequest) (outcome, error) {
	b, err := barriers.edit(t, request.Name)
	timeout, timeoutErr := wire.Duration("timeout", request.Timeout)
	if err := cmp.Or(err, timeoutErr, checkKeyCount(request.Keys)); err != nil {
		return outcome{}, err
	}
	values, err := wire.Unpack(request.Values, len(request.Keys))
	if err != nil {
		return outcome{}, err
	}
	skipped, waits, err := b.Insert(t.now, t.ticket(), barrier.Insert{
		Component: int(request.Component), Keys: request.Keys, Values: values, SkipDuplicates: request.SkipDuplicates,
	}, t.roomIn(b.Barrier))
	if waits {
		return parked(barriers.key(request.Name), timeout), nil
	}
	return done(&pb.InsertResponse{Skipped: int64(skipped)}), err
}

func take(t *tx, request *pb.TakeRequest, _ consume.Limit) (outcome, error) {
	b, err := barriers.edit(t, request.Name)
	timeout, timeoutErr := wire.Duration("timeout", request.Timeout)
	maxWait, maxWaitErr := wire.Duration("max_wait", request.MaxWait)
	var lease time.Duration
	var leaseErr error
	if request.Lease != nil {
		lease, leaseErr = wire.PositiveDuration("lease", request.Lease)
	}
	if err := cmp.Or(err, timeoutErr, maxWaitErr, leaseErr); err != nil {
		return outcome{}, err
	}
	waits, err := b.Take(t.now, t.ticket(), barrier.Take{
		Count: request.Count, AllowSmallBatch: request.AllowSmallBatch, Lease: lease,
		HasMaxWait: request.MaxWait != nil, MaxWait: maxWait, MaxBytes: request.MaxBytes, Follow: request.Follow,
	})
	if waits {
		return parked(barriers.key(request.Name), timeout), nil
	}
	return outcome{reply: b.taken(nil, 0)}, err
}

func closeBarrier(t *tx, request *pb.CloseBarrierRequest) (outcome, error) {
	b, err := barriers.edit(t, request.Name)
	if err != nil {
		return outcome{}, err
	}
	return done(&pb.CloseBarrierResponse{}), b.Close(request.CancelPending)
}

func deleteBarrier(t *tx, request *pb.DeleteBarrierRequest) (outcome, error) {
	return done(&pb.DeleteBarrierResponse{}), barriers.remove(t, request.Name)
}

func acknowledge(t *tx, request *pb.AcknowledgeRequest) (outcome, error) {
	b, err := barriers.edit(t, request.Name)
	if err := cmp.Or(err, checkPositionCount(request.Positions)); err != nil {
		return outcome{}, err
	}
	count, err := b.Acknowledge(request.Lease, request.Positions)
	return done(&pb.AcknowledgeResponse{Count: int64(count)}), err
}

func release(t *tx, request *pb.ReleaseRequest) (outcome, error) {
	b, err := barriers.edit(t, request.Name)
	if err := cmp.Or(err, checkPositionCount(request.Positions)); err != nil {
		return outcome{}, err
	}
	count, err := b.Release(request.Lease, request.Positions)
	return done(&pb.ReleaseResponse{Count: int64(count)}), err
}

func extendLease(t *tx, request *pb.ExtendLeaseRequest) (outcome, error) {
	b, err := barriers.edit(t, request.Name)
	duration, durationErr := wire.PositiveDuration("duration", request.Duration)
	if err := cmp.Or(err, durationErr); err != nil {
		return outcome{}, err
	}
	return done(&pb.ExtendLeaseResponse{}), b.Extend(request.Lease, t.now+duration)
}

func deleteKeys(t *tx, request *pb.DeleteKeysRequest) (outcome, error) {
	b, err := barriers.edit(t, request.Name)
	if err := cmp.Or(err, checkKeyCount(request.Keys)); err != nil {
		return outcome{}, err
	}
	return done(&pb.DeleteKeysResponse{Count: int64(b.DeleteKeys(request.Keys))}), nil
}

func takeSetAside(t *tx, request *pb.TakeSetAsideRequest, limit consume.Limit) (outcome, error) {
	b, err := barriers.edit(t, request.Name)
	if err != nil {
		return outcome{}, err
	}
	tuples, err := b.TakeSetAside(request.Count, limit)
	return outcome{reply: b.withTuples(tuples, func(packed *pb.Tuples) proto.Message { return &pb.TakeSetAsideResponse{Tuples: packed} })}, err
}
