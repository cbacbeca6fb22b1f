package main

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dfnode/dfnode/bench/internal/report"
	"github.com/dfnode/dfnode/internal/measure"
)

const soakSamples = 240

// soak runs 200 writes, 5 rounds of 16 parties and 2,560 tuples a second. Its value is the peak of
// resident memory in the last third of the time, to that in the middle third; 1 is flat.
func (t *trial) soak(ctx context.Context) (report.Sample, error) {
	leader, firstTerm, err := t.cluster.settle(ctx)
	if err != nil {
		return report.Sample{}, err
	}
	paced := func(clients int, interval time.Duration) measure.Load {
		return measure.Load{Clients: clients, Interval: interval, Duration: t.load.Duration, Patience: t.load.Patience}
	}
	var writes, rounds, join measure.Result
	var series []report.Usage
	group, running := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		const keys = 1024
		writes, err = measure.Writes(running, t.newTarget(leader), paced(20, 100*time.Millisecond), keys)
		return err
	})
	group.Go(func() (err error) {
		rounds, err = measure.Rounds(running, t.newTarget(leader), paced(16, 200*time.Millisecond))
		return err
	})
	group.Go(func() (err error) {
		join, err = measure.Join(running, t.newTarget(leader), paced(4, 400*time.Millisecond))
		return err
	})
	group.Go(func() (err error) {
		series, err = t.watchUsage(running)
		return err
	})
	if err := group.Wait(); err != nil {
		return report.Sample{}, err
	}
	_, lastTerm, err := t.cluster.settle(ctx)
	middle, last := peak(series[soakSamples/3:2*soakSamples/3]), peak(series[2*soakSamples/3:])
	return report.Sample{
		Value: last.Resident / middle.Resident, Series: series, Elections: int(lastTerm - firstTerm),
		P50: milliseconds(writes.Quantile(0.5)), P99: milliseconds(writes.Quantile(0.99)),
		Extra: map[string]float64{
			"resident_mib": last.Resident, "anonymous_mib": last.Anonymous, "disk_mib": last.Disk,
			"anonymous_growth": last.Anonymous / middle.Anonymous, "disk_growth": last.Disk / middle.Disk,
			"writes_per_second": writes.Rate(), "rounds_per_second": rounds.Rate(), "tuples_per_second": join.Rate(),
		},
	}, err
}

func (t *trial) watchUsage(ctx context.Context) ([]report.Usage, error) {
	series, start := make([]report.Usage, soakSamples), time.Now()
	for i := range series {
		if err := measure.Sleep(ctx, time.Until(start.Add(t.load.Duration/soakSamples*time.Duration(i)))); err != nil {
			return nil, err
		}
		var nodes []report.Usage
		for _, node := range t.cluster.nodes {
			status, err := readMemory(node)
			if err != nil {
				return nil, err
			}
			nodes = append(nodes, report.Usage{
				Seconds: report.Round(time.Since(start).Seconds()), Resident: inMiB(status.VmRSS),
				Anonymous: inMiB(status.RssAnon), Disk: inMiB(diskUse(node.DataDir)),
			})
		}
		series[i] = peak(nodes)
	}
	return series, nil
}

func peak(all []report.Usage) (most report.Usage) {
	for _, u := range all {
		most = report.Usage{
			Seconds: max(most.Seconds, u.Seconds), Resident: max(most.Resident, u.Resident),
			Anonymous: max(most.Anonymous, u.Anonymous), Disk: max(most.Disk, u.Disk),
		}
	}
	return most
}
