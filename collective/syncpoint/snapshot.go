package syncpoint

import (
	"errors"
	"slices"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/state/record"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

// Save writes the sync point. Equal ones give equal records.
func (p *Point) Save(w *record.Writer) {
	o := &p.open
	saved := &statepb.SyncPoint{
		Id: p.id, Next: p.next, Retention: int64(p.retention), Since: int64(p.since),
		Round: o.number, Parties: o.parties, Among: o.among, GaveUp: o.gaveUp.Keys(),
		Arrived: int64(o.arrived.Len()), Released: int64(p.released.Len()),
	}
	if !o.forEveryMember() {
		saved.Missing = o.missing.Keys()
	}
	for _, ids := range o.waits.Scan {
		saved.Waits += int64(len(ids))
	}
	w.Write(saved)
	for id, a := range o.arrived.Scan {
		w.Write(&statepb.Arrival{Id: id, Value: a.value, Needed: a.needed})
	}
	for ticket, ids := range o.waits.Scan {
		for _, id := range ids {
			w.Write(&statepb.Ticket{Ticket: ticket, Id: id})
		}
	}
	for number, parties := range p.released.Scan {
		w.Write(&statepb.Round{Number: number, Parties: int64(len(parties))})
		for _, party := range parties {
			w.Write(&pb.Party{Id: party.id, Value: party.value})
		}
	}
}

// Load reads what Save wrote. The result is of use only if the reader has not failed.
func Load(r *record.Reader) *Point {
	var saved statepb.SyncPoint
	if r.Read(&saved) && saved.Id == nil {
		r.Fail(errors.New("a sync point has no ID"))
	}
	p := &Point{id: saved.Id, next: saved.Next, retention: time.Duration(saved.Retention), since: time.Duration(saved.Since)}
	o := &p.open
	o.number, o.parties = saved.Round, saved.Parties
	o.setAmong(saved.Among)
	for _, id := range saved.Missing {
		o.missing.Insert(id)
	}
	for _, id := range saved.GaveUp {
		o.gaveUp.Insert(id)
	}
	for a := range record.Each[statepb.Arrival](r, saved.Arrived) {
		o.setArrival(a.Id, arrival{value: a.Value, needed: a.Needed})
	}
	for t := range record.Each[statepb.Ticket](r, saved.Waits) {
		a, _ := o.arrived.Get(t.Id)
		a.calls++
		o.setArrival(t.Id, a)
		ids, _ := o.waits.Get(t.Ticket)
		o.waits.Set(t.Ticket, append(ids, t.Id))
	}
	for round := range record.Each[statepb.Round](r, saved.Released) {
		var parties []party
		for saved := range record.Each[pb.Party](r, round.Parties) {
			parties = append(parties, party{saved.Id, saved.Value})
		}
		p.remember(round.Number, parties)
	}
	return p
}

// Save writes each sync point.
func (ps *Set) Save(w *record.Writer) {
	for _, p := range ps.byKey.Scan {
		p.Save(w)
	}
}

// Load reads what Save wrote of so many sync points.
func (ps *Set) Load(r *record.Reader, count int64, parties Parties) {
	for i := int64(0); i < count && r.Err() == nil; i++ {
		p := Load(r)
		if p.isOpen() && p.open.forEveryMember() {
			p.open.missing = parties.Working()
			for _, id := range slices.Concat(p.open.arrived.Keys(), p.open.gaveUp.Keys()) {
				p.open.missing.Delete(id)
			}
		}
		ps.add(p)
	}
}
