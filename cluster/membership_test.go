package cluster

import (
	"slices"
	"testing"

	"github.com/dfnode/dfnode/cluster/members"
)

func smallSnapshots(c *Config) { c.SnapshotBytes = 64 << 10 }

func TestWipedNodeReplacesItsNamesake(t *testing.T) {
	t.Parallel()
	nodes := startRig(t, 3, smallSnapshots)
	nodes.write(40, 10<<10)
	victim := nodes.leading()
	old, clusterID := victim.Log.ID, victim.dir.Identity().ClusterID
	victim.wipe()
	victim.up()
	nodes.awaitVoters()
	nodes.awaitEqual(40)
	if victim.Log.ID == old || victim.dir.Identity().ClusterID != clusterID || victim.logged("installed a snapshot") == 0 {
		t.Fatalf("%s came back as %s of cluster %s, or without a snapshot", old, victim.Log.ID, victim.dir.Identity().ClusterID)
	}
	nodes.without(victim)[0].down() // now its vote is needed
	nodes.write(1, 50)
}

func TestWipedMajorityNeitherVotesNorFounds(t *testing.T) {
	t.Parallel()
	nodes := startRig(t, 3)
	nodes.down()
	nodes[0].wipe()
	nodes[1].wipe()
	nodes.up()
	nodes[0].awaitLog("to have a leader")
	for _, n := range nodes {
		if status := n.Peers.Status(t.Context()); status.Leader != "" || (status.ClusterID != "") != (n == nodes[2]) {
			t.Errorf("status of %s is %+v", n.conf.Name, status)
		}
	}
}

func TestNameOfALiveMemberIsRefused(t *testing.T) {
	t.Parallel()
	nodes := startRig(t, 3)
	for _, holder := range nodes {
		twin := newRigNode(t, holder.conf.Name, nodes[0].conf.Listen)
		twin.up()
		twin.awaitFailure("is taken by the running member at " + holder.conf.Listen)
	}
	nodes.awaitVoters()
}

func TestReplacedNodeStaysOut(t *testing.T) {
	t.Parallel()
	nodes := startRig(t, 3)
	old := nodes[2]
	old.down()
	nodes[2] = newRigNode(t, old.conf.Name, nodes[0].conf.Listen)
	nodes[2].up()
	nodes.awaitVoters()
	old.up()
	old.awaitFailure("removed from the cluster")
	nodes.awaitVoters()
}

func TestDirectoryOfAnotherClusterIsRefused(t *testing.T) {
	t.Parallel()
	nodes := startRig(t, 3)
	stranger := newRigNode(t, "n3")
	stranger.up()
	stranger.down()
	nodes[2].down()
	nodes[2].conf.DataDir = stranger.conf.DataDir
	nodes[2].up()
	nodes[2].awaitFailure("belongs to another cluster")
	nodes[:2].write(1, 50)
}

func TestEveryNodeMoves(t *testing.T) {
	t.Parallel()
	nodes := startRig(t, 3)
	nodes.write(5, 50)
	nodes.down()
	for _, n := range nodes {
		n.conf.Listen = freeListen(t)
		n.conf.Join = []string{nodes[0].conf.Listen}
	}
	nodes.up()
	nodes.write(5, 50)
	nodes.awaitEqual(10)
	for _, n := range nodes {
		waitUntil(t, "the leader's new address is known", func() bool {
			leader, _, _ := n.Peers.Leader()
			return leader.Address == nodes.leading().conf.Listen
		})
	}
}

func TestStatusWithoutQuorum(t *testing.T) {
	t.Parallel()
	nodes := startRig(t, 3, func(c *Config) { c.Join = c.Join[:1] })
	nodes.write(1, 50)
	nodes.awaitEqual(1)
	waitUntil(t, "every member reports its progress", func() bool {
		status := nodes[1].Peers.Status(t.Context())
		return status.Leader == nodes.leading().conf.Name && len(status.Members) == 3 &&
			!slices.ContainsFunc(status.Members, func(m members.Member) bool { return !m.Reachable || m.AppliedIndex == 0 || m.Term == 0 })
	})
	nodes.down()
	nodes[1].up()
	status := nodes[1].Peers.Status(t.Context())
	if status.Leader != "" || status.ClusterID == "" || len(status.Members) != 3 {
		t.Fatalf("status is %+v", status)
	}
	for i, m := range status.Members {
		if m.Name != nodes[i].conf.Name || m.Address != nodes[i].conf.Listen || !m.Voter || m.Reachable != (i == 1) || m.Self != (i == 1) {
			t.Errorf("member %d is %+v", i, m)
		}
	}
}
