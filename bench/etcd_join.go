package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/dfnode/dfnode/internal/measure"
)

// Joiner gives each worker a share of the keys to itself, so that no two takes ever conflict.
func (c *etcdClient) Joiner(ctx context.Context, worker int) (measure.Joiner, error) {
	share := fmt.Sprint(c.prefix, worker)
	j := &etcdJoiner{client: c.client, share: share + "/", fence: share + ".changes", partial: map[string]measure.Tuple{}}
	var err error
	j.watch, err = c.watch(ctx, j.share, clientv3.WithPrefix())
	return j, err
}

// etcdJoiner keeps each component under SHARE/KEY/COMPONENT, and joins them as a watch reports them.
type etcdJoiner struct {
	client *clientv3.Client
	share  string
	// fence gets a version from each insert and take, so a take from a stale view of the share fails whole.
	fence string

	// The consumer's view.
	watch             clientv3.WatchChan
	changes, revision int64
	partial           map[string]measure.Tuple
	ready             []measure.Tuple
}

// Insert is one transaction. Unlike dfnode's, it does not look for duplicate keys.
func (j *etcdJoiner) Insert(ctx context.Context, component int, keys []string, values []byte) error {
	puts, text, suffix := make([]clientv3.Op, len(keys), len(keys)+1), string(values), "/"+strconv.Itoa(component)
	for i, key := range keys {
		puts[i] = clientv3.OpPut(j.share+key+suffix, text[i*measure.ValueBytes:][:measure.ValueBytes])
	}
	_, err := j.client.Txn(ctx).Then(append(puts, clientv3.OpPut(j.fence, ""))...).Commit()
	return err
}

// Take is one comparison and one deletion of a range, since in this workload a batch is all that its
// share holds. A general take would have to delete key by key, which costs more.
func (j *etcdJoiner) Take(ctx context.Context) ([]measure.Tuple, error) {
	for len(j.ready) < measure.BatchSize {
		events, err := nextEvents(ctx, j.watch)
		if err != nil {
			return nil, err
		}
		for _, event := range events {
			j.note(event)
		}
	}
	took, err := j.client.Txn(ctx).If(clientv3.Compare(clientv3.Version(j.fence), "=", j.changes)).
		Then(clientv3.OpDelete(j.share, clientv3.WithPrefix()), clientv3.OpPut(j.fence, "")).Commit()
	if err != nil {
		return nil, err
	}
	if !took.Succeeded || took.Responses[0].GetResponseDeleteRange().GetDeleted() != measure.BatchSize*measure.Components {
		return nil, fmt.Errorf("%w: a take did not remove exactly the values that the watch reported", measure.ErrWrong)
	}
	batch := j.ready
	j.ready = nil
	j.changes++
	return batch, nil
}

func (j *etcdJoiner) note(event *clientv3.Event) {
	if event.Kv.ModRevision > j.revision {
		j.revision = event.Kv.ModRevision
		j.changes++
	}
	key, component, _ := strings.Cut(string(event.Kv.Key[len(j.share):]), "/")
	tuple, second := j.partial[key]
	tuple.Key, tuple.Values[component[0]-'0'] = key, event.Kv.Value
	if second {
		delete(j.partial, key)
		j.ready = append(j.ready, tuple)
	} else {
		j.partial[key] = tuple
	}
}
