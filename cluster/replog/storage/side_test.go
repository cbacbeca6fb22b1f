package storage

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func withSideFiles(t *testing.T) *Dir {
	d := openMember(t, t.TempDir())
	must(t, d.AllowSideFiles())
	return d
}

func segments(t *testing.T, d *Dir) int {
	files, err := filepath.Glob(d.file(sideDir + "/*"))
	must(t, err)
	return len(files)
}

func TestSideFilesComeWithTheirFormat(t *testing.T) {
	d := openMember(t, t.TempDir())
	appendEntries(t, d, 1, 1, 1, 1<<20)
	if _, format, _ := readIdentity(d.file(identityFile)); format != firstFormat || segments(t, d) > 0 {
		t.Fatalf("format %d, with %d segments", format, segments(t, d))
	}
	must(t, d.AllowSideFiles())
	d = reopen(t, d)
	appendEntries(t, d, 2, 2, 1, 1<<20)
	if _, format, _ := readIdentity(d.file(identityFile)); format != sideFormat || segments(t, d) != 1 {
		t.Fatalf("format %d, with %d segments", format, segments(t, d))
	}
}

func TestDamagedSideFilesAreRefused(t *testing.T) {
	for name, harm := range map[string]damage{
		"flipped": flip(sideDir+"/0", sideBytes+7), "short": truncate(sideDir+"/0", sideBytes+7), "missing": remove(sideDir),
	} {
		d := withSideFiles(t)
		appendEntries(t, d, 1, 2, 1, sideBytes)
		must(t, d.Close())
		harm(t, d.path)
		if _, err := tryOpen(d.path); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), filepath.Join(sideDir, "0")) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestDataThatBoltNeverRecordedIsHarmless(t *testing.T) {
	d := withSideFiles(t)
	appendEntries(t, d, 1, 1, 1, sideBytes+1)
	_, err := d.Log.side.write(2, make([]byte, segmentBytes))
	must(t, err)
	d = reopen(t, d)
	wantRange(t, d, 1, 1)
	appendEntries(t, d, 2, 2, 2, sideBytes)
	d = reopen(t, d)
	wantEntry(t, d, entryAt(1, 1, sideBytes+1))
	wantEntry(t, d, entryAt(2, 2, sideBytes))
	if got := segments(t, d); got != 2 {
		t.Errorf("%d segments", got)
	}
}

func TestCompactionFreesSegments(t *testing.T) {
	t.Parallel()
	d := withSideFiles(t)
	const count = spareSegments + 3
	for index := uint64(1); index <= count; index++ {
		appendEntries(t, d, index, index, 1, sideBytes)
		d = reopen(t, d) // which ends the segment
	}
	must(t, beginSnapshot(t, d, count, 1).Close())
	must(t, d.Log.Compact(count))
	appendEntries(t, d, count+1, count+1, 1, sideBytes)
	if got := segments(t, d); got != spareSegments+1 {
		t.Errorf("%d segments", got)
	}
	wantEntry(t, reopen(t, d), entryAt(count, 1, sideBytes))
	if info, err := os.Stat(d.file(logFile)); err != nil || info.Size() > count*sideBytes/2 {
		t.Errorf("bolt has the data: %d bytes, %v", info.Size(), err)
	}
}
