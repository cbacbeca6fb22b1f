package storage

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/dfnode/dfnode/internal/testing/faulthook"
)

const (
	// From sideBytes on, an entry's data costs less in a side file, with one more sync, than in bolt's pages.
	sideBytes    = 32 << 10
	segmentBytes = 16 << 20
	// Free segments are written over, which is faster than growing a file. So many are kept.
	spareSegments = 8
	// Data starts on a page of its own, so that a torn write spares what was synced before.
	pageBytes  = 4096
	placeBytes = 8
)

// A sync that follows growth costs more, so a segment grows by zeros for many small entries at once.
var zeros [2 << 20]byte

// place is where the data of an entry lies.
type place struct{ segment, page uint32 }

func (p place) encode() []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, p.segment), p.page)
}

func decodePlace(data []byte) place {
	return place{binary.BigEndian.Uint32(data), binary.BigEndian.Uint32(data[4:])}
}

// sideFiles holds the data of large entries, in numbered segments. Data is synced before bolt records its
// place, and its segment is free only once bolt has deleted that record. Only read may run beside the other methods.
type sideFiles struct {
	path string
	// spans has the first and last entry of each segment in use, and free the other segments.
	spans map[uint32][2]uint64
	free  []uint32

	current *os.File // nil before the first write, since a segment of an earlier run is never continued
	next    place
	size    int64 // of current
	dirty   bool
}

func (s *sideFiles) file(segment uint32) string { return filepath.Join(s.path, fmt.Sprint(segment)) }

func (s *sideFiles) use(segment uint32, index uint64) {
	span, used := s.spans[segment]
	if !used {
		span[0] = index
	}
	s.spans[segment] = [2]uint64{min(span[0], index), index}
}

// findFree follows the loading of the log.
func (s *sideFiles) findFree() error {
	files, err := os.ReadDir(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, file := range files {
		number, err := strconv.ParseUint(file.Name(), 10, 32)
		if _, used := s.spans[uint32(number)]; err == nil && !used && file.Name() == fmt.Sprint(number) {
			s.free = append(s.free, uint32(number))
		}
	}
	return err
}

func (s *sideFiles) write(index uint64, data []byte) (place, error) {
	if s.current == nil || int(s.next.page)*pageBytes+len(data) > faulthook.Scaled(segmentBytes) {
		if err := errors.Join(s.close(), s.begin()); err != nil {
			return place{}, err
		}
	}
	at := s.next
	s.use(at.segment, index)
	s.next.page, s.dirty = at.page+uint32((len(data)+pageBytes-1)/pageBytes), true
	_, err := s.current.WriteAt(data, int64(at.page)*pageBytes)
	if end := int64(s.next.page) * pageBytes; err == nil && end > s.size && len(data) < len(zeros)/4 {
		_, err = s.current.WriteAt(zeros[:faulthook.Scaled(len(zeros))], end)
		s.size = end + int64(faulthook.Scaled(len(zeros)))
	}
	return at, err
}

func (s *sideFiles) begin() (err error) {
	s.next = place{}
	if len(s.free) > 0 {
		s.next.segment, s.free = s.free[0], s.free[1:]
	} else {
		for segment := range s.spans {
			s.next.segment = max(s.next.segment, segment+1)
		}
	}
	if err := os.MkdirAll(s.path, 0o700); err != nil {
		return err
	}
	if s.current, err = os.OpenFile(s.file(s.next.segment), os.O_WRONLY|os.O_CREATE, 0o600); err != nil {
		return err
	}
	s.size, err = s.current.Seek(0, io.SeekEnd)
	return errors.Join(err, syncPath(s.path), syncPath(filepath.Dir(s.path)))
}

func (s *sideFiles) sync() error {
	if !s.dirty || faulthook.Planted(faulthook.NoSideSync) {
		return nil
	}
	s.dirty = false
	return syncData(s.current)
}

func (s *sideFiles) close() error {
	if s.current == nil {
		return nil
	}
	err := errors.Join(s.sync(), s.current.Close())
	s.current = nil
	return err
}

func (s *sideFiles) read(at place, size int) ([]byte, error) {
	file, err := os.Open(s.file(at.segment))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, size)
	_, err = file.ReadAt(data, int64(at.page)*pageBytes)
	return data, err
}

// keepOnly frees the segments that have no entry from first to last.
func (s *sideFiles) keepOnly(first, last uint64) (err error) {
	for segment, span := range s.spans {
		if span[0] <= last && span[1] >= first {
			s.spans[segment] = [2]uint64{span[0], min(span[1], last)}
			continue
		}
		if segment == s.next.segment {
			err = errors.Join(err, s.close())
		}
		delete(s.spans, segment)
		s.free = append(s.free, segment)
	}
	for ; len(s.free) > spareSegments; s.free = s.free[1:] {
		err = errors.Join(err, os.Remove(s.file(s.free[0])))
	}
	return err
}
