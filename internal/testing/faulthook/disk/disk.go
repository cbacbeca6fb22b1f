// Package disk keeps, beside a directory, what a power cut would leave of it: each file as it was at
// its last sync, and each directory's names as they were at the directory's own last sync. That is
// all that POSIX promises, and less than most file systems keep.
package disk

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
)

const pageBytes = 4096

// Disk is not safe for concurrent use.
type Disk struct {
	dir string
	// durable holds a file for each file or directory ever synced, named by its identity.
	durable string

	// The file synced last, which is mostly synced next too, and its durable content.
	lastID        string
	last, scratch []byte
}

type entry struct {
	Name, ID string
	IsDir    bool
}

// New returns the disk under a directory, which need not exist yet.
func New(dir string) *Disk { return &Disk{dir: dir, durable: dir + ".durable"} }

// Attach says that every sync from now on is reported.
func (d *Disk) Attach() error { return os.MkdirAll(d.durable, 0o700) }

// Attached reports whether a process has called Attach.
func (d *Disk) Attached() bool {
	_, err := os.Stat(d.durable)
	return err == nil
}

// Discard forgets what is durable.
func (d *Disk) Discard() error {
	d.lastID = ""
	return os.RemoveAll(d.durable)
}

// Sync makes an open file or directory durable as it is now.
func (d *Disk) Sync(file *os.File) error {
	id, isDir, err := identify(file, "")
	if err != nil {
		return err
	}
	if isDir {
		return d.syncNames(id, file)
	}
	return d.syncContent(id, file)
}

func (d *Disk) syncNames(id string, dir *os.File) error {
	names, err := dir.Readdirnames(0)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var entries []entry
	for _, name := range names {
		if id, isDir, err := identify(dir, name); err == nil {
			entries = append(entries, entry{name, id, isDir})
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	listing, _ := json.Marshal(entries)
	path := filepath.Join(d.durable, id)
	if err := os.WriteFile(path+".new", listing, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// syncContent copies the pages that changed. Killed halfway, it leaves what an interrupted sync may.
func (d *Disk) syncContent(id string, file *os.File) error {
	buffer := bytes.NewBuffer(d.scratch[:0])
	if _, err := io.Copy(buffer, struct{ io.Reader }{file}); err != nil {
		return err
	}
	content, known := buffer.Bytes(), d.last
	if id != d.lastID {
		known = nil
	}
	saved, err := os.OpenFile(filepath.Join(d.durable, id), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer saved.Close()
	for start := 0; start < len(content); start += pageBytes {
		if !bytes.Equal(page(content, start), page(known, start)) {
			if _, err := saved.WriteAt(page(content, start), int64(start)); err != nil {
				return err
			}
		}
	}
	if known == nil || len(content) < len(known) {
		err = saved.Truncate(int64(len(content)))
	}
	d.lastID, d.last, d.scratch = id, content, d.last
	return err
}

func page(data []byte, start int) []byte {
	return data[min(start, len(data)):min(start+pageBytes, len(data))]
}

// LosePower replaces the directory, which no process may be using, with what is durable of it. With
// torn set, each page overwritten since its file's last sync survives or not at random. It returns
// how many such pages it dropped.
func (d *Disk) LosePower(torn *rand.Rand) (dropped int, err error) {
	root, _, err := identify(nil, d.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	r := rebuild{Disk: d, torn: torn}
	fresh := d.dir + ".rebuilt"
	if err := r.directory(root, d.dir, fresh); err != nil {
		return 0, err
	}
	if err := errors.Join(os.RemoveAll(d.dir), os.Rename(fresh, d.dir)); err != nil {
		return 0, err
	}
	return r.dropped, d.SyncAll()
}

// SyncAll makes the directory, which no process may be using, durable as it is now.
func (d *Disk) SyncAll() error {
	if err := errors.Join(d.Discard(), d.Attach()); err != nil {
		return err
	}
	return filepath.WalkDir(d.dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		return d.Sync(file)
	})
}

type rebuild struct {
	*Disk
	torn    *rand.Rand
	dropped int
}

// saved returns nothing for what was never synced.
func (r *rebuild) saved(id string) ([]byte, error) {
	data, err := os.ReadFile(filepath.Join(r.durable, id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

func (r *rebuild) directory(id, old, fresh string) error {
	listing, err := r.saved(id)
	if err := errors.Join(err, os.Mkdir(fresh, 0o700)); err != nil || listing == nil {
		return err
	}
	var entries []entry
	if err := json.Unmarshal(listing, &entries); err != nil {
		return err
	}
	for _, e := range entries {
		restore := r.file
		if e.IsDir {
			restore = r.directory
		}
		if err := restore(e.ID, filepath.Join(old, e.Name), filepath.Join(fresh, e.Name)); err != nil {
			return err
		}
	}
	return nil
}

func (r *rebuild) file(id, old, fresh string) error {
	content, err := r.saved(id)
	if err != nil {
		return err
	}
	var written []byte
	if oldID, _, _ := identify(nil, old); oldID == id {
		if written, err = os.ReadFile(old); err != nil {
			return err
		}
	}
	for start := 0; start < len(written); start += pageBytes {
		switch {
		case slices.Equal(page(written, start), page(content, start)):
		case r.torn != nil && start < len(content) && r.torn.IntN(2) == 0:
			copy(page(content, start), page(written, start))
		default:
			r.dropped++
		}
	}
	return os.WriteFile(fresh, content, 0o600)
}
