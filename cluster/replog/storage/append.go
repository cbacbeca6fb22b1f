package storage

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/raft"
)

// backgroundWrite is a write that StoreBehind began.
type backgroundWrite struct {
	first uint64
	done  chan struct{}
	err   error
}

// StoreLog implements raft.LogStore.
func (l *Log) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs implements raft.LogStore. The entries must continue the log.
func (l *Log) StoreLogs(entries []*raft.Log) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	err := l.checkContinues(entries)
	if err == nil {
		err = l.write(entries)
	}
	if err == nil {
		l.show(entries, nil)
	}
	return l.failed(err)
}

// StoreBehind is StoreLogs for a leader: the entries can be read at once, and are on disk when
// AwaitStored says so. Any other change waits for them, that of the term too, so a deposed leader
// never vouches for an entry that it may still lose.
func (l *Log) StoreBehind(entries []*raft.Log) error {
	if weigh(entries...) > cacheBytes { // they could not all be read meanwhile
		return l.StoreLogs(entries)
	}
	l.writing.Lock()
	if err := l.checkContinues(entries); err != nil {
		l.writing.Unlock()
		return l.failed(err)
	}
	w := &backgroundWrite{first: entries[0].Index, done: make(chan struct{})}
	kept := l.show(entries, w)
	go func() {
		defer l.writing.Unlock()
		defer close(w.done)
		w.err = l.failed(l.write(kept))
		l.lost = w.err
	}()
	return nil
}

// AwaitStored returns once the entries up to an index are on disk.
func (l *Log) AwaitStored(ctx context.Context, index uint64) error {
	l.mu.RLock()
	w := l.behind
	l.mu.RUnlock()
	if w == nil || index < w.first {
		return nil
	}
	select {
	case <-w.done:
		return w.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// AppendingBytes returns the size of the append that is on its way to the disk, if any.
func (l *Log) AppendingBytes() int64 { return l.appending.Load() }

func (l *Log) checkContinues(entries []*raft.Log) error {
	next := max(l.window.last(), l.snapshotIndex) + 1
	for i, entry := range entries {
		if want := next + uint64(i); entry.Index != want {
			return fmt.Errorf("cannot append entry %d in place of %d", entry.Index, want)
		}
	}
	return l.lost
}

func (l *Log) write(entries []*raft.Log) error {
	start := time.Now()
	l.appending.Store(weigh(entries...))
	defer l.appending.Store(0)
	var side *sideFiles
	if l.sideAllowed.Load() {
		side = &l.side
	}
	records, err := toRecords(entries, side)
	if err = cmp.Or(err, l.side.sync()); err == nil {
		err = l.bolt.StoreLogs(records)
	}
	if l.OnAppend != nil {
		l.OnAppend(time.Since(start))
	}
	if err != nil {
		return fmt.Errorf("appending to %s: %w", logFile, err)
	}
	return nil
}

// show makes entries readable, and returns the copies that it keeps: a leader's originals are parts
// of futures, which hold the replies.
func (l *Log) show(entries []*raft.Log, behind *backgroundWrite) []*raft.Log {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.discardedTo, l.behind = 0, behind
	kept := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		kept[i] = new(*entry)
		l.window.push(kept[i])
	}
	return kept
}
