package core

import (
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// Group returns a command that only holds others. Left to cobra, it would succeed on an unknown one.
func Group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, SuggestionsMinimumDistance: 2,
		Args: unknownCommand, RunE: showHelp,
	}
	cmd.AddCommand(commands...)
	return cmd
}

func showHelp(cmd *cobra.Command, _ []string) error { return cmd.Help() }

// unknownCommand refuses the arguments that are left once cobra has found no further command.
func unknownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	hint := ""
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		hint = "; did you mean " + strings.Join(near, " or ") + "?"
	}
	return fault.Invalid.Errorf("unknown command %.80q%s", args[0], hint)
}

// Arguments accepts from least to most arguments, or any more if most is negative.
func Arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fault.Invalid.Errorf("an argument is missing; usage: %s", cmd.UseLine())
		case most >= 0 && len(args) > most:
			return fault.Invalid.Errorf("unexpected argument %.80q; usage: %s", args[most], cmd.UseLine())
		}
		return nil
	}
}

// Version is what the go command stamped: a tag, or a time and commit.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
