//go:build unix && upgrade

// These tests build the last release from git, so they have a tag of their own.

package e2e

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
)

// inFlight starts a wait, a lease and a job with the release's commands. The result ends them.
func (u upgrader) inFlight() (finish func()) {
	old := u.old
	awaited, leased := old.create("int32"), old.create("int32")
	var line []*command
	for _, waiting := range []string{"1", "2"} {
		line = append(line, old.lasting().barrier("take", awaited))
		old.await(awaited, "waiting", waiting)
	}
	old.insert(leased, 0, "held").ok()
	lease := old.barrier("take", leased, "--lease=1h").column("lease")
	j := old.lasting().launchedJob("--size=2")
	gossiping, beating := j.launch("a", untilReleased), j.launch("b", untilReleased, "--no-gossip")
	_, _ = gossiping.up(1), beating.up(1)
	return func() {
		old.insert(awaited, 0, "first", "second").ok()
		equal(u.t, line[0].column("key")+" "+line[1].column("key"), "first second")
		equal(u.t, old.field(leased, "leased"), "1")
		old.barrier("ack", leased, lease).ok()
		equal(u.t, old.field(leased, "acknowledged"), "1")
		j.succeeds(gossiping, beating)
		equal(u.t, j.evictions(), "")
		equal(u.t, len(j.events("formed")), 1)
	}
}

func TestUpgradeNodeByNode(t *testing.T) {
	t.Parallel()
	u := newUpgrader(t, 3, "--audit-interval=100ms", "--snapshot-bytes=32KiB")
	n1, n2, n3 := u.Nodes[0], u.Nodes[1], u.Nodes[2]
	finish, traffic := u.inFlight(), u.startTraffic(0)

	t.Log("one node is new")
	u.lead(n1)
	u.restartAs(n1, u.new)
	u.lead(n2)
	u.works()
	u.lead(n1)
	u.works()
	u.losesTasks()
	equal(t, u.levels(), "1: 2 1 1")

	t.Log("two are new")
	u.restartAs(n2, u.new)
	u.lead(n3)
	u.works()
	u.losesTasks()
	u.lead(n2)
	u.passesAudit(u.Nodes...)
	equal(t, u.levels(), "1: 2 2 1")
	contains(t, u.new.run("status").ok(), "Format level 1, held down by n3.")

	t.Log("the last old node is down")
	u.must(n3.Stop(u.ctx))
	u.passesAudit(n1, n2)
	u.passesAudit(n1, n2)
	equal(t, u.levels(), "1: 2 2 0")
	contains(t, u.new.run("status").ok(), "Format level 1, held down by n3.")

	t.Log("all are new")
	u.restartAs(n3, u.new)
	u.awaitLevels("2: 2 2 2")
	contains(t, u.new.run("status").ok(), "Format level 2.")
	u.works()
	traffic.finish()
	finish()
	u.passesAudit(u.Nodes...)
}

func TestUpgradeCanBeUndoneUntilTheLevelRises(t *testing.T) {
	t.Parallel()
	u := newUpgrader(t, 3, "--audit-interval=100ms", "--snapshot-bytes=8KiB")
	n1, n2, n3 := u.Nodes[0], u.Nodes[1], u.Nodes[2]
	finish, traffic := u.inFlight(), u.startTraffic(0)
	snapshots := func() int { return strings.Count(n1.LogTail(1000), "took a snapshot") }

	t.Log("the release opens a directory in which the new binary has voted, led and taken a snapshot")
	u.restartAs(n1, u.new)
	u.lead(n1)
	before := snapshots()
	u.works()
	until(t, "a snapshot", func() bool { return snapshots() > before })
	u.restartAs(n1, u.old)
	u.lead(n1)
	u.passesAudit(u.Nodes...)
	equal(t, u.levels(), "1: 1 1 1")

	t.Log("each version catches up from the other's snapshot, in a directory that the other then opens")
	u.must(n2.Wipe())
	u.restartAs(n2, u.new)
	u.lead(n2)
	u.must(n3.Wipe())
	u.restartAs(n3, u.old)
	u.passesAudit(u.Nodes...)
	u.restartAs(n2, u.old)
	u.passesAudit(u.Nodes...)

	for _, node := range u.Nodes {
		u.restartAs(node, u.new)
	}
	u.awaitLevels("2: 2 2 2")
	u.passesAudit(u.Nodes...)

	t.Log("the release stops, and does the directory no harm")
	const tooOld = "this dfnode is too old: the cluster works at format level 2"
	u.must(n3.Stop(u.ctx))
	n3.SetBinary(u.old.binary)
	u.must(n3.Start())
	u.awaitExit(n3, "has a newer format: 2")
	u.restartAs(n3, u.new)
	u.passesAudit(u.Nodes...)

	t.Log("nor can it join with an empty directory")
	u.must(errors.Join(n3.Stop(u.ctx), n3.Wipe()))
	n3.SetBinary(u.old.binary)
	u.must(n3.Start())
	u.awaitExit(n3, tooOld)
	u.restartAs(n3, u.new)
	traffic.finish()
	finish()
	u.passesAudit(u.Nodes...)
}

func TestUpgradeOpensTheDirectoriesAndBackupsOfTheRelease(t *testing.T) {
	t.Parallel()
	u := newUpgrader(t, 1, "--snapshot-bytes=96KiB")
	node, backup := u.Nodes[0], filepath.Join(t.TempDir(), "backup")
	p := u.player(node, 1)
	p.writeAroundASnapshot(node)
	u.old.json("snapshot", "save", backup).ok()
	node.Kill()

	u.restartAs(node, u.new)
	p.play("directory")
	u.awaitLevels("2: 2")
	p.play("both")

	equal(t, u.new.json("snapshot", "restore", "--force", backup).column("format_level"), "1")
	p.play("backup")
	p.play("both")
	equal(t, u.levels(), "2: 2")
}

func TestUpgradeLeavesAWayBackInABackupSavedMeanwhile(t *testing.T) {
	t.Parallel()
	u, back := newUpgrader(t, 3), newUpgrader(t, 1)
	early, late := filepath.Join(t.TempDir(), "early"), filepath.Join(t.TempDir(), "late")
	u.restartAs(u.Nodes[0], u.new)
	u.lead(u.Nodes[0])
	u.player(u.Nodes[0], 1).play("write")
	u.new.at(u.Nodes[0].Address).json("snapshot", "save", early).ok()
	u.restartAs(u.Nodes[1], u.new)
	u.restartAs(u.Nodes[2], u.new)
	u.awaitLevels("2: 2 2 2")
	u.new.json("snapshot", "save", late).ok()

	contains(t, back.old.json("snapshot", "restore", late).exits(1).stderr.String(), "format level 2")
	back.old.json("snapshot", "restore", early).ok()
	p := back.player(back.Nodes[0], 1)
	p.play("backup")
	p.play("both")
}
