package storage

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

const stateKey = "dfnode"

// stableState is everything in raft.db but the entries. It is one checksummed
// record, so that damage cannot make a vote look as if it was never cast.
type stableState struct {
	Owner string `json:"owner"` // the Raft ID
	// NeedsSnapshot is the index of the last snapshot that replaced the whole log.
	NeedsSnapshot uint64            `json:"needs_snapshot"`
	Values        map[string][]byte `json:"values"`
}

func (s *stableState) term() uint64 {
	if value := s.Values[termKey]; len(value) == 8 {
		return binary.BigEndian.Uint64(value)
	}
	return 0
}

func writeState(bolt raft.StableStore, state stableState) error {
	data, _ := json.Marshal(state)
	if err := bolt.Set([]byte(stateKey), binary.BigEndian.AppendUint32(data, checksum(data))); err != nil {
		return fmt.Errorf("writing to %s: %w", logFile, err)
	}
	return nil
}

func readState(bolt raft.StableStore) (state stableState, err error) {
	record, err := bolt.Get([]byte(stateKey))
	if err != nil || len(record) < 4 {
		return state, damaged("%s has lost the node's term and vote", logFile)
	}
	data, sum := record[:len(record)-4], record[len(record)-4:]
	if binary.BigEndian.Uint32(sum) != checksum(data) || json.Unmarshal(data, &state) != nil {
		return state, damaged("%s: the node's term and vote fail their checksum", logFile)
	}
	return state, nil
}

func (l *Log) setState(state stableState) error {
	if l.lost != nil {
		return l.lost
	}
	if err := writeState(l.bolt, state); err != nil {
		return err
	}
	l.state = state
	return nil
}

// Set implements raft.StableStore.
func (l *Log) Set(key, value []byte) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	values := map[string][]byte{string(key): bytes.Clone(value)}
	switch {
	case string(key) == voteTermKey:
		l.voteTerm = bytes.Clone(value)
		return nil
	case string(key) == CandidateKey && l.voteTerm != nil:
		values[voteTermKey], values[wholeVoteKey] = l.voteTerm, l.voteTerm
	}
	if err := l.setValues(values); err != nil {
		return err
	}
	l.enterTerm(l.state.term())
	return nil
}

// setValues changes some values in one write.
func (l *Log) setValues(values map[string][]byte) error {
	state := l.state
	state.Values = map[string][]byte{}
	maps.Copy(state.Values, l.state.Values)
	maps.Copy(state.Values, values)
	if maps.EqualFunc(state.Values, l.state.Values, bytes.Equal) {
		return nil
	}
	return l.failed(l.setState(state))
}

// Get implements raft.StableStore.
func (l *Log) Get(key []byte) ([]byte, error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	value, ok := l.state.Values[string(key)]
	if !ok {
		return nil, raftboltdb.ErrKeyNotFound // Raft knows it by its text
	}
	return bytes.Clone(value), nil
}

// SetUint64 implements raft.StableStore.
func (l *Log) SetUint64(key []byte, value uint64) error {
	return l.Set(key, binary.BigEndian.AppendUint64(nil, value))
}

// GetUint64 implements raft.StableStore.
func (l *Log) GetUint64(key []byte) (uint64, error) {
	value, err := l.Get(key)
	if err != nil {
		return 0, err
	}
	return binary.BigEndian.Uint64(value), nil
}
