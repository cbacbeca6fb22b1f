package graph

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
)

// FunctionCommand returns dfnode function.
func FunctionCommand(a *core.App) *cobra.Command {
	cmd := core.Group("function", "Keep graph definitions under names, for steps to run",
		functionAddCommand(a), functionShowCommand(a), functionListCommand(a), functionRemoveCommand(a))
	cmd.Long = "A function is a graph's definition under a name. It is checked and laid out once, for all the steps that run it."
	cmd.Example = "  dfnode function add train graph.json\n  dfnode step start train/1 train"
	return cmd
}

func functionAddCommand(a *core.App) *cobra.Command {
	return a.ClientCommand(&cobra.Command{
		Use: "add NAME [FILE]", Short: "Check the nodes in a file, and keep them under a name",
		Long:    "Check the nodes in a file, and keep them under a name. A taken name, a cycle or an unknown input is an error.\n\n" + definitionHelp,
		Example: "  dfnode function add train graph.json",
		Args:    core.Arguments(1, 2),
	}, func(ctx context.Context, s *core.Session, args []string) error {
		nodes, err := readDefinition(a, args[1:])
		if err != nil {
			return err
		}
		return core.StepIn(ctx, a, s, func(ctx context.Context) error { return s.AddFunction(ctx, args[0], nodes) },
			map[string]any{"name": args[0], "nodes": len(nodes)}, "Function "+core.Label(args[0])+" has "+core.Count(len(nodes), "node")+".")
	})
}

func functionShowCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "show NAME", Aliases: []string{"find"}, Short: "Show a function's nodes",
		Long:    "Show a function's nodes. With --json, the output is a file that function add and graph create read.",
		Example: "  dfnode function show train\n  dfnode function show train --dot | dot -Tsvg >train.svg",
		Args:    core.Arguments(1, 1), ValidArgsFunction: cobra.NoFileCompletions,
	}
	dot := cmd.Flags().Bool("dot", false, "print the function for Graphviz")
	return a.ClientCommand(cmd, func(ctx context.Context, s *core.Session, args []string) error {
		ctx, cancel := s.Call(ctx)
		defer cancel()
		nodes, err := s.FindFunction(ctx, args[0])
		switch {
		case err != nil:
			return err
		case *dot:
			statuses := make([]client.GraphNodeStatus, len(nodes))
			for i, node := range nodes {
				statuses[i].GraphNode = node
			}
			printDOT(a, args[0], statuses)
			return nil
		case a.Out.JSON:
			a.Out.Object(definitionJSON{append([]client.GraphNode{}, nodes...)})
			return nil
		}
		table := a.Out.Table("NODE", "KIND", "DEVICE", "SOURCE", "WAITS FOR")
		for _, n := range nodes {
			edges := core.Labels(n.Inputs)
			if len(n.After) > 0 {
				edges = strings.TrimSpace(edges + " (after " + core.Labels(n.After) + ")")
			}
			if err := table.Row(nil, core.Label(n.Name), n.Kind, labelOrDash(n.Device), labelOrDash(n.Source), edges); err != nil {
				return err
			}
		}
		return table.Flush()
	})
}

func functionListCommand(a *core.App) *cobra.Command {
	return a.ClientCommand(&cobra.Command{
		Use: "list [PREFIX]", Short: "List the functions",
		Example: "  dfnode function list",
		Args:    core.Arguments(0, 1), ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, s *core.Session, args []string) error {
		table := a.Out.Table("NAME", "NODES", "SIZE")
		functions := func(ctx context.Context) iter.Seq2[client.FunctionInfo, error] {
			return s.Functions(ctx, strings.Join(args, ""))
		}
		err := core.PrintRows(ctx, s, table, functions, ^uint(0), func(f client.FunctionInfo) (any, []any) {
			return map[string]any{"name": f.Name, "nodes": f.Nodes, "bytes": f.Bytes}, []any{core.Label(f.Name), f.Nodes, core.Size(f.Bytes)}
		})
		if err == nil && table.Rows == 0 && !a.Out.JSON {
			fmt.Fprintln(a.Console, "No functions.")
		}
		return err
	})
}

func functionRemoveCommand(a *core.App) *cobra.Command {
	return a.ClientCommand(&cobra.Command{
		Use: "remove NAME", Short: "Free a function's name; the steps that run it go on",
		Example: "  dfnode function remove train",
		Args:    core.Arguments(1, 1), ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, s *core.Session, args []string) error {
		return core.StepIn(ctx, a, s, func(ctx context.Context) error { return s.RemoveFunction(ctx, args[0]) },
			map[string]any{"name": args[0]}, "Removed "+core.Label(args[0])+".")
	})
}
