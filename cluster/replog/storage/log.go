package storage

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bbolterrors "go.etcd.io/bbolt/errors"

	"github.com/dfnode/dfnode/cluster/replog/storage/boltfile"
	"github.com/dfnode/dfnode/internal/testing/faulthook"
)

const (
	// entryOverhead is what an entry weighs besides its data, so that a flood
	// of tiny ones leads to compaction too.
	entryOverhead = 512
	// Compaction deletes so many entries or bytes at a time, since appends wait meanwhile.
	compactBatch      = 2048
	compactBatchBytes = 32 << 20
)

// Log is the raft.LogStore and raft.StableStore. It adds checksums, a cache, side files
// and byte counts to raft-boltdb. Entries it has been given or has returned
// share their data, and must not be changed.
type Log struct {
	// OnAppend, if set before the first append, is told how long each took to reach the disk.
	OnAppend func(time.Duration)

	bolt        *raftboltdb.BoltStore
	onFailure   func(error)
	side        sideFiles // under writing
	sideAllowed atomic.Bool

	writing sync.Mutex // orders changes; taken before mu
	state   stableState
	// voteTerm waits for its candidate.
	voteTerm []byte
	// lost is why entries that the log shows never reached the disk. Nothing may be written after them.
	lost error

	appending atomic.Int64

	mu        sync.RWMutex
	window    window
	deletions uint64 // lets a reader notice that its entry went away
	// The latest snapshot stands for every entry up to snapshotIndex.
	snapshotIndex, snapshotTerm uint64
	// Entries after the snapshot and up to discardedTo were dropped as divergent.
	discardedTo uint64
	behind      *backgroundWrite // the latest
	// These repeat parts of state, to be read while a write hangs.
	term   uint64
	starts Starts
	// termChanges holds the first few since the log was opened.
	termChanges []termChange
}

func openBolt(path string, neverSync bool) (*raftboltdb.BoltStore, error) {
	return raftboltdb.New(raftboltdb.Options{
		Path:                    path,
		MsgpackUseNewTimeFormat: true,
		NoSync:                  neverSync,
		BoltOptions: &bbolt.Options{
			Timeout:    time.Second,
			NoGrowSync: neverSync,
			// Otherwise appends slow down as compaction frees pages.
			NoFreelistSync: true,
			FreelistType:   bbolt.FreelistMapType,
		},
	})
}

func createLog(path, owner string) error {
	bolt, err := openBolt(path, false)
	if err != nil {
		return err
	}
	return errors.Join(writeState(bolt, stableState{Owner: owner}), bolt.Close())
}

func openLog(path, owner string) (*Log, error) {
	if err := checkBoltFile(path); err != nil {
		return nil, err
	}
	bolt, err := openBolt(path, faulthook.Planted(faulthook.NoSync))
	if errors.Is(err, bbolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%w, which has %s open", ErrLocked, logFile)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", logFile, err)
	}
	l := &Log{bolt: bolt, onFailure: func(error) {}}
	l.side = sideFiles{path: filepath.Join(filepath.Dir(path), sideDir), spans: map[uint32][2]uint64{}}
	if err := cmp.Or(l.load(owner), l.side.findFree()); err != nil {
		_ = bolt.Close()
		return nil, err
	}
	return l, nil
}

// load checks and weighs every entry.
func (l *Log) load(owner string) (err error) {
	if l.state, err = readState(l.bolt); err != nil {
		return err
	}
	if l.state.Owner != owner {
		return damaged("%s was written by %q, and %s by %q", logFile, l.state.Owner, identityFile, owner)
	}
	l.state.doubtSplitVote()
	l.term = l.state.term()
	if starts := l.state.Values[startsKey]; starts != nil && json.Unmarshal(starts, &l.starts) != nil {
		return damaged("%s: the record of the node's starts is malformed", logFile)
	}
	first, firstErr := l.bolt.FirstIndex()
	last, lastErr := l.bolt.LastIndex()
	if err := errors.Join(firstErr, lastErr); err != nil || last == 0 {
		return err
	}
	for index := first >> keyBits; index <= last>>keyBits; index++ {
		entry, at, err := readEntry(l.bolt, &l.side, index)
		if err != nil {
			return err
		}
		if l.window.push(entry); at != nil {
			l.side.use(at.segment, index)
		}
	}
	return nil
}

// failed passes err on, after reporting it if there is one.
func (l *Log) failed(err error) error {
	if err != nil {
		l.onFailure(err)
	}
	return err
}

// FirstIndex implements raft.LogStore.
func (l *Log) FirstIndex() (uint64, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.window.first, nil
}

// LastIndex implements raft.LogStore.
func (l *Log) LastIndex() (uint64, error) { return l.last(), nil }

func (l *Log) last() uint64 {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.window.last()
}

// GetLog implements raft.LogStore.
func (l *Log) GetLog(index uint64, out *raft.Log) error {
	for {
		l.mu.RLock()
		entry, stored := l.window.get(index)
		discarded := l.snapshotIndex < index && index <= l.discardedTo
		deletions := l.deletions
		l.mu.RUnlock()
		switch {
		case entry != nil:
			*out = *entry
			return nil
		case discarded:
			// Raft remembers its last index across a snapshot install, and
			// accepts new entries there only in place of ones that conflict.
			// No leader has an entry of term zero.
			*out = raft.Log{Index: index, Type: raft.LogNoop}
			return nil
		case !stored:
			return raft.ErrLogNotFound
		}
		entry, _, err := readEntry(l.bolt, &l.side, index)
		if err == nil {
			*out = *entry
			return nil
		}
		l.mu.RLock()
		undisturbed := deletions == l.deletions
		l.mu.RUnlock()
		if undisturbed {
			return l.failed(err)
		}
	}
}

// DeleteRange implements raft.LogStore, for either end of the log.
func (l *Log) DeleteRange(from, to uint64) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.failed(l.remove(from, to))
}

func (l *Log) remove(from, to uint64) error {
	if l.lost != nil {
		return l.lost
	}
	first, last := l.window.first, l.window.last()
	from, to = max(from, first), min(to, last)
	if last == 0 || from > to {
		return nil
	}
	if from > first && to < last {
		return fmt.Errorf("cannot delete entries %d to %d from the middle of the log", from, to)
	}
	l.mu.Lock()
	l.deletions++
	l.window.remove(from, to)
	l.mu.Unlock()
	if err := l.bolt.DeleteRange(firstKey(from), lastKey(to)); err != nil {
		return fmt.Errorf("deleting from %s: %w", logFile, err)
	}
	return l.side.keepOnly(l.window.first, l.window.last())
}

// Compact deletes the entries before keepFrom, as far as the snapshot covers them.
func (l *Log) Compact(keepFrom uint64) error {
	keepFrom = min(keepFrom, l.SnapshotIndex()+1, l.last())
	for {
		first, end := l.oldestBatch()
		if first == 0 || first >= keepFrom {
			return nil
		}
		if err := l.DeleteRange(first, min(end, keepFrom)-1); err != nil {
			return err
		}
	}
}

func (l *Log) oldestBatch() (first, end uint64) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	w := &l.window
	return w.first, min(w.first+compactBatch, w.tailStart(w.end-w.offset(w.first)-compactBatchBytes))
}

// Uncache frees the memory of the entries before an index, which must be committed.
func (l *Log) Uncache(before uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.window.evictBefore(before)
}

func (l *Log) close() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	return errors.Join(l.side.close(), l.bolt.Close())
}

// SnapshotIndex returns the last index that the latest snapshot covers.
func (l *Log) SnapshotIndex() uint64 {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.snapshotIndex
}

// BytesSinceSnapshot weighs the entries after the snapshot, up to an index.
func (l *Log) BytesSinceSnapshot(upTo uint64) int64 {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return max(l.window.offset(upTo+1)-l.window.offset(l.snapshotIndex+1), 0)
}

// TailStart returns the first index of the longest tail that weighs at most bytes.
func (l *Log) TailStart(bytes int64) uint64 {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.window.tailStart(bytes)
}

// follow makes the log continue from a durable snapshot. As the Raft paper
// asks, a log that has the snapshot's last entry stays and any other goes.
// hashicorp/raft would keep a divergent log, and then install snapshots for
// ever (https://github.com/hashicorp/raft/issues/697); its remedy, IsMonotonic,
// drops acknowledged entries too.
func (l *Log) follow(index, term uint64) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	keep := l.window.first == index+1
	if l.window.holds(index) {
		var entry raft.Log
		if err := l.GetLog(index, &entry); err != nil {
			return err
		}
		keep = entry.Term == term
	}
	last := l.window.last()
	if !keep {
		state := l.state
		state.NeedsSnapshot = index
		if err := l.setState(state); err != nil {
			return err
		}
		if err := l.remove(0, last); err != nil {
			return err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.snapshotIndex, l.snapshotTerm = index, term
	if !keep {
		l.discardedTo = max(l.discardedTo, last)
	}
	return nil
}

// neededSnapshot returns the index that a snapshot must reach for the log to continue it.
func (l *Log) neededSnapshot() uint64 {
	return max(l.state.NeedsSnapshot, max(l.window.first, 1)-1)
}

func checkBoltFile(path string) error {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return damaged("%s is missing", logFile)
	} else if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if err := boltfile.Check(f, uint64(info.Size())); err != nil {
		return damaged("%s: %v", logFile, err)
	}
	return nil
}
