// Package kv holds a store: keys, queues and a rendezvous of tensors.
// It follows the conventions of package collective.
package kv

import (
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/consume"
)

// The limits of one item, and what it counts besides.
const (
	MaxKeyBytes   = 32 << 10
	MaxValueBytes = 16 << 20
	itemOverhead  = 96
)

// Store holds the keys, queues and rendezvous of a generation or of a whole job.
type Store struct {
	keys    btree.Map[string, item]
	queues  btree.Map[string, *queue]
	holders btree.Map[uint64, string] // the key that each ticket holds
	// lost holds the failures of the holders whose keys were deleted, until TakeLost.
	lost []consume.Answer
	rendezvous
	bytes int64
}

type item struct {
	value []byte
	// filled, if set, is how much of the array under value is in use by any copy of the store.
	filled *int
	// forNextRun marks a key written after its job ended.
	forNextRun bool
	// holder is the ticket of the call with which the key ends, or zero.
	holder uint64
}

// queue holds values under consecutive numbers, and is never empty.
type queue struct{ values btree.Map[uint64, []byte] }

// Copy is how the tree of queues copies on write.
func (q *queue) Copy() *queue { return &queue{*q.values.Copy()} }

func itemSize(key string, value []byte) int64 { return int64(itemOverhead + len(key) + len(value)) }

// Size estimates its bytes of memory.
func (s *Store) Size() int64 { return s.bytes }

// Copy takes constant time.
func (s *Store) Copy() Store {
	c := *s
	c.lost = slices.Clip(s.lost)
	c.keys, c.queues, c.handovers, c.receivers = *s.keys.Copy(), *s.queues.Copy(), *s.handovers.Copy(), *s.receivers.Copy()
	c.due, c.holders = *s.due.Copy(), *s.holders.Copy()
	return c
}

// put reports whether the key existed. One that is held stays so.
func (s *Store) put(key string, it item) bool {
	old, found := s.keys.Set(key, it)
	if old.holder != it.holder && found {
		it.holder = old.holder
		s.keys.Set(key, it)
	} else if it.holder != 0 {
		s.holders.Set(it.holder, key)
	}
	if s.bytes += itemSize(key, it.value); found {
		s.bytes -= itemSize(key, old.value)
	}
	return found
}

func (s *Store) delete(key string) bool {
	old, found := s.keys.Delete(key)
	if found {
		s.bytes -= itemSize(key, old.value)
	}
	if _, held := s.holders.Delete(old.holder); held {
		err := fault.Deleted.Errorf("key %.200q was deleted while it was held", key)
		s.lost = append(s.lost, consume.Answer{Tickets: []uint64{old.holder}, Err: err})
	}
	return found
}

func (s *Store) queueLength(name string) int64 {
	if q, found := s.queues.Get(name); found {
		return int64(q.values.Len())
	}
	return 0
}

func (s *Store) push(name string, value []byte) {
	q, found := s.queues.GetMut(name)
	if !found {
		q = &queue{}
		s.queues.Set(name, q)
	}
	last, _, _ := q.values.Max()
	q.values.Set(last+1, value)
	s.bytes += itemSize(name, value)
}

func (s *Store) pop(name string) []byte {
	q, found := s.queues.GetMut(name)
	if !found {
		return nil
	}
	_, value, _ := q.values.PopMin()
	if s.bytes -= itemSize(name, value); q.values.Len() == 0 {
		s.queues.Delete(name)
	}
	return value
}

func (s *Store) clear(name string) {
	q, _ := s.queues.Delete(name)
	for _, value := range q.values.Scan {
		s.bytes -= itemSize(name, value)
	}
}

func keysWithPrefix[V any](m *btree.Map[string, V], prefix string) (keys []string) {
	m.Ascend(prefix, func(key string, _ V) bool {
		if strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
			return true
		}
		return false
	})
	return keys
}

func checkKey(key string) error {
	if len(key) > MaxKeyBytes {
		return fault.Limit.Errorf("a key of %d bytes is over the key limit of %d", len(key), MaxKeyBytes)
	}
	return nil
}

func checkValueSize(key string, size int) error {
	if size > MaxValueBytes {
		return fault.Limit.Errorf("key %.200q would hold %d bytes, over the value limit of %d", key, size, MaxValueBytes)
	}
	return nil
}

func checkCount(n int, what string) error {
	if n > wire.MaxKeys {
		return fault.Limit.Errorf("%d %s are over the limit of %d in one call", n, what, wire.MaxKeys)
	}
	return nil
}

// replyBudget keeps the results of one call within what a reply can carry.
type replyBudget int

func (b *replyBudget) spend(key string, value []byte) error {
	if *b += replyBudget(32 + len(key) + len(value)); *b > wire.MaxReplyBytes {
		return fault.Limit.Errorf("the values asked for are over the reply limit of %d bytes; ask for fewer at a time", wire.MaxReplyBytes)
	}
	return nil
}

// appended returns the item with more bytes. It grows in place when no copy has used the spare room, so
// that a key which every task appends to costs each of them only its own bytes.
func (it item) appended(more []byte) item {
	if it.filled == nil || *it.filled != len(it.value) || len(more) > cap(it.value)-len(it.value) {
		it.value, it.filled = slices.Clip(it.value), new(int)
	}
	it.value = append(it.value, more...)
	*it.filled = len(it.value)
	return it
}
