package barrier

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"strconv"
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
			call, cancel := s.Call(ctx)
			defer cancel()
			info, err := b.Info(call)
			if err != nil {
				return err
			}
			return core.PrintRows(ctx, s, a.Out.Table(incompleteHeader...), b.Incomplete, most, incompleteRow(labels(info)))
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
				core.Label(info.Name), state(info), info.Ready, info.Incomplete, info.Leased, info.WaitingTakes, strings.Join(specNames(info.Components, info.ComponentNames), " "),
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

func incompleteRow(labels []string) func(client.IncompleteKey) (any, []any) {
	return func(k client.IncompleteKey) (any, []any) {
		var lacks []string
		for _, component := range k.Missing {
			lacks = append(lacks, labels[min(component, len(labels)-1)]) // the barrier may have been made anew
		}
		return withGroup(map[string]any{"index": k.Index, "key": k.Key, "missing": append([]int{}, k.Missing...), "age_seconds": k.Age.Seconds()}, k.Group),
			[]any{k.Index, core.Label(k.Key), cmp.Or(strings.Join(lacks, ","), "its group"), core.Age(k.Age)}
	}
}

func setAsideRow(t client.Tuple) (any, []any) {
	return withGroup(map[string]any{"index": t.Index, "key": t.Key, "deliveries": t.Deliveries}, t.Group), []any{t.Index, core.Label(t.Key), t.Deliveries}
}

func withGroup(row map[string]any, group string) map[string]any {
	if group != "" {
		row["group"] = group
	}
	return row
}

func printStages(a *core.App, stages []client.StageInfo) {
	if len(stages) == 0 {
		return
	}
	fmt.Fprintln(a.Out)
	table := a.Out.Table("WRITES", "READS", "WAITING", "CLAIMED", "DONE", "WORKERS")
	for _, s := range stages {
		workers := fmt.Sprint(s.IdleWorkers, " idle")
		if s.Bottleneck {
			workers = "the bottleneck"
		}
		table.Cells(strings.Join(s.Writes, ","), cmp.Or(strings.Join(s.Reads, ","), "-"), s.Waiting, s.Claimed, s.Done, workers)
	}
	_ = table.Flush() // the failure sticks, and App.Run reports it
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
		printStages(a, info.Stages)
	}
	if info.Incomplete > 0 && most > 0 {
		if summary.IncompleteKeys, err = core.Preview(ctx, s, a.Out.Table(incompleteHeader...), b.Incomplete, most, incompleteRow(labels(info))); err != nil {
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
	table.Cells("components", strings.Join(specNames(info.Components, info.ComponentNames), " "))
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
		{info.Capacity+info.IncompleteCapacity > 0, "waiting inserts", info.WaitingInserts},
		{info.Leased > 0, "leased", info.Leased},
		{info.Acknowledged > 0, "acknowledged", info.Acknowledged},
		{info.MaxDeliveries+info.SetAside > 0, "set aside", info.SetAside},
		{info.IncompleteTTL > 0, "expired", info.Expired},
		{info.InUnfilledGroups > 0, "in unfilled groups", info.InUnfilledGroups},
		{info.MinVersion > 0, "min version", info.MinVersion},
		{info.MinVersion > 0, "dropped", info.Dropped},
		{info.MinVersion > 0, "late", info.Late},
		{info.Shared > 0, "shared", info.Shared},
		{info.Shared > 0, "rounds kept", info.Rounds},
		{true, "size", core.Size(info.Bytes)},
		{info.Capacity > 0, "capacity", info.Capacity},
		{info.IncompleteCapacity > 0, "incomplete capacity", info.IncompleteCapacity},
		{info.GroupSize > 0, "group size", info.GroupSize},
		{info.KeptRounds > 0, "kept rounds", info.KeptRounds},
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

func specNames(specs []tensor.Spec, given []string) []string {
	names := make([]string, len(specs))
	for i, spec := range specs {
		if names[i] = spec.String(); len(given) > 0 && given[i] != "" {
			names[i] = given[i] + "=" + names[i]
		}
	}
	return names
}

// labels returns each component's name, or else its number.
func labels(info client.BarrierInfo) []string {
	all := make([]string, len(info.Components))
	copy(all, info.ComponentNames)
	for i := range all {
		all[i] = cmp.Or(all[i], strconv.Itoa(i))
	}
	return all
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
