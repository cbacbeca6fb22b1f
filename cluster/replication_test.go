package cluster

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/cluster/replog/storage"
)

func TestUnknownEntryStopsTheNode(t *testing.T) {
	t.Parallel()
	n := newRigNode(t, "solo")
	n.up()
	rig{n}.write(1, 50)
	r := n.Log.Raft()
	r.Apply([]byte(poisonEntry), 0)
	r.Apply([]byte("after it"), 0)
	for range 2 { // and again on every restart
		n.awaitFailure("unknown entry format")
		if count := n.tally.read().Count; count != 1 {
			t.Fatalf("%d entries were applied, want 1", count)
		}
		n.down()
		n.up()
	}
}

func TestFailingDiskStopsTheNode(t *testing.T) {
	t.Parallel()
	for cause, provoke := range map[string]func(*rigNode){
		"appending to raft.db": func(n *rigNode) { _ = n.dir.Close(); n.Log.Raft().Apply(nil, 0) },
		"writing to raft.db":   func(n *rigNode) { _ = n.dir.Close(); _ = n.Log.Transport.Nominate(n.Log.ID) }, // Raft would panic
		"writing a snapshot": func(n *rigNode) {
			path := filepath.Join(n.conf.DataDir, "snapshots")
			_, _ = os.Remove(path), os.WriteFile(path, nil, 0o600)
			n.Log.Raft().Apply(make([]byte, 1<<20), 0)
		},
	} {
		n := newRigNode(t, "solo")
		smallSnapshots(&n.conf)
		n.up()
		provoke(rig{n}.leading())
		n.awaitFailure(cause)
	}
}

func diskUse(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}

func TestDiskStaysBounded(t *testing.T) {
	t.Parallel()
	n := newRigNode(t, "solo")
	n.conf.SnapshotBytes = 1 << 20
	n.up()
	for i := range 300 {
		rig{n}.write(1, 1+i*7919%(300<<10)) // 45 MB in all
		waitUntil(t, "compaction keeps up", func() bool { return n.dir.Log.BytesSinceSnapshot(n.tally.Index()) <= n.conf.SnapshotBytes })
	}
	if used := diskUse(n.conf.DataDir); used > 9<<20 {
		t.Fatalf("the directory holds %d bytes", used)
	}
}

func TestTinyEntriesCountAcrossRestarts(t *testing.T) {
	t.Parallel()
	n := newRigNode(t, "solo")
	smallSnapshots(&n.conf)
	n.conf.snapshotRest = time.Hour
	for range 3 { // no one run writes enough
		n.down()
		n.up()
		rig{n}.write(50, 1)
	}
	n.awaitLog("took a snapshot")
	n.down()
	n.up()
	rig{n}.awaitEqual(150)
	if count := n.logged("took a snapshot"); count != 1 {
		t.Fatalf("%d snapshots, want 1", count)
	}
}

func TestOneSnapshotCatchesAFollowerUp(t *testing.T) {
	t.Parallel()
	nodes := startRig(t, 3, smallSnapshots, func(c *Config) { c.ElectionTimeout = 2 * time.Second })
	follower := nodes.without(nodes.leading())[0]
	follower.down()
	nodes.write(40, 8<<10)
	leader := nodes.leading()
	waitUntil(t, "compaction has caught up", func() bool {
		first, _ := leader.dir.Log.FirstIndex()
		return first > 10 && leader.dir.Log.BytesSinceSnapshot(leader.tally.Index()) <= leader.conf.SnapshotBytes
	})
	restoring, proceed := make(chan struct{}, 9), make(chan struct{})
	release := sync.OnceFunc(func() { close(proceed) })
	defer release()
	follower.restoring = func() { restoring <- struct{}{}; <-proceed }
	follower.up()
	<-restoring
	nodes.without(follower).write(18, 8<<10) // two more compactions
	release()
	nodes.awaitEqual(58)
	if count := follower.logged("installed a snapshot"); count != 1 {
		t.Fatalf("%d snapshots were installed, want 1", count)
	}
}

// See https://github.com/hashicorp/raft/issues/697.
func TestDivergentFollowerAcceptsASnapshot(t *testing.T) {
	t.Parallel()
	for _, overhang := range []int{-3, 0, 25} { // how far its log reaches past the snapshot
		t.Run(fmt.Sprint(overhang), func(t *testing.T) {
			t.Parallel()
			nodes := startRig(t, 3)
			nodes.write(1, 50)
			nodes.awaitEqual(1)
			stray := nodes.without(nodes.leading())[0]
			stray.down()
			rest := nodes.without(stray)
			rest.down() // for a new term
			rest.up()
			rest.write(10, 50)
			rest.awaitEqual(11)
			var snapshotIndex uint64
			for _, n := range rest {
				noError(t, n.Log.Raft().Snapshot().Error())
				snapshotIndex = n.dir.Log.SnapshotIndex()
				noError(t, n.dir.Log.Compact(snapshotIndex))
			}
			rest.down() // or the request that still waits for the follower would repair its log
			rest.up()
			rest.leading()
			appendUncommitted(t, stray.conf, uint64(int(snapshotIndex)+overhang))
			stray.up()
			stray.awaitLog("installed a snapshot")
			rest.write(3, 50)
			nodes.awaitEqual(14)
		})
	}
}

// appendUncommitted leaves a stopped node's log as if it had heard, alone, from a dying leader.
func appendUncommitted(t *testing.T, conf Config, upTo uint64) {
	dir, err := storage.Open(conf.DataDir, conf.Name, conf.Logger, func(error) {})
	noError(t, err)
	defer dir.Close()
	var entry raft.Log
	last, _ := dir.Log.LastIndex()
	noError(t, dir.Log.GetLog(last, &entry))
	for entry.Type, entry.Data = raft.LogCommand, []byte(poisonEntry); entry.Index < upTo; {
		entry.Index++
		noError(t, dir.Log.StoreLog(&entry))
	}
}

func TestLargestEntriesCauseNoElection(t *testing.T) {
	nodes := startRig(t, 3, func(c *Config) { c.ElectionTimeout, c.SnapshotBytes = 3*time.Second, 1<<30 })
	leader := nodes.leading()
	term, follower := leader.Log.LedTerm(), nodes.without(leader)[0]
	follower.down()
	nodes.write(4, 17<<20+100) // more than the cache holds
	follower.up()
	nodes.without(follower).write(1, 17<<20)
	nodes.awaitEqual(5)
	if now := leader.Log.LedTerm(); now != term {
		t.Fatalf("the leader of term %d now leads term %d", term, now)
	}
}

// BenchmarkReplication commits entries on three nodes, two at a time, with the default timeouts and compaction.
func BenchmarkReplication(b *testing.B) {
	for _, size := range []int{100, 100 << 10, 2 << 20, 16 << 20} {
		b.Run(fmt.Sprint("bytes=", size), func(b *testing.B) {
			nodes := startRig(b, 3, func(c *Config) { c.ElectionTimeout = 0 })
			r, data := nodes.leading().Log.Raft(), make([]byte, size)
			term := r.CurrentTerm()
			b.SetBytes(int64(size))
			b.ReportAllocs()
			previous := r.Barrier(0)
			for b.Loop() {
				next := r.Apply(data, 0)
				noError(b, previous.Error())
				previous = next
			}
			b.ReportMetric(float64(r.CurrentTerm()-term), "elections")
			b.ReportMetric(float64(diskUse(nodes[0].conf.DataDir))/1e6, "disk-MB")
		})
	}
}
