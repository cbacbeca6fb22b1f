// Package graph holds the rules of dependency graphs: which nodes are live, which are ready, and who may
// claim them.
//
// A Layout is computed once from a definition, never changes, and is shared by each Run over it. A Run
// has no clock, goroutine or lock. Its user passes in the time, calls Advance after each change and at
// the Deadline, and carries out the Effects. A method that fails has changed nothing. The messages that
// go in and come out are shared, and must not be changed. The failures and events that a run keeps are
// state, so their wording belongs to the log's format level.
//
// This package is a part of the server. Programs use package client.
package graph

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

const (
	maxNodes     = wire.MaxKeys
	maxTextBytes = 4096
	// namesInCycle is how many nodes of a cycle its error names.
	namesInCycle = 8

	layoutOverhead = 512
	nodeOverhead   = 320
	edgeOverhead   = 48
)

const (
	taskNode   = pb.GraphNodeKind_GRAPH_NODE_KIND_TASK
	switchNode = pb.GraphNodeKind_GRAPH_NODE_KIND_SWITCH
	mergeNode  = pb.GraphNodeKind_GRAPH_NODE_KIND_MERGE
)

// control is the position of an edge that is not among its target's data inputs.
const control = -1

// anywhere is the number of the device, and so of the queue, of the nodes that ask for none.
const anywhere = 0

// edge leads from an output of one node to an input of another.
type edge struct {
	from, to int32
	branch   int32
	position int32
}

// Layout is a checked definition with its edges resolved. Nodes are numbered in the order given.
type Layout struct {
	id     uint64
	nodes  []*pb.GraphNode
	byName map[string]int32
	roots  []int32

	// in is sorted by target, data edges first, and out by source. The starts have one more element than nodes.
	in, out           []edge
	inStart, outStart []int32

	devices       []string
	deviceNumbers map[string]int32
	// firstOn holds the first node that asks for each device.
	firstOn []int32

	size int64
}

// Compile checks nodes and lays them out. It keeps them, with their kinds filled in. No two layouts of
// one state may have the same ID.
func Compile(id uint64, nodes []*pb.GraphNode) (*Layout, error) {
	if len(nodes) > maxNodes {
		return nil, fault.Limit.Errorf("%d nodes are over the limit of %d nodes in a graph", len(nodes), maxNodes)
	}
	l := &Layout{
		id: id, nodes: nodes, byName: make(map[string]int32, len(nodes)), size: layoutOverhead,
		devices: []string{anywhere: ""}, deviceNumbers: map[string]int32{"": anywhere}, firstOn: []int32{anywhere: 0},
	}
	edges := 0
	for i, node := range nodes {
		if err := l.declare(int32(i), node); err != nil {
			return nil, err
		}
		edges += len(node.Inputs) + len(node.After)
	}
	l.in, l.inStart = make([]edge, 0, edges), make([]int32, 1, len(nodes)+1)
	for i := range nodes {
		if err := l.connect(int32(i)); err != nil {
			return nil, err
		}
	}
	l.indexOutputs()
	if err := l.checkAcyclic(); err != nil {
		return nil, err
	}
	return l, nil
}

// ID returns the number that the layout was compiled under.
func (l *Layout) ID() uint64 { return l.id }

// Size estimates its bytes of memory.
func (l *Layout) Size() int64 { return l.size }

// Nodes returns its definition.
func (l *Layout) Nodes() []*pb.GraphNode { return l.nodes }

func (l *Layout) inputs(node int32) []edge  { return l.in[l.inStart[node]:l.inStart[node+1]] }
func (l *Layout) outputs(node int32) []edge { return l.out[l.outStart[node]:l.outStart[node+1]] }

// mention is how an error names a node.
func mention(name, source string) string {
	if source == "" {
		return fmt.Sprintf("node %q", name)
	}
	return fmt.Sprintf("node %q (defined at %q)", name, source)
}

func (l *Layout) mention(node int32) string { return mention(l.nodes[node].Name, l.nodes[node].Source) }

func (l *Layout) invalid(node int32, format string, args ...any) error {
	return fault.Invalid.Errorf("%s %s", l.mention(node), fmt.Sprintf(format, args...))
}

func (l *Layout) declare(i int32, node *pb.GraphNode) error {
	if len(node.Source) > maxTextBytes || len(node.Op) > maxTextBytes {
		return fault.Limit.Errorf("the op or source of node %.300q is over the limit of %d bytes", node.Name, maxTextBytes)
	}
	if err := wire.CheckName("node", node.Name); err != nil {
		if node.Source != "" {
			return fault.Invalid.Errorf("node %d (defined at %q): %v", i, node.Source, err)
		}
		return fault.Invalid.Errorf("node %d: %v", i, err)
	}
	if node.Kind == pb.GraphNodeKind_GRAPH_NODE_KIND_UNSPECIFIED {
		node.Kind = taskNode
	}
	switch earlier, taken := l.byName[node.Name]; {
	case taken:
		return l.invalid(i, "has the name of an earlier %s", l.mention(earlier))
	case strings.Contains(node.Name, ":"):
		return l.invalid(i, "has a colon in its name, which is kept for naming a switch's outputs")
	case node.Kind < taskNode || node.Kind > mergeNode:
		return l.invalid(i, "has the unknown kind %d", node.Kind)
	case node.Kind == switchNode && len(node.Inputs) != 1:
		return l.invalid(i, "is a switch, so it needs exactly one input, not %d", len(node.Inputs))
	case node.Kind == mergeNode && len(node.Inputs) == 0:
		return l.invalid(i, "is a merge, so it needs at least one input")
	}
	l.byName[node.Name] = i
	l.size += int64(nodeOverhead + len(node.Name) + len(node.Op) + len(node.Device) + len(node.Source))
	if _, known := l.deviceNumbers[node.Device]; !known {
		if err := wire.CheckName("device", node.Device); err != nil {
			return l.invalid(i, "cannot be placed: %v", err)
		}
		l.deviceNumbers[node.Device] = int32(len(l.devices))
		l.devices, l.firstOn = append(l.devices, node.Device), append(l.firstOn, i)
	}
	return nil
}

// connect resolves the edges that lead to a node.
func (l *Layout) connect(to int32) error {
	node := l.nodes[to]
	for position, input := range node.Inputs {
		name, output, named := strings.Cut(input, ":")
		from, known := l.byName[name]
		if !known {
			return l.invalid(to, "has the unknown input %.300q", input)
		}
		e := edge{from: from, to: to, position: int32(position)}
		switch isSwitch := l.nodes[from].Kind == switchNode; {
		case isSwitch && output == "1":
			e.branch = 1
		case isSwitch && output != "0":
			return l.invalid(to, "has the input %.300q, but a switch's outputs are %q and %q", input, name+":0", name+":1")
		case named && output != "0":
			return l.invalid(to, "has the input %.300q, but %q is no switch and has one output", input, name)
		}
		l.in, l.size = append(l.in, e), l.size+int64(edgeOverhead+len(input))
	}
	for _, name := range node.After {
		from, known := l.byName[name]
		if !known {
			return l.invalid(to, "comes after the unknown node %.300q", name)
		}
		l.in, l.size = append(l.in, edge{from: from, to: to, position: control}), l.size+int64(edgeOverhead+len(name))
	}
	if l.inStart = append(l.inStart, int32(len(l.in))); len(l.inputs(to)) == 0 {
		l.roots = append(l.roots, to)
	}
	return nil
}

// indexOutputs sorts the edges by source, by counting.
func (l *Layout) indexOutputs() {
	l.out, l.outStart = make([]edge, len(l.in)), make([]int32, len(l.nodes)+1)
	for _, e := range l.in {
		l.outStart[e.from+1]++
	}
	for i := range l.nodes {
		l.outStart[i+1] += l.outStart[i]
	}
	next := slices.Clone(l.outStart)
	for _, e := range l.in {
		l.out[next[e.from]] = e
		next[e.from]++
	}
}

// checkAcyclic peels off the nodes whose inputs are all peeled off. Any that stay are on or behind a cycle.
func (l *Layout) checkAcyclic() error {
	pending := make([]int, len(l.nodes))
	for i := range pending {
		pending[i] = len(l.inputs(int32(i)))
	}
	for free := slices.Clone(l.roots); len(free) > 0; free = free[1:] {
		for _, e := range l.outputs(free[0]) {
			if pending[e.to]--; pending[e.to] == 0 {
				free = append(free, e.to)
			}
		}
	}
	stuck := slices.IndexFunc(pending, func(n int) bool { return n > 0 })
	if stuck < 0 {
		return nil
	}
	// Each stuck node has a stuck input, so walking back from one must come round.
	var path []int32
	node, visited := int32(stuck), make([]bool, len(l.nodes))
	for !visited[node] {
		visited[node], path = true, append(path, node)
		inputs := l.inputs(node)
		node = inputs[slices.IndexFunc(inputs, func(e edge) bool { return pending[e.from] > 0 })].from
	}
	return l.cycleError(path[slices.Index(path, node):])
}

func (l *Layout) cycleError(cycle []int32) error {
	var names []string
	for _, node := range cycle[:min(len(cycle), namesInCycle)] {
		names = append(names, strconv.Quote(l.nodes[node].Name))
	}
	if len(cycle) > namesInCycle {
		names = append(names, fmt.Sprint(len(cycle)-namesInCycle, " more"))
	}
	return l.invalid(cycle[0], "is on a cycle: %s waits for %s", strings.Join(names, " waits for "), names[0])
}
