package cli

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
)

func functionCommand(a *app) *cobra.Command {
	cmd := group("function", "Keep graph definitions under names, for steps to run",
		functionAddCommand(a), functionShowCommand(a), functionListCommand(a), functionRemoveCommand(a))
	cmd.Long = "A function is a graph's definition under a name. It is checked and laid out once, for all the steps that run it."
	cmd.Example = "  dfnode function add train graph.json\n  dfnode step start train/1 train"
	return cmd
}

func functionAddCommand(a *app) *cobra.Command {
	return a.clientCommand(&cobra.Command{
		Use: "add NAME [FILE]", Short: "Check the nodes in a file, and keep them under a name",
		Long:    "Check the nodes in a file, and keep them under a name. A taken name, a cycle or an unknown input is an error.\n\n" + definitionHelp,
		Example: "  dfnode function add train graph.json",
		Args:    arguments(1, 2),
	}, func(ctx context.Context, s *session, args []string) error {
		nodes, err := readDefinition(a, args[1:])
		if err != nil {
			return err
		}
		return stepIn(a, ctx, s, func(ctx context.Context) error { return s.AddFunction(ctx, args[0], nodes) },
			map[string]any{"name": args[0], "nodes": len(nodes)}, "Function "+label(args[0])+" has "+count(len(nodes), "node")+".")
	})
}

func functionShowCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "show NAME", Aliases: []string{"find"}, Short: "Show a function's nodes",
		Long:    "Show a function's nodes. With --json, the output is a file that function add and graph create read.",
		Example: "  dfnode function show train\n  dfnode function show train --dot | dot -Tsvg >train.svg",
		Args:    arguments(1, 1), ValidArgsFunction: cobra.NoFileCompletions,
	}
	dot := cmd.Flags().Bool("dot", false, "print the function for Graphviz")
	return a.clientCommand(cmd, func(ctx context.Context, s *session, args []string) error {
		ctx, cancel := s.call(ctx)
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
		case a.out.json:
			a.out.object(definitionJSON{append([]client.GraphNode{}, nodes...)})
			return nil
		}
		table := a.out.table("NODE", "KIND", "DEVICE", "SOURCE", "WAITS FOR")
		for _, n := range nodes {
			edges := labels(n.Inputs)
			if len(n.After) > 0 {
				edges = strings.TrimSpace(edges + " (after " + labels(n.After) + ")")
			}
			if err := table.row(nil, label(n.Name), n.Kind, labelOrDash(n.Device), labelOrDash(n.Source), edges); err != nil {
				return err
			}
		}
		return table.flush()
	})
}

func functionListCommand(a *app) *cobra.Command {
	return a.clientCommand(&cobra.Command{
		Use: "list [PREFIX]", Short: "List the functions",
		Example: "  dfnode function list",
		Args:    arguments(0, 1), ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, s *session, args []string) error {
		table := a.out.table("NAME", "NODES", "SIZE")
		functions := func(ctx context.Context) iter.Seq2[client.FunctionInfo, error] {
			return s.Functions(ctx, strings.Join(args, ""))
		}
		err := printRows(ctx, s, table, functions, ^uint(0), func(f client.FunctionInfo) (any, []any) {
			return map[string]any{"name": f.Name, "nodes": f.Nodes, "bytes": f.Bytes}, []any{label(f.Name), f.Nodes, size(f.Bytes)}
		})
		if err == nil && table.rows == 0 && !a.out.json {
			fmt.Fprintln(a.console, "No functions.")
		}
		return err
	})
}

func functionRemoveCommand(a *app) *cobra.Command {
	return a.clientCommand(&cobra.Command{
		Use: "remove NAME", Short: "Free a function's name; the steps that run it go on",
		Example: "  dfnode function remove train",
		Args:    arguments(1, 1), ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, s *session, args []string) error {
		return stepIn(a, ctx, s, func(ctx context.Context) error { return s.RemoveFunction(ctx, args[0]) },
			map[string]any{"name": args[0]}, "Removed "+label(args[0])+".")
	})
}
