package client

import (
	"context"
	"iter"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// Store holds keys, queues and a rendezvous, for one generation or for a whole job. A key is UTF-8 of
// at most 32 KiB, and a value at most 16 MiB.
//
// Names that start with "dfnode-", "tcpstore:", "tcpstore-", "xla:", "xla-" or "torchrun/" are reserved
// for dfnode's launcher, gateways and torchrun backend. Nothing refuses a write to one.
//
// A Store is only a name on a Client, and is safe for concurrent use.
type Store struct {
	client *Client
	id     *pb.StoreID
}

// Store returns the store of a generation, whose calls fail with [ErrStaleGeneration] once that is
// over. Zero returns the store of the whole job, which needs no task and no creating. Under
// "dfnode run", writes to that fail in the same way; see [Unfenced].
func (j *Job) Store(generation uint64) *Store {
	return &Store{client: j.client, id: &pb.StoreID{Job: j.name, Generation: generation}}
}

// JobWide returns the store of the whole job, for as long as this one's generation lasts. So a task
// that was left behind cannot overwrite what its successors keep there.
func (s *Store) JobWide() *Store {
	return &Store{client: s.client, id: &pb.StoreID{Job: s.id.GetJob(), Generation: s.id.GetGeneration(), JobWide: true}}
}

func (s *Store) writeID() *pb.StoreID { return s.client.fence.store(s.id) }

// Set gives a key a value.
func (s *Store) Set(ctx context.Context, key string, value []byte) error {
	_, err := invoke[pb.SetKeyResponse](ctx, s.client, pb.StoreService_SetKey_FullMethodName, &pb.SetKeyRequest{Store: s.writeID(), Key: key, Value: value})
	return err
}

// Hold makes a key that ends with its owner, and waits. The key goes when ctx ends, or five seconds after
// the cluster last heard from this client; if the client then returns, it makes the key again. So it shows
// who is there, and is no lock. Hold never returns nil: it fails with [ErrExists] if the key exists, and with
// [ErrDeleted] when another call deletes it.
func (s *Store) Hold(ctx context.Context, key string, value []byte) error {
	_, err := invoke[pb.HoldKeyResponse](ctx, s.client, pb.StoreService_HoldKey_FullMethodName, &pb.HoldKeyRequest{Store: s.writeID(), Key: key, Value: value})
	return err
}

// Get returns a key's value, waiting until it has one.
func (s *Store) Get(ctx context.Context, key string) ([]byte, error) {
	entries, err := s.Read(ctx, []string{key}, WaitForAll())
	if err != nil {
		return nil, err
	}
	return entries[0].Value, nil
}

// Add adds to the decimal text in a key, and returns the sum.
func (s *Store) Add(ctx context.Context, key string, delta int64) (int64, error) {
	result, err := s.Do(ctx, StoreOperation{Action: OpAdd, Key: key, Delta: delta})
	return result.Number, err
}

// Delete removes a key, and reports whether it existed.
func (s *Store) Delete(ctx context.Context, key string) (bool, error) {
	result, err := s.Do(ctx, StoreOperation{Action: OpDelete, Key: key})
	return result.Found, err
}

// StoreAction is what a [StoreOperation] does, and what its [StoreResult] then holds.
type StoreAction int

const (
	// OpSet gives the key the value.
	OpSet = StoreAction(pb.StoreAction_STORE_ACTION_SET)
	// OpInsert is OpSet, but fails with [ErrExists] if the key exists.
	OpInsert = StoreAction(pb.StoreAction_STORE_ACTION_INSERT)
	// OpCompareAndSet is OpSet if the key holds Expected; a missing key counts as empty. The result has
	// the value held afterwards, and a Number of 1 if it was set.
	OpCompareAndSet = StoreAction(pb.StoreAction_STORE_ACTION_COMPARE_AND_SET)
	// OpAdd adds Delta to the decimal text in the key, or to 0 if it is missing. The sum wraps, and is the
	// result's Number. Any other text fails with [ErrConflict].
	OpAdd = StoreAction(pb.StoreAction_STORE_ACTION_ADD)
	// OpAddLenient is OpAdd, but skips leading white space and ignores what follows the digits.
	OpAddLenient = StoreAction(pb.StoreAction_STORE_ACTION_ADD_LENIENT)
	// OpAppend appends the value, to nothing if the key is missing. Number is the new length.
	OpAppend = StoreAction(pb.StoreAction_STORE_ACTION_APPEND)
	// OpDelete removes the key.
	OpDelete = StoreAction(pb.StoreAction_STORE_ACTION_DELETE)
	// OpDeletePrefix removes the keys that start with Key. Number counts them.
	OpDeletePrefix = StoreAction(pb.StoreAction_STORE_ACTION_DELETE_PREFIX)
	// OpGet returns the key's value.
	OpGet = StoreAction(pb.StoreAction_STORE_ACTION_GET)
	// OpExpect fails with [ErrConflict] unless the key exists and holds Expected.
	OpExpect = StoreAction(pb.StoreAction_STORE_ACTION_EXPECT)
	// OpPush puts the value at the end of the queue. Number is the new length.
	OpPush = StoreAction(pb.StoreAction_STORE_ACTION_PUSH)
	// OpPop takes the first value of the queue, if any. Number is the length before.
	OpPop = StoreAction(pb.StoreAction_STORE_ACTION_POP)
	// OpClearQueues empties the queues whose names start with Key. Number counts them.
	OpClearQueues = StoreAction(pb.StoreAction_STORE_ACTION_CLEAR_QUEUES)
)

// StoreOperation is one step of an update.
type StoreOperation struct {
	Action          StoreAction
	Key             string
	Value, Expected []byte
	Delta           int64
}

// StoreResult is what a [StoreOperation] found; see [StoreAction].
type StoreResult struct {
	// Found says that the key or queue existed before.
	Found  bool
	Value  []byte
	Number int64
}

// Do runs one operation.
func (s *Store) Do(ctx context.Context, op StoreOperation) (StoreResult, error) {
	results, err := s.Update(ctx, op)
	if err != nil {
		return StoreResult{}, err
	}
	return results[0], nil
}

// Update runs operations in order, all or none, and returns a result for each.
func (s *Store) Update(ctx context.Context, ops ...StoreOperation) ([]StoreResult, error) {
	response, err := invoke[pb.UpdateStoreResponse](ctx, s.client, pb.StoreService_UpdateStore_FullMethodName, s.updateRequest(ops))
	if err != nil {
		return nil, err
	}
	return results(len(ops), response)
}

func (s *Store) updateRequest(ops []StoreOperation) *pb.UpdateStoreRequest {
	return &pb.UpdateStoreRequest{Store: s.writeID(), Operations: convertAll(ops, func(op StoreOperation) *pb.StoreOperation {
		return &pb.StoreOperation{Action: pb.StoreAction(op.Action), Key: op.Key, Value: op.Value, Expected: op.Expected, Delta: op.Delta}
	})}
}

func results(asked int, response *pb.UpdateStoreResponse) ([]StoreResult, error) {
	return oneForEach(asked, response.GetResults(), func(r *pb.StoreResult) StoreResult {
		return StoreResult{r.GetFound(), r.GetValue(), r.GetNumber()}
	})
}

func oneForEach[From, To any](asked int, answers []From, convert func(From) To) ([]To, error) {
	if len(answers) != asked {
		return nil, publicError(fault.Internal.Errorf("the answer has %d items for %d asked", len(answers), asked))
	}
	return convertAll(answers, convert), nil
}

// StoreEntry is a key with what the store holds under it.
type StoreEntry struct {
	Key string
	// Found says that it has a value, which may be empty.
	Found bool
	Value []byte
	// QueueLength is that of the queue of the same name.
	QueueLength int
}

func entry(e *pb.StoreEntry) StoreEntry {
	return StoreEntry{e.GetKey(), e.GetFound(), e.GetValue(), int(e.GetQueueLength())}
}

// ReadOption adjusts a read.
type ReadOption func(*readSettings)

type readSettings struct{ request pb.GetKeysRequest }

// WaitForAll waits until all the keys exist at once.
func WaitForAll() ReadOption {
	return func(s *readSettings) { s.request.WaitFor = pb.WaitFor_WAIT_FOR_ALL }
}

// WaitForAny waits until one of the keys exists.
func WaitForAny() ReadOption {
	return func(s *readSettings) { s.request.WaitFor = pb.WaitFor_WAIT_FOR_ANY }
}

// OrQueues lets a queue that is not empty end the wait for the key of its name.
func OrQueues() ReadOption { return func(s *readSettings) { s.request.OrQueues = true } }

// KeysOnly leaves the values out.
func KeysOnly() ReadOption { return func(s *readSettings) { s.request.KeysOnly = true } }

func (s *Store) readRequest(keys []string, options []ReadOption) *pb.GetKeysRequest {
	settings := &readSettings{request: pb.GetKeysRequest{Store: s.id, Keys: keys}}
	for _, option := range options {
		option(settings)
	}
	return &settings.request
}

// Read returns an entry for each key, all at one instant. It waits only if an option says so.
func (s *Store) Read(ctx context.Context, keys []string, options ...ReadOption) ([]StoreEntry, error) {
	response, err := invoke[pb.GetKeysResponse](ctx, s.client, pb.StoreService_GetKeys_FullMethodName, s.readRequest(keys, options))
	if err != nil {
		return nil, err
	}
	return oneForEach(len(keys), response.GetEntries(), entry)
}

// Len returns how many keys the store has.
func (s *Store) Len(ctx context.Context) (int, error) {
	response, err := invoke[pb.GetKeysResponse](ctx, s.client, pb.StoreService_GetKeys_FullMethodName, s.readRequest(nil, nil))
	return int(response.GetKeyCount()), err
}

// List yields the keys that start with prefix, in order. Of the options, it heeds [KeysOnly].
func (s *Store) List(ctx context.Context, prefix string, options ...ReadOption) iter.Seq2[StoreEntry, error] {
	keysOnly := s.readRequest(nil, options).GetKeysOnly()
	return paged(entry, func(token string) ([]*pb.StoreEntry, string, error) {
		response, err := invoke[pb.ListKeysResponse](ctx, s.client, pb.StoreService_ListKeys_FullMethodName,
			&pb.ListKeysRequest{Store: s.id, Prefix: prefix, KeysOnly: keysOnly, PageToken: token})
		return response.GetEntries(), response.GetNextPageToken(), err
	})
}
