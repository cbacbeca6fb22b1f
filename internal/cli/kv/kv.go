// Package kv holds dfnode kv.
package kv

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// Command returns dfnode kv.
func Command(a *core.App) *cobra.Command {
	cmd := core.Group("kv", "Read and write a job's store",
		kvSetCommand(a), kvGetCommand(a), kvCompareCommand(a), kvAddCommand(a), kvAppendCommand(a), kvListCommand(a), kvDeleteCommand(a))
	cmd.Long = `Each job has a store for its whole life, which needs no task and no creating, and one for each
generation, which goes with it. Under "dfnode run", --job is the command's own, and writes fail
once the command's generation is over.`
	cmd.Example = `  dfnode kv set --job llm checkpoint /ckpt/step-4000
  dfnode kv get --job llm checkpoint`
	return cmd
}

// onStore makes a client command that acts on the store which its flags name.
func onStore(a *core.App, cmd *cobra.Command, run func(ctx context.Context, s *core.Session, store *client.Store, args []string) error) *cobra.Command {
	job := cmd.Flags().String("job", "", "the job whose store to use")
	generation := cmd.Flags().Uint64("generation", 0, "use this generation's store, and fail once it is over (default: that of the whole job)")
	core.ShareEnv(cmd.Flags(), "job")
	core.Fenced(cmd)
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	return a.ClientCommand(cmd, func(ctx context.Context, s *core.Session, args []string) error {
		if *job == "" {
			return fault.Invalid.Errorf("--job must name the job whose store to use")
		}
		return run(ctx, s, s.Job(*job).Store(*generation), args)
	})
}

func runOp(ctx context.Context, s *core.Session, store *client.Store, op client.StoreOperation) (client.StoreResult, error) {
	ctx, cancel := s.Call(ctx)
	defer cancel()
	return store.Do(ctx, op)
}

// valueFrom returns the argument after the key, or else the bytes of standard input.
func valueFrom(a *core.App, args []string) ([]byte, error) {
	if len(args) > 1 {
		return []byte(args[1]), nil
	}
	value, err := io.ReadAll(io.LimitReader(a.Stdin, wire.MaxRequestBytes+1))
	if err == nil && len(value) > wire.MaxRequestBytes {
		err = fault.Limit.Errorf("standard input is over the request limit of %s", core.Size(wire.MaxRequestBytes))
	}
	return value, err
}

func kvSetCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "set KEY [VALUE]", Short: "Give a key a value; without one, the bytes of standard input",
		Example: "  dfnode kv set --job llm lr 0.001\n  dfnode kv set --job llm nccl-id --if-absent < id.bin",
		Args:    core.Arguments(1, 2),
	}
	ifAbsent := cmd.Flags().Bool("if-absent", false, "fail if the key exists")
	return onStore(a, cmd, func(ctx context.Context, s *core.Session, store *client.Store, args []string) error {
		value, err := valueFrom(a, args)
		if err != nil {
			return err
		}
		op := client.StoreOperation{Action: client.OpSet, Key: args[0], Value: value}
		if *ifAbsent {
			op.Action = client.OpInsert
		}
		result, err := runOp(ctx, s, store, op)
		if err == nil {
			a.Out.Result(map[string]any{"key": op.Key, "created": !result.Found}, "Set %s.", core.Label(op.Key))
		}
		return err
	})
}

func kvGetCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "get KEY", Short: "Print a key's value, waiting until it has one",
		Long:    "Print a key's value, waiting until it has one. A pipe or a file gets its exact bytes.",
		Example: "  dfnode kv get --job llm nccl-id --timeout 1m > id.bin\n  dfnode kv get --job llm checkpoint --no-wait",
		Args:    core.Arguments(1, 1),
	}
	noWait := cmd.Flags().Bool("no-wait", false, "fail with NOT_FOUND instead of waiting")
	return onStore(a, cmd, func(ctx context.Context, s *core.Session, store *client.Store, args []string) error {
		limit, options := s.Wait, []client.ReadOption{client.WaitForAll()}
		if *noWait {
			limit, options = s.Call, nil
		}
		ctx, cancel := limit(ctx)
		defer cancel()
		stop := a.Console.Live(ctx, func(_ context.Context, show func(string) bool) { show("Waiting for key " + core.Label(args[0])) })
		entries, err := store.Read(ctx, args, options...)
		stop()
		switch {
		case fault.Timeout.Has(err):
			return fault.Timeout.Errorf("timed out waiting for key %.200q", args[0])
		case err != nil:
			return err
		case !entries[0].Found:
			return fault.NotFound.Errorf("key %.200q does not exist", args[0])
		case a.Out.JSON || a.Out.Terminal:
			a.Out.Result(entryJSON(entries[0]), "%s", core.Printable(string(entries[0].Value)))
		default:
			_, _ = a.Out.Write(entries[0].Value) // a failed write shows at flush
		}
		return nil
	})
}

func entryJSON(e client.StoreEntry) map[string]any {
	return map[string]any{"key": e.Key, "value": core.BytesJSON(e.Value)}
}

func kvCompareCommand(a *core.App) *cobra.Command {
	return onStore(a, &cobra.Command{
		Use: "compare-and-set KEY EXPECTED VALUE", Aliases: []string{"cas"},
		Short:   "Set a key only if it holds the expected value; a missing key counts as empty",
		Example: "  dfnode kv compare-and-set --job llm owner '' me",
		Args:    core.Arguments(3, 3),
	}, func(ctx context.Context, s *core.Session, store *client.Store, args []string) error {
		result, err := runOp(ctx, s, store, client.StoreOperation{Action: client.OpCompareAndSet, Key: args[0], Expected: []byte(args[1]), Value: []byte(args[2])})
		switch {
		case err != nil:
			return err
		case result.Number == 0 && !result.Found:
			return fault.Precondition.Errorf("key %.200q does not exist", args[0])
		case result.Number == 0:
			return fault.Precondition.Errorf("key %.200q holds %.200q, not %.200q", args[0], result.Value, args[1])
		}
		a.Out.Result(map[string]any{"key": args[0], "created": !result.Found}, "Set %s.", core.Label(args[0]))
		return nil
	})
}

func kvAddCommand(a *core.App) *cobra.Command {
	return onStore(a, &cobra.Command{
		Use: "add KEY [DELTA]", Short: "Add to the integer in a key, by default 1, and print the sum",
		Example: "  dfnode kv add --job llm shard\n  dfnode kv add --job llm -- budget -10",
		Args:    core.Arguments(1, 2),
	}, func(ctx context.Context, s *core.Session, store *client.Store, args []string) error {
		delta, err := strconv.ParseInt(append(args, "1")[1], 10, 64)
		if err != nil {
			return fault.Invalid.Errorf("DELTA %.80q is not a 64-bit integer: %v", args[1], errors.Unwrap(err))
		}
		result, err := runOp(ctx, s, store, client.StoreOperation{Action: client.OpAdd, Key: args[0], Delta: delta})
		if err == nil {
			a.Out.Result(map[string]any{"key": args[0], "sum": result.Number}, "%d", result.Number)
		}
		return err
	})
}

func kvAppendCommand(a *core.App) *cobra.Command {
	return onStore(a, &cobra.Command{
		Use: "append KEY [VALUE]", Short: "Append a value to a key; without one, the bytes of standard input",
		Example: `  dfnode kv append --job llm hosts "$HOSTNAME,"`,
		Args:    core.Arguments(1, 2),
	}, func(ctx context.Context, s *core.Session, store *client.Store, args []string) error {
		value, err := valueFrom(a, args)
		if err != nil {
			return err
		}
		result, err := runOp(ctx, s, store, client.StoreOperation{Action: client.OpAppend, Key: args[0], Value: value})
		if err == nil {
			a.Out.Result(map[string]any{"key": args[0], "bytes": result.Number}, "%s holds %s.", core.Label(args[0]), core.Count(result.Number, "byte"))
		}
		return err
	})
}

func kvListCommand(a *core.App) *cobra.Command {
	const shownBytes = 60
	return onStore(a, &cobra.Command{
		Use: "list [PREFIX]", Short: "List keys with their values",
		Example: "  dfnode kv list --job llm\n  dfnode kv list --job llm ckpt/ --json",
		Args:    core.Arguments(0, 1),
	}, func(ctx context.Context, s *core.Session, store *client.Store, args []string) error {
		table := a.Out.Table("KEY", "SIZE", "VALUE")
		entries := func(ctx context.Context) iter.Seq2[client.StoreEntry, error] {
			return store.List(ctx, strings.Join(args, ""))
		}
		err := core.PrintRows(ctx, s, table, entries, ^uint(0), func(e client.StoreEntry) (any, []any) {
			value := core.Label(string(e.Value[:min(len(e.Value), shownBytes)]))
			if len(e.Value) > shownBytes {
				value += "..."
			}
			return entryJSON(e), []any{core.Label(e.Key), core.Size(int64(len(e.Value))), value}
		})
		if err == nil && table.Rows == 0 && !a.Out.JSON {
			fmt.Fprintln(a.Console, "No keys.")
		}
		return err
	})
}

func kvDeleteCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "delete KEY", Short: "Remove a key, if it exists",
		Example: "  dfnode kv delete --job llm lr\n  dfnode kv delete --job llm --prefix ckpt/",
		Args:    core.Arguments(1, 1),
	}
	prefix := cmd.Flags().Bool("prefix", false, "remove every key that starts with KEY")
	return onStore(a, cmd, func(ctx context.Context, s *core.Session, store *client.Store, args []string) error {
		op := client.StoreOperation{Action: client.OpDelete, Key: args[0]}
		if *prefix {
			op.Action = client.OpDeletePrefix
		}
		result, err := runOp(ctx, s, store, op)
		if err == nil {
			a.Out.Result(map[string]any{"deleted": result.Number}, "Deleted %s.", core.Count(result.Number, "key"))
		}
		return err
	})
}
