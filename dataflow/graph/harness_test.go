package graph

import (
	"bufio"
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/record"
)

// node defines one from words: inputs, and after a "^" the nodes of control edges.
func node(name string, kind pb.GraphNodeKind, edges ...string) *pb.GraphNode {
	n := &pb.GraphNode{Name: name, Kind: kind}
	for _, e := range edges {
		if after, isControl := strings.CutPrefix(e, "^"); isControl {
			n.After = append(n.After, after)
		} else {
			n.Inputs = append(n.Inputs, e)
		}
	}
	return n
}

// rig drives a run as the state machine does.
type rig struct {
	*Run
	t       testing.TB
	now     time.Duration
	roster  Roster
	counter uint64
	answers map[uint64]Answer
}

func start(t testing.TB, options *pb.GraphOptions, roster Roster, nodes ...*pb.GraphNode) *rig {
	t.Helper()
	layout, err := Compile(1, nodes)
	if err != nil {
		t.Fatal(err)
	}
	run, err := Start(0, layout, Definition{Name: "g", Options: options}, roster)
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{Run: run, t: t, roster: roster, answers: map[uint64]Answer{}}
	r.advance()
	return r
}

func (r *rig) next() uint64 {
	r.counter++
	return r.counter
}

func (r *rig) advance() {
	for _, answer := range r.Advance(r.now, r.roster, func(*pb.ClaimNodeResponse) (uint64, error) { return r.next(), nil }).Answers {
		r.answers[answer.Ticket] = answer
	}
}

func (r *rig) ask(c Claimant) (ticket uint64) {
	r.t.Helper()
	ticket, job := r.next(), ""
	if c.Task != "" {
		job = r.Options.Job
	}
	if err := r.Claim(ticket, job, c, r.roster); err != nil {
		r.t.Fatal(err)
	}
	r.advance()
	return ticket
}

// granted returns the claim that a ticket got, or nil.
func (r *rig) granted(ticket uint64) *pb.ClaimNodeResponse {
	claim, _ := r.answers[ticket].Response.(*pb.ClaimNodeResponse)
	delete(r.answers, ticket)
	return claim
}

func (r *rig) complete(claim *pb.ClaimNodeResponse, branch *int64, values ...*pb.Tensor) {
	r.t.Helper()
	if err := r.Complete(r.now, claim.GetNode().GetName(), claim.GetToken(), branch, values); err != nil {
		r.t.Fatal(err)
	}
	r.advance()
}

// named returns the sorted names of the nodes in a state.
func (r *rig) named(state pb.GraphNodeState) (names []string) {
	nodes, _ := r.Nodes(r.now, &pb.ListGraphNodesRequest{State: state}, 0)
	for _, status := range nodes {
		names = append(names, status.Node.Name)
	}
	slices.Sort(names)
	return names
}

func saved(run *Run) []byte {
	var out bytes.Buffer
	run.Save(record.NewWriter(&out))
	return out.Bytes()
}

func loaded(data []byte) (*Run, error) {
	in := record.NewReader(bufio.NewReader(bytes.NewReader(data)))
	return Load(in), in.Err()
}

func wantError(t testing.TB, err error, kind fault.Kind, phrases ...string) {
	t.Helper()
	if !kind.Has(err) || slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(err.Error(), p) }) {
		t.Errorf("got %v, want %v saying %q", err, kind, phrases)
	}
}

// fleet is a roster in which task "a" has the device "/a", and so on, while it lives.
type fleet struct {
	questions    int
	incarnations map[string]uint64
}

func (*fleet) Phase() uint64 { return 1 }

func (*fleet) Suspected(string) bool { return false }

func (f *fleet) Incarnation(task string, wanted uint64) (uint64, error) {
	f.questions++
	if present := f.incarnations[task]; present != 0 && (wanted == 0 || wanted == present) {
		return present, nil
	}
	return 0, errors.New("the task is gone")
}

func (f *fleet) Devices(task string) []string { return []string{"/" + task, "/" + task + "2"} }

func (f *fleet) Holder(device string) (string, bool) {
	if task := device[1:2]; f.incarnations[task] != 0 {
		return task, true
	}
	return "", true
}
