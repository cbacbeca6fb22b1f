package kv

import (
	"cmp"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/consume"
)

// Hold makes a key that lasts as long as the call with the ticket waits. The topics are as for Set.
func (s *Store) Hold(ticket uint64, key string, value []byte) (topics []string, err error) {
	if err := cmp.Or(checkKey(key), checkValueSize(key, len(value))); err != nil {
		return nil, err
	}
	if _, found := s.keys.Get(key); found {
		return nil, fault.Exists.Errorf("key %.200q exists already", key)
	}
	s.put(key, item{value: value, holder: ticket})
	return topicsOf(key), nil
}

// HoldsKeys reports whether any key is held.
func (s *Store) HoldsKeys() bool { return s.holders.Len() > 0 }

// Release forgets a holder, and deletes its key.
func (s *Store) Release(ticket uint64) (key string, found bool) {
	if key, found = s.holders.Delete(ticket); found {
		s.delete(key)
	}
	return key, found
}

// DropHolders deletes every key that is held, and fails their calls.
func (s *Store) DropHolders(err error) consume.Answer {
	tickets := s.holders.Keys()
	for _, ticket := range tickets {
		s.Release(ticket)
	}
	return consume.Answer{Tickets: tickets, Err: err}
}

// TakeLost returns the failures of the holders whose keys an update has deleted.
func (s *Store) TakeLost() (answers []consume.Answer) {
	answers, s.lost = s.lost, nil
	return answers
}
