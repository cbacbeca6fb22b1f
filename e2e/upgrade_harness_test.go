//go:build unix && upgrade

package e2e

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dfnode/dfnode/cluster/peerpb"
	"github.com/dfnode/dfnode/internal/localcluster"
	"github.com/dfnode/dfnode/internal/testing/scratch"
)

// upgradePatience bounds a whole test.
const upgradePatience = 8 * time.Minute

// lasting returns a user whose commands may run throughout a test.
func (u user) lasting() user {
	u.lifetime = upgradePatience
	return u
}

// upgrader is an operator of a cluster that starts as the release.
type upgrader struct {
	operator
	// old and new run the commands of the release, and of this tree.
	old, new user
}

func newUpgrader(t *testing.T, nodes int, args ...string) upgrader {
	t.Helper()
	release, err := scratch.BuildRelease("")
	if err != nil {
		t.Fatal(err)
	}
	current, err := scratch.Binary()
	if err != nil {
		t.Fatal(err)
	}
	cluster := scratch.ForTestWith(t, release, nodes, args...)
	ctx, cancel := context.WithTimeout(t.Context(), upgradePatience)
	t.Cleanup(cancel)
	anyone := user{t: t}.at(cluster.Endpoints()...)
	u := upgrader{operator: operator{anyone, cluster, ctx, cluster.Client(t)}, old: anyone, new: anyone}
	u.old.binary, u.new.binary = release, current
	return u
}

// restartAs is a step of a rolling restart.
func (u upgrader) restartAs(node *localcluster.Node, version user) {
	u.t.Helper()
	u.must(node.Stop(u.ctx))
	node.SetBinary(version.binary)
	u.must(node.Start())
	u.awaitVoters(u.Nodes...)
}

func (u upgrader) lead(node *localcluster.Node) {
	u.t.Helper()
	until(u.t, node.ID+" to lead", func() bool {
		// It is refused while the node is still catching up.
		return u.byRole()[0] == node || u.old.json("member", "transfer-leader", node.ID).exitCode() == 0 && u.byRole()[0] == node
	})
}

// levels returns the cluster's, and then the highest that each node knows.
func (u upgrader) levels() string {
	u.t.Helper()
	return u.new.json("status").column("format_level") + ": " + u.new.json("member", "list").column("max_format_level")
}

func (u upgrader) awaitLevels(want string) {
	u.t.Helper()
	until(u.t, "the levels "+want, func() bool { return u.levels() == want })
}

// passesAudit waits for the nodes' hashes in an audit of all that has happened so far, and fails if they
// differ, or did in any audit before. A leader tries to raise the level before each audit.
func (u upgrader) passesAudit(nodes ...*localcluster.Node) {
	u.t.Helper()
	var peers []peerpb.PeerServiceClient
	for _, node := range nodes {
		conn := u.dial(node.Address)
		defer conn.Close()
		peers = append(peers, peerpb.NewPeerServiceClient(conn))
	}
	describe := func() (applied, audited []uint64, hashes []string) {
		for _, peer := range peers {
			d, err := peer.Describe(u.ctx, &peerpb.DescribeRequest{})
			u.must(err)
			applied, audited = append(applied, d.GetAppliedIndex()), append(audited, d.GetDigest().GetIndex())
			hashes = append(hashes, d.GetDigest().GetHash())
		}
		return applied, audited, hashes
	}
	applied, audited, hashes := describe()
	until(u.t, "an audit", func() bool {
		_, audited, hashes = describe()
		return slices.Min(audited) > slices.Max(applied) && slices.Min(audited) == slices.Max(audited) && !slices.Contains(hashes, "")
	})
	if len(slices.Compact(slices.Clone(hashes))) > 1 {
		u.t.Fatalf("at index %d, the replicas have the hashes %q", audited[0], hashes)
	}
	for _, node := range nodes {
		log, err := os.ReadFile(node.LogPath)
		u.must(err)
		if _, rest, found := strings.Cut(string(log), "this replica differs from another"); found {
			u.t.Fatalf("%s differed in an audit: %.200s", node.ID, rest)
		}
	}
}

// works uses every kind of object, as a plain gRPC caller and with the commands of both versions.
func (u upgrader) works() {
	u.t.Helper()
	waits := func() int64 {
		_, used, err := u.client.Limits(u.ctx)
		u.must(err)
		return used.Waits
	}
	before, prefix := waits(), u.fresh()+"/"
	p := u.player(u.byRole()[1], 1)
	var hangUp context.CancelFunc
	p.ctx, hangUp = context.WithCancel(u.ctx)
	for _, section := range []string{"write", "directory", "both"} {
		p.playFor(section, prefix)
	}
	hangUp()
	u.old.meetsEveryEnd()
	u.new.meetsEveryEnd()
	until(u.t, "the waits to be withdrawn", func() bool { return waits() <= before })
	u.passesAudit(u.Nodes...)
}

// meetsEveryEnd has calls refused, and things fail and expire, since the state keeps the causes.
func (u user) meetsEveryEnd() {
	u.t.Helper()
	q := u.create("int32", "--max-deliveries=1")
	u.insert(q, 0, "a", "b").ok()
	equal(u.t, u.barrier("take", q, "--lease=1ms").column("key"), "a")
	equal(u.t, u.barrier("take", q).column("key"), "b")
	u.await(q, "set_aside", "1")
	starved := u.barrier("take", q)
	u.await(q, "waiting", "1")
	u.barrier("close", q).ok()
	starved.fails(4, "OUT_OF_RANGE")
	u.barrier("close", q).fails(4, "CANCELLED")

	name := u.fresh()
	u.json("var", "set", name, "1").ok()
	u.json("var", "compare-and-set", name, "2", "3").exits(1)
	u.run("lock", name, "--", "true").ok()
	u.json("list", "reserve", name, "--element=int32", "--capacity=1").ok()
	u.json("list", "push", name, "1").ok()
	u.json("list", "push", name, "2").exits(4)
	equal(u.t, u.json("list", "pop", name, "--wait").column("value"), "1")
	equal(u.t, u.json("sync", name, "--parties=1", "--as=a").column("round"), "1")
	u.json("sync", name, "--parties=1", "--as=b", "--round=1").fails(1, "FAILED_PRECONDITION")

	u.feeding(gatedNodes).run("graph", "create", name, "--record-metadata").ok()
	u.claim(name, "score", "--lease=1ms")
	_, token := u.claim(name, "score")
	u.run("graph", "fail", name, "score", token, "--message=out of memory").ok()
	u.json("graph", "wait", name).fails(5, "ABORTED", "out of memory")

	script := `"$0" kv set checkpoint 7 && "$0" sync saved && exit 3`
	u.run("run", "--job", name, "--size=1", "--max-restarts=0", "--", "sh", "-c", script, u.binary).exits(3)
	equal(u.t, u.run("kv", "get", "checkpoint", "--job", name).ok(), "7")
	u.json("kv", "set", "checkpoint", "8", "--if-absent", "--job", name).fails(1, "ALREADY_EXISTS")
	u.run("run", "--job", name, "--size=1", "--", "true").ok()
}

// losesTasks has the leader evict one task for a closed port and one for silence.
func (u upgrader) losesTasks() {
	u.t.Helper()
	j := u.old.launchedJob("--size=3", "--liveness-timeout=3s")
	for i, launcher := range []*command{j.launch("a", untilReleased), j.launch("b", untilReleased, "--no-gossip")} {
		launcher.signal(os.Kill)
		until(u.t, fmt.Sprint("eviction ", i+1), func() bool { return len(j.events("task_evicted")) > i })
	}
	contains(u.t, j.task("b").Reason, "no sign of life")
	u.passesAudit(u.Nodes...)
}
