package collective

import (
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/record"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

var errInconsistent = errors.New("a record does not fit its job")

// Save writes the job. Equal jobs give equal records.
func (j *Job) Save(w *record.Writer) {
	displaced := slices.DeleteFunc(j.tasks.members.Values(), func(t *task) bool { return j.tasks.get(t.name) == t })
	g := j.generation
	saved := &statepb.Job{
		Name: j.name, Spec: j.spec, State: j.state, Since: int64(j.since), FormAt: int64(j.formAt),
		Restarts: j.restarts, Failure: j.failure, OutOfRestarts: j.outOfRestarts, Revision: j.revision, Announced: j.announced,
		Generation: &statepb.Generation{
			Number: g.number, Revision: g.revision, Left: g.left, Retired: g.retired, Draining: g.draining, Error: g.report,
		},
		Inquiry:         &statepb.Inquiry{Failure: j.inquiry.failure, Calling: j.inquiry.calling},
		PreviousOutcome: proto.CloneOf(j.previous.outcome), Events: j.history.events,
		Tasks: int64(j.tasks.byName.Len()), DisplacedMembers: int64(len(displaced)), PreviousTasks: int64(j.previous.tasks.Len()),
		SyncPoints: int64(j.points.byKey.Len()),
	}
	saved.Reason, saved.CodedReason = j.reason.Save()
	saved.Generation.Lost, saved.Generation.CodedLost = g.lost.Save()
	if saved.PreviousOutcome != nil {
		saved.PreviousOutcome.Reason, saved.CodedPreviousReason = j.previous.reason.Save()
	}
	w.Write(saved)
	for _, t := range slices.Concat(j.tasks.byName.Values(), displaced, j.previous.tasks.Values()) {
		w.Write(t.saved())
	}
	for _, p := range j.points.byKey.Scan {
		p.Save(w)
	}
	j.wideStore.save(w)
	j.generationStore.save(w)
}

// LoadJob reads what Save wrote. The result is of use only if the reader has not failed.
func LoadJob(r *record.Reader) *Job {
	var saved statepb.Job
	r.Read(&saved)
	j := &Job{name: saved.Name, revision: saved.Revision, announced: saved.Announced, history: newHistory(saved.Events), run: loadRun(&saved)}
	if saved.State != expired && saved.State != idle || saved.Spec != nil || saved.Tasks > 0 || j.inquiry.open() {
		if complete, err := completeSpec(j.name, j.spec); err != nil || !proto.Equal(complete, j.spec) {
			r.Fail(errInconsistent)
		}
	}
	for t := range record.Each[statepb.Task](r, saved.Tasks) {
		j.tasks.put(loadTask(r, t))
	}
	for t := range record.Each[statepb.Task](r, saved.DisplacedMembers) {
		j.tasks.seat(loadTask(r, t))
	}
	j.previous.outcome, j.previous.reason = saved.PreviousOutcome, cause.Load(saved.PreviousOutcome.GetReason(), saved.CodedPreviousReason)
	for t := range record.Each[statepb.Task](r, saved.PreviousTasks) {
		loaded := loadTask(r, t)
		j.previous.tasks.Set(t.Name, loaded)
		j.previous.bytes += loaded.size()
	}
	for i := int64(0); i < saved.SyncPoints && r.Err() == nil; i++ {
		p := LoadSyncPoint(r)
		if p.isOpen() && p.open.forEveryMember() {
			p.open.missing = *j.tasks.working.Copy()
			for _, id := range slices.Concat(p.open.arrived.Keys(), p.open.gaveUp.Keys()) {
				p.open.missing.Delete(id)
			}
		}
		j.points.add(p)
	}
	j.wideStore.load(r)
	j.generationStore.load(r)
	return j
}

func loadRun(saved *statepb.Job) run {
	g := saved.Generation
	loaded := run{
		spec: saved.Spec, specBytes: int64(proto.Size(saved.Spec)), state: saved.State, reason: cause.Load(saved.Reason, saved.CodedReason),
		since: time.Duration(saved.Since), formAt: time.Duration(saved.FormAt), restarts: saved.Restarts, failure: saved.Failure,
		outOfRestarts: saved.OutOfRestarts, inquiry: inquiry{saved.Inquiry.GetFailure(), saved.Inquiry.GetCalling()},
		generation: generation{
			number: g.GetNumber(), revision: g.GetRevision(), retired: g.GetRetired(), draining: g.GetDraining(),
			lost: cause.Load(g.GetLost(), g.GetCodedLost()), report: g.GetError(),
		},
		tasks: taskTable{byRole: len(saved.Spec.GetRoles()) > 0},
	}
	loaded.generation.setLeft(g.GetLeft())
	return loaded
}

func (t *task) saved() *statepb.Task {
	saved := &statepb.Task{
		Name: t.name, Incarnation: t.incarnation, Spec: t.spec, State: t.state,
		Placement: t.placement, Joined: t.joined, Done: t.done, FormerRank: t.formerRank, Order: t.order,
		Revision: t.revision, Answered: t.answered, EvictAt: int64(t.evictAt), DrainBy: int64(t.drainBy),
	}
	saved.Reason, saved.CodedReason = t.reason.Save()
	saved.Accuser, saved.CodedAccuser = t.accuser.Save()
	return saved
}

func loadTask(r *record.Reader, t *statepb.Task) *task {
	if t.Spec == nil {
		r.Fail(errInconsistent)
		t.Spec = &pb.TaskSpec{}
	}
	return &task{
		name: t.Name, incarnation: t.Incarnation, spec: t.Spec, state: t.State,
		reason: cause.Load(t.Reason, t.CodedReason), accuser: cause.Load(t.Accuser, t.CodedAccuser),
		placement: t.Placement, joined: t.Joined, done: t.Done, formerRank: t.FormerRank, order: t.Order,
		revision: t.Revision, answered: t.Answered, evictAt: time.Duration(t.EvictAt), drainBy: time.Duration(t.DrainBy),
	}
}

// Save writes the sync point. Equal ones give equal records.
func (p *SyncPoint) Save(w *record.Writer) {
	o := &p.open
	saved := &statepb.SyncPoint{
		Id: p.id, Next: p.next, Retention: int64(p.retention), Since: int64(p.since),
		Round: o.number, Parties: o.parties, Among: o.among, GaveUp: o.gaveUp.Keys(),
		Arrived: int64(o.arrived.Len()), Waits: int64(o.waits.Len()), Released: int64(p.released.Len()),
	}
	if !o.forEveryMember() {
		saved.Missing = o.missing.Keys()
	}
	w.Write(saved)
	for id, a := range o.arrived.Scan {
		w.Write(&statepb.Arrival{Id: id, Value: a.value, Needed: a.needed})
	}
	for ticket, id := range o.waits.Scan {
		w.Write(&statepb.Ticket{Ticket: ticket, Id: id})
	}
	for number, parties := range p.released.Scan {
		w.Write(&statepb.Round{Number: number, Parties: int64(len(parties))})
		for _, party := range parties {
			w.Write(&pb.Party{Id: party.id, Value: party.value})
		}
	}
}

// LoadSyncPoint reads what Save wrote. The result is of use only if the reader has not failed.
func LoadSyncPoint(r *record.Reader) *SyncPoint {
	var saved statepb.SyncPoint
	if r.Read(&saved) && saved.Id == nil {
		r.Fail(errInconsistent)
	}
	p := &SyncPoint{id: saved.Id, next: saved.Next, retention: time.Duration(saved.Retention), since: time.Duration(saved.Since)}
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
		o.waits.Set(t.Ticket, t.Id)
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

func (s *store) save(w *record.Writer) {
	var queued int
	for _, q := range s.queues.Scan {
		queued += q.values.Len()
	}
	abort, codedAbort := s.abort.Save()
	w.Write(&statepb.Store{Abort: abort, CodedAbort: codedAbort, Keys: int64(s.keys.Len()), Queued: int64(queued), Handovers: int64(s.handovers.Len())})
	for key, it := range s.keys.Scan {
		w.Write(&statepb.Item{Key: key, Value: it.value, ForNextRun: it.forNextRun})
	}
	for name, q := range s.queues.Scan {
		for _, value := range q.values.Scan {
			w.Write(&statepb.Item{Key: name, Value: value})
		}
	}
	for key, h := range s.handovers.Scan {
		w.Write(&statepb.Handover{Key: key, Tensor: h.tensor, Ticket: h.ticket})
	}
}

func (s *store) load(r *record.Reader) {
	var saved statepb.Store
	r.Read(&saved)
	s.abort = cause.Load(saved.Abort, saved.CodedAbort)
	for it := range record.Each[statepb.Item](r, saved.Keys) {
		s.put(it.Key, item{value: it.Value, forNextRun: it.ForNextRun})
	}
	for it := range record.Each[statepb.Item](r, saved.Queued) {
		s.push(it.Key, it.Value)
	}
	for h := range record.Each[statepb.Handover](r, saved.Handovers) {
		s.setHandover(h.Key, handover{h.Tensor, h.Ticket})
	}
}
