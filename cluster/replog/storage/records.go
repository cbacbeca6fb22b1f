package storage

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/hashicorp/raft"
)

// One Raft entry is stored as several bolt records, under consecutive keys:
// its data in chunks, and after the last entry of a large write, some spacers.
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
	headerBytes   = 8 // data length and checksum, before the entry's own extensions
)

func firstKey(index uint64) uint64 { return index << keyBits }
func lastKey(index uint64) uint64  { return firstKey(index+1) - 1 }

func toRecords(entries []*raft.Log) ([]*raft.Log, error) {
	records := make([]*raft.Log, 0, len(entries)+spacers)
	total := 0
	for _, entry := range entries {
		if len(entry.Data) > maxEntryBytes {
			return nil, fmt.Errorf("entry of %d bytes is over the limit of %d", len(entry.Data), maxEntryBytes)
		}
		total += len(entry.Data)
		head := *entry
		head.Index = firstKey(entry.Index)
		head.Data = entry.Data[:min(len(entry.Data), chunkBytes)]
		head.Extensions = slices.Concat(header(entry), entry.Extensions)
		records = append(records, &head)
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

func readEntry(bolt raft.LogStore, index uint64) (*raft.Log, error) {
	entry, key := new(raft.Log), firstKey(index)
	if err := bolt.GetLog(key, entry); err != nil {
		return nil, damaged("%s: entry %d: %v", logFile, index, err)
	}
	if len(entry.Extensions) < headerBytes || binary.BigEndian.Uint32(entry.Extensions) > maxEntryBytes {
		return nil, damaged("%s: entry %d has a bad header", logFile, index)
	}
	stored := entry.Extensions[:headerBytes]
	entry.Index, entry.Extensions = index, entry.Extensions[headerBytes:]
	size := int(binary.BigEndian.Uint32(stored))
	entry.Data = slices.Grow(entry.Data, max(size-len(entry.Data), 0))
	var chunk raft.Log
	for len(entry.Data) < size && key < lastKey(index) {
		key++
		if err := bolt.GetLog(key, &chunk); err != nil {
			return nil, damaged("%s: entry %d: %v", logFile, index, err)
		}
		entry.Data = append(entry.Data, chunk.Data...)
	}
	if !slices.Equal(stored, header(entry)) {
		return nil, damaged("%s: entry %d fails its checksum", logFile, index)
	}
	return entry, nil
}
