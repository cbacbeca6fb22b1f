package graph

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

func graphShowCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "show NAME [NODE]", Short: "Show a graph's progress, or one node with its values",
		Long: `Show a graph's progress and who holds which node, or one node with its values.
With --json, the summary names the nodes that are ready, started, completed, dead and failed.`,
		Example: "  dfnode graph show build\n  dfnode graph show build --nodes\n  dfnode graph show build --dot | dot -Tsvg >build.svg",
		Args:    core.Arguments(1, 2),
	}
	all := cmd.Flags().Bool("nodes", false, "list every node, fetching a page at a time")
	dot := cmd.Flags().Bool("dot", false, "print the graph for Graphviz, coloured by state")
	cmd.MarkFlagsMutuallyExclusive("nodes", "dot")
	return onGraph(a, cmd, func(ctx context.Context, s *core.Session, g *client.Graph, rest []string) error {
		switch {
		case len(rest) > 0 && (*all || *dot):
			return fault.Invalid.Errorf("--nodes and --dot show the whole graph, so they take no NODE")
		case len(rest) > 0:
			return showGraphNode(ctx, a, s, g, rest[0])
		case *all:
			return core.PrintRows(ctx, s, a.Out.Table(graphNodeHeader...), nodesIn(g, ""), ^uint(0), graphNodeRow)
		case *dot:
			var nodes []client.GraphNodeStatus
			err := core.Each(ctx, s.CallLimit, nodesIn(g, ""), func(node client.GraphNodeStatus) error {
				nodes = append(nodes, node)
				return nil
			})
			if err == nil {
				printDOT(a, g.Name(), nodes)
			}
			return err
		}
		return showGraph(ctx, a, s, g)
	})
}

func nodesIn(g *client.Graph, state client.GraphNodeState) func(context.Context) iter.Seq2[client.GraphNodeStatus, error] {
	return func(ctx context.Context) iter.Seq2[client.GraphNodeStatus, error] {
		return g.Nodes(ctx, client.NodesOptions{State: state})
	}
}

var graphNodeHeader = []any{"NODE", "KIND", "STATE", "WORKER", "DEVICE", "ATTEMPT", "EXPIRES IN"}

type graphNodeJSON struct {
	client.GraphNode
	State  client.GraphNodeState `json:"state"`
	Branch *int                  `json:"branch,omitempty"`
	Claim  map[string]any        `json:"claim,omitempty"`
	Values []map[string]any      `json:"values,omitempty"`
}

func graphNodeRow(n client.GraphNodeStatus) (any, []any) {
	value := graphNodeJSON{GraphNode: n.GraphNode, State: n.State, Branch: n.Branch, Values: typedValues(n.Values)}
	cells := []any{core.Label(n.Name), n.Kind, nodeState(n), "-", labelOrDash(n.Device), "-", "-"}
	if c := n.Claim; c != nil {
		value.Claim = map[string]any{
			"worker": c.Worker, "task": c.Task, "device": c.Device, "attempt": c.Attempt,
			"age_seconds": c.Age.Seconds(), "expires_in_seconds": c.ExpiresIn.Seconds(),
		}
		cells = append(cells[:3], labelOrDash(c.Worker), labelOrDash(c.Device), c.Attempt, core.Age(c.ExpiresIn))
	}
	return value, cells
}

func nodeState(n client.GraphNodeStatus) string {
	if n.Branch != nil {
		return fmt.Sprint("took branch ", *n.Branch)
	}
	return strings.ReplaceAll(string(n.State), "_", " ")
}

func labelOrDash(text string) string {
	if text == "" {
		return "-"
	}
	return core.Label(text)
}

func showGraphNode(ctx context.Context, a *core.App, s *core.Session, g *client.Graph, name string) error {
	ctx, cancel := s.Call(ctx)
	defer cancel()
	node, err := g.Node(ctx, name)
	if err != nil {
		return err
	}
	value, cells := graphNodeRow(node)
	if a.Out.JSON {
		a.Out.Object(value)
		return nil
	}
	table := a.Out.Table()
	for i, cell := range cells {
		if cell != "-" {
			table.Cells(strings.ToLower(fmt.Sprint(graphNodeHeader[i])), cell)
		}
	}
	textCells(table, "inputs", core.Labels(node.Inputs), "after", core.Labels(node.After), "op", node.Op, "source", node.Source)
	valueCells(table, "value", node.Values)
	return table.Flush()
}

func graphProgress(g client.GraphInfo) string {
	return fmt.Sprintf("%d completed, %d dead, %d failed, %d started, %d ready, %d not ready", g.Completed, g.Dead, g.Failed, g.Started, g.Ready, g.NotReady)
}

func graphJSON(g client.GraphInfo) map[string]any {
	o := g.Options
	fields := map[string]any{
		"name": g.Name, "function": g.Function, "state": g.State, "nodes": g.Nodes, "waiting": g.WaitingClaims,
		"counts": map[client.GraphNodeState]int{
			client.GraphNodeNotReady: g.NotReady, client.GraphNodeReady: g.Ready, client.GraphNodeStarted: g.Started,
			client.GraphNodeCompleted: g.Completed, client.GraphNodeDead: g.Dead, client.GraphNodeFailed: g.Failed,
		},
		"age_seconds": g.Age.Seconds(), "events": g.Events, "bytes": g.Bytes,
		"max_attempts": o.MaxAttempts, "job": o.Job, "owner": ownerName(o), "ttl_seconds": o.TTL.Seconds(), "soft_placement": o.SoftPlacement,
		"input_policy": o.InputPolicy, "log_placement": o.LogPlacement, "record_metadata": o.RecordMetadata,
	}
	if f := g.Failure; f != nil {
		fields["failure"] = map[string]string{"node": f.Node, "source": f.Source, "worker": f.Worker, "message": f.Message}
	}
	return fields
}

func ownerName(o client.GraphOptions) string {
	if o.Owner == nil {
		return ""
	}
	return o.Owner.Name()
}

func showGraph(ctx context.Context, a *core.App, s *core.Session, g *client.Graph) error {
	call, cancel := s.Call(ctx)
	defer cancel()
	info, err := g.Info(call)
	if err != nil {
		return err
	}
	if !a.Out.JSON {
		if printGraphInfo(a, info); info.Started == 0 {
			return nil
		}
		_, err := core.Preview(ctx, s, a.Out.Table(graphNodeHeader...), nodesIn(g, client.GraphNodeStarted), core.PreviewRows, graphNodeRow)
		core.PrintRest(a, info.Started, core.PreviewRows, "--nodes")
		return err
	}
	names := map[client.GraphNodeState][]string{}
	err = core.Each(ctx, s.CallLimit, nodesIn(g, ""), func(node client.GraphNodeStatus) error {
		names[node.State] = append(names[node.State], node.Name)
		return nil
	})
	if err != nil {
		return err
	}
	summary := graphJSON(info)
	for _, state := range []client.GraphNodeState{client.GraphNodeReady, client.GraphNodeStarted, client.GraphNodeCompleted, client.GraphNodeDead, client.GraphNodeFailed} {
		summary[string(state)] = append([]string{}, names[state]...)
	}
	a.Out.Object(summary)
	return nil
}

func printGraphInfo(a *core.App, g client.GraphInfo) {
	table, o := a.Out.Table(), g.Options
	table.Cells("name", core.Label(g.Name))
	textCells(table, "function", g.Function, "job", o.Job, "owner", ownerName(o))
	table.Cells("state", g.State)
	if f := g.Failure; f != nil {
		textCells(table, "failed node", f.Node, "defined at", f.Source, "on worker", f.Worker, "failure", f.Message)
	}
	table.Cells("nodes", fmt.Sprintf("%d: %s", g.Nodes, graphProgress(g)))
	table.Cells("waiting claims", g.WaitingClaims)
	table.Cells("age", core.Age(g.Age))
	if o.TTL > 0 {
		table.Cells("ttl", o.TTL)
	}
	table.Cells("max attempts", o.MaxAttempts)
	if o.Job != "" {
		table.Cells("soft placement", o.SoftPlacement)
		table.Cells("input policy", strings.ReplaceAll(string(o.InputPolicy), "_", "-"))
	}
	if g.Events > 0 {
		table.Cells("events", g.Events)
	}
	table.Cells("size", core.Size(g.Bytes))
	_ = table.Flush() // the failure sticks, and App.Run reports it
}

func graphListCommand(a *core.App) *cobra.Command {
	return a.ClientCommand(&cobra.Command{
		Use: "list [PREFIX]", Short: "List the graphs and steps",
		Example: "  dfnode graph list\n  dfnode graph list train/ --json",
		Args:    core.Arguments(0, 1), ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, s *core.Session, args []string) error {
		table := a.Out.Table("NAME", "FUNCTION", "STATE", "NODES", "READY", "STARTED", "COMPLETED", "DEAD")
		graphs := func(ctx context.Context) iter.Seq2[client.GraphInfo, error] {
			return s.Graphs(ctx, strings.Join(args, ""))
		}
		err := core.PrintRows(ctx, s, table, graphs, ^uint(0), func(g client.GraphInfo) (any, []any) {
			return graphJSON(g), []any{core.Label(g.Name), labelOrDash(g.Function), g.State, g.Nodes, g.Ready, g.Started, g.Completed, g.Dead}
		})
		if err == nil && table.Rows == 0 && !a.Out.JSON {
			fmt.Fprintln(a.Console, "No graphs.")
		}
		return err
	})
}

func graphEventsCommand(a *core.App) *cobra.Command {
	return onGraph(a, &cobra.Command{
		Use: "events NAME", Short: "List the placements, warnings and attempts that a graph has recorded",
		Long:    "List what a graph has recorded under --log-placement, --input-policy warn and --record-metadata, oldest first.",
		Example: "  dfnode graph events eval",
		Args:    core.Arguments(1, 1),
	}, func(ctx context.Context, s *core.Session, g *client.Graph, _ []string) error {
		table := a.Out.Table("CLAIMED AT", "FOR", "EVENT", "NODE", "ATTEMPT", "WORKER", "MESSAGE")
		err := core.PrintRows(ctx, s, table, g.Events, ^uint(0), func(e client.GraphEvent) (any, []any) {
			value := map[string]any{
				"kind": e.Kind, "node": e.Node, "attempt": e.Attempt, "worker": e.Worker, "device": e.Device,
				"start_seconds": e.Start.Seconds(), "duration_seconds": e.Duration.Seconds(), "message": e.Message,
			}
			return value, []any{
				e.Start.Round(time.Millisecond), e.Duration.Round(time.Millisecond), e.Kind, core.Label(e.Node), e.Attempt,
				labelOrDash(e.Worker), cmp.Or(core.Printable(e.Message), "-"),
			}
		})
		if err == nil && table.Rows == 0 && !a.Out.JSON {
			fmt.Fprintln(a.Console, "No events.")
		}
		return err
	})
}

func graphTraceCommand(a *core.App) *cobra.Command {
	return onGraph(a, &cobra.Command{
		Use: "trace NAME", Short: "Print who ran each node when, as Chrome trace JSON for Perfetto",
		Long:    "Print the graph, and who ran each node when, as Chrome trace JSON for Perfetto. It needs --record-metadata.",
		Example: "  dfnode graph trace eval >eval.trace.json",
		Args:    core.Arguments(1, 1),
	}, func(ctx context.Context, s *core.Session, g *client.Graph, _ []string) error {
		ctx, cancel := s.Call(ctx)
		defer cancel()
		if !a.Out.Terminal {
			return g.WriteTrace(ctx, a.Out)
		}
		var trace strings.Builder
		err := g.WriteTrace(ctx, &trace)
		if err == nil {
			fmt.Fprintln(a.Out, core.Printable(strings.TrimSpace(trace.String())))
		}
		return err
	})
}
