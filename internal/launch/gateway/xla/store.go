package xla

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/dfnode/dfnode/client"
	pb "github.com/dfnode/dfnode/internal/launch/gateway/xla/xlapb"
	"github.com/dfnode/dfnode/internal/rpc/activity"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

const (
	// keyPrefix keeps JAX's keys apart from the others in a generation's store.
	keyPrefix = "xla:"
	// noticeKey holds the time of a preemption. Every process waits for it from its start.
	noticeKey = "RECEIVED_PREEMPTION_NOTICE"
)

// storeKey drops leading, trailing and doubled slashes, as XLA does.
func storeKey(key string) string {
	return keyPrefix + strings.Join(strings.FieldsFunc(key, func(r rune) bool { return r == '/' }), "/")
}

// readKey tells apart the reads that may not be merged.
type readKey struct {
	generation uint64
	key        string
	wait       bool
}

func (p *process) read(ctx context.Context, key string, wait bool) (client.StoreEntry, error) {
	entries, err := p.reads.Do(ctx, readKey{p.generation.Generation, key, wait}, func(ctx context.Context) ([]client.StoreEntry, error) {
		if wait {
			return p.generation.Store().Read(ctx, []string{key}, client.WaitForAll())
		}
		return p.generation.Store().Read(ctx, []string{key})
	})
	if err != nil {
		return client.StoreEntry{}, err
	}
	return entries[0], nil
}

func (p *process) get(ctx context.Context, key string, wait bool) (proto.Message, error) {
	if key != noticeKey {
		defer p.record.Await(activity.Key, key)()
	}
	entry, err := p.read(ctx, storeKey(key), wait)
	if err == nil && !entry.Found {
		err = fault.NotFound.Errorf("key %q not found", key)
	}
	return &pb.PairResponse{Pair: &pb.Pair{Key: key, Value: entry.Value}}, err
}

func (p *process) insert(ctx context.Context, key string, value []byte, overwrite bool) error {
	op := client.StoreOperation{Action: client.OpInsert, Key: storeKey(key), Value: value}
	if overwrite {
		op.Action = client.OpSet
	}
	_, err := p.generation.Store().Do(ctx, op)
	if errors.Is(err, client.ErrExists) {
		return fault.Exists.Errorf("key %q already exists", key)
	}
	return err
}

func (p *process) increment(ctx context.Context, key string, delta int64) (proto.Message, error) {
	sum, err := p.generation.Store().Add(ctx, storeKey(key), delta)
	return &pb.PairResponse{Pair: &pb.Pair{Key: key, Value: strconv.AppendInt(nil, sum, 10)}}, err
}

func (p *process) list(ctx context.Context, directory string) (proto.Message, error) {
	response := &pb.DirectoryResponse{Directory: directory}
	for entry, err := range p.generation.Store().List(ctx, storeKey(directory)+"/") {
		if err != nil {
			return nil, err
		}
		response.Pairs = append(response.Pairs, &pb.Pair{Key: strings.TrimPrefix(entry.Key, keyPrefix), Value: entry.Value})
	}
	return response, nil
}

func (p *process) delete(ctx context.Context, key string) error {
	key = storeKey(key)
	_, err := p.generation.Store().Update(ctx,
		client.StoreOperation{Action: client.OpDelete, Key: key}, client.StoreOperation{Action: client.OpDeletePrefix, Key: key + "/"})
	return err
}

// passOnDrain gives the notice that JAX gives itself on SIGTERM, for a drain that began some other way.
func (p *process) passOnDrain() {
	select {
	case <-p.Draining:
		_ = p.insert(p.ctx, noticeKey, []byte(time.Now().Format(time.RFC3339Nano)), false) // another may be first
	case <-p.ctx.Done():
	}
}
