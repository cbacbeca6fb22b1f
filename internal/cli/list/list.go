// Package list holds dfnode list.
package list

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/text/tensorjson"
	"github.com/dfnode/dfnode/tensor"
)

// Command returns dfnode list.
func Command(a *core.App) *cobra.Command {
	cmd := core.Group("list", "Push and pop tensors on bounded stacks",
		listReserveCommand(a), listPushCommand(a), listPopCommand(a), listReadCommand(a), listShowCommand(a), listListCommand(a), listDeleteCommand(a))
	cmd.Long = "A list is a stack of tensors of one dtype and shape. It starts empty, and has a fixed capacity."
	cmd.Example = `  dfnode list reserve shards --element string --capacity 1000
  dfnode list push shards part-0 part-1
  dfnode list pop shards --wait`
	for _, child := range cmd.Commands() {
		child.ValidArgsFunction = cobra.NoFileCompletions
	}
	return cmd
}

// onList makes a command of one call that does not wait, whose argument names a list.
func onList(a *core.App, cmd *cobra.Command, run func(ctx context.Context, l *client.List) error) *cobra.Command {
	cmd.Args = core.Arguments(1, 1)
	return a.ClientCommand(cmd, func(ctx context.Context, s *core.Session, args []string) error {
		ctx, cancel := s.Call(ctx)
		defer cancel()
		return run(ctx, s.List(args[0]))
	})
}

func listReserveCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "reserve NAME --element DTYPE[:SHAPE] --capacity N", Short: "Make an empty list",
		Long:    "Make an empty list. This also succeeds if it exists with the same element and capacity.",
		Example: "  dfnode list reserve losses --element float32:2 --capacity 100000",
		Args:    core.Arguments(1, 1),
	}
	var spec client.ListSpec
	element := cmd.Flags().String("element", "", "`DTYPE[:SHAPE]` of each element")
	cmd.Flags().IntVar(&spec.Capacity, "capacity", 0, "the most elements that it may hold, which costs nothing until used")
	cmd.Flags().StringVar(&spec.Step, "step", "", "delete the list when the step of this `name` ends")
	_, _ = cmd.MarkFlagRequired("element"), cmd.MarkFlagRequired("capacity")
	return a.ClientCommand(cmd, func(ctx context.Context, s *core.Session, args []string) (err error) {
		if spec.Element, err = tensor.ParseSpec(*element); err != nil {
			return fault.Invalid.Errorf("--element: %v", err)
		}
		ctx, cancel := s.Call(ctx)
		defer cancel()
		if _, err = s.ReserveList(ctx, args[0], spec); err == nil {
			a.Out.Result(core.NameJSON{Name: args[0]}, "List %s holds up to %s of %v.", core.Label(args[0]), core.Count(spec.Capacity, "element"), spec.Element)
		}
		return err
	})
}

func listPushCommand(a *core.App) *cobra.Command {
	return a.ClientCommand(&cobra.Command{
		Use: "push NAME [VALUE...]", Short: "Put values at the end, all or none",
		Long: `Put values at the end, all or none. A VALUE is JSON, but a string needs no quotes.
Without one, each line of standard input is a value in JSON.`,
		Example: "  dfnode list push shards part-0 part-1\n  echo '[0.5, 0.25]' | dfnode list push losses",
		Args:    core.Arguments(1, -1),
	}, func(ctx context.Context, s *core.Session, args []string) error {
		l := s.List(args[0])
		call, cancel := s.Call(ctx)
		defer cancel()
		info, err := l.Info(call)
		if err != nil {
			return err
		}
		values, err := elementsFrom(a, args[1:], info.Element)
		if err != nil {
			return err
		}
		call, cancel = s.Call(ctx)
		defer cancel()
		length, err := l.Push(call, values...)
		if err == nil {
			a.Out.Result(map[string]int{"pushed": len(values), "length": length}, "Pushed %s, for a length of %d.", core.Count(len(values), "value"), length)
		}
		return err
	})
}

// elementsFrom parses the arguments, or else the lines of standard input.
func elementsFrom(a *core.App, args []string, spec tensor.Spec) (values []tensor.Tensor, err error) {
	parser := tensorjson.NewParser(spec, wire.MaxValueBytes)
	for i, arg := range args {
		value, err := core.ArgumentValue(arg).ParseWith(parser, spec)
		if err != nil {
			return nil, fmt.Errorf("value %d: %w", i, err)
		}
		values = append(values, value)
	}
	if len(args) > 0 {
		return values, nil
	}
	lines, bytes := core.NewLineReader(a.Stdin, core.MaxLineBytes), 0
	for {
		var value tensor.Tensor
		line, err := lines.Next()
		if errors.Is(err, io.EOF) {
			return values, nil
		} else if err == nil {
			value, err = core.ValueText{Text: line}.ParseWith(parser, spec)
		}
		if bytes += len(value.Bytes()); err == nil && (len(values) == wire.MaxKeys || bytes > wire.MaxRequestBytes) {
			err = fault.Limit.Errorf("a push is limited to %s and %s; send less at a time", core.Count(wire.MaxKeys, "value"), core.Size(wire.MaxRequestBytes))
		}
		if err != nil {
			return nil, core.WithFields(fmt.Errorf("line %d: %w", lines.Number, err), map[string]any{"line": lines.Number})
		}
		values = append(values, value)
	}
}

func listPopCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "pop NAME", Short: "Remove and print the last element",
		Long:    "Remove and print the last element. A pop that times out or is interrupted has consumed nothing.",
		Example: "  dfnode list pop shards\n  dfnode list pop shards --wait --timeout 1m",
		Args:    core.Arguments(1, 1),
	}
	wait := cmd.Flags().Bool("wait", false, "wait in line for an element, instead of failing on an empty list")
	return a.ClientCommand(cmd, func(ctx context.Context, s *core.Session, args []string) error {
		limit, pop := s.Call, s.List(args[0]).Pop
		if *wait {
			limit, pop = s.Wait, s.List(args[0]).PopWaiting
		}
		return a.Out.Consume(ctx, func(ctx context.Context) error {
			ctx, cancel := limit(ctx)
			defer cancel()
			stop := a.Console.Live(ctx, func(_ context.Context, show func(string) bool) {
				show("Waiting for an element of " + core.Label(args[0]))
			})
			value, err := pop(ctx)
			if stop(); err != nil {
				return err
			}
			a.ValueResult(value, nil)
			return a.Out.PrintOrUndo(ctx, s, func(ctx context.Context) error {
				if _, err := s.List(args[0]).Push(ctx, value); err != nil {
					return fmt.Errorf("%w; the element went to %s", err, a.Console.Rescue(append(tensorjson.Append(nil, value), '\n')))
				}
				return nil
			})
		})
	})
}

func listReadCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "read NAME", Short: "Print the elements, oldest first, as one tensor",
		Example: "  dfnode list read losses\n  dfnode list read losses --start 1000 --count 1000",
	}
	start := cmd.Flags().Int("start", 0, "the position of the first element, from 0")
	most := cmd.Flags().Int("count", 0, "print at most this many (default: all)")
	return onList(a, cmd, func(ctx context.Context, l *client.List) error {
		stacked, err := l.ReadPart(ctx, *start, *most)
		if err == nil {
			a.ValueResult(stacked, nil)
		}
		return err
	})
}

var listHeader = []any{"NAME", "LENGTH", "CAPACITY", "WAITING", "SIZE", "ELEMENT"}

func listRow(l client.ListInfo) (any, []any) {
	fields := core.ValueFields(l.Element, tensor.Tensor{})
	fields["name"], fields["length"], fields["capacity"], fields["waiting"], fields["bytes"] = l.Name, l.Length, l.Capacity, l.WaitingPops, l.Bytes
	if l.Step != "" {
		fields["step"] = l.Step
	}
	return fields, []any{core.Label(l.Name), l.Length, l.Capacity, l.WaitingPops, core.Size(l.Bytes), l.Element}
}

func listShowCommand(a *core.App) *cobra.Command {
	return onList(a, &cobra.Command{
		Use: "show NAME", Short: "Show a list's length, capacity and element shape", Example: "  dfnode list show shards",
	}, func(ctx context.Context, l *client.List) error {
		info, err := l.Info(ctx)
		if err != nil {
			return err
		}
		table := a.Out.Table(listHeader...)
		value, cells := listRow(info)
		return errors.Join(table.Row(value, cells...), table.Flush())
	})
}

func listListCommand(a *core.App) *cobra.Command {
	return a.ClientCommand(&cobra.Command{
		Use: "list [PREFIX]", Short: "List the lists", Example: "  dfnode list list\n  dfnode list list train/ --json",
		Args: core.Arguments(0, 1),
	}, func(ctx context.Context, s *core.Session, args []string) error {
		return core.PrintListing(ctx, a, s, "lists", listHeader, args, s.Lists, listRow)
	})
}

func listDeleteCommand(a *core.App) *cobra.Command {
	return onList(a, &cobra.Command{
		Use: "delete NAME", Short: "Remove a list with all that it holds, and fail its waiting pops", Example: "  dfnode list delete shards",
	}, func(ctx context.Context, l *client.List) error {
		err := l.Delete(ctx)
		if err == nil {
			a.Out.Result(core.NameJSON{Name: l.Name()}, "Deleted %s.", core.Label(l.Name()))
		}
		return err
	})
}
