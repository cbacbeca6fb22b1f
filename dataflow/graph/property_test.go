package graph

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// model works every state out afresh from the definition and what was completed, with no counts or queues.
type model struct {
	*rig
	*rand.Rand
	fleet *fleet
	nodes []*pb.GraphNode // in topological order

	branches map[string]int64 // of the completed nodes
	order    map[string]int   // in which they were completed
	values   map[string]string
	held     map[string]heldNode
	spent    map[string]int64
	lost     map[string]bool // failed for good
	waiting  map[uint64]Claimant
	tokens   []heldNode
}

type heldNode struct {
	Claimant
	name     string
	token    uint64
	deadline time.Duration
	passes   string // the value of its first input
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomNodes(random *rand.Rand) (nodes []*pb.GraphNode) {
	for i := range 4 + random.IntN(20) {
		n := &pb.GraphNode{Name: fmt.Sprint("n", i), Kind: taskNode, Device: oneOf(random, "", "", "/a", "/a2", "/b")}
		inputs, after := 0, 0
		if i > 0 {
			n.Kind = oneOf(random, taskNode, taskNode, switchNode, mergeNode)
			inputs, after = oneOf(random, 0, 1, 1, 2, 7, 12), oneOf(random, 0, 0, 0, 1, 9)
		}
		if n.Kind == switchNode || n.Kind == mergeNode && inputs == 0 {
			inputs = 1
		}
		for range inputs {
			from := oneOf(random, nodes...)
			if n.Inputs = append(n.Inputs, from.Name); from.Kind == switchNode {
				n.Inputs[len(n.Inputs)-1] += oneOf(random, ":0", ":1")
			}
		}
		for range after {
			n.After = append(n.After, oneOf(random, nodes...).Name)
		}
		nodes = append(nodes, n)
	}
	return nodes
}

func (m *model) states() map[string]pb.GraphNodeState {
	states := map[string]pb.GraphNodeState{}
	for _, n := range m.nodes {
		var live, died, ended, endedDead int
		for _, input := range n.Inputs {
			if name, _, _ := strings.Cut(input, ":"); m.carries(input) {
				live++
			} else if states[name] == dead || states[name] == completed {
				died++
			}
		}
		for _, name := range n.After {
			switch states[name] {
			case completed:
				ended++
			case dead:
				ended, endedDead = ended+1, endedDead+1
			}
		}
		_, isHeld := m.held[n.Name]
		switch {
		case m.order[n.Name] > 0:
			states[n.Name] = completed
		case m.lost[n.Name]:
			states[n.Name] = failed
		case isHeld:
			states[n.Name] = started
		case ended < len(n.After) || live+died < len(n.Inputs) && (n.Kind != mergeNode || live == 0):
			states[n.Name] = notReady
		case n.Kind == mergeNode && live == 0 || n.Kind != mergeNode && died+endedDead > 0:
			states[n.Name] = dead
		default:
			states[n.Name] = ready
		}
	}
	return states
}

func (m *model) carries(input string) bool {
	name, branch, named := strings.Cut(input, ":")
	return m.order[name] > 0 && (!named || branch == fmt.Sprint(m.branches[name]))
}

func (m *model) mayClaim(c Claimant, n *pb.GraphNode) bool {
	return n.Device == "" || n.Device[1:2] == c.Task && (c.Device == "" || c.Device == n.Device)
}

func (m *model) giveUp(name string, retry bool) {
	delete(m.held, name)
	m.spent[name]++
	m.lost[name] = !retry || m.spent[name] == m.Options.MaxAttempts
}

// accept checks a claim against the rules, and notes it.
func (m *model) accept(c Claimant, claim *pb.ClaimNodeResponse) {
	name := claim.Node.Name
	n := m.nodes[slices.IndexFunc(m.nodes, func(n *pb.GraphNode) bool { return n.Name == name })]
	source := func(input string) string { return strings.Split(input, ":")[0] }
	inputs := slices.DeleteFunc(slices.Clone(n.Inputs), func(input string) bool { return !m.carries(input) })
	if n.Kind == mergeNode && len(inputs) > 0 {
		inputs = []string{slices.MinFunc(inputs, func(a, b string) int { return m.order[source(a)] - m.order[source(b)] })}
	}
	if m.states()[name] != ready || !m.mayClaim(c, n) || m.failing() || claim.Attempt != m.spent[name]+1 || len(claim.Inputs) != len(inputs) {
		m.t.Fatalf("%+v got %v, which is %v and defined as %v", c, claim, m.states()[name], n)
	}
	h := heldNode{Claimant: c, name: name, token: claim.Token, deadline: m.now + c.Lease}
	for i, input := range claim.Inputs {
		if input.Name != inputs[i] || string(input.Values[0].Data) != m.values[source(input.Name)] {
			m.t.Fatalf("%s got the inputs %v, want %v", name, claim.Inputs, inputs)
		}
		h.passes = m.values[source(inputs[0])]
	}
	m.held[name], m.tokens = h, append(m.tokens, h)
}

func (m *model) failing() bool {
	return slices.ContainsFunc(m.nodes, func(n *pb.GraphNode) bool { return m.lost[n.Name] })
}

// useToken ends or extends a recent claim, which may be stale.
func (m *model) useToken() {
	h := m.tokens[max(0, len(m.tokens)-1-m.IntN(3))]
	current := m.held[h.name].token == h.token
	kind := m.layout.nodes[m.layout.byName[h.name]].Kind
	var err error
	switch roll := m.IntN(100); {
	case roll < 8:
		if err = m.Fail(m.now, h.name, h.token, "no", roll > 0); current {
			m.giveUp(h.name, roll > 0)
		}
	case roll < 20:
		if err = m.Extend(h.name, h.token, m.now+3*time.Second); current && m.failing() {
			wantError(m.t, err, fault.GraphFailed)
			return
		} else if current {
			h.deadline = max(m.held[h.name].deadline, m.now+3*time.Second)
			m.held[h.name] = h
		}
	default:
		var branch *int64
		if kind == switchNode {
			branch = new(m.Int64N(2))
		}
		values := []*pb.Tensor{scalar(h.token)}
		if kind != taskNode && roll%2 == 0 {
			values = nil
		} else {
			h.passes = string(values[0].Data)
		}
		if err = m.Complete(m.now, h.name, h.token, branch, values); current {
			delete(m.held, h.name)
			if m.order[h.name], m.values[h.name] = len(m.order)+1, h.passes; branch != nil {
				m.branches[h.name] = *branch
			}
		}
	}
	if current && err != nil || !current && !fault.LeaseLost.Has(err) {
		m.t.Fatalf("token %d of %s, current: %v, got %v", h.token, h.name, current, err)
	}
}

func (m *model) step() {
	switch roll := m.IntN(100); {
	case roll < 35:
		c := oneOf(m.Rand, Claimant{}, Claimant{Task: "a"}, Claimant{Task: "a", Device: "/a2"}, Claimant{Task: "b"})
		c.Lease, c.Incarnation = time.Duration(1+m.IntN(6))*time.Second, m.fleet.incarnations[c.Task]
		m.waiting[m.ask(c)] = c
	case roll < 88 && len(m.tokens) > 0:
		m.useToken()
	case roll < 92:
		task := oneOf(m.Rand, "a", "b")
		m.fleet.incarnations[task]++
		m.Notice(task, m.fleet.Devices(task))
	case roll < 94 && m.line.byTicket.Len() > 0:
		ticket, _, _ := m.line.byTicket.Min()
		m.Withdraw(ticket)
		delete(m.waiting, ticket)
	default:
		m.now += time.Second
	}
	m.advance()
	for name, h := range m.held {
		if h.deadline <= m.now || h.Incarnation != m.fleet.incarnations[h.Task] {
			m.giveUp(name, true)
		}
	}
}

func (m *model) check() {
	var refused []Claimant
	for ticket, c := range m.waiting {
		if answer, answered := m.answers[ticket]; answered {
			if delete(m.waiting, ticket); answer.Err == nil {
				m.accept(c, m.granted(ticket))
			} else if c.Incarnation == m.fleet.incarnations[c.Task] {
				refused = append(refused, c)
			}
		}
	}
	states, over := m.states(), true
	for _, n := range m.nodes {
		if got := m.marks.get(m.layout.byName[n.Name]).state; got != states[n.Name] {
			m.t.Fatalf("%v is %v, want %v", n, got, states[n.Name])
		}
		for _, c := range m.waiting {
			if states[n.Name] == ready && m.mayClaim(c, n) || c.Incarnation != m.fleet.incarnations[c.Task] {
				m.t.Fatalf("%+v waits, and %v is %v", c, n, states[n.Name])
			}
		}
		over = over && (states[n.Name] == completed || states[n.Name] == dead)
	}
	if over = over || m.failing(); over && len(m.waiting) > 0 || !over && len(refused) > 0 {
		m.t.Fatalf("over: %v, yet %v wait and %v were refused", over, m.waiting, refused)
	}
}

func TestRandomRunsFollowTheModel(t *testing.T) {
	ends := map[pb.GraphState]int{}
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		m := &model{
			Rand: random, nodes: randomNodes(random), fleet: &fleet{incarnations: map[string]uint64{"a": 1, "b": 1}},
			branches: map[string]int64{}, order: map[string]int{}, values: map[string]string{}, held: map[string]heldNode{},
			spent: map[string]int64{}, lost: map[string]bool{}, waiting: map[uint64]Claimant{},
		}
		shuffled := slices.Clone(m.nodes)
		random.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
		m.rig = start(t, &pb.GraphOptions{Job: "j", RecordMetadata: true}, m.fleet, shuffled...)
		frozen := map[*Run][]byte{}
		for i := range 150 {
			m.step()
			if m.check(); i%25 == 12 {
				frozen[m.Run], m.Run = saved(m.Run), m.Copy()
			} else if i%25 == 24 {
				restored, err := loaded(saved(m.Run))
				if err != nil || restored.Size() != m.Size() || restored.Deadline() != m.Deadline() || restored.marks.tally != m.marks.tally {
					t.Fatalf("seed %d: a snapshot changed the run: %v", seed, err)
				}
				m.Run = restored
			}
		}
		for run, want := range frozen {
			if !bytes.Equal(saved(run), want) {
				t.Fatalf("seed %d: a run changed after it was copied", seed)
			}
		}
		ends[m.Describe(m.now).State]++
	}
	if ends[pb.GraphState_GRAPH_STATE_SUCCEEDED] < 30 || ends[pb.GraphState_GRAPH_STATE_FAILED] < 10 {
		t.Errorf("the runs show too little: %v", ends)
	}
}
