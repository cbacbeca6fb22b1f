package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/dfnode/dfnode/bench/internal/report"
	"github.com/dfnode/dfnode/internal/localcluster"
	"github.com/dfnode/dfnode/internal/measure"
)

// trial is one run of a workload on one side.
type trial struct {
	*bench
	side    side
	cluster *cluster
	load    measure.Load
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// newTarget returns the cluster under names that no other run uses.
func (t *trial) newTarget(leader *localcluster.Node) measure.Target {
	return t.cluster.target(rand.Text()[:8], t.cluster.endpoints(t.side.endpoints, leader))
}

// timed runs a workload on a healthy cluster. The value of the sample is its rate.
func (t *trial) timed(ctx context.Context, run func(context.Context, measure.Target, measure.Load) (measure.Result, error)) (report.Sample, error) {
	leader, firstTerm, err := t.cluster.settle(ctx)
	if err != nil {
		return report.Sample{}, err
	}
	var before, after cpuTimes
	var beginErr, endErr error
	load := t.load
	load.Begin = func() { before, beginErr = readCPU(t.cluster.nodes) }
	load.End = func() { after, endErr = readCPU(t.cluster.nodes) }
	result, err := run(ctx, t.newTarget(leader), load)
	if err := cmp.Or(err, beginErr, endErr); err != nil {
		return report.Sample{}, err
	}
	if fastest := result.Latencies[0]; fastest < t.cluster.syncDelay {
		return report.Sample{}, fmt.Errorf("%w: a call took %v, less than one sync", measure.ErrWrong, fastest)
	}
	_, lastTerm, err := t.cluster.settle(ctx)
	servers, clients := after.servers-before.servers, after.clients-before.clients
	return report.Sample{
		Value: result.Rate(), P50: milliseconds(result.Quantile(0.5)), P99: milliseconds(result.Quantile(0.99)),
		ServerCPU: servers * 1e6 / float64(result.Operations), ClientCPU: clients * 1e6 / float64(result.Operations),
		OtherCores: max(after.machine-before.machine-servers-clients, 0) / result.Elapsed.Seconds(),
		Elections:  int(lastTerm - firstTerm),
	}, err
}

func byMedian(sample report.Sample, err error) (report.Sample, error) {
	sample.Value = sample.P50
	return sample, err
}

func (t *trial) writeRate(ctx context.Context) (report.Sample, error) {
	return t.timed(ctx, func(ctx context.Context, target measure.Target, load measure.Load) (measure.Result, error) {
		const keys = 1 << 20 // more than a run sets, so that each write is read back
		return measure.Writes(ctx, target, load, keys)
	})
}

func (t *trial) writeLatency(ctx context.Context) (report.Sample, error) {
	return byMedian(t.writeRate(ctx))
}

func (t *trial) readRate(ctx context.Context) (report.Sample, error) {
	return t.timed(ctx, measure.Reads)
}

func (t *trial) readLatency(ctx context.Context) (report.Sample, error) {
	return byMedian(t.readRate(ctx))
}

func (t *trial) joinRate(ctx context.Context) (report.Sample, error) {
	return t.timed(ctx, measure.Join)
}

func (t *trial) roundTime(ctx context.Context) (report.Sample, error) {
	t.load.Steps = 3
	return byMedian(t.timed(ctx, measure.Rounds))
}

func (t *trial) doubleBarrierTime(ctx context.Context) (report.Sample, error) {
	t.load.Steps = 3
	return byMedian(t.timed(ctx, func(ctx context.Context, target measure.Target, load measure.Load) (measure.Result, error) {
		if etcd, is := target.(*etcdTarget); is {
			etcd.doubleBarrier = true
		}
		return measure.Rounds(ctx, target, load)
	}))
}

// memory overwrites a few keys, and reads the leader's size while the clients are still connected.
func (t *trial) memory(ctx context.Context) (report.Sample, error) {
	const keys = 4096
	leader, _, err := t.cluster.settle(ctx)
	if err != nil {
		return report.Sample{}, err
	}
	t.load.Warmup, t.load.Duration = 0, 0
	t.load.Steps = cmp.Or(t.writes, pick(t.options, 250_000, 100_000)) / t.load.Workers
	var resident, anonymous, peak uint64
	sample, err := t.timed(ctx, func(ctx context.Context, target measure.Target, load measure.Load) (measure.Result, error) {
		var readErr error
		end := load.End
		load.End = func() {
			end()
			status, err := readMemory(leader)
			resident, anonymous, peak, readErr = status.VmRSS, status.RssAnon, status.VmHWM, err
		}
		result, err := measure.Writes(ctx, target, load, keys)
		return result, cmp.Or(err, readErr)
	})
	if err == nil && sample.Elections > 0 {
		err = errors.New("the leader changed during the run")
	}
	sample.Value = inMiB(resident)
	sample.Extra = map[string]float64{"anonymous_mib": inMiB(anonymous), "peak_mib": inMiB(peak)}
	return sample, err
}
