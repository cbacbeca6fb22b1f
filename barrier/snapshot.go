package barrier

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/record"
	"github.com/dfnode/dfnode/internal/state/statepb"
	"github.com/dfnode/dfnode/tensor"
)

var errInconsistent = errors.New("a record does not fit its barrier")

// Save writes the barrier. Equal barriers give equal records.
func (b *Barrier) Save(w *record.Writer) {
	o := b.Options
	w.Write(&statepb.Barrier{
		Name: b.Name, Components: wire.SpecsToProto(b.Components),
		Capacity: o.Capacity, MaxIncomplete: o.MaxIncomplete, MaxDeliveries: o.MaxDeliveries,
		IncompleteTtl: int64(o.IncompleteTtl.AsDuration()), DuplicateWindow: int64(o.DuplicateWindow.AsDuration()), LaterOptions: laterOptions(o),
		Closed: b.closed, Cancelled: b.cancelled, NextIndex: b.nextIndex, Expired: b.expired, Acknowledged: b.acknowledged,
		Incomplete: b.incomplete.count, Ready: b.ready.count, SetAside: b.setAside.count,
		Leases: int64(b.leases.byToken.Len()), Takes: int64(b.takes.Len()), Inserts: int64(b.inserts.Len()),
		Completions: int64(b.recent.completed.Len()), Pipeline: b.savedPipeline(),
	})
	saveTuple := b.tupleSaver(w)
	for _, set := range []*tuples{&b.incomplete, &b.ready, &b.setAside} {
		set.all()(saveTuple)
	}
	for token, l := range b.leases.byToken.Scan {
		loans := b.leases.loansOf(token)
		saved := &statepb.Lease{Token: token, Deadline: int64(l.end)}
		for _, loan := range loans {
			for i := range loan.Keys() {
				saved.Positions = append(saved.Positions, loan.position+int64(i))
			}
		}
		w.Write(saved)
		for _, loan := range loans {
			for i := range loan.Keys() {
				saveTuple(loan.Run, i)
			}
		}
	}
	for ticket, t := range b.takes.Scan {
		w.Write(&statepb.WaitingTake{
			Ticket: ticket, Count: t.Count, AllowSmallBatch: t.AllowSmallBatch, Lease: int64(t.Lease),
			HasMaxWait: t.HasMaxWait, MaxBytes: t.MaxBytes, Follow: t.Follow, RipeAt: int64(t.ripeAt), Ripe: t.ripe, Share: saveShare(t.Share),
		})
	}
	for ticket, in := range b.inserts.Scan {
		w.Write(b.saveInsert(ticket, in))
	}
	for key, at := range b.recent.completed.Scan {
		w.Write(&statepb.Completion{Key: key, Time: int64(at)})
	}
	b.savePipeline(w)
}

func (d *Definition) saveInsert(ticket uint64, in *Insert) *statepb.WaitingInsert {
	saved := &statepb.WaitingInsert{
		Ticket: ticket, Component: int64(in.Columns[0].Component), SkipDuplicates: in.SkipDuplicates, Keys: in.Keys, Groups: in.Groups, Versions: in.Versions,
	}
	for i, c := range in.Columns {
		if i > 0 {
			saved.MoreComponents = append(saved.MoreComponents, int64(c.Component))
		}
		for _, value := range c.Values {
			saved.Values = append(saved.Values, saveValue(new(statepb.Value), d.Components[c.Component], value))
		}
	}
	return saved
}

// laterOptions returns those that level 1 lacks, or nil if none is set. So a new option needs no code here.
func laterOptions(all *pb.BarrierOptions) *pb.BarrierOptions {
	later := proto.CloneOf(all)
	later.Capacity, later.MaxIncomplete, later.MaxDeliveries, later.IncompleteTtl, later.DuplicateWindow = 0, 0, 0, nil, nil
	if proto.Size(later) == 0 {
		return nil
	}
	return later
}

// tupleSaver reuses one message for all the tuples.
func (d *Definition) tupleSaver(w *record.Writer) func(*Run, int) bool {
	saved := &statepb.Tuple{}
	for range d.Components {
		saved.Values = append(saved.Values, new(statepb.Value))
	}
	return func(r *Run, position int) bool {
		saved.Key, saved.Index, saved.Born, saved.Deliveries = r.Keys()[position], r.Index, int64(r.Born), r.Returns
		saved.Group, saved.Version, saved.Claimed = r.Group, r.Version, uint64(r.claimed)
		for i, spec := range d.Components {
			var value tensor.Tensor
			if r.has(i) {
				value = r.Values(i)[position]
			}
			saveValue(saved.Values[i], spec, value)
		}
		return w.Write(saved)
	}
}

func saveValue(saved *statepb.Value, spec tensor.Spec, value tensor.Tensor) *statepb.Value {
	saved.Missing, saved.Data, saved.Shape = value.DType() == 0, value.Bytes(), nil
	if slices.Contains(spec.Shape, tensor.Varying) {
		saved.Shape = wire.Ints[int64](value.Shape())
	}
	return saved
}

// Load reads what Save wrote. If the reader has failed afterwards, the barrier is of no use.
func Load(r *record.Reader) *Barrier {
	var head statepb.Barrier
	r.Read(&head)
	o := cmp.Or(head.LaterOptions, &pb.BarrierOptions{})
	o.Capacity, o.MaxIncomplete, o.MaxDeliveries = head.Capacity, head.MaxIncomplete, head.MaxDeliveries
	o.IncompleteTtl, o.DuplicateWindow = durationpb.New(time.Duration(head.IncompleteTtl)), durationpb.New(time.Duration(head.DuplicateWindow))
	b, err := New(Definition{Name: head.Name, Components: wire.SpecsFromProto(head.Components), Names: head.Pipeline.GetComponentNames(), Options: o})
	if err != nil {
		r.Fail(err)
		return nil
	}
	b.closed, b.cancelled, b.nextIndex, b.expired, b.acknowledged = head.Closed, head.Cancelled, head.NextIndex, head.Expired, head.Acknowledged
	b.loadTuples(r, head.Incomplete, b.addIncomplete)
	b.loadTuples(r, head.Ready, b.ready.put)
	b.loadTuples(r, head.SetAside, b.setAside.put)
	for saved := range record.Each[statepb.Lease](r, head.Leases) {
		for _, position := range saved.Positions {
			b.loadTuples(r, 1, func(run *Run) { b.leases.addLoan(loan{saved.Token, position, run}) })
		}
		b.leases.openLease(saved.Token, lease{time.Duration(saved.Deadline), len(saved.Positions)})
	}
	for t := range record.Each[statepb.WaitingTake](r, head.Takes) {
		b.parkTake(t.Ticket, waitingTake{ripeAt: time.Duration(t.RipeAt), ripe: t.Ripe, Take: Take{
			Count: t.Count, AllowSmallBatch: t.AllowSmallBatch, Lease: time.Duration(t.Lease),
			HasMaxWait: t.HasMaxWait, MaxBytes: t.MaxBytes, Follow: t.Follow, Share: loadShare(t.Share),
		}})
	}
	for saved := range record.Each[statepb.WaitingInsert](r, head.Inserts) {
		b.loadInsert(r, saved)
	}
	for saved := range record.Each[statepb.Completion](r, head.Completions) {
		b.recent.remember(saved.Key, time.Duration(saved.Time), b.Options.DuplicateWindow.AsDuration())
	}
	b.loadPipeline(r, head.Pipeline)
	return b
}

// loadTuples makes a run of each tuple.
func (d *Definition) loadTuples(r *record.Reader, count int64, put func(*Run)) {
	for saved := range record.Each[statepb.Tuple](r, count) {
		if len(saved.Values) != len(d.Components) {
			r.Fail(errInconsistent)
			return
		}
		run := &Run{
			Index: saved.Index, Born: time.Duration(saved.Born), Returns: saved.Deliveries,
			Group: saved.Group, Version: saved.Version, claimed: Set(saved.Claimed),
			keys: newColumn([]string{saved.Key}, keyBytes), columns: make([]column[tensor.Tensor], len(d.Components)),
		}
		for i, value := range saved.Values {
			if !value.Missing {
				run.columns[i] = newColumn([]tensor.Tensor{loadValue(r, d.Components[i], value)}, valueBytes)
			}
		}
		put(run)
	}
}

func (b *Barrier) loadInsert(r *record.Reader, saved *statepb.WaitingInsert) {
	in := &Insert{Keys: saved.Keys, Groups: saved.Groups, Versions: saved.Versions, SkipDuplicates: saved.SkipDuplicates}
	components := wire.Ints[int](append([]int64{saved.Component}, saved.MoreComponents...))
	if slices.Min(components) < 0 || slices.Max(components) >= len(b.Components) || len(saved.Values) != len(components)*len(in.Keys) {
		r.Fail(errInconsistent)
		return
	}
	for i, component := range components {
		c := Column{component, make([]tensor.Tensor, len(in.Keys))}
		for position, value := range saved.Values[i*len(in.Keys):][:len(in.Keys)] {
			if !value.Missing {
				c.Values[position] = loadValue(r, b.Components[component], value)
			}
		}
		in.Columns = append(in.Columns, c)
	}
	if r.Fail(b.checkColumns(*in)); r.Err() == nil {
		b.parkInsert(saved.Ticket, in)
	}
}

func loadValue(r *record.Reader, spec tensor.Spec, saved *statepb.Value) tensor.Tensor {
	shape := spec.Shape
	if len(saved.Shape) > 0 {
		shape = wire.Ints[int](saved.Shape)
	}
	value, err := tensor.New(spec.DType, shape, saved.Data)
	if err == nil && !spec.Matches(value) {
		err = errInconsistent
	}
	r.Fail(err)
	return value
}
