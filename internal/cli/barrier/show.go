package barrier

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/tensor"
)

func showCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show NAME",
		Short: "Show a barrier's sizes, and which keys lack which components",
		Long:  "Show a barrier's definition and sizes, with its oldest incomplete keys and set-aside tuples.",
		Example: `  dfnode barrier show pairs
  dfnode barrier show pairs --incomplete | less
  dfnode barrier show pairs --set-aside --limit 100 --json`,
		Args: core.Arguments(1, 1),
	}
	incomplete := cmd.Flags().Bool("incomplete", false, "list only the incomplete keys, oldest first, fetching a page at a time")
	setAside := cmd.Flags().Bool("set-aside", false, "list only the set-aside tuples, likewise")
	limit := cmd.Flags().Uint("limit", 0, fmt.Sprintf("list at most this many (default: %d in a summary, else all)", core.PreviewRows))
	cmd.MarkFlagsMutuallyExclusive("incomplete", "set-aside")
	return onBarrier(a, cmd, func(ctx context.Context, s *core.Session, b *client.Barrier, _ []string) error {
		most := *limit
		if !cmd.Flag("limit").Changed {
			most = core.PreviewRows
			if *incomplete || *setAside {
				most = ^uint(0)
			}
		}
		switch {
		case *incomplete:
			return core.PrintRows(ctx, s, a.Out.Table(incompleteHeader...), b.Incomplete, most, incompleteRow)
		case *setAside:
			return core.PrintRows(ctx, s, a.Out.Table(setAsideHeader...), b.SetAside, most, setAsideRow)
		}
		return showSummary(ctx, a, s, b, most)
	})
}

func listCommand(a *core.App) *cobra.Command {
	return a.ClientCommand(&cobra.Command{
		Use:     "list [PREFIX]",
		Short:   "List the barriers",
		Example: "  dfnode barrier list\n  dfnode barrier list train/ --json",
		Args:    core.Arguments(0, 1), ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, s *core.Session, args []string) error {
		table := a.Out.Table("NAME", "STATE", "READY", "INCOMPLETE", "LEASED", "WAITING", "COMPONENTS")
		barriers := func(ctx context.Context) iter.Seq2[client.BarrierInfo, error] {
			return s.Barriers(ctx, strings.Join(args, ""))
		}
		err := core.PrintRows(ctx, s, table, barriers, ^uint(0), func(info client.BarrierInfo) (any, []any) {
			return newBarrierJSON(info), []any{
				core.Label(info.Name), state(info), info.Ready, info.Incomplete, info.Leased, info.WaitingTakes, strings.Join(specNames(info.Components), " "),
			}
		})
		if err == nil && table.Rows == 0 && !a.Out.JSON {
			fmt.Fprintln(a.Console, "No barriers.")
		}
		return err
	})
}

var (
	incompleteHeader = []any{"INDEX", "INCOMPLETE KEY", "LACKS", "AGE"}
	setAsideHeader   = []any{"INDEX", "SET-ASIDE KEY", "DELIVERIES"}
)

func incompleteRow(k client.IncompleteKey) (any, []any) {
	lacks := strings.ReplaceAll(strings.Trim(fmt.Sprint(k.Missing), "[]"), " ", ",")
	return map[string]any{"index": k.Index, "key": k.Key, "missing": k.Missing, "age_seconds": k.Age.Seconds()},
		[]any{k.Index, core.Label(k.Key), lacks, core.Age(k.Age)}
}

func setAsideRow(t client.Tuple) (any, []any) {
	return map[string]any{"index": t.Index, "key": t.Key, "deliveries": t.Deliveries}, []any{t.Index, core.Label(t.Key), t.Deliveries}
}

func showSummary(ctx context.Context, a *core.App, s *core.Session, b *client.Barrier, most uint) error {
	call, cancel := s.Call(ctx)
	defer cancel()
	info, err := b.Info(call)
	if err != nil {
		return err
	}
	summary := newBarrierJSON(info)
	if !a.Out.JSON {
		printInfo(a, info)
	}
	if info.Incomplete > 0 && most > 0 {
		if summary.IncompleteKeys, err = core.Preview(ctx, s, a.Out.Table(incompleteHeader...), b.Incomplete, most, incompleteRow); err != nil {
			return err
		}
		core.PrintRest(a, info.Incomplete, most, "--incomplete")
	}
	if info.SetAside > 0 && most > 0 {
		if summary.SetAsideTuples, err = core.Preview(ctx, s, a.Out.Table(setAsideHeader...), b.SetAside, most, setAsideRow); err != nil {
			return err
		}
		core.PrintRest(a, info.SetAside, most, "--set-aside")
	}
	if a.Out.JSON {
		a.Out.Object(summary)
	}
	return nil
}

func printInfo(a *core.App, info client.BarrierInfo) {
	table := a.Out.Table()
	table.Cells("name", core.Label(info.Name))
	table.Cells("components", strings.Join(specNames(info.Components), " "))
	table.Cells("state", state(info))
	table.Cells("ready", info.Ready)
	table.Cells("incomplete", info.Incomplete)
	table.Cells("waiting takes", info.WaitingTakes)
	for _, field := range []struct {
		shown bool
		name  string
		value any
	}{
		{info.Incomplete > 0, "oldest incomplete", core.Age(info.OldestIncompleteAge)},
		{info.Capacity > 0, "waiting inserts", info.WaitingInserts},
		{info.Leased > 0, "leased", info.Leased},
		{info.Acknowledged > 0, "acknowledged", info.Acknowledged},
		{info.MaxDeliveries > 0, "set aside", info.SetAside},
		{info.IncompleteTTL > 0, "expired", info.Expired},
		{true, "size", core.Size(info.Bytes)},
		{info.Capacity > 0, "capacity", info.Capacity},
		{info.MaxIncomplete > 0, "max incomplete", info.MaxIncomplete},
		{info.IncompleteTTL > 0, "incomplete ttl", info.IncompleteTTL},
		{info.MaxDeliveries > 0, "max deliveries", info.MaxDeliveries},
		{info.DuplicateWindow > 0, "duplicate window", info.DuplicateWindow},
	} {
		if field.shown {
			table.Cells(field.name, field.value)
		}
	}
	_ = table.Flush() // the failure sticks, and App.Run reports it
}

type barrierJSON struct {
	Name                    string   `json:"name"`
	Ready                   int      `json:"ready"`
	Incomplete              int      `json:"incomplete"`
	Waiting                 int      `json:"waiting"`
	Closed                  bool     `json:"closed"`
	Cancelled               bool     `json:"cancelled"`
	WaitingInserts          int      `json:"waiting_inserts"`
	Leased                  int      `json:"leased"`
	Acknowledged            int64    `json:"acknowledged"`
	SetAside                int      `json:"set_aside"`
	Expired                 int64    `json:"expired"`
	OldestIncompleteSeconds float64  `json:"oldest_incomplete_seconds"`
	Bytes                   int64    `json:"bytes"`
	Components              []string `json:"components"`
	Capacity                int      `json:"capacity,omitempty"`
	MaxIncomplete           int      `json:"max_incomplete,omitempty"`
	IncompleteTTLSeconds    float64  `json:"incomplete_ttl_seconds,omitempty"`
	MaxDeliveries           int      `json:"max_deliveries,omitempty"`
	DuplicateWindowSeconds  float64  `json:"duplicate_window_seconds,omitempty"`
	IncompleteKeys          []any    `json:"incomplete_keys,omitempty"`
	SetAsideTuples          []any    `json:"set_aside_tuples,omitempty"`
}

func newBarrierJSON(info client.BarrierInfo) barrierJSON {
	return barrierJSON{
		Name: info.Name, Components: specNames(info.Components), Closed: info.Closed, Cancelled: info.Cancelled,
		Ready: info.Ready, Incomplete: info.Incomplete, Waiting: info.WaitingTakes, WaitingInserts: info.WaitingInserts,
		Leased: info.Leased, Acknowledged: info.Acknowledged, SetAside: info.SetAside, Expired: info.Expired,
		OldestIncompleteSeconds: info.OldestIncompleteAge.Seconds(), Bytes: info.Bytes,
		Capacity: info.Capacity, MaxIncomplete: info.MaxIncomplete, MaxDeliveries: info.MaxDeliveries,
		IncompleteTTLSeconds: info.IncompleteTTL.Seconds(), DuplicateWindowSeconds: info.DuplicateWindow.Seconds(),
	}
}

func specNames(specs []tensor.Spec) []string {
	names := make([]string, len(specs))
	for i, spec := range specs {
		names[i] = spec.String()
	}
	return names
}

func state(info client.BarrierInfo) string {
	switch {
	case info.Cancelled:
		return "cancelled"
	case info.Closed:
		return "closed"
	}
	return "open"
}
