package tcpstore

import (
	"fmt"

	"github.com/dfnode/dfnode/client"
)

// The one-byte replies.
const (
	replyReady    = 0
	replyNotReady = 1
	replyCanceled = 1
)

// atomicBytes is how much of a MULTI_SET goes into one update, which must also fit one more value.
const atomicBytes = 6 << 20

// execute returns the reply to a request, or nil if none is due now.
func (c *connection) execute(r request) ([]byte, error) {
	seen := c.sighting
	c.sighting = nil
	switch r.op {
	case opValidate:
		return nil, nil
	case opPing:
		return order.AppendUint32(nil, uint32(r.number)), nil
	case opSet, opMultiSet:
		return nil, c.set(r)
	case opAppend:
		return nil, c.start(client.StoreOperation{Action: client.OpAppend, Key: storeKey(r.keys[0]), Value: r.values[0]})
	case opQueuePush:
		return nil, c.start(client.StoreOperation{Action: client.OpPush, Key: storeKey(r.keys[0]), Value: r.values[0]})
	case opCompareSet:
		return c.compareSet(r.keys[0], r.values[0], r.values[1])
	case opAdd:
		result, err := c.do(r.keys[0], client.StoreOperation{Action: client.OpAddLenient, Delta: r.number})
		return appendNumber(nil, result.Number), err
	case opDelete:
		result, err := c.do(r.keys[0], client.StoreOperation{Action: client.OpDelete})
		return appendNumber(nil, result.Number), err
	case opQueuePop:
		return c.pop(r.keys[0])
	case opGet, opMultiGet:
		if entry := seen.answer(r.keys); entry != nil {
			return appendBytes(nil, entry.Value), nil
		}
		return c.get(r.keys)
	case opCheck, opQueueLen:
		return c.check(r)
	case opNumKeys, opListKeys:
		return c.list(r.op == opListKeys)
	case opWait:
		return nil, c.waitForKeys(r.keys)
	case opBarrier:
		return nil, c.barrier(r.keys[0], r.number)
	case opCancelWait:
		c.waits.cancel()
		return []byte{replyCanceled}, nil
	}
	return nil, fmt.Errorf("opcode %d is not served", r.op)
}

func (c *connection) do(key string, op client.StoreOperation) (client.StoreResult, error) {
	op.Key = storeKey(key)
	return c.store.Do(c.ctx, op)
}

func (c *connection) set(r request) error {
	var ops []client.StoreOperation
	size := 0
	for i, key := range storeKeys(r.keys) {
		ops, size = append(ops, client.StoreOperation{Action: client.OpSet, Key: key, Value: r.values[i]}), size+len(key)+len(r.values[i])
		if size >= atomicBytes || i == len(r.keys)-1 {
			if err := c.start(ops...); err != nil {
				return err
			}
			ops, size = nil, 0
		}
	}
	return nil
}

func (c *connection) compareSet(key string, expected, value []byte) ([]byte, error) {
	result, err := c.do(key, client.StoreOperation{Action: client.OpCompareAndSet, Expected: expected, Value: value})
	if !result.Found && len(expected) > 0 {
		result.Value = expected // as PyTorch answers
	}
	return appendBytes(nil, result.Value), err
}

func (c *connection) pop(key string) ([]byte, error) {
	result, err := c.do(key, client.StoreOperation{Action: client.OpPop})
	reply := appendNumber(nil, result.Number)
	if result.Number > 0 {
		reply = appendBytes(reply, result.Value)
	}
	return reply, err
}

func (c *connection) get(keys []string) (reply []byte, err error) {
	entries, err := c.read(c.ctx, opGet, keys)
	for _, entry := range entries {
		reply = appendBytes(reply, entry.Value)
	}
	return reply, err
}

func (c *connection) check(r request) ([]byte, error) {
	if r.op == opCheck && c.watched(r.keys) {
		return []byte{replyNotReady}, nil
	}
	entries, err := c.read(c.ctx, opCheck, r.keys, client.KeysOnly())
	switch {
	case err != nil:
		return nil, err
	case r.op == opQueueLen:
		return appendNumber(nil, int64(entries[0].QueueLength)), nil
	case len(missing(r.keys, entries)) > 0:
		c.watchIfPolled(r.keys)
		return []byte{replyNotReady}, nil
	}
	return []byte{replyReady}, nil
}

// missing returns the keys that name neither a value nor a queue.
func missing(keys []string, entries []client.StoreEntry) (absent []string) {
	for i, entry := range entries {
		if !entry.Found && entry.QueueLength == 0 {
			absent = append(absent, keys[i])
		}
	}
	return absent
}

func (c *connection) list(withNames bool) ([]byte, error) {
	var count int64
	var names []byte
	for prefix, r := range map[string]*run{keyPrefix: c.workers, agentPrefix: c.agents} {
		if r != nil && c.joined[r] == nil { // its keys may be those of an earlier run
			continue
		}
		for entry, err := range c.store.List(c.ctx, prefix, client.KeysOnly()) {
			if err != nil {
				return nil, err
			}
			if key, ok := clientKey(entry.Key); ok {
				if count++; withNames {
					names = appendBytes(names, []byte(key))
				}
			}
		}
	}
	return append(appendNumber(nil, count), names...), nil
}
