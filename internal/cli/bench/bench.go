// Package bench holds dfnode bench.
package bench

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/measure"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// These bound what a run holds in the cluster, and the latencies that it keeps.
const (
	benchKeys        = 1 << 16
	benchJoiners     = 32
	maxBenchClients  = 10_000
	maxBenchDuration = 10 * time.Minute
)

type benchWorkload struct {
	unit       string
	maxClients int
	run        func(context.Context, measure.Target, measure.Load) (measure.Result, error)
}

func benchWorkloads() map[string]benchWorkload {
	writes := func(ctx context.Context, target measure.Target, load measure.Load) (measure.Result, error) {
		return measure.Writes(ctx, target, load, benchKeys)
	}
	return map[string]benchWorkload{
		"writes":  {"writes", maxBenchClients, writes},
		"latency": {"writes", 1, writes},
		"sync":    {"rounds", maxBenchClients, measure.Rounds},
		"join":    {"tuples", benchJoiners, measure.Join},
	}
}

type benchJSON struct {
	Workload   string  `json:"workload"`
	Clients    int     `json:"clients"`
	Operations int     `json:"operations"`
	Seconds    float64 `json:"seconds"`
	PerSecond  float64 `json:"per_second"`
	P50        float64 `json:"p50_seconds"`
	P99        float64 `json:"p99_seconds"`
	Max        float64 `json:"max_seconds"`
}

type benchFlags struct {
	clients  int
	duration time.Duration
	prefix   string
}

// Command returns dfnode bench.
func Command(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "bench [WORKLOAD...]", Short: "Measure a cluster",
		Long: `Load the cluster as hard as the clients can, check every answer, and print rates and latencies.
Other users of the cluster are slowed meanwhile. By default, each of these runs in turn:

  writes   each client sets 256-byte values in a job's store, one at a time
  latency  the same with one client
  sync     the clients meet at a sync point, round after round
  join     up to 32 clients each insert two components of 64 float32 for 256 keys, and take 256 tuples

It uses one job and one barrier, named by the prefix and a random part, and deletes them, on Ctrl-C too.`,
		Example:   "  dfnode bench\n  dfnode bench sync --clients 1000 --duration 30s --prefix vision/bench- --json",
		ValidArgs: slices.Sorted(maps.Keys(benchWorkloads())), Args: core.Arguments(0, -1),
	}
	f := benchFlags{duration: 5 * time.Second}
	cmd.Flags().IntVar(&f.clients, "clients", 64, "how many clients, each with a connection of its own")
	cmd.Flags().Var((*core.Duration)(&f.duration), "duration", "how long each workload is timed")
	cmd.Flags().StringVar(&f.prefix, "prefix", "bench-", "`text` that the names of its job and barrier start with")
	return a.ClientCommand(cmd, func(ctx context.Context, s *core.Session, names []string) error {
		if len(names) == 0 {
			names = []string{"writes", "latency", "sync", "join"}
		}
		if err := f.check(names); err != nil {
			return err
		}
		target := measure.DFNode{Name: f.prefix + strings.ToLower(rand.Text()[:12]), NewClient: func(int) (*client.Client, error) {
			own, err := core.Connect(cmd)
			if err != nil {
				return nil, err
			}
			return own.Client, nil
		}}
		// One call shows a bad name or an absent cluster better than many would.
		call, cancel := s.Call(ctx)
		defer cancel()
		if _, err := s.Job(target.Name).Info(call); err == nil {
			return fault.Exists.Errorf("job %q exists already", target.Name)
		} else if !errors.Is(err, client.ErrNotFound) {
			return err
		}
		return runBench(ctx, a, target, names, measure.Load{
			Clients: f.clients, Duration: f.duration, Warmup: min(f.duration/10, time.Second), Patience: s.CallLimit,
		})
	})
}

func (f benchFlags) check(names []string) error {
	for _, name := range names {
		if _, known := benchWorkloads()[name]; !known {
			return fault.Invalid.Errorf("unknown workload %.80q; choose among writes, latency, sync and join", name)
		}
	}
	switch {
	case f.clients < 1 || f.clients > maxBenchClients:
		return fault.Invalid.Errorf("--clients must be from 1 to %d", maxBenchClients)
	case f.duration == 0 || f.duration > maxBenchDuration:
		return fault.Invalid.Errorf("--duration must be positive, and at most %v", maxBenchDuration)
	}
	return nil
}

// runBench prints each result as it comes, so its columns have fixed widths.
func runBench(ctx context.Context, a *core.App, target measure.Target, names []string, load measure.Load) error {
	const row = "%-8s  %7v  %20s  %9s  %9s  %9s"
	if !a.Out.JSON {
		fmt.Fprintf(a.Out, row+"\n", "WORKLOAD", "CLIENTS", "RATE", "P50", "P99", "MAX")
	}
	for _, name := range names {
		if err := a.Out.Flush(); err != nil {
			return err
		}
		workload, load := benchWorkloads()[name], load
		load.Clients = min(load.Clients, workload.maxClients)
		r, err := workload.run(ctx, target, load)
		if err != nil {
			return err
		}
		p50, p99, most := r.Quantile(0.5), r.Quantile(0.99), r.Quantile(1)
		a.Out.Result(benchJSON{name, load.Clients, r.Operations, r.Elapsed.Seconds(), r.Rate(), p50.Seconds(), p99.Seconds(), most.Seconds()},
			row, name, load.Clients, humanize.CommafWithDigits(r.Rate(), 1)+" "+workload.unit+"/s", milliseconds(p50), milliseconds(p99), milliseconds(most))
	}
	return nil
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.2f ms", d.Seconds()*1000) }
