package collective

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
)

// step commits one, in which the first task named is slow.
func (r *rig) step(number int64, names ...string) (last *pb.ArriveResponse) {
	r.pass(time.Second)
	for i, name := range names {
		call := r.arrival("step", name)
		call.Step = &pb.Step{Number: number, Took: seconds(1), SlowestRank: r.task(name).Placement.World.Rank, Slowest: durationpb.New(time.Second >> i)}
		last, _ = r.answers[r.arrive(call)].Response.(*pb.ArriveResponse)
		r.restart()
	}
	return last
}

func (r *rig) processDies(name string) {
	r.ok(r.Fail(r.now, &pb.FailTaskRequest{Task: r.ids[name], Generation: r.lastGeneration, Died: true}))
	r.restart()
}

func TestGoodputCountsWhatAFailureCost(t *testing.T) {
	r := newRig(t, &pb.JobSpec{MinSize: 2, InProcess: true}, "a", "b", "spare")
	for number := range int64(9) {
		r.step(number, "b", "a")
	}
	r.same(r.Goodput(r.now).Straggler.Rank, 1)
	r.same(r.Goodput(r.now).Straggler.Behind.AsDuration(), "500ms")
	r.fail("b") // as a victim does
	r.processDies("a")
	r.pass(2 * time.Second)
	r.is("spare b")
	r.step(8, "b", "spare")
	r.ok(r.Drain(r.now, r.ids["b"]))
	r.same(r.step(9, "b", "spare").Draining, true)
	g := r.Goodput(r.now)
	r.same([]any{g.Steps, g.Committed.AsDuration(), g.Elapsed.AsDuration(), g.Straggler, r.Summary().Restarts}, "[10 10s 13s <nil> 0]")
	r.same([]any{g.LatestRecoveries[0].Lost.AsDuration(), g.LatestRecoveries[0].RepeatedSteps}, "[3s 1]")
	r.says(g.LatestRecoveries[0].Reason, `task "a"`)
}

func TestTheLastTaskWithTheStateGivesWayToNoSpare(t *testing.T) {
	r := newRig(t, &pb.JobSpec{MinSize: 1, InProcess: true}, "a", "spare")
	r.processDies("a")
	r.pass(time.Second)
	r.is("a")
}
