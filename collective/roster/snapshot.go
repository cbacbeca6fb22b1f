package roster

import (
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/collective/goodput"
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/record"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

var errInconsistent = errors.New("a record does not fit its job")

// SaveHead writes the first of a job's records, which say how many sync points follow.
func (r *Roster) SaveHead(w *record.Writer, syncPoints int) {
	displaced := slices.DeleteFunc(r.tasks.members.Values(), func(t *task) bool { return r.tasks.get(t.name) == t })
	g := r.generation
	saved := &statepb.Job{
		Name: r.name, Spec: r.spec, State: r.state, Since: int64(r.since), FormAt: int64(r.formAt),
		Restarts: r.restarts, Failure: r.failure, OutOfRestarts: r.outOfRestarts, Revision: r.revision, Announced: r.announced,
		Generation: &statepb.Generation{
			Number: g.number, Revision: g.revision, Left: g.left, Retired: g.retired, Draining: g.draining, Error: g.report, Died: g.died,
		},
		Inquiry: &statepb.Inquiry{Failure: r.inquiry.failure, Calling: r.inquiry.calling, Began: int64(r.inquiry.began), Secondary: r.inquiry.secondary},
		Budget:  r.budget.saved(), Steps: r.steps.Saved(), RunIds: r.runIDs.current, EndedRuns: r.runIDs.ended,
		PreviousOutcome: proto.CloneOf(r.previous.outcome), Events: r.history.events,
		Tasks: int64(r.tasks.byName.Len()), DisplacedMembers: int64(len(displaced)), PreviousTasks: int64(r.previous.tasks.Len()),
		SyncPoints: int64(syncPoints),
	}
	saved.Reason, saved.CodedReason = r.reason.Save()
	saved.Generation.Lost, saved.Generation.CodedLost = g.lost.Save()
	if saved.PreviousOutcome != nil {
		saved.PreviousOutcome.Reason, saved.CodedPreviousReason = r.previous.reason.Save()
	}
	w.Write(saved)
	for _, t := range slices.Concat(r.tasks.byName.Values(), displaced, r.previous.tasks.Values()) {
		w.Write(t.saved())
	}
}

// Load reads what SaveHead wrote. The result is of use only if the reader has not failed.
func Load(r *record.Reader, contents Contents) (_ Roster, syncPoints int64) {
	var saved statepb.Job
	r.Read(&saved)
	j := Roster{contents: contents, revision: saved.Revision, announced: saved.Announced, history: newHistory(saved.Events), run: loadRun(&saved)}
	j.runIDs = runIDs{saved.RunIds, saved.EndedRuns}
	if saved.State != expired && saved.State != idle || saved.Spec != nil || saved.Tasks > 0 || j.inquiry.open() {
		if complete, err := completeSpec(j.name, j.spec); err != nil || !proto.Equal(complete, j.spec) {
			r.Fail(errInconsistent)
		}
	}
	for t := range record.Each[statepb.Task](r, saved.Tasks) {
		j.tasks.put(loadTask(r, t))
	}
	for t := range record.Each[statepb.Task](r, saved.DisplacedMembers) {
		j.tasks.addMember(loadTask(r, t))
	}
	j.previous.outcome, j.previous.reason = saved.PreviousOutcome, cause.Load(saved.PreviousOutcome.GetReason(), saved.CodedPreviousReason)
	for t := range record.Each[statepb.Task](r, saved.PreviousTasks) {
		loaded := loadTask(r, t)
		j.previous.tasks.Set(t.Name, loaded)
		j.previous.bytes += loaded.size()
	}
	return j, saved.SyncPoints
}

func loadRun(saved *statepb.Job) run {
	g, i := saved.Generation, saved.Inquiry
	loaded := run{
		name: saved.Name, spec: saved.Spec, specBytes: int64(proto.Size(saved.Spec)), state: saved.State, reason: cause.Load(saved.Reason, saved.CodedReason),
		since: time.Duration(saved.Since), formAt: time.Duration(saved.FormAt), restarts: saved.Restarts, failure: saved.Failure,
		outOfRestarts: saved.OutOfRestarts, budget: loadBudget(saved.Budget), steps: goodput.Load(saved.Steps),
		inquiry: inquiry{i.GetFailure(), time.Duration(i.GetBegan()), i.GetSecondary(), i.GetCalling()},
		generation: generation{
			number: g.GetNumber(), revision: g.GetRevision(), retired: g.GetRetired(), draining: g.GetDraining(),
			lost: cause.Load(g.GetLost(), g.GetCodedLost()), report: g.GetError(), died: g.GetDied(),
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
