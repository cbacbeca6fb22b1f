package barrier

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

type takeFlags struct {
	count, maxUnsettled          int
	smallBatch, follow, setAside bool
	lease, maxWait               core.Duration
	maxBytes                     core.ByteSize
	share                        client.Share
}

func takeCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "take NAME [-n COUNT]",
		Short: "Remove and print the oldest ready tuples",
		Long: `Remove and print the oldest ready tuples, waiting in line until there are enough.
This fails once a closed barrier can no longer supply them.

A take that times out, is interrupted or has nowhere to print has consumed nothing. Tuples
printed without --lease are gone from the barrier, whatever becomes of their reader.`,
		Example: `  dfnode barrier take pairs -n 32 --timeout 1m
  dfnode barrier take pairs -n 32 --lease 30s --json
  dfnode barrier take pairs -n 256 --max-wait 100ms --follow --json
  dfnode barrier take rollouts -n 512 --round 7 --share 0/4 --balance tokens --json`,
		Args: core.Arguments(1, 1),
	}
	var f takeFlags
	flags := cmd.Flags()
	flags.IntVarP(&f.count, "count", "n", 1, "how many tuples to take at a time")
	flags.BoolVar(&f.smallBatch, "allow-small-batch", false, "accept fewer from a closed barrier")
	flags.Var(&f.lease, "lease", "the tuples go back unless acknowledged within this time")
	flags.Var(&f.maxWait, "max-wait", "after this long, which may be 0, accept however many are ready")
	flags.Var(&f.maxBytes, "max-bytes", "accept fewer, but at least one, to keep keys and values within this size")
	flags.BoolVar(&f.follow, "follow", false, "go on until the barrier is closed and drained")
	flags.IntVar(&f.maxUnsettled, "max-unsettled", defaultMaxUnsettled, "with --follow and --lease into a pipe, the most batches that its reader may hold at once")
	flags.BoolVar(&f.setAside, "set-aside", false, "take up to COUNT of the tuples that reached the delivery limit; never waits")
	f.declareShare(cmd)
	for _, other := range []string{"allow-small-batch", "lease", "max-wait", "max-bytes", "follow"} {
		cmd.MarkFlagsMutuallyExclusive("set-aside", "share", other)
	}
	return onBarrier(a, cmd, func(ctx context.Context, s *core.Session, b *client.Barrier, _ []string) error {
		if f.maxUnsettled < 1 {
			return fault.Invalid.Errorf("--max-unsettled is %d; it must be at least 1", f.maxUnsettled)
		}
		if f.share.Balance != "" && !cmd.Flag("share").Changed {
			return fault.Invalid.Errorf("--balance has no effect without --share")
		}
		leased := cmd.Flag("lease").Changed
		t := &taker{
			session: s, out: a.Out, console: a.Console, barrier: b, count: f.count, options: f.options(cmd),
			printer: newTuplePrinter(a.Out.JSON, leased, f.setAside),
		}
		if f.setAside {
			return a.Out.Consume(ctx, t.setAside)
		}
		defer a.Console.Live(ctx, func(ctx context.Context, show func(string) bool) {
			for info, err := range b.Watch(ctx) {
				if err != nil || !show(waitingFor(f.count, info)) {
					return
				}
			}
		})()
		if cmd.Flag("share").Changed {
			return a.Out.Consume(ctx, func(ctx context.Context) error { return t.share(ctx, f.share) })
		}
		if !f.follow {
			return a.Out.Consume(ctx, t.once)
		}
		return a.Out.Consume(ctx, func(ctx context.Context) error {
			if !leased || !a.Out.Destination.HasReader() {
				return t.follow(ctx, func(*client.Lease) {})
			}
			p := &pacer{destination: a.Out.Destination, duration: time.Duration(f.lease), most: f.maxUnsettled}
			go p.run(ctx)
			return t.follow(ctx, func(lease *client.Lease) { p.follow(ctx, lease) })
		})
	})
}

func (f *takeFlags) declareShare(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Int64Var(&f.share.Round, "round", 0, "the `number` of the round, of COUNT tuples, to take a share of")
	flags.Func("share", "take share `I/K` of the round, counted from 0; asking again gives the same", func(text string) error {
		index, shares, _ := strings.Cut(text, "/")
		var indexErr, sharesErr error
		f.share.Index, indexErr = strconv.Atoi(index)
		if f.share.Shares, sharesErr = strconv.Atoi(shares); indexErr != nil || sharesErr != nil {
			return errors.New("want I/K, such as 0/4")
		}
		return nil
	})
	flags.StringVar(&f.share.Balance, "balance", "", "spread this `component`'s length evenly over the shares")
	cmd.MarkFlagsRequiredTogether("round", "share")
}

func (f *takeFlags) options(cmd *cobra.Command) []client.TakeOption {
	options := []client.TakeOption{client.WithMaxBytes(int(f.maxBytes))}
	if f.smallBatch {
		options = append(options, client.WithAllowSmallBatch())
	}
	if cmd.Flag("lease").Changed {
		options = append(options, client.WithLease(time.Duration(f.lease)))
	}
	if cmd.Flag("max-wait").Changed {
		options = append(options, client.WithMaxWait(time.Duration(f.maxWait)))
	}
	return options
}

func waitingFor(tuples int, info client.BarrierInfo) string {
	line := fmt.Sprintf("Waiting for %s: %d ready, %d incomplete", core.Count(tuples, "tuple"), info.Ready, info.Incomplete)
	if info.Leased > 0 {
		line += fmt.Sprintf(", %d leased", info.Leased)
	}
	if info.WaitingTakes > 1 {
		line += fmt.Sprintf(", %d takes in line", info.WaitingTakes)
	}
	if info.Closed {
		line += ", closed"
	}
	return line
}
