package admin

import (
	"context"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

type limitsJSON struct {
	StateBytes int64 `json:"state_bytes"`
	Objects    int64 `json:"objects"`
	Callers    int64 `json:"callers"`
	Waits      int64 `json:"waits"`
}

// LimitsCommand returns dfnode limits.
func LimitsCommand(a *core.App) *cobra.Command {
	cmd := a.ClientCommand(&cobra.Command{
		Use: "limits", Short: "Show the cluster's limits, and how much of each is in use", Args: core.Arguments(0, 0),
		Example: "  dfnode limits\n  dfnode limits set --state-bytes 8GiB",
	}, func(ctx context.Context, s *core.Session, _ []string) error { return printLimits(ctx, a, s) })
	cmd.AddCommand(setLimitsCommand(a))
	return cmd
}

func setLimitsCommand(a *core.App) *cobra.Command {
	var limits client.Limits
	cmd := &cobra.Command{
		Use: "set", Short: "Change limits", Args: core.Arguments(0, 0),
		Long:    "Change the limits given, for the whole cluster. Lowering one below what is in use removes nothing.",
		Example: "  dfnode limits set --state-bytes 8GiB --waits 500000",
	}
	cmd.Flags().Var((*core.ByteSize)(&limits.StateBytes), "state-bytes", "most stored data, which every node holds in memory")
	cmd.Flags().Int64Var(&limits.Objects, "objects", 0, "most barriers and other named objects")
	cmd.Flags().Int64Var(&limits.Callers, "callers", 0, "most clients at a time")
	cmd.Flags().Int64Var(&limits.Waits, "waits", 0, "most calls that wait")
	names := []string{"state-bytes", "objects", "callers", "waits"}
	cmd.MarkFlagsOneRequired(names...)
	return a.ClientCommand(cmd, func(ctx context.Context, s *core.Session, _ []string) error {
		for _, name := range names {
			if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "0" {
				return fault.Invalid.Errorf("--%s must be positive", name)
			}
		}
		call, cancel := s.Call(ctx)
		defer cancel()
		if err := s.SetLimits(call, limits); err != nil {
			return err
		}
		return printLimits(ctx, a, s)
	})
}

func printLimits(ctx context.Context, a *core.App, s *core.Session) error {
	ctx, cancel := s.Call(ctx)
	defer cancel()
	limits, used, err := s.Limits(ctx)
	if err != nil {
		return err
	}
	if a.Out.JSON {
		a.Out.Object(map[string]limitsJSON{"limits": limitsJSON(limits), "used": limitsJSON(used)})
		return nil
	}
	table := a.Out.Table("LIMIT", "USED", "MOST")
	table.Cells("state-bytes", core.Size(used.StateBytes), core.Size(limits.StateBytes))
	table.Cells("objects", humanize.Comma(used.Objects), humanize.Comma(limits.Objects))
	table.Cells("callers", humanize.Comma(used.Callers), humanize.Comma(limits.Callers))
	table.Cells("waits", humanize.Comma(used.Waits), humanize.Comma(limits.Waits))
	return table.Flush()
}
