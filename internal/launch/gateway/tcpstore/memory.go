package tcpstore

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
)

// maxGrownBytes is what appends may make of a value, as in a job's store.
const maxGrownBytes = 16 << 20

// Memory is a store that one process holds, as PyTorch's own server does. The zero value is empty, and
// it is safe for concurrent use.
type Memory struct {
	mu       sync.Mutex
	values   map[string][]byte
	queues   map[string][][]byte // none is empty
	keys     waiters
	barriers waiters
}

// waiters holds the parked requests of each key.
type waiters map[string]map[*waiter]struct{}

func (ws *waiters) add(key string, w *waiter) {
	if *ws == nil {
		*ws = waiters{}
	}
	if (*ws)[key] == nil {
		(*ws)[key] = map[*waiter]struct{}{}
	}
	(*ws)[key][w], w.missing[key] = struct{}{}, struct{}{}
}

func (ws waiters) remove(key string, w *waiter) {
	delete(w.missing, key)
	if delete(ws[key], w); len(ws[key]) == 0 {
		delete(ws, key)
	}
}

// wake ticks off a key for those whose size, if they have one, the sum reaches.
func (ws waiters) wake(key string, sum int64) {
	for w := range ws[key] {
		if sum >= w.size {
			if ws.remove(key, w); len(w.missing) == 0 {
				go w.release()
			}
		}
	}
}

func (m *Memory) set(key string, value []byte) {
	if m.values == nil {
		m.values = map[string][]byte{}
	}
	m.values[key] = value
	m.keys.wake(key, 0)
}

func (m *Memory) has(key string) bool {
	_, found := m.values[key]
	return found || len(m.queues[key]) > 0
}

// add reads a leading integer, as PyTorch does.
func (m *Memory) add(key string, delta int64) (sum int64, _ error) {
	if text, found := m.values[key]; found {
		text = bytes.TrimLeft(text, " \t\n\v\f\r")
		rest := bytes.TrimLeft(bytes.TrimLeft(text, "+-"), "0123456789")
		var err error
		if sum, err = strconv.ParseInt(string(text[:len(text)-len(rest)]), 10, 64); err != nil {
			return 0, fmt.Errorf("key %.200q holds %.40q, which is not a 64-bit integer", key, text)
		}
	}
	m.set(key, decimal(sum+delta))
	return sum + delta, nil
}

// write runs a request that changes the store, and returns its reply if it has one.
func (m *Memory) write(r request) ([]byte, error) {
	if r.op == opSet || r.op == opMultiSet {
		for i, key := range r.keys {
			m.set(key, r.values[i])
		}
		return nil, nil
	}
	key := r.keys[0]
	held, found := m.values[key]
	switch r.op {
	case opAppend:
		if size := len(held) + len(r.values[0]); size > maxGrownBytes {
			return nil, fmt.Errorf("key %.200q would hold %d bytes, over the value limit of %d", key, size, maxGrownBytes)
		}
		m.set(key, append(held, r.values[0]...))
	case opCompareSet:
		if bytes.Equal(held, r.values[0]) {
			held = r.values[1]
			m.set(key, held)
		} else if !found {
			held = r.values[0] // as PyTorch answers
		}
		return appendBytes(nil, held), nil
	case opAdd:
		sum, err := m.add(key, r.number)
		return appendNumber(nil, sum), err
	case opDelete:
		if delete(m.values, key); found {
			return appendNumber(nil, 1), nil
		}
		return appendNumber(nil, 0), nil
	case opQueuePush:
		if m.queues == nil {
			m.queues = map[string][][]byte{}
		}
		m.queues[key] = append(m.queues[key], r.values[0])
		m.keys.wake(key, 0)
	default:
		return m.pop(key), nil
	}
	return nil, nil
}

func (m *Memory) pop(key string) []byte {
	queue := m.queues[key]
	reply := appendNumber(nil, int64(len(queue)))
	if len(queue) > 0 {
		reply, queue[0], m.queues[key] = appendBytes(reply, queue[0]), nil, queue[1:]
	}
	if len(queue) <= 1 {
		delete(m.queues, key)
	}
	return reply
}

// execute runs any request but those that wait, and returns its reply if it has one.
func (m *Memory) execute(r request) (reply []byte, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch r.op {
	case opValidate:
		return nil, nil
	case opPing:
		return order.AppendUint32(nil, uint32(r.number)), nil
	case opGet, opMultiGet:
		for _, key := range r.keys {
			if reply = appendBytes(reply, m.values[key]); len(reply) > maxRequestBytes {
				return nil, fmt.Errorf("the values asked for are over the reply limit of %d bytes", maxRequestBytes)
			}
		}
		return reply, nil
	case opCheck:
		if slices.ContainsFunc(r.keys, func(key string) bool { return !m.has(key) }) {
			return []byte{replyNotReady}, nil
		}
		return []byte{replyReady}, nil
	case opQueueLen:
		return appendNumber(nil, int64(len(m.queues[r.keys[0]]))), nil
	case opNumKeys:
		return appendNumber(nil, int64(len(m.values))), nil
	case opListKeys:
		reply = appendNumber(nil, int64(len(m.values)))
		for _, key := range slices.Sorted(maps.Keys(m.values)) {
			reply = appendBytes(reply, []byte(key))
		}
		return reply, nil
	default:
		return m.write(r)
	}
}
