package storage

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"strings"
	"sync"
)

// The versions of the directory's layout and of every file in it.
const (
	firstFormat = 1
	// sideFormat adds the side files.
	sideFormat   = 2
	latestFormat = sideFormat
)

// Identity is who a node is, and which cluster it belongs to.
type Identity struct {
	// ID is the Raft ID: the node's name, "@", and a random part. It is lost
	// with the directory, so a node that forgot its votes is a new node.
	ID string `json:"id"`
	// ClusterID is empty until the node founds or enters a cluster.
	ClusterID string `json:"cluster_id,omitempty"`
	// Founders holds Raft IDs, sorted by name. Without a ClusterID it is a proposal.
	Founders []string `json:"founders,omitempty"`
	// WasVoter is set once the node has been a voter.
	WasVoter bool `json:"was_voter,omitempty"`
}

func newID(name string) string { return name + "@" + strings.ToLower(rand.Text()[:13]) }

// NameOf returns the node name within a Raft ID.
func NameOf(id string) string {
	name, _, _ := strings.Cut(id, "@")
	return name
}

type identityStore struct {
	mu      sync.Mutex
	current Identity
	format  int
}

// Identity returns the identity as it is on disk.
func (d *Dir) Identity() Identity {
	d.identity.mu.Lock()
	defer d.identity.mu.Unlock()
	return d.identity.current
}

// SetIdentity replaces the identity durably.
func (d *Dir) SetIdentity(identity Identity) error {
	d.identity.mu.Lock()
	defer d.identity.mu.Unlock()
	if err := replaceFile(d.file(identityFile), encodeIdentity(identity, d.identity.format)); err != nil {
		return d.explain(err)
	}
	d.identity.current = identity
	return nil
}

// AllowSideFiles raises the directory's format durably, so that the first release refuses it.
func (d *Dir) AllowSideFiles() error {
	if d.Log.sideAllowed.Load() {
		return nil
	}
	d.identity.mu.Lock()
	defer d.identity.mu.Unlock()
	if err := replaceFile(d.file(identityFile), encodeIdentity(d.identity.current, sideFormat)); err != nil {
		return d.explain(err)
	}
	d.identity.format = sideFormat
	d.Log.sideAllowed.Store(true)
	return nil
}

type identityRecord struct {
	Format int `json:"format"`
	Identity
	Checksum uint32 `json:"checksum"`
}

func encodeIdentity(identity Identity, format int) []byte {
	data, _ := json.MarshalIndent(identityRecord{format, identity, checksumJSON(identity)}, "", "  ")
	return append(data, '\n')
}

func readIdentity(path string) (_ Identity, format int, _ error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Identity{}, 0, err
	}
	return decodeIdentity(data)
}

func decodeIdentity(data []byte) (_ Identity, format int, _ error) {
	var record identityRecord
	err := json.Unmarshal(data, &record)
	switch {
	case record.Format > latestFormat: // whatever became of the other fields
		return Identity{}, 0, fmt.Errorf("%w: %d, and this dfnode reads up to %d", ErrNewerFormat, record.Format, latestFormat)
	case err != nil:
		return Identity{}, 0, damaged("%s: %v", identityFile, err)
	case record.Format < firstFormat || record.Checksum != checksumJSON(record.Identity):
		return Identity{}, 0, damaged("%s fails its checksum", identityFile)
	}
	return record.Identity, record.Format, nil
}

// Addresses says where a node was last seen.
type Addresses struct {
	Client string `json:"client"`
	Raft   string `json:"raft"`
}

// Addresses returns the saved addresses by Raft ID. They are only hints, so a
// missing or unreadable file counts as an empty one.
func (d *Dir) Addresses() map[string]Addresses {
	var saved map[string]Addresses
	data, err := os.ReadFile(d.file(addressFile))
	if err != nil || json.Unmarshal(data, &saved) != nil || saved == nil {
		return map[string]Addresses{}
	}
	return saved
}

// SetAddresses replaces the saved addresses.
func (d *Dir) SetAddresses(addresses map[string]Addresses) error {
	data, _ := json.MarshalIndent(addresses, "", "  ")
	if err := replaceFile(d.file(addressFile), append(data, '\n')); err != nil {
		return d.explain(err)
	}
	return nil
}

func checksum(parts ...[]byte) (sum uint32) {
	for _, part := range parts {
		sum = crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), part)
	}
	return sum
}

// checksumJSON takes plain data, which always encodes.
func checksumJSON(v any) uint32 {
	data, _ := json.Marshal(v)
	return checksum(data)
}
