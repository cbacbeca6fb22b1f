// Command bench measures dfnode beside etcd and beside the coordinators that it replaces. It needs
// Linux. README.md gives the method.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"
)

type options struct {
	quick, json, list bool
	workloads         []string
	only              string
	runs, clients     int
	duration          time.Duration
	writes            int
	stateBytes        uint64
	electionTimeout   time.Duration
	dfnode, dir       string
	dfnodeArgs        []string
	profile           string
	// given is the command line.
	given []string
}

func parseOptions(args []string) (options, error) {
	o := options{given: args}
	flags := pflag.NewFlagSet("bench", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.BoolVar(&o.list, "list", false, "list the workloads")
	flags.StringSliceVarP(&o.workloads, "workloads", "w", nil, "`names` of workloads, or their first words, as in failover (default: those with a must)")
	flags.BoolVar(&o.quick, "quick", false, "fewer and shorter runs")
	flags.BoolVar(&o.json, "json", false, "print a line of JSON for each workload")
	flags.StringVar(&o.only, "only", "", "run one `system` alone, such as dfnode or etcd")
	flags.IntVar(&o.runs, "runs", 0, "runs on each side (default: by workload)")
	flags.DurationVar(&o.duration, "duration", 0, "length of a timed run (default 5s, 3s with --quick, 20m for the soak)")
	flags.IntVar(&o.clients, "clients", 0, "at most so many clients and parties, for a trial")
	flags.IntVar(&o.writes, "writes", 0, "writes before memory is read (default 250000, 100000 with --quick)")
	state := flags.String("state", "1GiB", "`size` of the values in big-state")
	flags.DurationVar(&o.electionTimeout, "election-timeout", 300*time.Millisecond, "that of both sides in equal-timeouts")
	flags.StringVar(&o.dfnode, "dfnode", "", "absolute `path` of a dfnode binary (default: a release build of this tree)")
	flags.StringArrayVar(&o.dfnodeArgs, "dfnode-arg", nil, "an `argument` to add to dfnode serve; repeat for more")
	flags.StringVar(&o.dir, "dir", "", "`directory` on the disk that both sides sync to (default: the user's cache)")
	flags.StringVar(&o.profile, "client-profile", "", "write a CPU profile of the clients to this `file`")
	err := flags.Parse(args)
	switch {
	case err != nil:
	case flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q; choose workloads with --workloads", flags.Arg(0))
	case o.runs < 0 || o.clients < 0 || o.writes < 0 || o.duration < 0 || o.electionTimeout <= 0:
		err = errors.New("counts and durations must be positive")
	default:
		if o.stateBytes, err = humanize.ParseBytes(*state); err != nil {
			err = fmt.Errorf("--state: %w", err)
		}
	}
	return o, err
}

// pick returns the usual setting, or that for --quick.
func pick[T any](o options, usual, quick T) T {
	if o.quick {
		return quick
	}
	return usual
}

func main() {
	becomeHelper()
	o, err := parseOptions(os.Args[1:])
	if errors.Is(err, pflag.ErrHelp) {
		return
	}
	var chosen []workload
	if err == nil {
		chosen, err = choose(catalog(o), o)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	if o.list {
		err = list(catalog(o))
	} else {
		err = runAll(o, chosen)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// choose returns the workloads that the options name, each with the sides that they leave.
func choose(all []workload, o options) (chosen []workload, err error) {
	if len(o.workloads) == 0 {
		chosen = slices.DeleteFunc(slices.Clone(all), func(w workload) bool { return w.must == 0 })
	}
	for _, name := range o.workloads {
		before := len(chosen)
		for _, w := range all {
			if strings.HasPrefix(w.name+"-", name+"-") {
				chosen = append(chosen, w)
			}
		}
		if len(chosen) == before {
			return nil, fmt.Errorf("no workload is named %q; see --list", name)
		}
	}
	for i, w := range chosen {
		chosen[i].sides = slices.DeleteFunc(slices.Clone(w.sides), func(s side) bool { return o.only != "" && s.system != o.only })
		if len(chosen[i].sides) == 0 {
			return nil, fmt.Errorf("%s does not run on %q", w.name, o.only)
		}
	}
	return chosen, nil
}

func list(all []workload) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, w := range all {
		fmt.Fprintf(table, "%s\t%s\t%s\n", w.name, w.unit, w.about)
	}
	return table.Flush()
}

// runAll goes on after a workload that fails, so that one failure does not cost the other results.
func runAll(o options, chosen []workload) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A closed standard output is then a failed write, after which the data is still removed.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	// One heap stands in for those of many processes, and its collector should not be what is measured.
	debug.SetGCPercent(400)
	b, err := newBench(ctx, o, chosen)
	if err != nil {
		return err
	}
	defer b.close()
	var missed, failed []string
	for _, w := range chosen {
		result, err := b.run(ctx, w)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			b.logf("%s FAILED: %v", w.name, err)
			failed = append(failed, w.name)
			continue
		}
		if o.json {
			err = json.NewEncoder(os.Stdout).Encode(result)
		} else {
			err = result.WriteText(os.Stdout)
		}
		if err != nil {
			return err
		}
		if result.Missed {
			missed = append(missed, result.Verdict())
		}
	}
	for _, verdict := range missed {
		b.logf("%s", verdict)
	}
	if len(failed) > 0 {
		return fmt.Errorf("failed: %s", strings.Join(failed, ", "))
	}
	return nil
}
