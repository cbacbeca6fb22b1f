package collective

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/btree"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

const (
	maxKeyBytes   = 32 << 10
	maxValueBytes = 16 << 20
	itemOverhead  = 96
)

// store holds the keys, queues and rendezvous of a generation or of a whole job.
type store struct {
	keys   btree.Map[string, item]
	queues btree.Map[string, *queue]
	rendezvous
	bytes int64
}

type item struct {
	value []byte
	// filled, if set, is how much of the array under value is in use by any copy of the store.
	filled *int
	// forNextRun marks a key written after its job ended.
	forNextRun bool
}

// queue holds values under consecutive numbers, and is never empty.
type queue struct{ values btree.Map[uint64, []byte] }

// Copy is how the tree of queues copies on write.
func (q *queue) Copy() *queue { return &queue{*q.values.Copy()} }

func itemSize(key string, value []byte) int64 { return int64(itemOverhead + len(key) + len(value)) }

func (s *store) copy() store {
	c := *s
	c.keys, c.queues, c.handovers, c.receivers = *s.keys.Copy(), *s.queues.Copy(), *s.handovers.Copy(), *s.receivers.Copy()
	c.due = *s.due.Copy()
	return c
}

// put reports whether the key existed.
func (s *store) put(key string, it item) bool {
	old, found := s.keys.Set(key, it)
	if s.bytes += itemSize(key, it.value); found {
		s.bytes -= itemSize(key, old.value)
	}
	return found
}

func (s *store) delete(key string) bool {
	old, found := s.keys.Delete(key)
	if found {
		s.bytes -= itemSize(key, old.value)
	}
	return found
}

func (s *store) queueLength(name string) int64 {
	if q, found := s.queues.Get(name); found {
		return int64(q.values.Len())
	}
	return 0
}

func (s *store) push(name string, value []byte) {
	q, found := s.queues.GetMut(name)
	if !found {
		q = &queue{}
		s.queues.Set(name, q)
	}
	last, _, _ := q.values.Max()
	q.values.Set(last+1, value)
	s.bytes += itemSize(name, value)
}

func (s *store) pop(name string) []byte {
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
	if len(key) > maxKeyBytes {
		return fault.Limit.Errorf("a key of %d bytes is over the key limit of %d", len(key), maxKeyBytes)
	}
	return nil
}

func checkValueSize(key string, size int) error {
	if size > maxValueBytes {
		return fault.Limit.Errorf("key %.200q would hold %d bytes, over the value limit of %d", key, size, maxValueBytes)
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

func (j *Job) store(id *pb.StoreID) (*store, error) {
	if id.GetGeneration() == 0 {
		return &j.wideStore, nil
	}
	if id.JobWide {
		return &j.wideStore, j.checkGeneration(id.Generation)
	}
	return &j.generationStore, j.checkGeneration(id.Generation)
}

// outlivesRun reports whether a write is meant for the next run: it comes from outside one that has ended.
func (j *Job) outlivesRun(id *pb.StoreID) bool { return j.ended() && id.GetGeneration() == 0 }

// Set gives a key a value.
func (j *Job) Set(now time.Duration, id *pb.StoreID, key string, value []byte) error {
	s, err := j.store(id)
	if err := cmp.Or(err, checkKey(key), checkValueSize(key, len(value))); err != nil {
		return err
	}
	j.use(now)
	if !s.put(key, item{value: value, forNextRun: j.outlivesRun(id)}) {
		j.appeared(key)
	}
	return nil
}

// appeared wakes the readers of keys or queues that did not exist. No read waits for any other change.
func (j *Job) appeared(keys ...string) {
	for _, key := range keys {
		j.wake(keyTopic(key))
	}
	if len(keys) > 0 {
		j.wake(anyKeyTopic)
	}
}

// Get reads keys, or returns NotYet if it is to wait for them.
func (j *Job) Get(call *pb.GetKeysRequest) (*pb.GetKeysResponse, error) {
	s, err := j.store(call.Store)
	if err := cmp.Or(err, checkCount(len(call.Keys), "keys")); err != nil {
		return nil, err
	}
	response := &pb.GetKeysResponse{Entries: make([]*pb.StoreEntry, len(call.Keys)), KeyCount: int64(s.keys.Len())}
	var absent []string
	var budget replyBudget
	for i, key := range call.Keys {
		it, found := s.keys.Get(key)
		entry := &pb.StoreEntry{Key: key, Found: found, QueueLength: s.queueLength(key)}
		if !call.KeysOnly {
			entry.Value = it.value
		}
		if err := cmp.Or(checkKey(key), budget.spend(key, entry.Value)); err != nil {
			return nil, err
		}
		if response.Entries[i] = entry; !found && (!call.OrQueues || entry.QueueLength == 0) {
			absent = append(absent, key)
		}
	}
	topic, err := awaitedTopic(call, absent)
	switch {
	case err != nil || topic == "":
		return response, err
	case call.Store.GetGeneration() == 0: // even a job that has ended may be given the key
		return nil, NotYet(topic)
	}
	return nil, cmp.Or(j.checkWait(call.Store.Generation), error(NotYet(topic)))
}

func awaitedTopic(call *pb.GetKeysRequest, absent []string) (string, error) {
	switch _, known := pb.WaitFor_name[int32(call.WaitFor)]; {
	case !known:
		return "", fault.Invalid.Errorf("wait_for %d is not one that this cluster knows", call.WaitFor)
	case call.WaitFor == pb.WaitFor_WAIT_FOR_UNSPECIFIED || len(absent) == 0:
		return "", nil
	case call.WaitFor == pb.WaitFor_WAIT_FOR_ALL || len(call.Keys) == 1:
		// Waiting for the middle one takes few tries, whether the keys come in order or in reverse.
		return keyTopic(absent[len(absent)/2]), nil
	case len(absent) == len(call.Keys):
		return anyKeyTopic, nil
	}
	return "", nil
}

// List yields the keys that start with a prefix, from a page's token on.
func (j *Job) List(call *pb.ListKeysRequest) (iter.Seq[*pb.StoreEntry], error) {
	s, err := j.store(call.Store)
	return func(yield func(*pb.StoreEntry) bool) {
		s.keys.Ascend(max(call.Prefix, call.PageToken), func(key string, it item) bool {
			entry := &pb.StoreEntry{Key: key, Found: true, QueueLength: s.queueLength(key)}
			if !call.KeysOnly {
				entry.Value = it.value
			}
			return strings.HasPrefix(key, call.Prefix) && yield(entry)
		})
	}, err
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
