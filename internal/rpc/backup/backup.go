// Package backup reads and writes backup files.
//
// A file is the line "dfnode backup" with its format version, a line of JSON that describes it, a
// snapshot of the state, and the SHA-256 of all that.
package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

const (
	magic   = "dfnode backup "
	version = 1
	// bufferBytes also bounds the two lines.
	bufferBytes = 256 << 10
)

// Info describes a backup.
type Info struct {
	ClusterID string    `json:"cluster_id"`
	Index     uint64    `json:"index"`
	SavedAt   time.Time `json:"saved_at"`
	// Version is the release that saved it.
	Version     string `json:"version"`
	FormatLevel uint32 `json:"format_level"`
	// StateBytes is what the state counts against max_state_bytes.
	StateBytes int64 `json:"state_bytes"`
	// Objects counts them by kind.
	Objects map[string]int64 `json:"objects"`
}

// Write writes a backup of a state.
func Write(w io.Writer, info Info, state io.WriterTo) error {
	sum := sha256.New()
	summed := io.MultiWriter(w, sum)
	description, err := json.Marshal(info)
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(summed, "%s%d\n%s\n", magic, version, description); err != nil {
		return err
	}
	if _, err := state.WriteTo(summed); err != nil {
		return err
	}
	_, err = w.Write(sum.Sum(nil))
	return err
}

// Reader reads the state in a backup. It reports io.EOF only once the whole file has proved sound.
type Reader struct {
	Info
	in  *bufio.Reader
	sum hash.Hash
}

// NewReader reads the start of a backup.
func NewReader(file io.Reader) (*Reader, error) {
	r := &Reader{in: bufio.NewReaderSize(file, bufferBytes), sum: sha256.New()}
	start, err := r.in.Peek(len(magic))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if string(start) != magic {
		return nil, fault.Invalid.Errorf("the file is not a dfnode backup, or is damaged: it does not start as one")
	}
	line, err := r.line()
	if err != nil {
		return nil, err
	}
	switch found, err := strconv.ParseUint(strings.TrimSuffix(string(line[len(magic):]), "\n"), 10, 32); {
	case err != nil || found == 0:
		return nil, damaged("it names no format version")
	case found > version:
		return nil, fault.Precondition.Errorf("the backup has format version %d, and this dfnode reads up to %d: upgrade it", found, version)
	}
	if line, err = r.line(); err != nil {
		return nil, err
	}
	if json.Unmarshal(line, &r.Info) != nil {
		return nil, damaged("its description is unreadable")
	}
	return r, nil
}

func damaged(how string) error { return fault.Invalid.Errorf("the backup is damaged: %s", how) }

func (r *Reader) line() ([]byte, error) {
	line, err := r.in.ReadSlice('\n')
	if errors.Is(err, io.EOF) || errors.Is(err, bufio.ErrBufferFull) {
		return nil, damaged("it is cut short, or its first lines do not end")
	}
	r.sum.Write(line)
	return line, err
}

// Read holds back the last bytes it has seen, since those may be the checksum.
func (r *Reader) Read(p []byte) (int, error) {
	if last, err := r.in.Peek(sha256.Size + 1); errors.Is(err, io.EOF) && !bytes.Equal(last, r.sum.Sum(nil)) {
		return 0, damaged("it is cut short, or its checksum is wrong")
	} else if err != nil {
		return 0, err
	}
	n, err := r.in.Read(p[:min(len(p), r.in.Buffered()-sha256.Size)])
	r.sum.Write(p[:n])
	return n, err
}

// Check reads a whole backup, and describes it if it is sound.
func Check(file io.Reader) (Info, error) {
	r, err := NewReader(file)
	if err != nil {
		return Info{}, err
	}
	if _, err := io.Copy(io.Discard, r); err != nil {
		return Info{}, err
	}
	return r.Info, nil
}
