// Package storage keeps a node's data directory: its identity, its Raft log
// and its snapshot. Open checks all three and refuses a directory that could
// make the node break a promise it gave before.
package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

const (
	lockFile     = "lock"
	identityFile = "identity.json"
	// newbornFile holds the identity until raft.db exists, which tells an
	// interrupted first start from a directory that lost a file.
	newbornFile  = "identity.new"
	addressFile  = "addresses.json"
	witnessFile  = "witness.json"
	logFile      = "raft.db"
	sideDir      = "entries"
	snapshotsDir = "snapshots"
	tempSuffix   = ".tmp"
)

// The reasons for which Open refuses a directory.
var (
	ErrLocked      = errors.New("is locked by another process")
	ErrOtherNode   = errors.New("belongs to another node")
	ErrNewerFormat = errors.New("has a newer format")
	ErrNotOurs     = errors.New("is not empty and is not a dfnode data directory")
	ErrDamaged     = errors.New("is damaged")
)

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// Dir is an open, locked data directory.
type Dir struct {
	Log       *Log
	Snapshots *Snapshots
	// Created says that Open made the directory, which therefore is no copy.
	Created bool

	path     string
	lock     *flock.Flock
	identity identityStore
}

// Open opens the data directory of the node called name, and creates it if it
// is missing or empty. onFailure hears of every later failure of the disk.
func Open(path, name string, logger *slog.Logger, onFailure func(error)) (*Dir, error) {
	d := &Dir{path: path, lock: flock.New(filepath.Join(path, lockFile))}
	err := d.open(name, logger)
	if err == nil {
		d.Log.onFailure = func(err error) { onFailure(d.explain(err)) }
		return d, nil
	}
	_ = d.Close()
	return nil, d.explain(err)
}

func (d *Dir) explain(err error) error {
	if errors.Is(err, ErrDamaged) {
		return fmt.Errorf("data directory %s %w; if the other nodes have a quorum, move it away and start again to rejoin", d.path, err)
	}
	for _, refusal := range []error{ErrLocked, ErrOtherNode, ErrNewerFormat, ErrNotOurs} {
		if errors.Is(err, refusal) {
			return fmt.Errorf("data directory %s %w", d.path, err)
		}
	}
	return fmt.Errorf("data directory %s: %w", d.path, err)
}

func (d *Dir) open(name string, logger *slog.Logger) error {
	if err := os.MkdirAll(d.path, 0o700); err != nil {
		return err
	}
	// Look before locking, to leave no lock file in someone else's directory.
	if _, err := d.isNew(); errors.Is(err, ErrNotOurs) {
		return err
	}
	if ok, err := d.lock.TryLock(); err != nil {
		return err
	} else if !ok {
		return ErrLocked
	}
	if isNew, err := d.isNew(); err != nil {
		return err
	} else if isNew {
		d.Created = true
		if err := d.create(name); err != nil {
			return err
		}
	}
	identity, format, err := readIdentity(d.file(identityFile))
	if err != nil {
		return err
	}
	if owner := NameOf(identity.ID); owner != name {
		return fmt.Errorf("%w: %q, not %q", ErrOtherNode, owner, name)
	}
	d.identity.current, d.identity.format = identity, format
	if d.Log, err = openLog(d.file(logFile), identity.ID); err != nil {
		return err
	}
	d.Log.sideAllowed.Store(format >= sideFormat)
	if identity.ClusterID == "" && d.Log.last() > 0 {
		return damaged("%s is older than %s", identityFile, logFile)
	}
	d.Snapshots, err = openSnapshots(d.path, d.Log, logger)
	return err
}

// isNew reports whether no node has finished creating the directory.
func (d *Dir) isNew() (bool, error) {
	entries, err := os.ReadDir(d.path)
	if err != nil {
		return false, err
	}
	var names []string
	for _, entry := range entries {
		// A fresh volume may come with lost+found or hidden files.
		if name := entry.Name(); name != lockFile && name != "lost+found" && !strings.HasPrefix(name, ".") {
			names = append(names, name)
		}
	}
	switch {
	case slices.Contains(names, identityFile):
		return false, nil
	case len(names) == 0 || slices.Contains(names, newbornFile):
		return true, nil
	case slices.Contains(names, logFile), slices.Contains(names, snapshotsDir) && len(names) < len(entries):
		return false, damaged("%s is missing", identityFile)
	}
	return false, fmt.Errorf("%w: it holds %q", ErrNotOurs, names[0])
}

func (d *Dir) create(name string) error {
	identity := Identity{ID: newID(name)}
	if err := writeSynced(d.file(newbornFile), encodeIdentity(identity, firstFormat)); err != nil {
		return err
	}
	if err := errors.Join(syncPath(d.path), syncPath(filepath.Dir(filepath.Clean(d.path)))); err != nil {
		return err
	}
	if err := os.Remove(d.file(logFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := createLog(d.file(logFile), identity.ID); err != nil {
		return err
	}
	if err := syncPath(d.path); err != nil {
		return err
	}
	return renameSynced(d.file(newbornFile), d.file(identityFile))
}

// Close closes the log and unlocks the directory.
func (d *Dir) Close() error {
	var err error
	if d.Log != nil {
		err = d.Log.close()
	}
	return errors.Join(err, d.lock.Close())
}

func (d *Dir) file(name string) string { return filepath.Join(d.path, name) }

// replaceFile leaves either the old content or the new, whenever the power fails.
func replaceFile(path string, data []byte) error {
	if err := writeSynced(path+tempSuffix, data); err != nil {
		return err
	}
	return renameSynced(path+tempSuffix, path)
}

func writeSynced(path string, data []byte) error {
	if err := os.WriteFile(path, data, 0o600); err != nil {
		return err
	}
	return syncPath(path)
}

func renameSynced(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return syncPath(filepath.Dir(to))
}

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
