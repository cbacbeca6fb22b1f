package storage

import (
	"bytes"
	"errors"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/cluster/replog/storage/boltfile"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tryOpen(path string) (*Dir, error) {
	return Open(path, "n1", slog.New(slog.DiscardHandler), func(error) {})
}

// openMember opens a directory of a node that has a cluster.
func openMember(t testing.TB, path string) *Dir {
	t.Helper()
	d, err := tryOpen(path)
	must(t, err)
	t.Cleanup(func() { _ = d.Close() })
	must(t, d.SetIdentity(Identity{ID: d.Identity().ID, ClusterID: "c"}))
	return d
}

func reopen(t testing.TB, d *Dir) *Dir {
	t.Helper()
	must(t, d.Close())
	return openMember(t, d.path)
}

func entryAt(index, term uint64, size int) *raft.Log {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(index), byte(index >> 8), byte(term)}).Read(data)
	return &raft.Log{Index: index, Term: term, Data: data}
}

func appendEntries(t testing.TB, d *Dir, from, to, term uint64, size int) {
	t.Helper()
	var entries []*raft.Log
	for index := from; index <= to; index++ {
		entries = append(entries, entryAt(index, term, size))
	}
	must(t, d.Log.StoreLogs(entries))
}

func beginSnapshot(t testing.TB, d *Dir, index, term uint64) raft.SnapshotSink {
	t.Helper()
	_, transport := raft.NewInmemTransport("")
	members := raft.Configuration{Servers: []raft.Server{{ID: "voter", Address: "voter"}}}
	sink, err := d.Snapshots.Create(1, index, term, members, 1, transport)
	must(t, err)
	_, err = sink.Write([]byte("the state"))
	must(t, err)
	return sink
}

// usedDir returns a closed directory with entries 11 to 30 and a snapshot at 20.
func usedDir(t testing.TB) string {
	d := openMember(t, t.TempDir())
	appendEntries(t, d, 1, 30, 1, 700)
	must(t, d.Log.Set([]byte("LastVoteCand"), []byte("n2")))
	must(t, beginSnapshot(t, d, 20, 1).Close())
	must(t, d.Log.Compact(11))
	must(t, d.Close())
	return d.path
}

type damage func(t *testing.T, dir string)

func edit(pattern string, change func([]byte) []byte) damage {
	return func(t *testing.T, dir string) {
		paths, _ := filepath.Glob(filepath.Join(dir, pattern))
		data, err := os.ReadFile(paths[0])
		must(t, err)
		must(t, os.WriteFile(paths[0], change(data), 0o600))
	}
}

func replace(pattern, old, with string) damage {
	return edit(pattern, func(b []byte) []byte { return bytes.ReplaceAll(b, []byte(old), []byte(with)) })
}

func truncate(pattern string, size int) damage {
	return edit(pattern, func(b []byte) []byte { return b[:size] })
}

func flip(pattern string, offset int) damage {
	return edit(pattern, func(b []byte) []byte { b[offset] ^= 1; return b })
}

func remove(name string) damage {
	return func(t *testing.T, dir string) { must(t, os.RemoveAll(filepath.Join(dir, name))) }
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	page := os.Getpagesize()
	for name, c := range map[string]struct {
		damage damage
		want   error
		cause  string
	}{
		"locked":             {func(t *testing.T, dir string) { openMember(t, dir) }, ErrLocked, ""},
		"newer format":       {replace(identityFile, `"format": 1`, `"format": 3`), ErrNewerFormat, "reads up to 2"},
		"identity missing":   {remove(identityFile), ErrDamaged, "identity.json is missing"},
		"identity truncated": {truncate(identityFile, 30), ErrDamaged, identityFile},
		"identity edited":    {replace(identityFile, `"c"`, `"d"`), ErrDamaged, "identity.json fails its checksum"},
		"log missing":        {remove(logFile), ErrDamaged, "raft.db is missing"},
		"log empty":          {truncate(logFile, 0), ErrDamaged, "truncated"},
		"log truncated":      {truncate(logFile, 3*page), ErrDamaged, "truncated"},
		"first header":       {flip(logFile, 40), ErrDamaged, "header"},
		"second header":      {flip(logFile, page+40), ErrDamaged, "header"},
		"pages garbled": {edit(logFile, func(b []byte) []byte {
			_, _ = rand.NewChaCha8([32]byte{}).Read(b[2*page:])
			return b
		}), ErrDamaged, "page"},
		"entry changed": {replace(logFile, string(entryAt(25, 1, 8).Data), "12345678"), ErrDamaged, "entry 25 fails its checksum"},
		"vote changed":  {replace(logFile, "LastVoteCand", "LastVoteCane"), ErrDamaged, "vote"},
		"log of another life": {func(t *testing.T, dir string) {
			must(t, os.Rename(filepath.Join(usedDir(t), logFile), filepath.Join(dir, logFile)))
		}, ErrDamaged, "was written by"},
		"snapshot missing":    {remove(snapshotsDir), ErrDamaged, "needs a snapshot up to entry 10"},
		"snapshot changed":    {flip("snapshots/*/state.bin", 2), ErrDamaged, "CRC"},
		"snapshot's members":  {replace("snapshots/*/meta.json", "voter", "vater"), ErrDamaged, "metadata"},
		"snapshot's metadata": {truncate("snapshots/*/meta.json", 9), ErrDamaged, "snapshot"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := usedDir(t)
			c.damage(t, dir)
			for range 2 { // a refusal must not "repair" anything
				if _, err := tryOpen(dir); !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.cause) || !strings.Contains(err.Error(), dir) {
					t.Fatalf("got %v, want %q with %q", err, c.want, c.cause)
				}
			}
		})
	}
}

func TestRefusesAnotherNodesDirectory(t *testing.T) {
	_, err := Open(usedDir(t), "n2", slog.New(slog.DiscardHandler), nil)
	if !errors.Is(err, ErrOtherNode) || !strings.Contains(err.Error(), `"n1", not "n2"`) {
		t.Fatal(err)
	}
}

func TestLeavesAForeignDirectoryAlone(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "thesis.tex"), nil, 0o600))
	_, err := tryOpen(dir)
	if entries, _ := os.ReadDir(dir); !errors.Is(err, ErrNotOurs) || len(entries) != 1 {
		t.Fatalf("got %v, and the directory holds %v", err, entries)
	}
}

func TestInterruptedCreationStartsOver(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{newbornFile, logFile, lockFile} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte("half"), 0o600))
	}
	must(t, os.Mkdir(filepath.Join(dir, "lost+found"), 0o700))
	d := openMember(t, dir)
	if id := d.Identity().ID; NameOf(id) != "n1" || reopen(t, d).Identity().ID != id {
		t.Fatalf("the ID %q is wrong or did not last", id)
	}
}

// Whichever bit flips, the directory is refused or reads as before.
func TestFlippedBitsNeverPass(t *testing.T) {
	t.Parallel()
	dir := usedDir(t)
	path := filepath.Join(dir, logFile)
	whole, err := os.ReadFile(path)
	must(t, err)
	rng, page, refused := rand.New(rand.NewPCG(1, 2)), os.Getpagesize(), 0
	for range 600 {
		data := bytes.Clone(whole)
		offset := rng.IntN(len(data)/page)*page + rng.IntN(1<<(4+rng.IntN(5))) // mostly a page's structure
		data[offset] ^= 1 << rng.IntN(8)
		must(t, os.WriteFile(path, data, 0o600))
		d, err := tryOpen(dir)
		if errors.Is(err, ErrDamaged) {
			refused++
			continue
		}
		must(t, err)
		if vote, _ := d.Log.Get([]byte("LastVoteCand")); string(vote) != "n2" {
			t.Fatalf("offset %d: the vote is %q", offset, vote)
		}
		for index := uint64(21); index <= 30; index++ {
			wantEntry(t, d, entryAt(index, 1, 700))
		}
		must(t, d.Close())
	}
	if refused == 0 {
		t.Fatal("no flip hit anything")
	}
}

func FuzzCheckBolt(f *testing.F) {
	whole, err := os.ReadFile(filepath.Join(usedDir(f), logFile))
	must(f, err)
	f.Add(uint32(2*os.Getpagesize()), []byte{1, 2, 3})
	f.Fuzz(func(_ *testing.T, offset uint32, patch []byte) {
		data := bytes.Clone(whole)
		copy(data[int(offset)%len(data):], patch)
		_ = boltfile.Check(bytes.NewReader(data), uint64(len(data))) // it must neither panic nor hang
	})
}

func FuzzDecodeIdentity(f *testing.F) {
	f.Add(encodeIdentity(Identity{ID: "n1@x", ClusterID: "c", Founders: []string{"n1@x"}}, sideFormat))
	f.Fuzz(func(t *testing.T, data []byte) {
		if identity, format, err := decodeIdentity(data); err == nil {
			_, _, err = decodeIdentity(encodeIdentity(identity, format))
			must(t, err)
		} else if !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrNewerFormat) {
			t.Fatal(err)
		}
	})
}
