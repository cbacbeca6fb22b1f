package cli

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/tensor"
)

func showCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show NAME",
		Short: "Show a barrier's sizes, and which keys lack which components",
		Long:  "Show a barrier's definition and sizes, with its oldest incomplete keys and set-aside tuples.",
		Example: `  dfnode barrier show pairs
  dfnode barrier show pairs --incomplete | less
  dfnode barrier show pairs --set-aside --limit 100 --json`,
		Args: arguments(1, 1),
	}
	incomplete := cmd.Flags().Bool("incomplete", false, "list only the incomplete keys, oldest first, fetching a page at a time")
	setAside := cmd.Flags().Bool("set-aside", false, "list only the set-aside tuples, likewise")
	limit := cmd.Flags().Uint("limit", 0, fmt.Sprintf("list at most this many (default: %d in a summary, else all)", previewRows))
	cmd.MarkFlagsMutuallyExclusive("incomplete", "set-aside")
	return onBarrier(a, cmd, func(ctx context.Context, s *session, b *client.Barrier, _ []string) error {
		most := *limit
		if !cmd.Flag("limit").Changed {
			most = previewRows
			if *incomplete || *setAside {
				most = ^uint(0)
			}
		}
		switch {
		case *incomplete:
			return printRows(ctx, s, a.out.table(incompleteHeader...), b.Incomplete, most, incompleteRow)
		case *setAside:
			return printRows(ctx, s, a.out.table(setAsideHeader...), b.SetAside, most, setAsideRow)
		}
		return showSummary(a, ctx, s, b, most)
	})
}

func listCommand(a *app) *cobra.Command {
	return a.clientCommand(&cobra.Command{
		Use:     "list [PREFIX]",
		Short:   "List the barriers",
		Example: "  dfnode barrier list\n  dfnode barrier list train/ --json",
		Args:    arguments(0, 1), ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, s *session, args []string) error {
		table := a.out.table("NAME", "STATE", "READY", "INCOMPLETE", "LEASED", "WAITING", "COMPONENTS")
		barriers := func(ctx context.Context) iter.Seq2[client.BarrierInfo, error] {
			return s.Barriers(ctx, strings.Join(args, ""))
		}
		err := printRows(ctx, s, table, barriers, ^uint(0), func(info client.BarrierInfo) (any, []any) {
			return newBarrierJSON(info), []any{
				label(info.Name), state(info), info.Ready, info.Incomplete, info.Leased, info.WaitingTakes, strings.Join(specNames(info.Components), " "),
			}
		})
		if err == nil && table.rows == 0 && !a.out.json {
			fmt.Fprintln(a.console, "No barriers.")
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
		[]any{k.Index, label(k.Key), lacks, age(k.Age)}
}

func setAsideRow(t client.Tuple) (any, []any) {
	return map[string]any{"index": t.Index, "key": t.Key, "deliveries": t.Deliveries}, []any{t.Index, label(t.Key), t.Deliveries}
}

func showSummary(a *app, ctx context.Context, s *session, b *client.Barrier, most uint) error {
	call, cancel := s.call(ctx)
	defer cancel()
	info, err := b.Info(call)
	if err != nil {
		return err
	}
	summary := newBarrierJSON(info)
	if !a.out.json {
		printInfo(a, info)
	}
	if info.Incomplete > 0 && most > 0 {
		if summary.IncompleteKeys, err = preview(ctx, s, a.out.table(incompleteHeader...), b.Incomplete, most, incompleteRow); err != nil {
			return err
		}
		printRest(a, info.Incomplete, most, "--incomplete")
	}
	if info.SetAside > 0 && most > 0 {
		if summary.SetAsideTuples, err = preview(ctx, s, a.out.table(setAsideHeader...), b.SetAside, most, setAsideRow); err != nil {
			return err
		}
		printRest(a, info.SetAside, most, "--set-aside")
	}
	if a.out.json {
		a.out.object(summary)
	}
	return nil
}

func printInfo(a *app, info client.BarrierInfo) {
	table := a.out.table()
	table.cells("name", label(info.Name))
	table.cells("components", strings.Join(specNames(info.Components), " "))
	table.cells("state", state(info))
	table.cells("ready", info.Ready)
	table.cells("incomplete", info.Incomplete)
	table.cells("waiting takes", info.WaitingTakes)
	for _, field := range []struct {
		shown bool
		name  string
		value any
	}{
		{info.Incomplete > 0, "oldest incomplete", age(info.OldestIncompleteAge)},
		{info.Capacity > 0, "waiting inserts", info.WaitingInserts},
		{info.Leased > 0, "leased", info.Leased},
		{info.Acknowledged > 0, "acknowledged", info.Acknowledged},
		{info.MaxDeliveries > 0, "set aside", info.SetAside},
		{info.IncompleteTTL > 0, "expired", info.Expired},
		{true, "size", size(info.Bytes)},
		{info.Capacity > 0, "capacity", info.Capacity},
		{info.MaxIncomplete > 0, "max incomplete", info.MaxIncomplete},
		{info.IncompleteTTL > 0, "incomplete ttl", info.IncompleteTTL},
		{info.MaxDeliveries > 0, "max deliveries", info.MaxDeliveries},
		{info.DuplicateWindow > 0, "duplicate window", info.DuplicateWindow},
	} {
		if field.shown {
			table.cells(field.name, field.value)
		}
	}
	_ = table.flush() // the failure sticks, and App.Run reports it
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
