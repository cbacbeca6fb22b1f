package collective

import (
	"fmt"
	"testing"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/collective/syncpoint"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

func counted(parties int64, id string, round ...uint64) *pb.ArriveRequest {
	call := &pb.ArriveRequest{Point: &pb.SyncPointID{Job: "j", Name: "p"}, Id: id, Parties: parties}
	if len(round) > 0 {
		call.Round = &round[0]
	}
	return call
}

func TestAPartyCountsWhileAnyOfItsCallsWaits(t *testing.T) {
	r := newRig(t, nil)
	first, again, quitter := r.arrive(counted(3, "a")), r.arrive(counted(3, "a")), r.arrive(counted(3, "b"))
	r.says(r.giveUp(first), `2 of 3 parties: "a", "b"`)
	r.giveUp(quitter)
	c := r.arrive(counted(3, "c"))
	r.restart()
	r.waiting(again, c)
	r.released(1, r.arrive(counted(3, "d")), again, c)
}

func TestNumberedRoundsMaySkipRepeatAndNotDrift(t *testing.T) {
	r := newRig(t, nil)
	r.released(0, r.arrive(counted(1, "a", 0)))
	a := r.arrive(counted(2, "a", 100))
	r.refused(errOf(r.try(counted(2, "b", 200))), fault.Precondition, "round 200", "round 100")
	r.released(100, r.arrive(counted(2, "b", 100)), a)
	r.refused(errOf(r.try(counted(2, "a", 50))), fault.RoundOver, "next is round 101")
	r.pass(syncpoint.DefaultRetention - 1)
	r.released(100, r.arrive(counted(2, "a", 100)))
	r.pass(1)
	r.same(r.contents.points.Size(), 0)
}

func TestOldRoundsAreForgottenBySize(t *testing.T) {
	r := newRig(t, nil)
	for round := range uint64(200) {
		call := counted(1, "a", round)
		call.Value = make([]byte, syncpoint.MaxPartyValue)
		r.arrive(call)
	}
	r.same(r.contents.points.Size() <= syncpoint.KeptRoundBytes+syncpoint.PointOverhead, true)
	r.released(150, r.arrive(counted(1, "a", 150)))
	r.refused(errOf(r.try(counted(1, "a", 100))), fault.RoundOver)
}

func TestPartiesThatGaveUpAreNamedAfterThoseTheyWaitedFor(t *testing.T) {
	r := newRig(t, sized(3, 3), "a", "b", "z")
	a, b := r.arrive(r.arrival("p", "a")), r.arrive(r.arrival("p", "b"))
	r.giveUp(a)
	r.restart()
	r.says(r.Withdraw(r.now, b), `missing: "z" (rank 2, alive), "a" (rank 0, gave up)`)
}

func TestNobodyWaitsForATaskWhoseWorkIsDone(t *testing.T) {
	r := newRig(t, sized(4, 4), "a", "b", "c", "d", "spare")
	r.refused(errOf(r.try(r.arrival("p", "spare"))), fault.Precondition, "not a member")
	r.ok(r.Leave(r.now, r.ids["d"], false))
	subset := r.arrival("q", "a")
	subset.Among = []string{"d", "a"}
	r.released(1, r.arrive(subset))
	a, b := r.arrive(r.arrival("p", "a")), r.arrive(r.arrival("p", "b"))
	r.ok(r.Finish(r.now, r.ids["b"], 1))
	r.giveUp(b)
	r.waiting(a)
	r.ok(r.Finish(r.now, r.ids["c"], 1))
	r.released(1, a)
}

func TestValuesOutliveTheirGeneration(t *testing.T) {
	r := newRig(t, sized(2, 2), "a", "b")
	for _, id := range []string{"b", "a"} {
		call := r.arrival("p", id)
		call.Value = []byte(id + id)
		r.arrive(call)
	}
	r.kill("b")
	r.pass(time.Minute)
	point, _ := r.SyncPoint(r.arrival("p", "").Point)
	parties, err := point.Round(1, "")
	r.ok(err)
	var got string
	for party := range parties {
		got += fmt.Sprintf("%s=%s ", party.Id, party.Value)
	}
	r.same(got, "a=aa b=bb ")
}

func TestTasksArriveAndGiveUpAlongsideAnother(t *testing.T) {
	r := newRig(t, sized(3, 3), "a", "b", "c", "spare")
	with := func(others ...string) *pb.ArriveRequest {
		call := r.arrival("p", "a")
		call.Alongside = others
		return call
	}
	r.refused(errOf(r.try(with("spare"))), fault.Precondition, "not a member")
	r.refused(errOf(r.try(with("b", "b"))), fault.Invalid, "twice")
	both, alone := r.arrive(with("b")), r.arrive(r.arrival("p", "a"))
	r.restart()
	r.giveUp(both)
	c := r.arrive(r.arrival("p", "c"))
	r.waiting(alone, c)
	r.released(1, r.arrive(with("b")), alone, c)
}
