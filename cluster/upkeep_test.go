package cluster

import (
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/cluster/peerpb"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

// restartKnowing runs the node with the real state machine, as a release that knows a format level.
func (n *rigNode) restartKnowing(level uint32) {
	n.t.Helper()
	n.down()
	node, err := startWith(n.conf, fsm.NewKnowing(level))
	if err != nil {
		n.t.Fatal(err)
	}
	n.attach(node)
}

func (r rig) awaitLevel(want uint32) {
	waitUntil(r[0].t, "every node works at the level", func() bool {
		return !slices.ContainsFunc(r, func(n *rigNode) bool { return n.Status(r[0].t.Context()).FormatLevel != want })
	})
}

func TestTheLevelRisesOnlyOnceEveryMemberKnowsIt(t *testing.T) {
	t.Parallel()
	nodes := newRig(t, 3)
	for i, level := range []uint32{3, 2, 1} {
		nodes[i].restartKnowing(level)
	}
	nodes.awaitVoters()
	staysAtOne := func() {
		t.Helper()
		waitUntil(t, "a newer node has tried to raise the level", func() bool {
			g, err := nodes[0].serving()
			if err != nil {
				_ = nodes.leading().TransferLeadership(t.Context(), "n1")
			}
			return err == nil && nodes[0].raiseLevel(g) == nil
		})
		if level, _ := nodes[0].state.Levels(); level != 1 {
			t.Fatalf("the level is %d", level)
		}
	}
	staysAtOne()
	nodes[2].down()
	staysAtOne()
	nodes[2].restartKnowing(3)
	nodes.awaitLevel(2)

	nodes[2].restartKnowing(1)
	nodes[2].awaitFailure("too old: the cluster works at format level 2")
	newcomer := newRigNode(t, "n4", nodes[0].conf.Listen)
	newcomer.restartKnowing(1)
	newcomer.awaitFailure("refuses this node: this dfnode is too old")
	if members := nodes[0].servers(); len(members) != 3 {
		t.Errorf("the members are %v", members)
	}
}

func TestADivergedReplicaRaisesItsAlarmAndGivesUpTheLead(t *testing.T) {
	t.Parallel()
	nodes := newRig(t, 3, func(c *Config) { c.AuditInterval = 300 * time.Millisecond })
	for _, n := range nodes {
		n.restartKnowing(1)
	}
	nodes.awaitVoters()
	alarmed := func() (names []string) {
		for _, m := range nodes[0].Status(t.Context()).Members {
			if m.Diverged {
				names = append(names, m.Name)
			}
		}
		return names
	}
	wrong := nodes.leading()
	waitUntil(t, "an audit has passed", func() bool { _, v := wrong.audit.report(); return v == agreed })

	// This replica alone gets a caller.
	stray, _ := fsm.Encode(1, &statepb.Entry{Submissions: []*statepb.Submission{{Register: true}}})
	if _, err := wrong.machine.Apply(wrong.machine.Index(), 0, stray); err != nil {
		t.Fatal(err)
	}
	waitUntil(t, "it alone has the alarm, and another leads", func() bool {
		return slices.Equal(alarmed(), []string{wrong.conf.Name}) && nodes.leading() != wrong
	})
	for _, n := range nodes {
		if got := n.logged("this replica differs") > 0; got != (n == wrong) {
			t.Errorf("%s logged a difference: %t", n.conf.Name, got)
		}
	}
	wrong.wipe()
	wrong.restartKnowing(1)
	nodes.awaitVoters()
	waitUntil(t, "its replacement agrees", func() bool { _, v := wrong.audit.report(); return v == agreed && len(alarmed()) == 0 })
}

func TestVerdictsOfAnAudit(t *testing.T) {
	voters := []raft.Server{{ID: "a"}, {ID: "b"}, {ID: "c"}}
	at := func(id string, applied, index uint64, hash string) *description {
		return &description{Node: &peerpb.Peer{Id: id}, AppliedIndex: applied, Digest: &peerpb.Digest{Index: index, Hash: hash}}
	}
	own := at("a", 9, 9, "x")
	for name, c := range map[string]struct {
		others []*description
		want   verdict
	}{
		"alone":                    {nil, undecided},
		"in the majority":          {[]*description{at("b", 9, 9, "x"), at("c", 9, 9, "y")}, agreed},
		"in the minority":          {[]*description{at("b", 9, 9, "y"), at("c", 9, 9, "y")}, outvoted},
		"one against one":          {[]*description{at("b", 9, 9, "y")}, disputed},
		"the third still hashes":   {[]*description{at("b", 9, 9, "y"), at("c", 12, 9, "")}, undecided},
		"the third is behind":      {[]*description{at("b", 9, 9, "y"), at("c", 5, 4, "z")}, undecided},
		"the third is ahead":       {[]*description{at("b", 9, 9, "y"), at("c", 12, 11, "z")}, undecided},
		"the third got a snapshot": {[]*description{at("b", 9, 9, "y"), at("c", 12, 0, "")}, disputed},
		"a non-voter has no say":   {[]*description{at("b", 9, 9, "y"), at("d", 9, 9, "y")}, disputed},
	} {
		if got := judge(own.Digest, append(c.others, own), voters, false); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}

	var silent silences
	two := []*description{own, at("b", 9, 9, "y")}
	for range 2 { // an answer starts the count again
		for round := 1; round <= excusedSilences+1; round++ {
			if got := judge(own.Digest, two, voters, silent.note(two, voters)); (got == disputed) != (round > excusedSilences) {
				t.Errorf("after %d silences of the third: got %d", round, got)
			}
		}
		silent.note(append(two, at("c", 9, 9, "x")), voters)
	}
}
