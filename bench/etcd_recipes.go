package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	recipe "go.etcd.io/etcd/client/v3/experimental/recipes"

	"github.com/dfnode/dfnode/internal/measure"
)

type etcdClient struct {
	*etcdTarget
	client *clientv3.Client
}

func (c *etcdClient) Close() error { return c.client.Close() }

func ignoreCompacted(err error) error {
	if errors.Is(err, rpctypes.ErrCompacted) {
		return nil
	}
	return err
}

// hedgeInterval bounds what a lost attempt adds to an outage.
const hedgeInterval = 10 * time.Millisecond

// attempt makes a call that is safe to repeat. Across a failover, etcd loses a call that went to the
// old leader and says so only after seven seconds; so a hedged client keeps starting further attempts.
func attempt[T any](ctx context.Context, hedged bool, call func(context.Context) (T, error)) (T, error) {
	if !hedged {
		return call(ctx)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make(chan T)
	for {
		go func() {
			if answer, err := call(ctx); err == nil {
				select {
				case answers <- answer:
				case <-ctx.Done():
				}
			}
		}()
		select {
		case answer := <-answers:
			return answer, nil
		case <-time.After(hedgeInterval):
		case <-ctx.Done():
			return *new(T), ctx.Err()
		}
	}
}

// Set is a plain put, which unlike dfnode's has no protection against acting twice.
func (c *etcdClient) Set(ctx context.Context, key string, value []byte) error {
	_, err := attempt(ctx, c.hedged, func(ctx context.Context) (*clientv3.PutResponse, error) {
		return c.client.Put(ctx, c.prefix+key, string(value))
	})
	return err
}

func (c *etcdClient) Get(ctx context.Context, key string) ([]byte, error) {
	found, err := c.client.Get(ctx, c.prefix+key)
	if err != nil || len(found.Kvs) == 0 {
		return nil, err
	}
	return found.Kvs[0].Value, nil
}

func (c *etcdClient) Scan(ctx context.Context, visit func(string, []byte) error) error {
	all, err := attempt(ctx, c.hedged, func(ctx context.Context) (*clientv3.GetResponse, error) {
		return c.client.Get(ctx, c.prefix, clientv3.WithPrefix())
	})
	if err != nil {
		return err
	}
	for _, pair := range all.Kvs {
		if err := visit(string(pair.Key[len(c.prefix):]), pair.Value); err != nil {
			return err
		}
	}
	return nil
}

// watch returns once etcd has begun to watch for puts.
func (c *etcdClient) watch(ctx context.Context, key string, options ...clientv3.OpOption) (clientv3.WatchChan, error) {
	watch := c.client.Watch(ctx, key, append(options, clientv3.WithCreatedNotify(), clientv3.WithFilterDelete())...)
	_, err := nextEvents(ctx, watch)
	return watch, err
}

func nextEvents(ctx context.Context, watch clientv3.WatchChan) ([]*clientv3.Event, error) {
	select {
	case response, open := <-watch:
		if !open {
			return nil, errors.New("a watch has ended")
		}
		return response.Events, response.Err()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Party counts arrivals in a key's version, so each is one transaction that never conflicts. The
// one that completes a round also writes its number to the key that every party watches throughout.
func (c *etcdClient) Party(ctx context.Context, _, parties int) (measure.Party, error) {
	if c.doubleBarrier {
		return c.doubleBarrierParty(ctx, parties)
	}
	counter, released := c.prefix+"arrivals", c.prefix+"released"
	watch, err := c.watch(ctx, released)
	var round, seen uint64
	return func(ctx context.Context) (uint64, error) {
		round++
		count := clientv3.OpPut(counter, "")
		arrival, err := commitWhenAdmitted(ctx, c.client.Txn(ctx).If(clientv3.Compare(clientv3.Version(counter), "=", int(round)*parties-1)).
			Then(count, clientv3.OpPut(released, strconv.FormatUint(round, 10))).Else(count))
		if err != nil || arrival.Succeeded {
			return round, err
		}
		for err == nil && seen < round {
			var events []*clientv3.Event
			if events, err = nextEvents(ctx, watch); len(events) > 0 {
				seen, err = strconv.ParseUint(string(events[len(events)-1].Kv.Value), 10, 64)
			}
		}
		return seen, err
	}, err
}

// commitWhenAdmitted repeats a transaction that etcd refuses to propose, as it does with thousands yet to apply.
func commitWhenAdmitted(ctx context.Context, txn clientv3.Txn) (*clientv3.TxnResponse, error) {
	const pause = 50 * time.Millisecond
	for {
		response, err := txn.Commit()
		if !errors.Is(err, rpctypes.ErrTooManyRequests) {
			return response, err
		}
		if err := measure.Sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}

// doubleBarrierParty enters a new barrier in each round, and so is spared leaving the last.
func (c *etcdClient) doubleBarrierParty(ctx context.Context, parties int) (measure.Party, error) {
	const leaseSeconds = 3600 // no lease ends during a later run
	session, err := concurrency.NewSession(c.client, concurrency.WithContext(ctx), concurrency.WithTTL(leaseSeconds))
	if err != nil {
		return nil, err
	}
	// Enter takes no context, and ends only with its client.
	context.AfterFunc(ctx, func() { _ = c.Close() })
	var round uint64
	return func(context.Context) (uint64, error) {
		round++
		return round, recipe.NewDoubleBarrier(session, fmt.Sprint(c.prefix, round), parties).Enter()
	}, nil
}
