package kv

import (
	"cmp"
	"iter"
	"strings"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// Set gives a key a value. It returns the topics of the reads that this may answer.
func (s *Store) Set(key string, value []byte, forNextRun bool) (topics []string, err error) {
	if err := cmp.Or(checkKey(key), checkValueSize(key, len(value))); err != nil {
		return nil, err
	}
	if s.put(key, item{value: value, forNextRun: forNextRun}) {
		return nil, nil
	}
	return topicsOf(key), nil
}

// KeyTopic changes when the key, or the queue of that name, appears.
func KeyTopic(key string) string { return "key/" + key }

// topicsOf is for keys or queues that did not exist. No read waits for any other change.
func topicsOf(appeared ...string) (topics []string) {
	for _, key := range appeared {
		topics = append(topics, KeyTopic(key))
	}
	return topics
}

// Get reads keys. If the call is to wait for them, it returns the topics whose change is worth another try.
func (s *Store) Get(call *pb.GetKeysRequest) (_ *pb.GetKeysResponse, topics []string, err error) {
	if err := checkCount(len(call.Keys), "keys"); err != nil {
		return nil, nil, err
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
			return nil, nil, err
		}
		if response.Entries[i] = entry; !found && (!call.OrQueues || entry.QueueLength == 0) {
			absent = append(absent, key)
		}
	}
	topics, err = awaitedTopics(call, absent)
	return response, topics, err
}

// List yields the keys that start with a prefix, from a page's token on.
func (s *Store) List(call *pb.ListKeysRequest) iter.Seq[*pb.StoreEntry] {
	return func(yield func(*pb.StoreEntry) bool) {
		s.keys.Ascend(max(call.Prefix, call.PageToken), func(key string, it item) bool {
			entry := &pb.StoreEntry{Key: key, Found: true, QueueLength: s.queueLength(key)}
			if !call.KeysOnly {
				entry.Value = it.value
			}
			return strings.HasPrefix(key, call.Prefix) && yield(entry)
		})
	}
}

func awaitedTopics(call *pb.GetKeysRequest, absent []string) ([]string, error) {
	switch _, known := pb.WaitFor_name[int32(call.WaitFor)]; {
	case !known:
		return nil, fault.Invalid.Errorf("wait_for %d is not one that this cluster knows", call.WaitFor)
	case call.WaitFor == pb.WaitFor_WAIT_FOR_UNSPECIFIED || len(absent) == 0:
		return nil, nil
	case call.WaitFor == pb.WaitFor_WAIT_FOR_ALL || len(call.Keys) == 1:
		// Waiting for the middle one takes few tries, whether the keys come in order or in reverse.
		return topicsOf(absent[len(absent)/2]), nil
	case len(absent) == len(call.Keys):
		return topicsOf(absent...), nil
	}
	return nil, nil
}
