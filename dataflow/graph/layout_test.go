package graph

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

func TestABadDefinitionIsRefusedByNameAndSource(t *testing.T) {
	root, gate := node("a", taskNode), node("s", switchNode, "a")
	for want, bad := range map[string]*pb.GraphNode{
		`unknown input "typo"`:                     node("x", taskNode, "a", "typo"),
		`after the unknown node "s:0"`:             node("x", taskNode, "^s:0"),
		`outputs are "s:0" and "s:1"`:              node("x", taskNode, "s"),
		`input "s:2"`:                              node("x", taskNode, "s:2"),
		`"a" is no switch`:                         node("x", taskNode, "a:1"),
		"exactly one input, not 2":                 node("x", switchNode, "a", "a"),
		"at least one input":                       node("x", mergeNode, "^a"),
		"unknown kind 9":                           node("x", 9),
		`name of an earlier node "a"`:              node("a", taskNode),
		"colon":                                    node("x:0", taskNode),
		"control character":                        node("x\x1b", taskNode),
		"name is empty":                            node("", taskNode),
		`is on a cycle: "x" waits for "x"`:         node("x", mergeNode, "a", "x"),
		`cannot be placed: the device name "\n" h`: {Name: "x", Device: "\n"},
	} {
		bad.Source = "model.py:7"
		_, err := Compile(1, []*pb.GraphNode{root, gate, bad})
		wantError(t, err, fault.Invalid, want, `(defined at "model.py:7")`)
	}
	_, err := Compile(1, make([]*pb.GraphNode, maxNodes+1))
	wantError(t, err, fault.Limit, "250000 nodes")
}

func TestACycleIsNamedWithoutTheNodesBehindIt(t *testing.T) {
	_, err := Compile(1, []*pb.GraphNode{
		node("behind", taskNode, "b"), node("root", taskNode), node("b", taskNode, "root", "c"), node("c", taskNode, "^b"),
	})
	if wantError(t, err, fault.Invalid, `"b" waits for "c" waits for "b"`); strings.Contains(err.Error(), "behind") {
		t.Error(err)
	}
	ring := chain(1000, "n999")
	_, err = Compile(1, ring)
	wantError(t, err, fault.Invalid, "992 more")
}

// chain returns nodes n0, n1 and so on, each fed by the one before.
func chain(length int, first string) []*pb.GraphNode {
	nodes := make([]*pb.GraphNode, length)
	for i := range nodes {
		nodes[i] = node(fmt.Sprint("n", i), taskNode, first)
		first = nodes[i].Name
	}
	return nodes
}

// FuzzCompile checks that whatever is accepted runs to its end, and survives a snapshot.
func FuzzCompile(f *testing.F) {
	seed, _ := proto.Marshal(&statepb.GraphLayout{Nodes: []*pb.GraphNode{
		node("a", taskNode), node("s", switchNode, "a"), node("b", taskNode, "s:0", "^a"), node("m", mergeNode, "b", "s:1"),
	}})
	f.Add(seed)
	f.Fuzz(func(t *testing.T, encoded []byte) {
		var definition statepb.GraphLayout
		if proto.Unmarshal(encoded, &definition) != nil {
			return
		}
		if _, err := Compile(1, definition.Nodes); err != nil {
			return
		}
		r := start(t, &pb.GraphOptions{SoftPlacement: true}, nil, definition.Nodes...)
		r.drain(func(string) int64 { return int64(len(encoded) % 2) })
		if _, err := loaded(saved(r.Run)); err != nil || !r.succeeded() {
			t.Fatalf("%v: %v", err, r.Describe(0))
		}
	})
}
