// Package variable holds dfnode var, and the commands on locks.
package variable

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// Command returns dfnode var.
func Command(a *core.App) *cobra.Command {
	cmd := core.Group("var", "Read and write variables: named tensors with versions",
		varSetCommand(a), varCompareCommand(a), varSumCommand(a, "add", "Add to", client.AddTo), varSumCommand(a, "subtract", "Subtract from", client.SubtractFrom),
		varUpdateCommand(a), varDeleteCommand(a), varGetCommand(a), varSnapshotCommand(a), varWatchCommand(a), varListCommand(a))
	cmd.Long = `A variable is absent until its first write, which fixes its dtype. Each write gives it a version
above all earlier ones. Under "dfnode lock", writes are made under that lock.

A VALUE is JSON, such as 3, true or [[1,2],[3,4]]; a string needs no quotes. A new variable is of
bool, string, int64 or float64, as its value looks, unless --dtype says otherwise.`
	cmd.Example = `  dfnode var set checkpoint /ckpt/step-4000
  dfnode var add tokens 4096
  dfnode var snapshot checkpoint tokens`
	for _, child := range cmd.Commands() {
		child.ValidArgsFunction = cobra.NoFileCompletions
	}
	return cmd
}

func variableJSON(v client.VariableInfo) map[string]any {
	fields := map[string]any{}
	if v.Exists() {
		fields = core.ValueFields(v.Spec, v.Value)
	}
	fields["name"], fields["exists"], fields["version"] = v.Name, v.Exists(), v.Version
	if v.Step != "" {
		fields["step"] = v.Step
	}
	return fields
}

var variableHeader = []any{"NAME", "VERSION", "TYPE", "VALUE"}

func variableRow(a *core.App, v client.VariableInfo) (any, []any) {
	switch {
	case a.Out.JSON:
		return variableJSON(v), nil
	case !v.Exists():
		return nil, []any{core.Label(v.Name), 0, "-", "absent"}
	case v.Value.DType() == 0:
		return nil, []any{core.Label(v.Name), v.Version, v.Spec, "(" + core.Size(v.Bytes) + ")"}
	}
	return nil, []any{core.Label(v.Name), v.Version, v.Spec, core.ValueCell(v.Value)}
}

func varGetCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "get NAME", Short: "Print a variable's value",
		Example: "  dfnode var get checkpoint\n  dfnode var get checkpoint --wait --timeout 1m",
		Args:    core.Arguments(1, 1),
	}
	wait := cmd.Flags().Bool("wait", false, "wait until it exists, instead of failing with NOT_FOUND")
	return a.ClientCommand(cmd, func(ctx context.Context, s *core.Session, args []string) error {
		variable := s.Variable(args[0])
		limit, read := s.Call, variable.Read
		if *wait {
			limit, read = s.Wait, func(ctx context.Context) (client.VariableInfo, error) { return variable.Wait(ctx, 0) }
		}
		ctx, cancel := limit(ctx)
		defer cancel()
		stop := a.Console.Live(ctx, func(_ context.Context, show func(string) bool) { show("Waiting for variable " + core.Label(args[0])) })
		v, err := read(ctx)
		stop()
		switch {
		case fault.Timeout.Has(err):
			return fault.Timeout.Errorf("timed out waiting for variable %.300q", args[0])
		case err != nil:
			return err
		case !v.Exists():
			return fault.NotFound.Errorf("variable %q is absent", v.Name)
		case a.Out.JSON:
			a.Out.Object(variableJSON(v))
		default:
			a.PrintValue(v.Value)
		}
		return nil
	})
}

func varSnapshotCommand(a *core.App) *cobra.Command {
	return a.ClientCommand(&cobra.Command{
		Use: "snapshot NAME...", Short: "Print variables as they all were at one instant, absent or not",
		Example: "  dfnode var snapshot checkpoint loss --json",
		Args:    core.Arguments(1, -1),
	}, func(ctx context.Context, s *core.Session, names []string) error {
		ctx, cancel := s.Call(ctx)
		defer cancel()
		found, err := s.ReadVariables(ctx, names...)
		if err != nil {
			return err
		}
		table := a.Out.Table(variableHeader...)
		for _, v := range found {
			value, cells := variableRow(a, v)
			if err := table.Row(value, cells...); err != nil {
				return err
			}
		}
		return table.Flush()
	})
}

func varWatchCommand(a *core.App) *cobra.Command {
	return a.ClientCommand(&cobra.Command{
		Use: "watch NAME", Short: "Print a variable, and again whenever it has changed",
		Long:    "Print a variable, and again whenever it has changed. Changes in quick succession may come as one.",
		Example: "  dfnode var watch checkpoint --json",
		Args:    core.Arguments(1, 1),
	}, func(ctx context.Context, s *core.Session, args []string) error {
		return core.Each(ctx, s.WaitLimit, s.Variable(args[0]).Watch, func(v client.VariableInfo) error {
			switch {
			case a.Out.JSON:
				a.Out.Object(variableJSON(v))
			case v.Exists():
				fmt.Fprintf(a.Out, "version %d: %s\n", v.Version, core.ValueCell(v.Value))
			default:
				fmt.Fprintln(a.Out, "absent")
			}
			return a.Out.Flush()
		})
	})
}

func varListCommand(a *core.App) *cobra.Command {
	return a.ClientCommand(&cobra.Command{
		Use: "list [PREFIX]", Short: "List variables, with the values of up to 256 bytes",
		Example: "  dfnode var list\n  dfnode var list train/ --json",
		Args:    core.Arguments(0, 1),
	}, func(ctx context.Context, s *core.Session, args []string) error {
		return core.PrintListing(ctx, a, s, "variables", variableHeader, args, s.Variables, func(v client.VariableInfo) (any, []any) {
			return variableRow(a, v)
		})
	})
}
