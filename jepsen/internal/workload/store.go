package workload

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/jepsen/internal/model"
)

const (
	storeCalls = 14 // for each client
	// lastKey is set when the clients are done, and awaited from the start.
	lastKey = "done"
)

var storeKeys = []string{"a", "b"}

// storeActions has the frequent ones twice.
var storeActions = []struct {
	name   string
	action client.StoreAction
}{
	{model.Set, client.OpSet}, {model.SetNew, client.OpInsert}, {model.CompareAndSet, client.OpCompareAndSet},
	{model.CompareAndSet, client.OpCompareAndSet}, {model.Add, client.OpAdd}, {model.Add, client.OpAdd},
	{model.Append, client.OpAppend}, {model.Delete, client.OpDelete}, {model.Get, client.OpGet},
	{model.Expect, client.OpExpect}, {model.Push, client.OpPush}, {model.Pop, client.OpPop},
}

// playStore has every client update and read the same two keys of a job's store.
func playStore(r *round) error {
	r.start(r.random.IntN(clientCount), func(a *actor) error { return readStore(a, model.Await, a.insisting, lastKey) })
	var finished atomic.Int64
	for i := range clientCount {
		r.start(i, func(a *actor) error {
			if err := meddleWithStore(a); err != nil || finished.Add(1) < clientCount {
				return err
			}
			return a.record(a.ctx, model.Update, []model.StoreOp{{Action: model.Set, Key: lastKey}}, a.insisting(func(ctx context.Context) (any, error) {
				result, err := storeOf(a).Do(ctx, client.StoreOperation{Action: client.OpSet, Key: lastKey})
				return []model.Found{{Found: result.Found}}, err
			}))
		})
	}
	if err := r.wait(); err != nil {
		return err
	}
	auditor := r.as(0)
	if err := readStore(auditor, model.Read, auditor.insisting, storeKeys...); err != nil {
		return err
	}
	return auditor.client.Job(r.name).Delete(r.ctx, client.DeleteJobOptions{Force: true})
}

func storeOf(a *actor) *client.Store { return a.client.Job(a.name).Store(0) }

func meddleWithStore(a *actor) (err error) {
	seen := map[string]string{}
	for n := 0; n < storeCalls && unforeseen(err) == nil && a.think(); n++ {
		switch roll := a.random.IntN(10); {
		case roll < 3:
			err = readStore(a, model.Read, a.impatient, storeKeys...)
		case roll < 4:
			err = readStore(a, model.Await, func(do call) call { return a.within(patience/10, do) }, storeKeys[a.random.IntN(2)])
		default:
			err = updateStore(a, seen)
		}
	}
	return unforeseen(err)
}

// updateStore expects the values that this actor wrote last. They are numbers, so that adds mostly apply.
func updateStore(a *actor, seen map[string]string) error {
	var in []model.StoreOp
	var ops []client.StoreOperation
	for range 1 + a.random.IntN(3)/2 {
		kind, key := storeActions[a.random.IntN(len(storeActions))], storeKeys[a.random.IntN(2)]
		op := model.StoreOp{Action: kind.name, Key: key, Value: fmt.Sprint(a.next()), Expected: seen[key], Delta: int64(1 + a.random.IntN(9))}
		in, ops = append(in, op), append(ops, client.StoreOperation{Action: kind.action, Key: key, Value: []byte(op.Value), Expected: []byte(op.Expected), Delta: op.Delta})
		if kind.name == model.Set || kind.name == model.CompareAndSet {
			seen[key] = op.Value
		}
	}
	return a.record(a.ctx, model.Update, in, a.anyManner(func(ctx context.Context) (any, error) {
		results, err := storeOf(a).Update(ctx, ops...)
		var out []model.Found
		for _, r := range results {
			out = append(out, model.Found{Found: r.Found, Value: string(r.Value), Number: r.Number})
		}
		return out, err
	}))
}

func readStore(a *actor, kind string, manner func(call) call, keys ...string) error {
	var in []model.StoreOp
	for _, key := range keys {
		in = append(in, model.StoreOp{Action: model.Get, Key: key})
	}
	var options []client.ReadOption
	if kind == model.Await {
		options = append(options, client.WaitForAll())
	}
	return a.record(a.ctx, kind, in, manner(func(ctx context.Context) (any, error) {
		entries, err := storeOf(a).Read(ctx, keys, options...)
		var out []model.Found
		for _, e := range entries {
			out = append(out, model.Found{Found: e.Found, Value: string(e.Value)})
		}
		return out, err
	}))
}
