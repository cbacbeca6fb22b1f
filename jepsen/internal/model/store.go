package model

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// The steps on a store.
const (
	Update = "update"
	Read   = "read"
	// Await is a read that waits for all its keys.
	Await = "await"
)

// The actions of an update. Get is also the only one of a read.
const (
	Set           = "set"
	SetNew        = "insert"
	CompareAndSet = "cas"
	Add           = "add"
	Append        = "append"
	Delete        = "delete"
	Get           = "get"
	Expect        = "expect"
	Push          = "push"
	Pop           = "pop"
)

// StoreOp is one part of a step's input.
type StoreOp struct {
	Action   string `json:"do"`
	Key      string `json:"key"`
	Value    string `json:"value,omitempty"`
	Expected string `json:"expected,omitempty"`
	Delta    int64  `json:"delta,omitempty"`
}

// Found is what a StoreOp found.
type Found struct {
	Found  bool   `json:"found,omitempty"`
	Value  string `json:"value,omitempty"`
	Number int64  `json:"number,omitempty"`
}

// StoreResult is the output of a step.
type StoreResult struct {
	Outcome string
	Results []Found
}

// Store is a state. The zero value is empty.
type Store struct {
	keys   map[string]string
	queues map[string][]string
}

// Step returns the state in which a step with that result leaves s, if it can have that result.
func (s Store) Step(kind string, ops []StoreOp, told StoreResult) []Store {
	next, actual := Store{cloneMap(s.keys), cloneMap(s.queues)}, StoreResult{Outcome: OK}
	for _, op := range ops {
		found, outcome := next.apply(op)
		if kind == Await && !found.Found {
			return nil
		}
		if actual.Results = append(actual.Results, found); outcome != OK {
			next, actual = s, StoreResult{Outcome: outcome}
			break
		}
	}
	if told.Outcome == Unknown || told.Outcome == actual.Outcome && slices.Equal(told.Results, actual.Results) {
		return []Store{next}
	}
	return nil
}

func (s Store) apply(op StoreOp) (result Found, outcome string) {
	held, found := s.keys[op.Key]
	result.Found = found
	switch op.Action {
	case SetNew, Set:
		if found && op.Action == SetNew {
			return result, Exists
		}
		s.keys[op.Key] = op.Value
	case CompareAndSet:
		if held == op.Expected {
			s.keys[op.Key], result.Number = op.Value, 1
		}
		result.Value = s.keys[op.Key]
	case Add:
		number, err := strconv.ParseInt(held, 10, 64)
		if found && err != nil {
			return result, Conflict
		}
		result.Number = number + op.Delta
		s.keys[op.Key] = strconv.FormatInt(result.Number, 10)
	case Append:
		s.keys[op.Key] += op.Value
		result.Number = int64(len(s.keys[op.Key]))
	case Delete:
		if delete(s.keys, op.Key); found {
			result.Number = 1
		}
	case Get:
		result.Value = held
	case Expect:
		if !found || held != op.Expected {
			return result, Conflict
		}
	case Push, Pop:
		result = s.queue(op)
	default:
		return result, "no such action"
	}
	return result, OK
}

func (s Store) queue(op StoreOp) Found {
	queue := s.queues[op.Key]
	result := Found{Found: len(queue) > 0, Number: int64(len(queue))}
	if op.Action == Push {
		s.queues[op.Key] = append(slices.Clip(queue), op.Value)
		result.Number++
	} else if result.Found {
		result.Value, s.queues[op.Key] = queue[0], queue[1:]
	}
	maps.DeleteFunc(s.queues, func(_ string, values []string) bool { return len(values) == 0 })
	return result
}

// String tells any two states apart.
func (s Store) String() string { return fmt.Sprintf("keys %q, queues %q", s.keys, s.queues) }
