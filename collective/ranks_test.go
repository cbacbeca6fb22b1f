package collective

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/collective/roster"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

func pinned(rank int64) *pb.TaskSpec { return &pb.TaskSpec{Rank: &rank} }

func TestRanksFollowHostsAndRacksAndProcessesFollowRanks(t *testing.T) {
	r := newRig(t, sized(5, 5))
	for _, task := range [][3]string{{"a", "h3", "r1"}, {"b", "h2", "r2"}, {"c", "h1", "r1"}, {"d", "h3", "r1"}, {"e", "h1", "r1"}} {
		r.ok(r.joinAs(task[0], &pb.TaskSpec{Host: task[1], Rack: task[2], Processes: 2, Addresses: []string{task[0] + ":1"}}))
	}
	r.is("c e a d b")
	p := r.status("d").Placement
	r.same([]any{p.World.Rank, p.World.Size, p.World.FirstProcess, p.World.Processes, p.RootAddress}, "[3 5 6 10 c:1]")
	r.same([]any{p.Local.Rank, p.Local.Size, p.Local.FirstProcess, p.Local.Processes}, "[1 2 2 4]")
}

func TestPinnedRanksHoldUnderAnyArrivalOrder(t *testing.T) {
	specs := map[string]*pb.TaskSpec{"z": {Rank: new(int64(0)), Host: "h9"}, "y": {Host: "h9"}, "a": {Host: "h1"}, "b": pinned(2)}
	for seed := range uint64(20) {
		r := newRig(t, sized(4, 4))
		for _, i := range rand.New(rand.NewPCG(seed, 0)).Perm(4) {
			name := "zyab"[i : i+1]
			r.ok(r.joinAs(name, specs[name]))
		}
		r.is("z y b a")
	}
}

func TestJoinersThatDisagreeSeeBothSidesAndLeaveNothingBehind(t *testing.T) {
	r := newRig(t, sized(2, 4))
	r.ok(r.joinAs("a", pinned(1)))
	before := saved(r.Job)
	r.refused(r.joinAs("b", pinned(1)), fault.Precondition, `"b" claims rank 1`, `"a" has claimed`)
	r.refused(r.joinAs("b", pinned(2)), fault.Invalid, "ranks 0 to 1")
	r.asked = sized(3, 0)
	r.refused(r.joinAs("b", nil), fault.Precondition, "has size 2:4", "asks for size 3")
	r.asked = &pb.JobSpec{LivenessTimeout: seconds(3)}
	r.refused(r.joinAs("b", nil), fault.Precondition, "liveness_timeout 10s", "liveness_timeout 3s")
	r.same(saved(r.Job), before)
}

func TestSensibleSpecsOnly(t *testing.T) {
	for phrase, spec := range map[string]*pb.JobSpec{
		"needs a size":            nil,
		"must run upwards":        sized(3, 2),
		"size -1":                 sized(-1, 0),
		"size_step 2":             {MinSize: 3, SizeStep: 2},
		"max_restarts":            {MinSize: 1, MaxRestarts: -1},
		"than form_timeout (2s)":  {MinSize: 1, LastCall: seconds(5), FormTimeout: seconds(2)},
		"liveness_timeout is 0s":  {MinSize: 1, LivenessTimeout: seconds(0)},
		"drain_grace is -1s":      {MinSize: 1, DrainGrace: seconds(-1)},
		"declared twice":          {Roles: []*pb.Role{{Name: "ps", Size: 1}, {Name: "ps", Size: 1}}},
		"but the size is 2":       {MinSize: 2, Roles: []*pb.Role{{Name: "ps", Size: 1}}},
		"size 2 but 1 addresses":  {Roles: []*pb.Role{{Name: "ps", Size: 2, Addresses: []string{"a:1"}}}},
		`role "a/b" must be 1 to`: {Roles: []*pb.Role{{Name: "a/b", Size: 1}}},
	} {
		r := newRig(t, spec)
		r.refused(r.joinAs("a", nil), fault.Invalid, phrase)
	}
}

func TestADeclaredJobRanksByRoleAndNamesDevices(t *testing.T) {
	r := newRig(t, nil)
	r.ok(errOf(r.Create(0, &pb.JobSpec{Roles: []*pb.Role{{Name: "ps", Addresses: []string{"10.0.0.1:1"}}, {Name: "worker", Size: 2}}})))
	r.refused(errOf(r.Create(0, sized(4, 4))), fault.Exists, "size 3")
	r.refused(r.joinAs("x", &pb.TaskSpec{Role: "chief"}), fault.Precondition, `"ps" x 1`, `"chief"`)
	r.refused(r.joinAs("x", &pb.TaskSpec{Role: "ps"}), fault.Invalid, "must pin")
	r.join("a", "b", "c")
	r.says(r.Summary().Reason, "role ps has 0 of 1")
	r.ok(r.joinAs("p", &pb.TaskSpec{Role: "ps", Rank: new(int64(0))}))
	r.is("p a b")
	r.same(r.status("a").Placement.RootAddress, "10.0.0.1:1")

	roster, _ := r.Generation(0, 0)
	r.same(topicOf(errOf(r.Generation(0, roster.Revision))), "roster")
	gpu := []*pb.Device{{Type: "GPU", Index: 1}}
	r.ok(r.AddDevices(r.ids["b"], gpu))
	r.says(fmt.Sprint(r.last.Woken), "roster")
	r.refused(r.AddDevices(r.ids["b"], gpu), fault.Exists, "GPU:1")
	r.ok(errOf(r.Generation(0, roster.Revision)))
	for member := range r.Members(2) {
		r.same(member.Spec.Devices[0].Name, "/job:worker/task:1/device:GPU:1")
	}
}

func TestSurvivorsKeepTheirRanksWhereTheSizeAllows(t *testing.T) {
	r := newRig(t, sized(2, 4), "a", "b", "c", "d", "spare")
	r.kill("b")
	r.pass(roster.RegroupDelay)
	r.is("a spare c d")
	r.kill("a")
	r.pass(roster.RegroupDelay)
	r.is("d spare c")
}

func TestGrowthIsBatchedByLastCallCooldownAndStep(t *testing.T) {
	r := newRig(t, &pb.JobSpec{MinSize: 2, MaxSize: 8, SizeStep: 2}, "a", "b")
	r.pass(2 * time.Second)
	r.join("c")
	r.is("forming")
	r.pass(time.Second)
	r.is("a b")
	r.join("d")
	r.pass(9 * time.Second)
	r.join("e", "f", "g")
	r.is("a b")
	wait := r.arrive(r.arrival("p", "a"))
	r.pass(time.Second)
	r.is("a b c d e f")
	r.refused(r.answers[wait].Err, fault.StaleGeneration, "grew from 2 to 6")
	r.pass(time.Hour)
	r.same(r.lastGeneration, 2)
}

func TestBelowItsMinimumAJobWaitsAndThenSaysWhoIsMissing(t *testing.T) {
	r := newRig(t, &pb.JobSpec{MinSize: 4, FormTimeout: seconds(60)})
	r.ok(r.joinAs("a", pinned(1)))
	r.ok(r.joinAs("b", pinned(2)))
	r.kill("b")
	r.pass(59 * time.Second)
	r.is("forming")
	r.pass(time.Second)
	r.is("failed")
	r.says(r.status("a").Reason, "form_timeout (1m0s)", "1 of at least 4", "no task has rank 0, 2, 3", `dead or gone: "b"`, "2 never joined")
}

func BenchmarkForming(b *testing.B) {
	for _, size := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				r := newRig(b, sized(int64(size), 0))
				for i := range size {
					r.ok(r.joinAs(fmt.Sprint("t", i), &pb.TaskSpec{Host: fmt.Sprint("h", i%(size/8))}))
				}
				for name := range r.ids {
					r.arrive(r.arrival("start", name))
				}
				r.same(len(r.answers), size)
			}
		})
	}
}
