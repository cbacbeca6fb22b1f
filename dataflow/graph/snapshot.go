package graph

import (
	"errors"
	"maps"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/record"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

var errInconsistent = errors.New("a record does not fit its graph")

// Save writes the layout, unless the writer has it already.
func (l *Layout) Save(w *record.Writer) {
	if w.First(l.id) {
		w.Write(&statepb.GraphLayout{Nodes: l.nodes})
	}
}

// LoadLayout reads what Save wrote. The result is nil if the reader has failed.
func LoadLayout(r *record.Reader, id uint64) *Layout {
	return record.Shared(r, id, func() *Layout {
		var saved statepb.GraphLayout
		if !r.Read(&saved) {
			return nil
		}
		l, err := Compile(id, saved.Nodes)
		r.Fail(err)
		return l
	})
}

func (c Claimant) proto(ticket uint64) *statepb.GraphClaimant {
	return &statepb.GraphClaimant{Ticket: ticket, Worker: c.Worker, Task: c.Task, Incarnation: c.Incarnation, Device: c.Device, Lease: int64(c.Lease)}
}

func loadClaimant(c *statepb.GraphClaimant) Claimant {
	return Claimant{Worker: c.GetWorker(), Task: c.GetTask(), Incarnation: c.GetIncarnation(), Device: c.GetDevice(), Lease: time.Duration(c.GetLease())}
}

// Save writes the run. Equal runs give equal records.
func (r *Run) Save(w *record.Writer) {
	saved := &statepb.Graph{
		Name: r.Name, Function: r.Function, Layout: r.layout.id, Options: r.Options, Arguments: r.Arguments,
		Started: int64(r.started), Expires: int64(r.expires), RosterRevision: r.phase,
		Marks: make([]byte, len(r.layout.nodes)), Ready: r.queues.nodes.Keys(), Waits: r.waits.Keys(), Attempts: maps.Collect(r.attempts.Scan),
		Outputs: int64(r.outputs.Len()), Claims: int64(r.claims.Len()), Claimants: int64(r.line.byTicket.Len()), Events: int64(r.events.Len()),
	}
	for number, page := range r.marks.pages.Scan {
		copy(saved.Marks[number*pageSize:], page[:])
	}
	for node, counts := range r.marks.wide.Scan {
		saved.Wide = append(saved.Wide, &statepb.GraphWideMark{Node: node, Arrived: counts.arrived, Detail: counts.detail})
	}
	for _, e := range r.events.Scan {
		if e.coded != nil {
			saved.EventCauses++
		}
	}
	if f := r.failure; f != nil {
		saved.Failure = &pb.GraphFailure{Node: f.node, Source: f.source, Worker: f.worker}
		saved.Failure.Message, saved.CodedFailure = f.message.Save()
	}
	w.Write(saved)
	r.layout.Save(w)
	for node, made := range r.outputs.Scan {
		w.Write(&statepb.GraphOutput{Node: node, Device: made.device, Values: made.values})
	}
	for node, c := range r.claims.Scan {
		w.Write(&statepb.GraphClaim{Node: node, Token: c.token, Holder: c.proto(0), Since: int64(c.since), Deadline: int64(c.deadline)})
	}
	for ticket, c := range r.line.byTicket.Scan {
		w.Write(c.proto(ticket))
	}
	for position, e := range r.events.Scan {
		if e.coded != nil {
			w.Write(&statepb.GraphEventCause{Position: int64(position), CodedMessage: e.coded})
		}
	}
	for _, e := range r.events.Scan {
		w.Write(e.GraphEvent)
	}
}

// Load reads what Save wrote. The result is of use only if the reader has not failed.
func Load(in *record.Reader) *Run {
	var saved statepb.Graph
	in.Read(&saved)
	layout := LoadLayout(in, saved.Layout)
	if in.Err() != nil || saved.Options == nil || len(saved.Marks) != len(layout.nodes) {
		in.Fail(errInconsistent)
		return nil
	}
	r := newRun(layout, Definition{Name: saved.Name, Function: saved.Function, Options: saved.Options, Arguments: saved.Arguments})
	r.started, r.expires = time.Duration(saved.Started), time.Duration(saved.Expires)
	r.phase = saved.RosterRevision
	if f := saved.Failure; f != nil {
		r.failure = &failure{f.Node, f.Source, f.Worker, cause.Load(f.Message, saved.CodedFailure)}
	}
	if !r.loadProgress(&saved) {
		in.Fail(errInconsistent)
	}
	for made := range record.Each[statepb.GraphOutput](in, saved.Outputs) {
		r.keep(made.Node, output{made.Device, made.Values})
	}
	for c := range record.Each[statepb.GraphClaim](in, saved.Claims) {
		if !r.is(c.Node, started) {
			in.Fail(errInconsistent)
		}
		r.hold(c.Node, claim{Claimant: loadClaimant(c.Holder), token: c.Token, since: time.Duration(c.Since), deadline: time.Duration(c.Deadline)})
	}
	for c := range record.Each[statepb.GraphClaimant](in, saved.Claimants) {
		r.line.add(c.Ticket, loadClaimant(c))
	}
	coded := map[int64]*statepb.Cause{}
	for c := range record.Each[statepb.GraphEventCause](in, saved.EventCauses) {
		coded[c.Position] = c.CodedMessage
	}
	for e := range record.Each[pb.GraphEvent](in, saved.Events) {
		r.addEvent(event{e, coded[int64(r.events.Len())]})
	}
	return r
}

func (r *Run) is(node int32, state pb.GraphNodeState) bool {
	return node >= 0 && int(node) < len(r.layout.nodes) && r.marks.get(node).state == state
}

// loadProgress reports whether what it read fits the layout.
func (r *Run) loadProgress(saved *statepb.Graph) bool {
	for node, packed := range saved.Marks {
		if m := unpack(packed); m.state < notReady || m.state > failed {
			return false
		} else if packed != 0 {
			r.marks.set(int32(node), m)
		}
	}
	for _, counts := range saved.Wide {
		r.marks.wide.Set(counts.Node, wideCounts{counts.Arrived, counts.Detail})
	}
	for _, key := range saved.Ready {
		device, node := splitQueueKey(key)
		if device < 0 || int(device) >= len(r.layout.devices) || !r.is(node, ready) {
			return false
		}
		r.queues.add(device, node)
	}
	for node, spent := range saved.Attempts { // a tree's contents do not depend on this order
		r.attempts.Set(node, spent)
	}
	for _, ticket := range saved.Waits {
		r.waits.Insert(ticket)
	}
	return true
}
