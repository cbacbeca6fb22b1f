//go:build unix

package e2e

import (
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dfnode/dfnode/internal/localcluster"
	"github.com/dfnode/dfnode/internal/testing/scratch"
	"github.com/dfnode/dfnode/internal/testing/testport"
)

// steady keeps the leader in its place, and leaves a handover time, on a busy machine too.
const steady = "--election-timeout=4s"

func TestDrillReplaceAndRemoveNodes(t *testing.T) {
	t.Parallel()
	o := newOperator(t, 3, steady)
	o.user = o.with("DFNODE_TIMEOUT=1m")
	load := o.startTraffic(0)
	before, nodes := strings.Fields(o.json("member", "list").column("raft_id")), o.byRole()

	lost := nodes[0]
	o.must(lost.Wipe())
	o.json("member", "remove", nodes[1].ID).fails(1, "FAILED_PRECONDITION", "would lose the quorum", lost.ID)
	o.must(lost.Start())
	o.must(lost.WaitReady(o.ctx))
	// A node is ready only once the cluster can do without another.
	members := o.at(lost.Address).json("member", "list")
	equal(t, members.column("voter"), "true true true")
	equal(t, strings.Contains(members.column("raft_id"), before[slices.Index(o.Nodes, lost)]), false)
	contains(t, nodes[1].LogTail(100)+nodes[2].LogTail(100), "added a non-voter", "promoted a member to voter")

	equal(t, o.at(nodes[1].Address).json("member", "transfer-leader", lost.ID).column("leader"), lost.ID)
	o.json("member", "transfer-leader", "nobody").fails(1, "NOT_FOUND", "nobody")
	o.json("member", "remove", "nobody").fails(1, "NOT_FOUND", "nobody")
	o.at(nodes[1].Address).json("member", "remove", lost.ID).ok()
	o.awaitExit(lost, "was removed from the cluster")
	o.awaitVoters(nodes[1:]...)
	load.flows()

	o.json("member", "remove", nodes[1].ID).ok()
	o.awaitExit(nodes[1], "was removed from the cluster")
	o.json("member", "remove", nodes[2].ID).fails(1, "FAILED_PRECONDITION", "last voter")
	for _, node := range nodes[:2] {
		o.must(node.Wipe())
		o.must(node.Start())
	}
	o.awaitVoters(nodes...)
	load.finish()
	o.replicasAgree()
}

func TestDrillRollingRestartFailsNoCall(t *testing.T) {
	t.Parallel()
	o := newOperator(t, 3, steady)
	name := o.create("int32")
	waiting := o.barrier("take", name, "-n1")
	o.await(name, "waiting", "1")
	load := o.startTraffic(4)
	nodes := o.byRole()
	for _, node := range nodes {
		o.must(node.Stop(o.ctx))
		load.flows()
		o.must(node.Start())
		o.must(node.WaitReady(o.ctx))
	}
	load.finish()
	contains(t, nodes[0].LogTail(200), "handed over the lead")
	o.insert(name, 0, "kept its place").ok()
	equal(t, waiting.column("key"), "kept its place")
}

func TestDrillEveryNodeRestartsOnANewAddress(t *testing.T) {
	t.Parallel()
	o := newOperator(t, 3)
	o.kv("set", "k", "kept")
	before := o.json("member", "list").column("raft_id")
	o.Kill()

	binary, err := scratch.Binary()
	o.must(err)
	port := testport.Block(t, 3*localcluster.PortsPerNode)
	moved, err := localcluster.Start(o.ctx, localcluster.Config{
		Binary: binary, Dir: filepath.Dir(o.Nodes[0].DataDir), Nodes: 3, Listen: netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), uint16(port)),
	})
	o.must(err)
	defer moved.Kill()
	u := o.at(moved.Endpoints()...)
	equal(t, u.kv("get", "k"), "kept")
	until(t, "the new addresses to be listed", func() bool {
		members := u.json("member", "list")
		return members.column("address") == strings.Join(moved.Endpoints(), " ") && members.column("raft_id") == before
	})
}

func TestDrillLostQuorum(t *testing.T) {
	t.Parallel()
	o := newOperator(t, 3, "--snapshot-bytes=4096")
	name := o.create("int32")
	o.insert(name, 0, "a").ok()
	o.startTraffic(0).finish()
	nodes := o.byRole()
	survivor, stray := nodes[0], nodes[1]
	oldLease := o.barrier("take", name, "-n1", "--lease=1h").column("lease")
	stray.Kill()
	o.must(nodes[2].Wipe())

	// The survivor can still give a backup, and must be stopped to be recovered.
	contains(t, o.run("snapshot", "save", "--stale", filepath.Join(t.TempDir(), "last")).ok(), "1 barrier")
	o.json("recover", "--data", survivor.DataDir).fails(1, "UNKNOWN", "is locked")
	o.must(survivor.Stop(o.ctx))
	o.json("recover", "--data", nodes[2].DataDir).fails(1, "UNKNOWN", "is not a dfnode data directory")
	identity := filepath.Join(survivor.DataDir, "identity.json")
	before, _ := os.ReadFile(identity)
	contains(t, o.run("recover", "--data", survivor.DataDir).ok(), "1 barrier", "may lose", "Nothing was changed")
	after, _ := os.ReadFile(identity)
	equal(t, string(after), string(before))

	equal(t, o.json("recover", "--data", survivor.DataDir, "--force").column("recovered"), "true")
	for _, node := range []*localcluster.Node{survivor, nodes[2]} {
		o.must(node.Start())
	}
	o.awaitVoters(survivor, nodes[2])
	o.must(stray.Start())
	o.awaitExit(stray, "belongs to another cluster")
	o.must(stray.Wipe())
	o.must(stray.Start())
	o.awaitVoters(nodes...)

	o.barrier("ack", name, oldLease).fails(5, "FAILED_PRECONDITION", "no lease")
	again := o.barrier("take", name, "-n1", "--lease=1h")
	equal(t, again.column("key"), "a")
	isAbove(t, again.column("lease"), oldLease)
	o.replicasAgree()
}
