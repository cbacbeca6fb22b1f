package barrier

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
)

func claimCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "claim NAME --read C... --write C... --lease D [-n COUNT]",
		Short: "Get keys for a stage to work on",
		Long: `Print up to COUNT of the oldest keys that have the components to read and lack those to write, waiting
for the first. 'insert --lease' settles them; any that it does not go to another worker.
This fails once the barrier is closed and no key lacks what is to be written.`,
		Example: `  dfnode barrier claim rollouts --read tokens --write reward -n 64 --lease 1m --json`,
		Args:    core.Arguments(1, 1),
	}
	var stage client.Stage
	flags := cmd.Flags()
	flags.StringSliceVar(&stage.Reads, "read", nil, "a `component` to read, by its name or number; repeat for each")
	flags.StringSliceVar(&stage.Writes, "write", nil, "a `component` to write, likewise")
	flags.Var(core.PositiveDuration{Duration: (*core.Duration)(&stage.Lease)}, "lease", "keys that are not settled within this time go to another worker")
	count := flags.IntP("count", "n", 1, "the most keys to claim")
	_, _ = cmd.MarkFlagRequired("write"), cmd.MarkFlagRequired("lease")
	return onBarrier(a, cmd, func(ctx context.Context, s *core.Session, b *client.Barrier, _ []string) error {
		stage.Reads, stage.Writes = core.Trimmed(stage.Reads), core.Trimmed(stage.Writes)
		t := &taker{session: s, out: a.Out, console: a.Console, barrier: b, count: *count, printer: newTuplePrinter(a.Out.JSON, true, false)}
		return a.Out.Consume(ctx, func(ctx context.Context) error { return t.claim(ctx, stage) })
	})
}
