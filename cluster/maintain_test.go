package cluster

import (
	"slices"
	"testing"
	"time"

	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/fsm/ops"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

// restartKnowing runs the node with the real state machine, as a release that knows a format level.
func (n *rigNode) restartKnowing(level uint32) {
	n.t.Helper()
	n.down()
	node, err := startWith(n.conf, fsm.New(ops.Table, level))
	if err != nil {
		n.t.Fatal(err)
	}
	n.attach(node)
}

func (r rig) awaitLevel(want uint32) {
	waitUntil(r[0].t, "every node works at the level", func() bool {
		return !slices.ContainsFunc(r, func(n *rigNode) bool { return n.Peers.Status(r[0].t.Context()).FormatLevel != want })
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
			term, err := nodes[0].Log.Serving()
			if err != nil {
				_ = nodes.leading().Membership.TransferLeadership(t.Context(), "n1")
			}
			return err == nil && nodes[0].Maintainer.RaiseLevel(term) == nil
		})
		if level, _ := nodes[0].machine.Levels(); level != 1 {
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
	if members := nodes[0].Log.Servers(); len(members) != 3 {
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
		for _, m := range nodes[0].Peers.Status(t.Context()).Members {
			if m.Diverged {
				names = append(names, m.Name)
			}
		}
		return names
	}
	wrong := nodes.leading()
	waitUntil(t, "an audit has passed", func() bool { return wrong.audit.Agreed() })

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
	waitUntil(t, "its replacement agrees", func() bool { return wrong.audit.Agreed() && len(alarmed()) == 0 })
}
