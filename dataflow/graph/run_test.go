package graph

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/tensor"
)

// drain claims and completes nodes for as long as there are any, and returns their names.
func (r *rig) drain(branchOf func(name string) int64) (ran []string) {
	r.t.Helper()
	for claim := r.granted(r.ask(Claimant{})); claim != nil; claim = r.granted(r.ask(Claimant{})) {
		var branch *int64
		if claim.Node.Kind == switchNode {
			branch = new(branchOf(claim.Node.Name))
		}
		r.complete(claim, branch)
		ran = append(ran, claim.Node.Name)
	}
	return ran
}

func TestTheTracesOfTensorFlow(t *testing.T) {
	text, err := os.ReadFile("../../testdata/traces/graph.jsonl")
	if err != nil || len(text) == 0 {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		var scenario struct {
			Name  string
			Nodes []struct {
				Name, Kind    string
				Inputs, After []string
				Branch        int64
			}
			Want struct{ Live, Dead []string }
		}
		if err := json.Unmarshal([]byte(line), &scenario); err != nil {
			t.Fatal(err)
		}
		var nodes []*pb.GraphNode
		branches := map[string]int64{}
		for _, n := range scenario.Nodes {
			kind, _ := wire.ParseEnumWord[pb.GraphNodeKind]("kind", n.Kind)
			nodes, branches[n.Name] = append(nodes, &pb.GraphNode{Name: n.Name, Kind: kind, Inputs: n.Inputs, After: n.After}), n.Branch
		}
		r := start(t, nil, nil, nodes...)
		ran := r.drain(func(name string) int64 { return branches[name] })
		if slices.Sort(ran); !slices.Equal(ran, scenario.Want.Live) || !slices.Equal(r.named(dead), scenario.Want.Dead) {
			t.Errorf("%s: %v ran and %v died, want %+v", scenario.Name, ran, r.named(dead), scenario.Want)
		}
	}
}

func TestALongChainDiesOnASmallStack(t *testing.T) {
	const length = 100_000
	r := start(t, nil, nil, append(chain(length, "s:1"), node("a", taskNode), node("s", switchNode, "a"))...)
	defer debug.SetMaxStack(debug.SetMaxStack(256 << 10))
	if ran := r.drain(func(string) int64 { return 0 }); len(ran) != 2 || r.marks.tally[dead] != length {
		t.Fatalf("%v ran: %v", ran, r.Describe(0))
	}
	copying := testing.AllocsPerRun(10, func() { r.Copy() })
	small := start(t, nil, nil, node("a", taskNode))
	if want := testing.AllocsPerRun(10, func() { small.Copy() }); copying > want+2 {
		t.Errorf("a copy takes %v allocations, and that of one node %v", copying, want)
	}
}

func heapBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestCountsTakeAByteForANodeOfSevenInputs(t *testing.T) {
	const count, runs = 10_000, 8
	nodes := []*pb.GraphNode{node("a", taskNode), node("s", switchNode, "a"), node("last", taskNode, "^s")}
	for i := range count / 2 {
		nodes = append(nodes,
			node(fmt.Sprint("t", i), taskNode, "s:1", "s:1", "s:1", "s:1", "s:1", "s:1", "last"),
			node(fmt.Sprint("m", i), mergeNode, "s:1", "s:1", "s:1", "s:1", "s:1", "s:0", "^last"))
	}
	first := start(t, nil, nil, nodes...)
	before, all := heapBytes(), make([]*rig, runs)
	for i := range all {
		run, _ := Start(0, first.layout, first.Definition, nil)
		r := &rig{Run: run, t: t, answers: map[uint64]Answer{}}
		r.complete(r.granted(r.ask(Claimant{})), nil)
		r.complete(r.granted(r.ask(Claimant{})), new(int64(0)))
		all[i] = r
	}
	// The pages hold a byte a node. The tree around them may be half empty.
	perNode := float64(heapBytes()-before) / runs / count
	if r := all[0]; perNode > 3 || r.marks.wide.Len() > 0 || r.Size() > runOverhead+count+100 || r.marks.tally[notReady] != count {
		t.Errorf("%.1f bytes of heap for each node, %d wide counts: %v", perNode, r.marks.wide.Len(), r.Describe(0))
	}
	runtime.KeepAlive(all)
}

func scalar[T tensor.Element](value T) *pb.Tensor { return wire.TensorToProto(tensor.Scalar(value)) }

func TestBadCompletionsChangeNothing(t *testing.T) {
	r := start(t, nil, nil, node("a", taskNode), node("s", switchNode, "a"))
	a := r.granted(r.ask(Claimant{}))
	before := saved(r.Run)
	large := wire.TensorToProto(tensor.Vector(make([]uint8, wire.MaxNodeValueBytes+1)))
	wantError(t, r.Complete(0, "a", a.Token+1, nil, nil), fault.LeaseLost, "claimed under another")
	wantError(t, r.Complete(0, "s", a.Token, nil, nil), fault.LeaseLost, "not ready")
	wantError(t, r.Complete(0, "b", a.Token, nil, nil), fault.NotFound, `no node "b"`)
	wantError(t, r.Complete(0, "a", a.Token, new(int64(0)), nil), fault.Invalid, "no switch")
	wantError(t, r.Complete(0, "a", a.Token, nil, []*pb.Tensor{{Dtype: pb.DType_D_TYPE_INT32}}), fault.Invalid, "malformed")
	wantError(t, r.Complete(0, "a", a.Token, nil, []*pb.Tensor{large}), fault.Limit, "65536")
	wantError(t, r.Complete(0, "a", a.Token, nil, slices.Repeat([]*pb.Tensor{scalar(true)}, 65)), fault.Limit, "limit of 64")
	if !slices.Equal(before, saved(r.Run)) {
		t.Error("the run changed")
	}
	r.complete(a, nil)
	wantError(t, r.Complete(0, "a", a.Token, nil, nil), fault.LeaseLost, "completed")
	s := r.granted(r.ask(Claimant{}))
	wantError(t, r.Complete(0, "s", s.Token, nil, nil), fault.Invalid, "needs a branch")
	wantError(t, r.Complete(0, "s", s.Token, new(int64(2)), nil), fault.Invalid, "needs a branch")
}

func TestInputsThatWouldNotFitAReplyFailTheNode(t *testing.T) {
	r := start(t, nil, nil, node("a", taskNode), node("b", taskNode, slices.Repeat([]string{"a"}, 600)...))
	r.complete(r.granted(r.ask(Claimant{})), nil, wire.TensorToProto(tensor.Vector(make([]uint8, wire.MaxNodeValueBytes))))
	wantError(t, r.answers[r.ask(Claimant{})].Err, fault.GraphFailed, `node "b"`, "over the limit")
}

func TestAWaitOutlastsTheStartedNodesAndGivesTheFirstFailure(t *testing.T) {
	r := start(t, &pb.GraphOptions{MaxAttempts: 2}, nil, &pb.GraphNode{Name: "a", Source: "f.py:1"}, node("b", taskNode), node("c", taskNode, "b"))
	first, b := r.granted(r.ask(Claimant{Lease: time.Second})), r.granted(r.ask(Claimant{}))
	waiting, second, third := r.next(), r.ask(Claimant{Worker: "w", Lease: time.Second}), r.ask(Claimant{})
	r.Wait(waiting)
	r.now += time.Second
	r.advance()
	if again := r.granted(second); again.GetAttempt() != 2 || again.Token <= first.Token {
		t.Fatalf("offered again as %v", again)
	}
	r.now += time.Second
	r.advance()
	wantError(t, r.answers[third].Err, fault.GraphFailed, `node "a" (defined at "f.py:1") failed on worker "w": its lease ran out (attempt 2 of 2)`)
	if _, answered := r.answers[waiting]; answered {
		t.Fatal("the wait ended while b ran")
	}
	if err := r.Fail(r.now, "b", b.Token, "later", false); err != nil {
		t.Fatal(err)
	}
	r.advance()
	wantError(t, r.answers[waiting].Err, fault.GraphFailed, `node "a"`)
}

func TestInputPolicies(t *testing.T) {
	const explicit = pb.InputPolicy_INPUT_POLICY_EXPLICIT
	for _, c := range []struct {
		policy   pb.InputPolicy
		device   string
		values   []*pb.Tensor
		refusal  string
		warnings int
	}{
		{0, "/b", []*pb.Tensor{scalar(1.5)}, "", 0},
		{warn, "/b", []*pb.Tensor{scalar(1.5)}, "", 1},
		{warn, "/a", []*pb.Tensor{scalar(1.5)}, "", 0},
		{explicit, "/b", []*pb.Tensor{scalar(int32(1))}, `input "x" was made on device "/a", and it runs on device "/b"`, 0},
		{explicit, "/a2", []*pb.Tensor{scalar(1.5)}, "policy is explicit", 0},
		{explicit, "/a", []*pb.Tensor{scalar(1.5)}, "", 0},
		{explicit, "/b", nil, "", 0},
		{silentForInt32, "/b", []*pb.Tensor{scalar(int32(1))}, "", 0},
		{silentForInt32, "/b", []*pb.Tensor{scalar(int32(1)), scalar(int64(1))}, "only int32", 0},
	} {
		r := start(t, &pb.GraphOptions{Job: "j", InputPolicy: c.policy}, &fleet{incarnations: map[string]uint64{"a": 1, "b": 1}},
			&pb.GraphNode{Name: "x", Device: "/a"}, &pb.GraphNode{Name: "y", Device: c.device, Inputs: []string{"x"}})
		r.complete(r.granted(r.ask(Claimant{Task: "a"})), nil, c.values...)
		if answer := r.answers[r.ask(Claimant{Task: c.device[1:2]})]; c.refusal != "" {
			wantError(t, answer.Err, fault.GraphFailed, c.refusal)
		} else if answer.Response == nil || r.events.Len() != c.warnings {
			t.Errorf("%+v: got %+v and %d events", c, answer, r.events.Len())
		}
	}
}

func TestATaskThatLeavesCostsNothingForTheOthers(t *testing.T) {
	const tasks = 200
	f := &fleet{incarnations: map[string]uint64{}}
	var nodes []*pb.GraphNode
	for i := range tasks {
		f.incarnations[fmt.Sprint(i)] = 1
		nodes = append(nodes, node(fmt.Sprint("n", i), taskNode))
	}
	r := start(t, &pb.GraphOptions{Job: "j", MaxAttempts: 1000}, f, nodes...)
	for i := range 2 * tasks { // each holds a node, and waits for another
		r.ask(Claimant{Task: fmt.Sprint(i % tasks)})
	}
	f.questions = 0
	for i := range tasks {
		delete(f.incarnations, fmt.Sprint(i))
		r.Notice(fmt.Sprint(i), nil)
		r.advance()
	}
	if left := len(r.named(ready)); left != tasks || r.line.byTicket.Len() > 0 || f.questions > 2*tasks {
		t.Errorf("%d nodes are ready and %d claimants wait, after %d questions", left, r.line.byTicket.Len(), f.questions)
	}
}
