package storage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/internal/logging"
)

const (
	stateFile = "state.bin" // named by raft.FileSnapshotStore
	// sealFile holds a checksum of the snapshot's metadata; Raft's own covers only the state.
	sealFile = "meta.sum"
	// syncEveryBytes keeps a large snapshot from reaching the disk in one
	// burst, behind which the log's own syncs would wait.
	syncEveryBytes = 8 << 20
)

// Snapshots is the raft.SnapshotStore. It keeps one snapshot, and keeps the log in step with it.
type Snapshots struct {
	files   *raft.FileSnapshotStore
	path    string
	log     *Log
	closing sync.Mutex // a snapshot taken here may finish beside one from the leader
}

func openSnapshots(dir string, log *Log, logger *slog.Logger) (*Snapshots, error) {
	files, err := raft.NewFileSnapshotStoreWithLogger(dir, 1, logging.HCLog(logger))
	if err != nil {
		return nil, err
	}
	s := &Snapshots{files: files, path: filepath.Join(dir, snapshotsDir), log: log}
	latest, problem := s.latest()
	if needed := log.neededSnapshot(); needed > 0 && (latest == nil || latest.Index < needed) {
		if problem == nil {
			problem = errors.New("it is missing or unreadable")
		}
		return nil, damaged("the log needs a snapshot up to entry %d: %v", needed, problem)
	}
	if problem != nil {
		logger.Warn("dropping a damaged snapshot, since the log covers it", "error", problem)
	}
	if err := s.removeAllBut(latest); err != nil {
		return nil, err
	}
	if latest != nil {
		// A crash may have come between saving a snapshot and trimming the log.
		if err := log.follow(latest.Index, latest.Term); err != nil {
			return nil, err
		}
		log.discardedTo = 0 // Raft has not seen those entries
	}
	return s, syncPath(dir)
}

// latest returns the newest snapshot, if there is one and it is whole.
func (s *Snapshots) latest() (*raft.SnapshotMeta, error) {
	list, err := s.files.List()
	if err != nil || len(list) == 0 {
		return nil, err
	}
	meta, state, err := s.files.Open(list[0].ID)
	if err != nil {
		return nil, fmt.Errorf("snapshot %q: %w", list[0].ID, err)
	}
	_ = state.Close()
	sum, sumErr := os.ReadFile(filepath.Join(s.path, meta.ID, sealFile))
	info, statErr := os.Stat(filepath.Join(s.path, meta.ID, stateFile))
	if sumErr != nil || statErr != nil || string(sum) != seal(meta) || info.Size() != meta.Size {
		return nil, fmt.Errorf("snapshot %q: its metadata fails its checksum", meta.ID)
	}
	return meta, nil
}

func seal(meta *raft.SnapshotMeta) string {
	return fmt.Sprintln(checksumJSON([]any{meta.Version, meta.Index, meta.Term, meta.Configuration, meta.ConfigurationIndex}))
}

func (s *Snapshots) removeAllBut(keep *raft.SnapshotMeta) error {
	entries, err := os.ReadDir(s.path)
	for _, entry := range entries {
		if keep == nil || entry.Name() != keep.ID {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.path, entry.Name())))
		}
	}
	return err
}

// List implements raft.SnapshotStore.
func (s *Snapshots) List() ([]*raft.SnapshotMeta, error) { return s.files.List() }

// Open implements raft.SnapshotStore.
func (s *Snapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, state, err := s.files.Open(id)
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // a newer one may just have replaced it
		err = s.log.failed(damaged("snapshot %q: %v", id, err))
	}
	return meta, state, err
}

// Create implements raft.SnapshotStore.
func (s *Snapshots) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration,
	membersIndex uint64, transport raft.Transport,
) (raft.SnapshotSink, error) {
	file, err := s.files.Create(version, index, term, members, membersIndex, transport)
	if err != nil {
		return nil, s.writeFailed(err)
	}
	return &sink{SnapshotSink: file, store: s, meta: raft.SnapshotMeta{
		Version: version, Index: index, Term: term, Configuration: members, ConfigurationIndex: membersIndex,
	}}, nil
}

func (s *Snapshots) writeFailed(err error) error {
	if err == nil {
		return nil
	}
	return s.log.failed(fmt.Errorf("writing a snapshot: %w", err))
}

type sink struct {
	raft.SnapshotSink
	store    *Snapshots
	meta     raft.SnapshotMeta
	unsynced int
}

func (k *sink) file(name string) string { return filepath.Join(k.store.path, k.ID()+tempSuffix, name) }

func (k *sink) Write(p []byte) (int, error) {
	n, err := k.SnapshotSink.Write(p)
	if k.unsynced += n; err == nil && k.unsynced >= syncEveryBytes {
		k.unsynced, err = 0, syncPath(k.file(stateFile))
	}
	return n, k.store.writeFailed(err)
}

func (k *sink) Close() error {
	k.store.closing.Lock()
	defer k.store.closing.Unlock()
	if latest := k.store.log.SnapshotIndex(); k.meta.Index < latest {
		return errors.Join(fmt.Errorf("snapshot %d was overtaken by snapshot %d", k.meta.Index, latest), k.Cancel())
	}
	if err := errors.Join(writeSynced(k.file(sealFile), []byte(seal(&k.meta))), syncPath(k.file(""))); err != nil {
		return k.store.writeFailed(errors.Join(err, k.Cancel()))
	}
	if err := k.SnapshotSink.Close(); err != nil {
		return k.store.writeFailed(err)
	}
	return k.store.writeFailed(k.store.log.follow(k.meta.Index, k.meta.Term))
}
