package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dfnode/dfnode/bench/internal/report"
	"github.com/dfnode/dfnode/internal/measure"
)

// bench is one run of the command.
type bench struct {
	options
	// root is dfnode's source tree, cache keeps binaries, and scratch is removed at the end.
	root, cache, scratch string
	self, etcd           string
	started              time.Time
	profileFile          *os.File
}

func newBench(ctx context.Context, o options, chosen []workload) (_ *bench, err error) {
	b := &bench{options: o, started: time.Now()}
	if b.self, err = os.Executable(); err != nil {
		return nil, err
	}
	if b.cache, err = os.UserCacheDir(); err != nil {
		return nil, err
	}
	b.cache = filepath.Join(b.cache, "dfnode-bench")
	if err := os.MkdirAll(b.cache, 0o700); err != nil {
		return nil, err
	}
	if err := b.build(ctx, chosen); err != nil {
		return nil, err
	}
	if o.profile != "" {
		if b.profileFile, err = os.Create(o.profile); err != nil {
			return nil, err
		}
		if err := pprof.StartCPUProfile(b.profileFile); err != nil {
			return nil, err
		}
	}
	// The usual temporary directory is often in memory, where a sync costs nothing.
	if b.scratch, err = os.MkdirTemp(cmp.Or(o.dir, b.cache), "run-"); err != nil {
		return nil, err
	}
	b.logf("%d cores, data in %s", runtime.NumCPU(), b.scratch)
	return b, nil
}

func (b *bench) close() {
	if b.profileFile != nil {
		pprof.StopCPUProfile()
		_ = b.profileFile.Close()
	}
	_ = os.RemoveAll(b.scratch)
}

func (b *bench) logf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "[%3.0fs] %s\n", time.Since(b.started).Seconds(), fmt.Sprintf(format, args...))
}

// run gives the sides turns, in an order that rotates, so that a drift of the machine meets them alike.
func (b *bench) run(ctx context.Context, w workload) (*report.Result, error) {
	var shared map[string]*cluster
	if !w.fresh {
		var err error
		if shared, err = b.startClusters(ctx, w.setup, w.sides); err != nil {
			return nil, err
		}
		defer closeClusters(shared)
	}
	samples := make([][]report.Sample, len(w.sides))
	runs := cmp.Or(b.runs, w.runs)
	for run := range runs {
		for turn := range w.sides {
			i := (run + turn) % len(w.sides)
			label := report.Label(w.sides[i].system, w.sides[i].endpoints)
			sample, err := b.runOnce(ctx, w, w.sides[i], shared)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", label, err)
			}
			b.logf("%s, run %d of %d, %s: %s %s", w.name, run+1, runs, label, report.Number(sample.Value), w.unit)
			samples[i] = append(samples[i], sample)
		}
	}
	load := b.load(w)
	result := &report.Result{Workload: w.name, Must: w.must, Aim: w.aim, Unit: w.unit, Clients: load.Clients, Workers: load.Workers, Flags: b.given}
	for i, s := range w.sides {
		result.Sides = append(result.Sides, report.Summarize(s.system, s.endpoints, samples[i]))
	}
	if len(w.sides) > 1 {
		result.Compare(w.sides[1].system)
	}
	return result, nil
}

func (b *bench) runOnce(ctx context.Context, w workload, s side, clusters map[string]*cluster) (_ report.Sample, err error) {
	if w.fresh {
		if clusters, err = b.startClusters(ctx, w.setup, []side{s}); err != nil {
			return report.Sample{}, err
		}
		defer closeClusters(clusters)
	}
	t := &trial{bench: b, side: s, cluster: clusters[s.system], load: b.load(w)}
	runtime.GC() // no side pays for the garbage of another
	sample, err := w.measure(t, ctx)
	if err != nil && t.cluster != nil {
		for _, node := range t.cluster.nodes {
			err = fmt.Errorf("%w\nthe log of %s ends:\n%s", err, node.ID, node.LogTail(5))
		}
	}
	return sample, err
}

func (b *bench) load(w workload) measure.Load {
	load := measure.Load{
		Clients: w.clients, Workers: cmp.Or(w.workers, w.clients), Patience: time.Minute,
		Duration: cmp.Or(b.duration, w.duration, pick(b.options, 5*time.Second, 3*time.Second)),
	}
	load.Warmup = min(load.Duration/10, time.Second)
	if b.clients > 0 {
		load.Clients, load.Workers = min(load.Clients, b.clients), min(load.Workers, b.clients)
	}
	return load
}

// startClusters starts one cluster for each system that has servers of its own.
func (b *bench) startClusters(ctx context.Context, s setup, sides []side) (map[string]*cluster, error) {
	clusters := map[string]*cluster{}
	var starting errgroup.Group
	for _, side := range sides {
		if system := newSystem(side.system); system != nil && !s.scripted && clusters[side.system] == nil {
			c := &cluster{system: system, setup: s}
			clusters[side.system] = c
			starting.Go(func() error { return c.start(ctx, b) })
		}
	}
	if err := starting.Wait(); err != nil {
		closeClusters(clusters)
		return nil, err
	}
	return clusters, nil
}

func closeClusters(clusters map[string]*cluster) {
	for _, c := range clusters {
		c.close()
	}
}
