package roster

import (
	"cmp"

	"github.com/tidwall/btree"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// CheckParty fails if the roster shows that a call could not be part of its round.
func (r *run) CheckParty(call *pb.ArriveRequest) error {
	err := r.checkParty(call, call.Id)
	for _, id := range call.Alongside {
		err = cmp.Or(err, r.checkParty(call, id))
	}
	return err
}

func (r *run) checkParty(call *pb.ArriveRequest, id string) error {
	t, generation := r.tasks.get(id), call.Point.GetGeneration()
	switch everyone := call.Parties == 0 && len(call.Among) == 0; {
	case everyone && generation == 0:
		return fault.Invalid.Errorf("sync point %q needs a number of parties, their IDs, or a generation", call.Point.GetName())
	case everyone && (t == nil || !t.member()):
		return fault.Precondition.Errorf("%.300q is not a member of generation %d of job %q", id, generation, r.name)
	case call.Parties == 0 && t != nil && !t.live():
		return fault.Evicted.Errorf("in job %q, %s", r.name, t.reason)
	case generation != 0 && !r.generation.lost.IsZero():
		return fault.MemberDied.Errorf("in job %q, %s", r.name, r.generation.lost)
	}
	return nil
}

// Working returns the live members that are not finished, as a set of the caller's own.
func (r *run) Working() btree.Set[string] { return *r.tasks.working.Copy() }

// Done reports whether nobody need wait for a task's work.
func (r *run) Done(name string) bool {
	t := r.tasks.get(name)
	return t != nil && t.done
}

// ExplainAbsence adds what the roster knows of a party that a round misses.
func (r *run) ExplainAbsence(missing *pb.MissingParty) {
	t := r.tasks.get(missing.Id)
	if t != nil && t.member() {
		missing.Rank = new(t.rank())
	}
	switch {
	case missing.Absence == pb.Absence_ABSENCE_GAVE_UP:
	case t == nil:
		missing.Absence = pb.Absence_ABSENCE_NEVER_JOINED
	case !t.live():
		missing.Absence = pb.Absence_ABSENCE_DEAD
	case t.suspected():
		missing.Absence = pb.Absence_ABSENCE_SUSPECTED
	default:
		missing.Absence = pb.Absence_ABSENCE_ALIVE
	}
}
