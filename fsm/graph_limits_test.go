package fsm

import (
	"strings"
	"testing"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

func TestAFullClusterKeepsLargeClaimsAndPassedValuesOut(t *testing.T) {
	const large = 50_000
	r := newRig(t)
	caller, claim := r.register(), &pb.ClaimNodeRequest{Name: "g"}
	leaveRoom := func(bytes int64) {
		r.do(caller, &pb.SetLimitsRequest{Limits: &pb.Limits{MaxStateBytes: r.Size() + bytes}})
	}
	r.do(caller, &pb.CreateGraphRequest{Name: "g", Nodes: []*pb.GraphNode{
		{Name: "a"}, {Name: "merge", Kind: pb.GraphNodeKind_GRAPH_NODE_KIND_MERGE, Inputs: []string{"a"}},
		{Name: "b", Inputs: []string{"a"}}, {Name: "small", After: []string{"a"}},
	}})
	a := r.claimed(r.start(caller, claim), "a", "")
	line := []callID{r.start(caller, claim), r.start(caller, claim), r.start(caller, claim)}
	leaveRoom(large * 3 / 2)
	r.do(caller, &pb.CompleteNodeRequest{Name: "g", Node: "a", Token: a, Values: []*pb.Tensor{scalarOf(strings.Repeat("x", large))}})
	passOn := &pb.CompleteNodeRequest{Name: "g", Node: "merge", Token: r.claimed(line[0], "merge", "")}
	for _, refused := range []callID{line[1], line[2], r.start(caller, claim), r.start(caller, passOn)} {
		r.fails(refused, fault.Limit, "max_state_bytes")
	}
	leaveRoom(large * 3 / 2)
	b := r.claimed(r.start(caller, claim), "b", "")
	leaveRoom(-1)
	r.claimed(r.start(caller, claim), "small", "")
	r.do(caller, &pb.CompleteNodeRequest{Name: "g", Node: "b", Token: b})
	leaveRoom(large * 3 / 2)
	r.do(caller, passOn)
}

func TestASuspectedTaskKeepsItsPlaceInLineButGetsNoNode(t *testing.T) {
	for _, restart := range []bool{false, true} {
		r, caller := withGPUs(t, false)
		rule := func(kind statepb.Ruling_Kind) {
			r.applyAt(r.Index()+1, &statepb.Entry{Term: rigTerm, Rulings: []*statepb.Ruling{
				{Kind: kind, Task: &pb.TaskID{Job: "j", Name: "a", Incarnation: 1}, Deadline: int64(time.Hour)},
			}})
		}
		r.do(caller, &pb.CreateGraphRequest{Name: "g", Options: &pb.GraphOptions{Job: "j"}, Nodes: []*pb.GraphNode{
			{Name: "x"}, {Name: "y"}, {Name: "placed", Device: firstGPU},
		}})
		rule(statepb.Ruling_KIND_SUSPECT)
		first, second := r.start(caller, claimAs("a")), r.start(caller, claimAs("a"))
		r.claimed(r.start(caller, claimAs("b")), "x", secondGPU)
		if r.waits(first); restart {
			r.restart()
		}
		rule(statepb.Ruling_KIND_CLEAR)
		r.claimed(first, "placed", firstGPU)
		r.claimed(second, "y", firstGPU)
	}
}

func TestAGraphGoesWhenItsJobExpires(t *testing.T) {
	r, caller := withGPUs(t, false)
	create := placedOn("", &pb.GraphOptions{Job: "j"})
	r.do(caller, create)
	r.do(caller, &pb.AbortJobRequest{Job: "j"})
	r.fails(r.start(caller, create), fault.Exists, `graph "g"`)
	j, _, _ := jobKind.Get(r.state, "j")
	r.pass(j.Deadline()-r.now, caller)
	r.do(caller, joinWithGPU("a", 2, 0, false))
	r.do(caller, create)
}
