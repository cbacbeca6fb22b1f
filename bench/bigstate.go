package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dfnode/dfnode/bench/internal/report"
	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/localcluster"
	"github.com/dfnode/dfnode/internal/measure"
)

const (
	bulkValueBytes = 1024
	bulkBatch      = 512
	bigStateLimit  = 30 * time.Minute
)

// bigState fills a store, and overwrites it until the leader has taken a snapshot of all of it. Its
// value is the longest that another client's small write took meanwhile. It then restarts a follower
// and the whole cluster, and reads every key back.
func (t *trial) bigState(ctx context.Context) (report.Sample, error) {
	ctx, cancel := context.WithTimeout(ctx, bigStateLimit)
	defer cancel()
	leader, firstTerm, err := t.cluster.settle(ctx)
	if err != nil {
		return report.Sample{}, err
	}
	var stores [2]*client.Store
	for i, job := range []string{"bulk", "probe"} {
		c, err := client.New(t.cluster.endpoints(allNodes, nil)(0))
		if err != nil {
			return report.Sample{}, err
		}
		defer c.Close()
		stores[i] = c.Job(job).Store(0)
	}
	state, probe := &bulk{store: stores[0], passes: make([]uint64, max(t.stateBytes/bulkValueBytes/bulkBatch, 1))}, stores[1]
	if err := state.fill(ctx); err != nil {
		return report.Sample{}, err
	}
	t.logf("filled; overwriting until the next snapshot")
	sample, err := snapshotPause(ctx, leader, state, probe)
	if err != nil {
		return sample, err
	}
	leader, lastTerm, err := t.cluster.settle(ctx)
	if err != nil {
		return sample, err
	}
	sample.Elections = int(lastTerm - firstTerm)
	follower := t.cluster.nodes[(slices.Index(t.cluster.nodes, leader)+1)%clusterSize]
	if sample.Extra["restart_node_seconds"], err = restart(func() error { return follower.WaitReady(ctx) }, follower); err != nil {
		return sample, err
	}
	if sample.Extra["restart_cluster_seconds"], err = restart(func() error { return probe.Set(ctx, "k", nil) }, t.cluster.nodes...); err != nil {
		return sample, err
	}
	return sample, state.verify(ctx)
}

// restart kills nodes, and returns the seconds from starting them until serves returns.
func restart(serves func() error, nodes ...*localcluster.Node) (float64, error) {
	(&localcluster.Cluster{Nodes: nodes}).Kill()
	start := time.Now()
	for _, node := range nodes {
		if err := node.Start(); err != nil {
			return 0, err
		}
	}
	err := serves()
	return time.Since(start).Seconds(), err
}

type span struct{ start, end time.Time }

func snapshotPause(ctx context.Context, leader *localcluster.Node, state *bulk, probe *client.Store) (report.Sample, error) {
	var writes []span
	var taken snapshot
	filled := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	done := make(chan struct{})
	repeat := func(step func() error) {
		group.Go(func() (err error) {
			for err == nil {
				select {
				case <-done:
					return nil
				default:
					err = step()
				}
			}
			return err
		})
	}
	batch := -1
	repeat(func() error {
		batch = (batch + 1) % len(state.passes)
		return state.write(ctx, batch)
	})
	repeat(func() error {
		start := time.Now()
		err := probe.Set(ctx, "k", make([]byte, measure.ValueBytes))
		writes = append(writes, span{start, time.Now()})
		return err
	})
	repeat(func() (err error) {
		if taken, err = lastSnapshot(leader); err != nil || !taken.start().After(filled) {
			return cmp.Or(err, measure.Sleep(ctx, 100*time.Millisecond))
		}
		close(done)
		return nil
	})
	if err := group.Wait(); err != nil {
		return report.Sample{}, err
	}
	var during measure.Result
	var before time.Duration
	for _, write := range writes {
		if took := write.end.Sub(write.start); write.end.Before(taken.start()) {
			before = max(before, took)
		} else if write.start.Before(taken.Time) {
			during.Latencies = append(during.Latencies, took)
		}
	}
	if len(during.Latencies) == 0 {
		return report.Sample{}, fmt.Errorf("no write met the snapshot, which took %v", taken.Duration)
	}
	slices.Sort(during.Latencies)
	return report.Sample{
		Value: milliseconds(during.Quantile(1)), P50: milliseconds(during.Quantile(0.5)), P99: milliseconds(during.Quantile(0.99)),
		Extra: map[string]float64{"longest_before_ms": milliseconds(before), "snapshot_seconds": taken.Duration.Seconds(), "state_mib": inMiB(taken.StateBytes)},
	}, nil
}

// snapshot is the line that a node logs when it has taken one and compacted its log.
type snapshot struct {
	Time       time.Time     `json:"time"`
	Duration   time.Duration `json:"duration"`
	StateBytes uint64        `json:"state_bytes"`
}

func (s snapshot) start() time.Time { return s.Time.Add(-s.Duration) }

func lastSnapshot(node *localcluster.Node) (last snapshot, err error) {
	log, err := os.ReadFile(node.LogPath)
	for line := range bytes.Lines(log) {
		if bytes.Contains(line, []byte(`"msg":"took a snapshot"`)) && bytes.HasSuffix(line, []byte("\n")) {
			err = json.Unmarshal(line, &last)
		}
	}
	return last, err
}

// bulk is a store of numbered keys, written in batches.
type bulk struct {
	store  *client.Store
	passes []uint64 // how often each batch was written
}

func (b *bulk) seed(key int) uint64 { return b.passes[key/bulkBatch]<<32 | uint64(key) }

func (b *bulk) write(ctx context.Context, batch int) error {
	b.passes[batch]++
	ops, values := make([]client.StoreOperation, bulkBatch), make([]byte, bulkBatch*bulkValueBytes)
	for i := range ops {
		key := batch*bulkBatch + i
		ops[i] = client.StoreOperation{Action: client.OpSet, Key: strconv.Itoa(key), Value: values[i*bulkValueBytes:][:bulkValueBytes]}
		measure.Fill(ops[i].Value, b.seed(key))
	}
	_, err := b.store.Update(ctx, ops...)
	return err
}

func (b *bulk) fill(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for batch := range b.passes {
		group.Go(func() error { return b.write(ctx, batch) })
	}
	return group.Wait()
}

func (b *bulk) verify(ctx context.Context) error {
	found, keys, want := 0, len(b.passes)*bulkBatch, make([]byte, bulkValueBytes)
	for entry, err := range b.store.List(ctx, "") {
		if err != nil {
			return err
		}
		key, err := strconv.Atoi(entry.Key)
		if err != nil || key < 0 || key >= keys {
			return fmt.Errorf("%w: key %q was never set", measure.ErrWrong, entry.Key)
		}
		if measure.Fill(want, b.seed(key)); !bytes.Equal(entry.Value, want) {
			return fmt.Errorf("%w: key %d does not hold the value last acknowledged", measure.ErrWrong, key)
		}
		found++
	}
	if found != keys {
		return fmt.Errorf("%w: %d of %d keys outlived the restart", measure.ErrWrong, found, keys)
	}
	return nil
}
