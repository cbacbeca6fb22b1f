package graph

import (
	"github.com/tidwall/btree"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
)

const (
	notReady  = pb.GraphNodeState_GRAPH_NODE_STATE_NOT_READY
	ready     = pb.GraphNodeState_GRAPH_NODE_STATE_READY
	started   = pb.GraphNodeState_GRAPH_NODE_STATE_STARTED
	completed = pb.GraphNodeState_GRAPH_NODE_STATE_COMPLETED
	dead      = pb.GraphNodeState_GRAPH_NODE_STATE_DEAD
	failed    = pb.GraphNodeState_GRAPH_NODE_STATE_FAILED
)

// mark is what a run knows of a node.
type mark struct {
	state pb.GraphNodeState
	// arrived counts the inputs that are completed or dead. Of a merge, it counts only the control inputs.
	arrived int32
	// fed says that a merge has a live data input.
	fed bool
	// detail counts the dead inputs, until a merge is fed: then it is the position of that input. Of a
	// completed switch, it is the branch.
	detail int32
}

// A mark packs into a byte, from the lowest bit: arrived or the state (3 bits), detail (3), fed (1), and
// whether the first field is the state (1). A node that nothing has reached has the byte zero.
const (
	fieldBits = 3
	fieldMask = 1<<fieldBits - 1
	fedBit    = 1 << (2 * fieldBits)
	stateBit  = fedBit << 1

	pageSize = 64
	wideSize = 24
)

func (m mark) pack() byte {
	packed := byte(m.detail) << fieldBits
	if m.state != notReady {
		return packed | stateBit | byte(m.state)
	}
	if m.fed {
		packed |= fedBit
	}
	return packed | byte(m.arrived)
}

func unpack(packed byte) mark {
	m := mark{state: notReady, fed: packed&fedBit != 0, detail: int32(packed >> fieldBits & fieldMask)}
	if packed&stateBit != 0 {
		m.state = pb.GraphNodeState(packed & fieldMask)
	} else {
		m.arrived = int32(packed & fieldMask)
	}
	return m
}

type wideCounts struct{ arrived, detail int32 }

// marks holds a byte for each node, in pages that are copied on write. Counts above 7, which only a node
// with more inputs than that can reach, are kept beside the pages.
type marks struct {
	pages btree.Map[int32, [pageSize]byte]
	wide  btree.Map[int32, wideCounts]
	// tally counts the nodes in each state.
	tally [failed + 1]int64
}

func (ms *marks) copy() marks {
	return marks{pages: *ms.pages.Copy(), wide: *ms.wide.Copy(), tally: ms.tally}
}

func (ms *marks) get(node int32) mark {
	page, _ := ms.pages.Get(node / pageSize)
	m := unpack(page[node%pageSize])
	if counts, found := ms.wide.Get(node); found {
		m.arrived, m.detail = counts.arrived, counts.detail
	}
	return m
}

func (ms *marks) set(node int32, m mark) {
	if m.state != notReady {
		m.arrived = 0
	}
	if max(m.arrived, m.detail) > fieldMask {
		ms.wide.Set(node, wideCounts{m.arrived, m.detail})
		m.arrived, m.detail = 0, 0
	} else {
		ms.wide.Delete(node)
	}
	page, _ := ms.pages.Get(node / pageSize)
	ms.tally[unpack(page[node%pageSize]).state]--
	ms.tally[m.state]++
	page[node%pageSize] = m.pack()
	ms.pages.Set(node/pageSize, page)
}

// move changes a node's state and keeps its detail.
func (ms *marks) move(node int32, state pb.GraphNodeState) {
	ms.set(node, mark{state: state, detail: ms.get(node).detail})
}

// after returns the mark of a node that is not ready, once an edge has brought it a live or dead input.
func (m mark) after(node *pb.GraphNode, e edge, live bool) mark {
	if node.Kind != mergeNode {
		if m.arrived++; !live {
			m.detail++
		}
		switch {
		case int(m.arrived) < len(node.Inputs)+len(node.After):
			return m
		case m.detail > 0:
			return mark{state: dead}
		}
		return mark{state: ready}
	}
	switch {
	case e.position == control:
		m.arrived++
	case m.fed:
	case live:
		m.fed, m.detail = true, e.position
	default:
		m.detail++
	}
	switch {
	case int(m.arrived) < len(node.After):
	case m.fed:
		return mark{state: ready, detail: m.detail}
	case int(m.detail) == len(node.Inputs):
		return mark{state: dead}
	}
	return m
}

// propagate tells a completed node's successors, and those of each node that dies of it.
func (r *Run) propagate(node, branch int32) {
	var dying []int32
	tell := func(e edge, live bool) {
		m := r.marks.get(e.to)
		if m.state != notReady { // a merge that had no need of this input
			return
		}
		m = m.after(r.layout.nodes[e.to], e, live)
		r.marks.set(e.to, m)
		switch m.state {
		case ready:
			r.enqueue(e.to)
		case dead:
			dying = append(dying, e.to)
		}
	}
	for _, e := range r.layout.outputs(node) {
		tell(e, e.position == control || e.branch == branch)
	}
	for ; len(dying) > 0; dying = dying[1:] {
		for _, e := range r.layout.outputs(dying[0]) {
			tell(e, false)
		}
	}
}
