package storage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

func wantEntry(t testing.TB, d *Dir, want *raft.Log) {
	t.Helper()
	var got raft.Log
	must(t, d.Log.GetLog(want.Index, &got))
	if got.Index != want.Index || got.Term != want.Term || !bytes.Equal(got.Data, want.Data) {
		t.Fatalf("entry %d has term %d and %d bytes, want term %d and these %d", want.Index, got.Term, len(got.Data), want.Term, len(want.Data))
	}
}

func wantRange(t testing.TB, d *Dir, first, last uint64) {
	t.Helper()
	if got, _ := d.Log.FirstIndex(); got != first || d.Log.last() != last {
		t.Fatalf("the log spans %d to %d, want %d to %d", got, d.Log.last(), first, last)
	}
}

func TestLogMatchesASlice(t *testing.T) {
	t.Parallel()
	rng := rand.New(rand.NewPCG(3, 4))
	sizes := []int{0, 50, 50, 3000, chunkBytes - 1, chunkBytes, chunkBytes + 1, segmentBytes / 3}
	d := openMember(t, t.TempDir())
	appendEntries(t, d, 1, 1, 1, 9)
	model, snapshot := []*raft.Log{entryAt(1, 1, 9)}, uint64(0)
	for term := uint64(2); term < 150; term++ {
		first, last := model[0].Index, model[len(model)-1].Index
		pick := first + rng.Uint64N(last-first+1)
		switch op := rng.IntN(8); {
		case op == 0 && pick > max(snapshot, first):
			must(t, d.Log.DeleteRange(pick, last))
			model = model[:pick-first]
		case op == 1 && pick > snapshot:
			snapshot = pick
			must(t, beginSnapshot(t, d, pick, model[pick-first].Term).Close())
			must(t, d.Log.Compact(pick))
			model = model[pick-first:]
		case term == 40: // from here on, large entries lie in both places
			must(t, d.AllowSideFiles())
		case op == 2:
			d = reopen(t, d)
			d.Log.window.recent = nil // read from the file
			for _, entry := range model {
				wantEntry(t, d, entry)
			}
		default:
			batch := []*raft.Log{entryAt(last+1, term, sizes[rng.IntN(8)]), entryAt(last+2, term, sizes[rng.IntN(8)])}
			must(t, d.Log.StoreLogs(batch))
			model = append(model, batch...)
		}
		first, last = model[0].Index, model[len(model)-1].Index
		wantRange(t, d, first, last)
		wantEntry(t, d, model[rng.IntN(len(model))])
		if err := d.Log.GetLog(last+1, new(raft.Log)); !errors.Is(err, raft.ErrLogNotFound) {
			t.Fatalf("past the end: %v", err)
		}
		var weight int64
		for _, entry := range model {
			if entry.Index > snapshot {
				weight += int64(len(entry.Data)) + entryOverhead
			}
		}
		if got := d.Log.BytesSinceSnapshot(last); got != weight || weight > 0 && d.Log.TailStart(weight) != snapshot+1 {
			t.Fatalf("%d bytes since snapshot %d, from entry %d; want %d", got, snapshot, d.Log.TailStart(weight), weight)
		}
	}
}

func TestCacheIsBoundedByBytes(t *testing.T) {
	var w window
	data := make([]byte, 17<<20)
	for index := range uint64(5) {
		w.push(&raft.Log{Index: index + 1, Data: data})
	}
	old, stored := w.get(3)
	if recent, _ := w.get(4); old != nil || !stored || recent == nil {
		t.Fatal("want exactly the last two entries cached")
	}
}

func TestLogFollowsASnapshot(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ index, term, first, last uint64 }{
		"that it contains":    {6, 1, 1, 10},
		"past its end":        {15, 2, 0, 0},
		"that it contradicts": {6, 2, 0, 0},
	} {
		for _, crash := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " crash=", crash), func(t *testing.T) {
				d := openMember(t, t.TempDir())
				appendEntries(t, d, 1, 10, 1, 50)
				k := beginSnapshot(t, d, c.index, c.term).(*sink)
				if crash { // between saving the snapshot and touching the log
					must(t, writeSynced(k.file(sealFile), []byte(seal(&k.meta))))
					must(t, k.SnapshotSink.Close())
					d = reopen(t, d)
				} else {
					must(t, k.Close())
				}
				wantRange(t, d, c.first, c.last)
				next := max(c.index, c.last) + 1
				appendEntries(t, d, next, next, 3, 50)
				wantEntry(t, reopen(t, d), entryAt(next, 3, 50))
			})
		}
	}
}

func TestAnEmptiedLogStillNeedsItsSnapshot(t *testing.T) {
	d := openMember(t, t.TempDir())
	must(t, beginSnapshot(t, d, 9, 1).Close())
	must(t, d.Close())
	remove(snapshotsDir)(t, d.path)
	if _, err := tryOpen(d.path); !errors.Is(err, ErrDamaged) {
		t.Fatal(err)
	}
}

func TestUselessSnapshotsAreRemoved(t *testing.T) {
	d := openMember(t, t.TempDir())
	appendEntries(t, d, 1, 10, 1, 50)
	older := beginSnapshot(t, d, 3, 1)
	must(t, beginSnapshot(t, d, 5, 1).Close())
	if err := older.Close(); err == nil || d.Log.SnapshotIndex() != 5 {
		t.Fatal("an older snapshot replaced a newer one")
	}
	beginSnapshot(t, d, 8, 1)                       // never finished
	flip("snapshots/1-5-*/state.bin", 0)(t, d.path) // damaged, but the log is whole
	d = reopen(t, d)
	if left, _ := os.ReadDir(filepath.Join(d.path, snapshotsDir)); len(left) != 0 || d.Log.SnapshotIndex() != 0 {
		t.Fatalf("left over: %v", left)
	}
	wantRange(t, d, 1, 10)
}

// amplification returns the bytes of pages that bolt writes for each byte appended.
func amplification(t testing.TB, bolt *raftboltdb.BoltStore, store raft.LogStore, size int, more func() bool) float64 {
	entry := entryAt(0, 1, size)
	for more() {
		entry.Index++
		must(t, store.StoreLog(entry))
	}
	stats := bolt.Stats()
	return float64(stats.TxStats.GetPageAlloc()) / float64(entry.Index) / float64(size)
}

func TestLargeEntriesAreWrittenOnce(t *testing.T) {
	for _, size := range []int{100 << 10, 1 << 20} {
		d, count := openMember(t, t.TempDir()), 0
		if got := amplification(t, d.Log.bolt, d.Log, size, func() bool { count++; return count <= 16 }); got > 1.25 {
			t.Errorf("entries of %d bytes are written %.2f times", size, got)
		}
	}
}

func BenchmarkAppend(b *testing.B) {
	for _, size := range []int{100, 100 << 10, 2 << 20} {
		for _, plain := range []bool{false, true} {
			b.Run(fmt.Sprintf("bytes=%d/plain=%t", size, plain), func(b *testing.B) {
				d := openMember(b, b.TempDir())
				var store raft.LogStore = d.Log
				if plain {
					store = d.Log.bolt
				}
				b.SetBytes(int64(size))
				b.ReportAllocs()
				b.ReportMetric(amplification(b, d.Log.bolt, store, size, b.Loop), "written/appended")
			})
		}
	}
}

func TestEntriesStoredBehindAreReadableAtOnceAndOnDiskBeforeTheNextTerm(t *testing.T) {
	t.Parallel()
	d := openMember(t, t.TempDir())
	written, proceed := make(chan struct{}), make(chan struct{})
	d.Log.OnAppend = func(time.Duration) { close(written); <-proceed }
	entry := entryAt(1, 1, 3000)
	must(t, d.Log.StoreBehind([]*raft.Log{entry}))
	wantEntry(t, d, entry)
	<-written
	ended, end := context.WithCancel(t.Context())
	end()
	if d.Log.AwaitStored(ended, 1) == nil || d.Log.AwaitStored(ended, 0) != nil || d.Log.writing.TryLock() {
		t.Fatal("an unfinished write must hold up its own entry and every other change, and nothing else")
	}
	close(proceed)
	must(t, d.Log.AwaitStored(t.Context(), 1))
	wantEntry(t, reopen(t, d), entry)
}

func TestNothingIsWrittenAfterAFailedWriteBehind(t *testing.T) {
	t.Parallel()
	d := openMember(t, t.TempDir())
	var failures []error
	d.Log.onFailure = func(err error) { failures = append(failures, err) }
	must(t, d.Log.bolt.Close())
	must(t, d.Log.StoreBehind([]*raft.Log{entryAt(1, 1, 9)}))
	lost := d.Log.AwaitStored(t.Context(), 1)
	if lost == nil || len(failures) != 1 {
		t.Fatalf("the write gave %v, and reported %v", lost, failures)
	}
	for _, err := range []error{d.Log.SetUint64([]byte("term"), 2), d.Log.StoreLog(entryAt(2, 1, 9)), d.Log.DeleteRange(1, 1)} {
		if !errors.Is(err, lost) {
			t.Errorf("a later change gave %v", err)
		}
	}
}
