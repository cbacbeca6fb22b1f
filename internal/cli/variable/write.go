package variable

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/tensor"
)

// updater sends one update, under the lock and in the step that the flags name.
type updater struct {
	*core.Session
	client.VariableUpdate
}

// updateCommand makes a client command that writes variables.
func updateCommand(a *core.App, cmd *cobra.Command, run func(ctx context.Context, u *updater, args []string) error) *cobra.Command {
	u := &updater{}
	cmd.Flags().Uint64Var(&u.LockToken, "lock-token", 0, "write under the lock with this `token`, and fail if it has ended")
	core.ShareEnv(cmd.Flags(), "lock-token")
	if cmd.Name() != "delete" {
		cmd.Flags().StringVar(&u.Step, "step", "", "a variable that this creates is deleted when the step of this `name` ends")
	}
	return a.ClientCommand(cmd, func(ctx context.Context, s *core.Session, args []string) error {
		u.Session = s
		return run(ctx, u, args)
	})
}

func (u *updater) send(ctx context.Context, writes ...client.Write) (client.VariableUpdateResult, error) {
	ctx, cancel := u.Call(ctx)
	defer cancel()
	u.Writes = writes
	return u.UpdateVariables(ctx, u.VariableUpdate)
}

// dtypeOf returns the dtype that is named, or else the variable's, which is zero while it is absent.
func (u *updater) dtypeOf(ctx context.Context, name, named string) (tensor.DType, error) {
	if named != "" {
		return core.ParseDType(named)
	}
	ctx, cancel := u.Call(ctx)
	defer cancel()
	v, err := u.Variable(name).Read(ctx)
	return v.Spec.DType, err
}

// valueCommand makes a command that writes to the variable NAME. It parses the texts as its values.
func valueCommand(a *core.App,
	cmd *cobra.Command, texts func(args []string) ([]core.ValueText, error),
	run func(ctx context.Context, u *updater, name string, values []tensor.Tensor) error,
) *cobra.Command {
	named := cmd.Flags().String("dtype", "", "the `dtype` of a new variable, such as float32 (default: as its value looks)")
	version := cmd.Flags().Uint64("if-version", 0, "fail unless the variable has this `version`, which is 0 while it is absent")
	return updateCommand(a, cmd, func(ctx context.Context, u *updater, args []string) error {
		given, err := texts(args[1:])
		if err != nil {
			return err
		}
		dtype, err := u.dtypeOf(ctx, args[0], *named)
		if err != nil {
			return err
		}
		values := make([]tensor.Tensor, len(given))
		for i, text := range given {
			if values[i], err = text.Parse(dtype); err != nil {
				return fmt.Errorf("variable %.300q: %w", args[0], err)
			}
		}
		if cmd.Flag("if-version").Changed {
			u.If = append(u.If, client.IfVersion(args[0], *version))
		}
		return run(ctx, u, args[0], values)
	})
}

func argumentValues(args []string) (texts []core.ValueText, _ error) {
	for _, arg := range args {
		texts = append(texts, core.ArgumentValue(arg))
	}
	return texts, nil
}

func varSetCommand(a *core.App) *cobra.Command {
	return valueCommand(a, &cobra.Command{
		Use: "set NAME [VALUE]", Short: "Give a variable a value; without one, the JSON on standard input",
		Example: `  dfnode var set checkpoint /ckpt/step-4000
  dfnode var set weights '[0.5, 0.25]' --dtype float32
  dfnode var set owner me --if-version 0`,
		Args: core.Arguments(1, 2),
	}, func(args []string) ([]core.ValueText, error) {
		if len(args) > 0 {
			return argumentValues(args)
		}
		text, err := a.ReadText(nil)
		return []core.ValueText{{Text: text}}, err
	}, func(ctx context.Context, u *updater, name string, values []tensor.Tensor) error {
		return assign(ctx, a, u, name, values[0])
	})
}

func varCompareCommand(a *core.App) *cobra.Command {
	return valueCommand(a, &cobra.Command{
		Use: "compare-and-set NAME EXPECTED VALUE", Aliases: []string{"cas"},
		Short:   "Set a variable only if it holds the expected value",
		Example: "  dfnode var compare-and-set phase training evaluating",
		Args:    core.Arguments(3, 3),
	}, argumentValues, func(ctx context.Context, u *updater, name string, values []tensor.Tensor) error {
		u.If = append(u.If, client.IfValue(name, values[0]))
		return assign(ctx, a, u, name, values[1])
	})
}

func assign(ctx context.Context, a *core.App, u *updater, name string, value tensor.Tensor) error {
	result, err := u.send(ctx, client.AssignTo(name, value))
	if err == nil {
		a.Out.Result(map[string]any{"name": name, "version": result.Version}, "Set %s, as %v, at version %d.", core.Label(name), value.Spec(), result.Version)
	}
	return err
}

func varSumCommand(a *core.App, verb, phrase string, write func(string, tensor.Tensor) client.Write) *cobra.Command {
	return valueCommand(a, &cobra.Command{
		Use: verb + " NAME [VALUE]", Short: phrase + " a variable, by default 1, and print the result",
		Long: phrase + ` a variable, by default 1, and print the result. An absent variable counts as zeros.
This fails, and changes nothing, if an integer would leave the range of its dtype.`,
		Example: strings.ReplaceAll("  dfnode var VERB shards\n  dfnode var VERB counts '[1, 0, 2]'", "VERB", verb),
		Args:    core.Arguments(1, 2),
	}, func(args []string) ([]core.ValueText, error) {
		return argumentValues(append(args, "1")[:1])
	}, func(ctx context.Context, u *updater, name string, values []tensor.Tensor) error {
		result, err := u.send(ctx, write(name, values[0]))
		for _, sum := range result.Sums {
			a.ValueResult(sum, map[string]any{"name": name, "version": result.Version})
		}
		return err
	})
}

func varDeleteCommand(a *core.App) *cobra.Command {
	return updateCommand(a, &cobra.Command{
		Use: "delete NAME...", Short: "Make variables absent, if they are not already",
		Example: "  dfnode var delete checkpoint tokens",
		Args:    core.Arguments(1, -1),
	}, func(ctx context.Context, u *updater, names []string) error {
		writes := make([]client.Write, len(names))
		for i, name := range names {
			writes[i] = client.DeleteVariable(name)
		}
		result, err := u.send(ctx, writes...)
		if err == nil {
			a.Out.Result(map[string]any{"version": result.Version}, "Deleted %s.", core.Count(len(names), "variable"))
		}
		return err
	})
}
