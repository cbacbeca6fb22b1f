package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/cluster/maintain"
	"github.com/dfnode/dfnode/cluster/replog"
	"github.com/dfnode/dfnode/cluster/replog/storage"
)

const (
	noticed   = "is an old copy: a peer"
	recovered = "caught up after a rollback"
)

// backUp copies the directory of a node that is stopped or idle, and returns what stops it and puts the copy back.
func (n *rigNode) backUp() (rollBack func()) {
	copied := n.t.TempDir()
	waitUntil(n.t, "no file is renamed during the copy", func() bool {
		return os.RemoveAll(copied) == nil && os.CopyFS(copied, os.DirFS(n.conf.DataDir)) == nil
	})
	return func() {
		n.wipe()
		noError(n.t, os.CopyFS(n.conf.DataDir, os.DirFS(copied)))
	}
}

// awaitAcquainted waits until each node has caught up, and has seen the present start of every other.
func (r rig) awaitAcquainted() {
	r[0].t.Helper()
	for _, n := range r {
		waitUntil(n.t, n.conf.Name+" has caught up", n.Log.Rollback.IsSettled)
		for _, peer := range r.without(n) {
			waitUntil(n.t, "a start is seen", func() bool { return peer.Log.Witness.Sighting(string(n.Log.ID)).Start == n.dir.Log.Starts().Latest() })
		}
	}
}

// startTrio returns three nodes that have one entry each.
func startTrio(t *testing.T, tweaks ...func(*Config)) (nodes rig, leader, copied, lagging *rigNode) {
	nodes = startRig(t, 3, tweaks...)
	nodes.write(1, 50)
	nodes.awaitEqual(1)
	nodes.awaitAcquainted()
	leader = nodes.leading()
	return nodes, leader, nodes.without(leader)[0], nodes.without(leader)[1]
}

// wantNoVotes makes each of two nodes stand, and wants neither to be elected.
func wantNoVotes(t *testing.T, copied, other *rigNode) {
	t.Helper()
	last := other.dir.Log.Last()
	header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(other.Log.ID), Addr: []byte(other.Log.ID)}
	request := &raft.RequestVoteRequest{RPCHeader: header, Term: last.Term + 1, LastLogTerm: last.Term, LastLogIndex: last.Index, LeadershipTransfer: true}
	var response raft.RequestVoteResponse
	<-other.Log.Rollback.Surveyed
	<-copied.Log.Rollback.Surveyed
	noError(t, other.Log.Transport.Nominate(other.Log.ID))
	noError(t, other.Log.Transport.RequestVote(copied.Log.ID, raft.ServerAddress(copied.Log.ID), request, &response))
	if response.Granted {
		t.Fatal("the old copy voted")
	}
	if err := other.Log.Transport.Nominate(copied.Log.ID); err == nil || !strings.Contains(err.Error(), replog.ErrAbstains.Error()) {
		t.Fatalf("told to stand, the old copy said %v", err)
	}
	if err := copied.Peers.CheckVoting(t.Context()); err == nil || !strings.Contains(err.Error(), "old copy") {
		t.Fatalf("its readiness is %v", err)
	}
	copied.awaitLog("without this node")
	if copied.Log.LedTerm() > 0 || other.Log.LedTerm() > 0 {
		t.Fatal("a leader was elected")
	}
}

func TestAnOldCopyDoesNotOutvoteTheTruth(t *testing.T) {
	t.Parallel()
	for name, copyOf := range map[string]func(n *rigNode) func(){
		"stopped": func(n *rigNode) func() { n.down(); return n.backUp() },
		"running": func(n *rigNode) func() { defer n.down(); return n.backUp() },
		"and restarted unseen": func(n *rigNode) func() {
			n.down()
			rollBack := n.backUp()
			return func() {
				rollBack()
				for range 3 {
					n.up()
					n.down()
				}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			nodes, leader, copied, lagging := startTrio(t)
			rollBack := copyOf(copied)
			copied.up()
			nodes.awaitAcquainted()
			lagging.down()
			nodes.write(20, 50)
			nodes.down()
			rollBack()
			rig{copied, lagging}.up()
			copied.awaitLog(noticed)
			copied.down() // the verdict outlasts the evidence
			copied.up()
			wantNoVotes(t, copied, lagging)

			leader.up()
			nodes.awaitEqual(21)
			copied.awaitLog(recovered)
			nodes.awaitAcquainted()
			nodes.down()
			rig{copied, lagging}.up() // it votes again
			nodes.awaitEqual(21)
		})
	}
}

// The node does not restart between the copy and the rollback, so only what it acknowledged gives it away.
func TestACopyOfTheSameRunIsNoticed(t *testing.T) {
	t.Parallel()
	for _, role := range []string{"follower", "leader"} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			nodes, witness, copied, lagging := startTrio(t)
			if role == "leader" {
				witness, copied = copied, witness
			}
			rollBack := copied.backUp()
			lagging.down()
			nodes.write(20, 50)
			nodes.awaitEqual(21)
			rig{witness, copied}.down()
			rollBack()
			rig{witness, copied}.up()
			copied.awaitLog(noticed)
			witness.down() // the only node that knew
			lagging.up()
			waitUntil(t, "they have met", func() bool { return len(lagging.Peers.DescribeOthers(t.Context())) == 1 })
			wantNoVotes(t, copied, lagging)
			witness.up()
			nodes.awaitEqual(21)
			copied.awaitLog(recovered)
		})
	}
}

func TestALeaderTakesBackTheMatchOfAnOldCopy(t *testing.T) {
	t.Parallel()
	nodes, leader, copied, _ := startTrio(t, smallSnapshots, func(c *Config) { c.ElectionTimeout = 2 * time.Second })
	rollBack, copiedAt := copied.backUp(), copied.dir.Log.Last().Index
	nodes.write(40, 8<<10)
	nodes.awaitEqual(41)
	waitUntil(t, "only a snapshot can help", func() bool { first, _ := leader.dir.Log.FirstIndex(); return first > copiedAt+1 })
	id := copied.Log.ID
	rollBack()
	var matched []uint64
	term := leader.Log.LedTerm()
	copied.restoring = func() { matched = append(matched, leader.Log.Transport.Progress(id, term).Match) }
	copied.up()
	copied.awaitLog(recovered)
	nodes.awaitEqual(41)
	if len(matched) == 0 || matched[0] > copiedAt || copied.logged(noticed) != 1 {
		t.Fatalf("the leader matched %v with a log that ends at %d", matched, copiedAt)
	}
}

// A leader that is killed has not saved the last acknowledgements. Its log still says what to wait for.
func TestARestartedNodeYieldsToABetterLogInReach(t *testing.T) {
	t.Parallel()
	nodes, leader, copied, lagging := startTrio(t, func(c *Config) { c.ElectionTimeout = time.Second })
	rollBack := copied.backUp()
	lagging.down()
	nodes.write(20, 50)
	nodes.down()
	rollBack()
	noError(t, os.Remove(filepath.Join(leader.conf.DataDir, "witness.json")))
	leader.conf.ElectionTimeout = rigPatience // so that the others stand first
	rig{leader, copied, lagging}.up()
	<-lagging.Log.Rollback.Surveyed
	<-copied.Log.Rollback.Surveyed
	if lagging.Log.Rollback.MayStand() || copied.Log.Rollback.MayElect(lagging.Log.ID, lagging.Log.ID, lagging.dir.Log.Last()) {
		t.Error("a shorter log may be elected")
	}
	<-leader.Log.Rollback.Surveyed
	noError(t, leader.Log.Transport.Nominate(leader.Log.ID))
	nodes.awaitEqual(21)
}

func TestAMajorityThatMerelyRestartedElects(t *testing.T) {
	t.Parallel()
	nodes, _, _, _ := startTrio(t)
	for round, absent := range nodes {
		nodes.down()
		nodes.without(absent).up()
		nodes.write(1, 50)
		nodes.awaitEqual(uint64(round) + 2)
	}
	for _, n := range nodes {
		if n.logged(noticed) > 0 {
			t.Errorf("%s took itself for an old copy", n.conf.Name)
		}
	}
}

func TestACopyFromBeforeTheClusterGrewDoesNotLeadAlone(t *testing.T) {
	t.Parallel()
	nodes := newRig(t, 3, func(c *Config) { c.Expect = 0 })
	first, join := nodes[0], nodes[0].conf.Join
	first.conf.Join = nil
	first.up()
	nodes[:1].write(1, 50)
	rollBack := first.backUp()
	nodes[1:].up()
	nodes.awaitVoters()
	nodes.write(5, 50)
	nodes.awaitEqual(6)
	nodes.down()
	rollBack()
	first.conf.Join = join
	rig{nodes[1], first}.up()
	first.awaitLog(noticed)
	first.awaitLog(replog.ErrAbstains.Error()) // its own vote would have been enough
	nodes[2].up()
	nodes.awaitEqual(6)
	first.awaitLog(recovered)
}

// No node in reach can know of this rollback, so the two elect. The third has the truth, and keeps it.
func TestCommittedEntriesAreNeverTruncated(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		written  int
		snapshot bool
	}{"by a shorter log": {1, false}, "by a longer log": {40, false}, "behind a snapshot": {40, true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			nodes, leader, copied, lagging := startTrio(t, func(c *Config) { c.ElectionTimeout = 2 * time.Second })
			lagging.down()
			nodes.write(1, 50)
			nodes.awaitEqual(2)
			rollBack := copied.backUp()
			nodes.write(20, 50)
			if c.snapshot {
				noError(t, leader.Log.Raft().Snapshot().Error())
			}
			log := leader.dir.Log
			nodes.down()
			truth := log.Last()
			rollBack()
			rig{copied, lagging}.up()
			nodes.write(c.written, 60)
			for range 2 {
				leader.up()
				leader.awaitFailure("lacks committed entries")
				leader.down()
			}
			dir, err := storage.Open(leader.conf.DataDir, leader.conf.Name, leader.conf.Logger, func(error) {})
			noError(t, err)
			defer dir.Close()
			if last := dir.Log.Last(); last != truth {
				t.Fatalf("its log ended at %v, and now at %v", truth, last)
			}
		})
	}
}

func TestAnOldCopyCanBeRecovered(t *testing.T) {
	t.Parallel()
	nodes := startRig(t, 2)
	copied := nodes[0]
	copied.down()
	rollBack := copied.backUp()
	copied.up()
	nodes.awaitAcquainted()
	rollBack()
	copied.up()
	copied.awaitLog(noticed)
	nodes.down()
	_, err := maintain.Recover(copied.conf.DataDir, true)
	noError(t, err)
	node, err := Start(copied.conf)
	noError(t, err)
	copied.attach(node)
	nodes.leading()
}
