package storage

import (
	"encoding/binary"
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/internal/testing/faulthook"
)

// One Raft entry is stored as several bolt records, under consecutive keys:
// its data in chunks, and after the last entry of a large write, some spacers. If its data is in a
// side file, it is one record that holds the place.
const (
	keyBits = 12 // the low bits of a key number an entry's records

	// chunkBytes lets a record just fit the msgpack encoder's buffer, which
	// grows by doubling. It also keeps clear of the decoder's habit of copying a
	// value again for every 256 KiB of it.
	chunkBytes = 256<<10 - 256

	// Bolt rewrites the last leaf at each append, and splits only leaves of
	// five records or more, however large. Four empty records push the data
	// out of that leaf, so it is written once.
	spacers          = 4
	spacerAfterBytes = 2 << 10

	maxEntryBytes = (1<<keyBits - spacers) * chunkBytes
	headerBytes   = 8       // data length and checksum, before the entry's own extensions
	inSideFile    = 1 << 31 // in the length
)

func firstKey(index uint64) uint64 { return index << keyBits }
func lastKey(index uint64) uint64  { return firstKey(index+1) - 1 }

// toRecords writes large data to the side files, unless there are none.
func toRecords(entries []*raft.Log, side *sideFiles) ([]*raft.Log, error) {
	records := make([]*raft.Log, 0, len(entries)+spacers)
	total := 0
	for _, entry := range entries {
		if len(entry.Data) > maxEntryBytes {
			return nil, fmt.Errorf("entry of %d bytes is over the limit of %d", len(entry.Data), maxEntryBytes)
		}
		head := *entry
		head.Index = firstKey(entry.Index)
		head.Data = entry.Data[:min(len(entry.Data), chunkBytes)]
		head.Extensions = slices.Concat(header(entry), entry.Extensions)
		records = append(records, &head)
		if side != nil && len(entry.Data) >= faulthook.Scaled(sideBytes) {
			at, err := side.write(entry.Index, entry.Data)
			if err != nil {
				return nil, err
			}
			head.Data = at.encode()
			head.Extensions[0] |= inSideFile >> 24
			continue
		}
		total += len(entry.Data)
		key := head.Index
		for chunk := range slices.Chunk(entry.Data[len(head.Data):], chunkBytes) {
			key++
			records = append(records, &raft.Log{Index: key, Data: chunk})
		}
	}
	if total > spacerAfterBytes {
		end := lastKey(entries[len(entries)-1].Index)
		for key := end - spacers + 1; key <= end; key++ {
			records = append(records, &raft.Log{Index: key})
		}
	}
	return records, nil
}

func header(entry *raft.Log) []byte {
	fields := binary.BigEndian.AppendUint64(make([]byte, 0, 17), entry.Index)
	fields = append(binary.BigEndian.AppendUint64(fields, entry.Term), byte(entry.Type))
	out := binary.BigEndian.AppendUint32(make([]byte, 0, headerBytes), uint32(len(entry.Data)))
	return binary.BigEndian.AppendUint32(out, checksum(fields, entry.Extensions, entry.Data))
}

// readEntry also returns the place of the data, if that is in a side file.
func readEntry(bolt raft.LogStore, side *sideFiles, index uint64) (entry *raft.Log, at *place, err error) {
	entry, where := new(raft.Log), logFile
	if err := bolt.GetLog(firstKey(index), entry); err != nil {
		return nil, nil, damaged("%s: entry %d: %v", logFile, index, err)
	}
	var length uint32 = math.MaxUint32
	if len(entry.Extensions) >= headerBytes {
		length = binary.BigEndian.Uint32(entry.Extensions)
	}
	size, aside := int(length&^inSideFile), length&inSideFile != 0
	if size > maxEntryBytes || aside && len(entry.Data) != placeBytes {
		return nil, nil, damaged("%s: entry %d has a bad header", logFile, index)
	}
	stored := slices.Clone(entry.Extensions[:headerBytes])
	stored[0] &^= inSideFile >> 24
	if entry.Index, entry.Extensions = index, entry.Extensions[headerBytes:]; aside {
		at = new(decodePlace(entry.Data))
		where = filepath.Join(sideDir, fmt.Sprint(at.segment))
		entry.Data, err = side.read(*at, size)
	} else {
		entry.Data, err = readChunks(bolt, index, entry.Data, size)
	}
	if err != nil {
		return nil, nil, damaged("%s: entry %d: %v", where, index, err)
	}
	if !slices.Equal(stored, header(entry)) {
		return nil, nil, damaged("%s: entry %d fails its checksum", where, index)
	}
	return entry, at, nil
}

func readChunks(bolt raft.LogStore, index uint64, data []byte, size int) ([]byte, error) {
	data = slices.Grow(data, max(size-len(data), 0))
	var chunk raft.Log
	for key := firstKey(index) + 1; len(data) < size && key <= lastKey(index); key++ {
		if err := bolt.GetLog(key, &chunk); err != nil {
			return nil, err
		}
		data = append(data, chunk.Data...)
	}
	return data, nil
}
