package kv

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/consume"
)

// update is a batch of operations under way.
type update struct {
	*Store
	forNextRun bool
	appeared   []string
}

// Update runs operations in order, all or none. It removes no value unless the reply is within the limit.
// The topics are as for Set.
func (s *Store) Update(operations []*pb.StoreOperation, limit consume.Limit, forNextRun bool) (_ []*pb.StoreResult, topics []string, err error) {
	if err := checkCount(len(operations), "operations"); err != nil {
		return nil, nil, err
	}
	u := update{Store: s, forNextRun: forNextRun}
	limited := limit != 0 && slices.ContainsFunc(operations, removes)
	if len(operations) > 1 || limited { // one alone checks before it acts
		u.Store = new(s.Copy())
	}
	results := make([]*pb.StoreResult, len(operations))
	var budget replyBudget
	for i, op := range operations {
		if results[i], err = u.run(op); err == nil {
			err = budget.spend("", results[i].Value)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	if limited {
		if err := limit.Check(int64(proto.Size(&pb.UpdateStoreResponse{Results: results}))); err != nil {
			return nil, nil, err
		}
	}
	*s = *u.Store
	return results, topicsOf(u.appeared...), nil
}

// Stores reports whether an operation may need more room.
func Stores(op *pb.StoreOperation) bool {
	switch op.Action {
	case pb.StoreAction_STORE_ACTION_DELETE, pb.StoreAction_STORE_ACTION_DELETE_PREFIX,
		pb.StoreAction_STORE_ACTION_GET, pb.StoreAction_STORE_ACTION_EXPECT, pb.StoreAction_STORE_ACTION_POP,
		pb.StoreAction_STORE_ACTION_CLEAR_QUEUES:
		return false
	default:
		return true
	}
}

// UpdateGrowth bounds the bytes that operations add.
func UpdateGrowth(operations []*pb.StoreOperation) (size int64) {
	for _, op := range operations {
		if Stores(op) {
			size += itemSize(op.Key, op.Value)
		}
	}
	return size
}

// removes reports whether a value that the update returns may be gone after the operation.
func removes(op *pb.StoreOperation) bool {
	switch op.Action {
	case pb.StoreAction_STORE_ACTION_POP, pb.StoreAction_STORE_ACTION_DELETE, pb.StoreAction_STORE_ACTION_DELETE_PREFIX,
		pb.StoreAction_STORE_ACTION_SET:
		return true
	default:
		return false
	}
}

func (u *update) set(key string, it item) {
	if it.forNextRun = u.forNextRun; !u.put(key, it) {
		u.appeared = append(u.appeared, key)
	}
}

func (u *update) run(op *pb.StoreOperation) (*pb.StoreResult, error) {
	if err := cmp.Or(checkKey(op.Key), checkValueSize(op.Key, len(op.Value))); err != nil {
		return nil, err
	}
	held, found := u.keys.Get(op.Key)
	result := &pb.StoreResult{Found: found}
	switch op.Action {
	case pb.StoreAction_STORE_ACTION_SET, pb.StoreAction_STORE_ACTION_INSERT:
		if found && op.Action == pb.StoreAction_STORE_ACTION_INSERT {
			return nil, fault.Exists.Errorf("key %.200q exists already", op.Key)
		}
		u.set(op.Key, item{value: op.Value})
	case pb.StoreAction_STORE_ACTION_COMPARE_AND_SET:
		if result.Value = held.value; bytes.Equal(held.value, op.Expected) {
			u.set(op.Key, item{value: op.Value})
			result.Value, result.Number = op.Value, 1
		}
	case pb.StoreAction_STORE_ACTION_ADD, pb.StoreAction_STORE_ACTION_ADD_LENIENT:
		number, ok := parseInteger(held.value, op.Action == pb.StoreAction_STORE_ACTION_ADD_LENIENT)
		if found && !ok {
			return nil, fault.Precondition.Errorf("key %.200q holds %.40q, which is not a 64-bit integer", op.Key, held.value)
		}
		result.Number = number + op.Delta
		u.set(op.Key, item{value: strconv.AppendInt(nil, result.Number, 10)})
	case pb.StoreAction_STORE_ACTION_APPEND:
		if err := checkValueSize(op.Key, len(held.value)+len(op.Value)); err != nil {
			return nil, err
		}
		u.set(op.Key, held.appended(op.Value))
		result.Number = int64(len(held.value) + len(op.Value))
	case pb.StoreAction_STORE_ACTION_DELETE:
		if u.delete(op.Key) {
			result.Number = 1
		}
	case pb.StoreAction_STORE_ACTION_DELETE_PREFIX:
		for _, key := range keysWithPrefix(&u.keys, op.Key) {
			u.delete(key)
			result.Number++
		}
	case pb.StoreAction_STORE_ACTION_GET:
		result.Value = held.value
	case pb.StoreAction_STORE_ACTION_EXPECT:
		if !found || !bytes.Equal(held.value, op.Expected) {
			return nil, fault.Precondition.Errorf("key %.200q does not hold the value expected", op.Key)
		}
	case pb.StoreAction_STORE_ACTION_PUSH, pb.StoreAction_STORE_ACTION_POP:
		return u.runOnQueue(op), nil
	case pb.StoreAction_STORE_ACTION_CLEAR_QUEUES:
		for _, name := range keysWithPrefix(&u.queues, op.Key) {
			u.clear(name)
			result.Number++
		}
	default:
		return nil, fault.Invalid.Errorf("the operation on key %.200q has action %d, which this cluster does not know", op.Key, op.Action)
	}
	return result, nil
}

func (u *update) runOnQueue(op *pb.StoreOperation) *pb.StoreResult {
	length := u.queueLength(op.Key)
	if op.Action == pb.StoreAction_STORE_ACTION_POP {
		return &pb.StoreResult{Found: length > 0, Number: length, Value: u.pop(op.Key)}
	}
	if u.push(op.Key, op.Value); length == 0 {
		u.appeared = append(u.appeared, op.Key)
	}
	return &pb.StoreResult{Found: length > 0, Number: length + 1}
}

var leadingInteger = regexp.MustCompile(`^[ \t\n\v\f\r]*([+-]?[0-9]+)`)

func parseInteger(text []byte, lenient bool) (int64, bool) {
	if lenient {
		if match := leadingInteger.FindSubmatch(text); match != nil {
			text = match[1]
		}
	}
	number, err := strconv.ParseInt(string(text), 10, 64)
	return number, err == nil
}
