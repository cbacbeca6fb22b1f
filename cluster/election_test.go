package cluster

import (
	"testing"
)

// No timeout runs out here, so only the refusal of the dead leader's port can start an election.
func TestADeadLeaderIsReplacedWithoutATimeout(t *testing.T) {
	t.Parallel()
	nodes := newRig(t, 5, func(c *Config) { c.ElectionTimeout = 2 * rigPatience })
	nodes[0].conf.Expect, nodes[0].conf.Join = 0, nil
	for i, n := range nodes {
		if n.serve = flood(50); i > 0 {
			n.conf.Expect = 0
		}
		n.up()
	}
	nodes.awaitVoters()
	for _, n := range nodes {
		waitUntil(t, n.conf.Name+" reaches the others", func() bool { return len(n.Peers.DescribeOthers(t.Context())) == len(nodes)-1 })
	}
	for range 2 {
		old := nodes.leading()
		old.down()
		if nodes.leading() == old {
			t.Fatal("the dead node leads")
		}
	}
}
