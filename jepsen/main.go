// Command jepsen runs real dfnode processes under faults, and checks what their clients saw.
// See docs/fault-testing.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/jepsen/internal/report"
)

// errFailed is a verdict, which has been printed. Any other error means that there is none.
var errFailed = errors.New("failed")

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop) // a second signal ends this process at once, and its children with it
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) (exitStatus int) {
	root := commands()
	root.SetArgs(args)
	root.SetOut(stdout)
	switch err := root.ExecuteContext(ctx); {
	case err == nil:
		return 0
	case errors.Is(err, errFailed):
		return 1
	default:
		fmt.Fprintln(stderr, "jepsen:", report.Line(err.Error()))
		return 2
	}
}

func commands() *cobra.Command {
	var o options
	root := &cobra.Command{
		Use: "jepsen", Short: "Run dfnode under a seeded schedule of faults, and check the history", Args: cobra.NoArgs,
		SilenceUsage: true, SilenceErrors: true, CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE: func(cmd *cobra.Command, _ []string) error { return o.campaign(cmd.Context(), cmd.OutOrStdout()) },
	}
	flags := root.Flags()
	flags.Uint64Var(&o.seeds, "seeds", 1, "how many seeds to run, one after another")
	flags.DurationVar(&o.duration, "duration", 30*time.Second, "how long each run has faults")
	flags.DurationVar(&o.recovery, "recovery", time.Minute, "how long the cluster may take, after healing, to finish the work")
	flags.IntVar(&o.nodes, "nodes", 0, "3 or 5 (default: by the seed)")
	flags.StringSliceVar(&o.workloads, "workloads", nil, "the workloads (default: all)")
	flags.StringSliceVar(&o.faults, "faults", nil, `the faults, or layers of them, or "`+noFaults+`" (default: all)`)
	flags.BoolVar(&o.tls, "tls", false, "secure the cluster, and give its clients and tasks a writer's certificate or token")
	flags.StringVar(&o.bug, "bug", "", "a bug to plant")
	planted := &cobra.Command{
		Use: "planted [BUG...]", Short: "Show that each planted bug is caught",
		RunE: func(cmd *cobra.Command, names []string) error {
			bugs, err := choose("bug", plantedBugs, names, bugNames)
			if err != nil {
				return err
			}
			return o.hunt(cmd.Context(), cmd.OutOrStdout(), bugs)
		},
	}
	for _, cmd := range []*cobra.Command{root, planted} {
		cmd.Flags().Uint64Var(&o.seed, "seed", 1, "the first seed")
		cmd.Flags().StringVar(&o.out, "out", "jepsen-runs", "where each run gets a directory")
	}
	root.AddCommand(planted, &cobra.Command{
		Use: "check DIR...", Short: "Check saved runs again, and rewrite their reports", Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, dirs []string) error {
			return tally(cmd.OutOrStdout(), uint64(len(dirs)), func(i uint64) (result, error) { return judge(dirs[i]) })
		},
	})
	return root
}

func (o options) campaign(ctx context.Context, out io.Writer) error {
	if o.seeds == 0 {
		return errors.New("--seeds must be at least 1")
	}
	return tally(out, o.seeds, func(i uint64) (result, error) { return o.run(ctx, o.seed+i) })
}

// tally prints each run as it ends, and then the sum of those that did.
func tally(out io.Writer, count uint64, get func(uint64) (result, error)) error {
	var total report.Summary
	defer func() { total.Print(out) }()
	for i := range count {
		r, err := get(i)
		if err != nil {
			return err
		}
		r.Print(out, r.page())
		total.Add(r.Run)
	}
	if total.Violations() > 0 {
		return errFailed
	}
	return nil
}

func (r result) page() string { return filepath.Join(r.dir, reportFile) }
