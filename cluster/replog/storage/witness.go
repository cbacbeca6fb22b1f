package storage

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Sighting is the latest that one node has seen of another.
type Sighting struct {
	Start    Start    `json:"start"`
	Progress Position `json:"progress"` // see Log.Progress
}

// Witnessed is what a node has seen of its cluster, and can hold against one that forgets.
type Witnessed struct {
	Nodes     map[string]Sighting `json:"nodes"` // by Raft ID
	Committed Position            `json:"committed"`
}

type witnessRecord struct {
	Witnessed
	Checksum uint32 `json:"checksum"`
}

// Witnessed returns what was saved, which is nothing in a directory of the first release.
func (d *Dir) Witnessed() (Witnessed, error) {
	saved, err := WitnessedIn(d.path)
	if err != nil {
		return Witnessed{}, d.explain(err)
	}
	return saved, nil
}

// WitnessedIn is Witnessed for a directory that another process may have open.
func WitnessedIn(path string) (Witnessed, error) {
	data, err := os.ReadFile(filepath.Join(path, witnessFile))
	if errors.Is(err, fs.ErrNotExist) {
		return Witnessed{}, nil
	} else if err != nil {
		return Witnessed{}, err
	}
	return decodeWitnessed(data)
}

func decodeWitnessed(data []byte) (Witnessed, error) {
	var record witnessRecord
	if json.Unmarshal(data, &record) != nil || record.Checksum != checksumJSON(record.Witnessed) {
		return Witnessed{}, damaged("%s fails its checksum", witnessFile)
	}
	return record.Witnessed, nil
}

// SetWitnessed replaces what was saved, durably. Appends do not wait for it.
func (d *Dir) SetWitnessed(w Witnessed) error {
	if err := replaceFile(d.file(witnessFile), encodeWitnessed(w)); err != nil {
		return d.explain(err)
	}
	return nil
}

func encodeWitnessed(w Witnessed) []byte {
	data, _ := json.MarshalIndent(witnessRecord{w, checksumJSON(w)}, "", "  ")
	return append(data, '\n')
}
