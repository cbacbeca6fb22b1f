package cli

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
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

func kvCommand(a *app) *cobra.Command {
	cmd := group("kv", "Read and write a job's store",
		kvSetCommand(a), kvGetCommand(a), kvCompareCommand(a), kvAddCommand(a), kvAppendCommand(a), kvListCommand(a), kvDeleteCommand(a))
	cmd.Long = `Each job has a store for its whole life, which needs no task and no creating, and one for each
generation, which goes with it. Under "dfnode run", --job is the command's own, and writes fail
once the command's generation is over.`
	cmd.Example = `  dfnode kv set --job llm checkpoint /ckpt/step-4000
  dfnode kv get --job llm checkpoint`
	return cmd
}

// onStore makes a client command that acts on the store which its flags name.
func onStore(a *app, cmd *cobra.Command, run func(ctx context.Context, s *session, store *client.Store, args []string) error) *cobra.Command {
	job := cmd.Flags().String("job", "", "the job whose store to use")
	generation := cmd.Flags().Uint64("generation", 0, "use this generation's store, and fail once it is over (default: that of the whole job)")
	shareEnv(cmd.Flags(), "job")
	fenced(cmd)
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	return a.clientCommand(cmd, func(ctx context.Context, s *session, args []string) error {
		if *job == "" {
			return fault.Invalid.Errorf("--job must name the job whose store to use")
		}
		return run(ctx, s, s.Job(*job).Store(*generation), args)
	})
}

func runOp(ctx context.Context, s *session, store *client.Store, op client.StoreOperation) (client.StoreResult, error) {
	ctx, cancel := s.call(ctx)
	defer cancel()
	return store.Do(ctx, op)
}

// valueFrom returns the argument after the key, or else the bytes of standard input.
func valueFrom(a *app, args []string) ([]byte, error) {
	if len(args) > 1 {
		return []byte(args[1]), nil
	}
	value, err := io.ReadAll(io.LimitReader(a.stdin, wire.MaxRequestBytes+1))
	if err == nil && len(value) > wire.MaxRequestBytes {
		err = fault.Limit.Errorf("standard input is over the request limit of %s", size(wire.MaxRequestBytes))
	}
	return value, err
}

func kvSetCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "set KEY [VALUE]", Short: "Give a key a value; without one, the bytes of standard input",
		Example: "  dfnode kv set --job llm lr 0.001\n  dfnode kv set --job llm nccl-id --if-absent < id.bin",
		Args:    arguments(1, 2),
	}
	ifAbsent := cmd.Flags().Bool("if-absent", false, "fail if the key exists")
	return onStore(a, cmd, func(ctx context.Context, s *session, store *client.Store, args []string) error {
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
			a.out.result(map[string]any{"key": op.Key, "created": !result.Found}, "Set %s.", label(op.Key))
		}
		return err
	})
}

func kvGetCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "get KEY", Short: "Print a key's value, waiting until it has one",
		Long:    "Print a key's value, waiting until it has one. A pipe or a file gets its exact bytes.",
		Example: "  dfnode kv get --job llm nccl-id --timeout 1m > id.bin\n  dfnode kv get --job llm checkpoint --no-wait",
		Args:    arguments(1, 1),
	}
	noWait := cmd.Flags().Bool("no-wait", false, "fail with NOT_FOUND instead of waiting")
	return onStore(a, cmd, func(ctx context.Context, s *session, store *client.Store, args []string) error {
		limit, options := s.wait, []client.ReadOption{client.WaitForAll()}
		if *noWait {
			limit, options = s.call, nil
		}
		ctx, cancel := limit(ctx)
		defer cancel()
		stop := a.console.live(ctx, func(_ context.Context, show func(string) bool) { show("Waiting for key " + label(args[0])) })
		entries, err := store.Read(ctx, args, options...)
		stop()
		switch {
		case fault.Timeout.Has(err):
			return fault.Timeout.Errorf("timed out waiting for key %.200q", args[0])
		case err != nil:
			return err
		case !entries[0].Found:
			return fault.NotFound.Errorf("key %.200q does not exist", args[0])
		case a.out.json || a.out.terminal:
			a.out.result(entryJSON(entries[0]), "%s", printable(string(entries[0].Value)))
		default:
			_, _ = a.out.Write(entries[0].Value) // a failed write shows at flush
		}
		return nil
	})
}

func entryJSON(e client.StoreEntry) map[string]any {
	return map[string]any{"key": e.Key, "value": bytesJSON(e.Value)}
}

func kvCompareCommand(a *app) *cobra.Command {
	return onStore(a, &cobra.Command{
		Use: "compare-and-set KEY EXPECTED VALUE", Aliases: []string{"cas"},
		Short:   "Set a key only if it holds the expected value; a missing key counts as empty",
		Example: "  dfnode kv compare-and-set --job llm owner '' me",
		Args:    arguments(3, 3),
	}, func(ctx context.Context, s *session, store *client.Store, args []string) error {
		result, err := runOp(ctx, s, store, client.StoreOperation{Action: client.OpCompareAndSet, Key: args[0], Expected: []byte(args[1]), Value: []byte(args[2])})
		switch {
		case err != nil:
			return err
		case result.Number == 0 && !result.Found:
			return fault.Precondition.Errorf("key %.200q does not exist", args[0])
		case result.Number == 0:
			return fault.Precondition.Errorf("key %.200q holds %.200q, not %.200q", args[0], result.Value, args[1])
		}
		a.out.result(map[string]any{"key": args[0], "created": !result.Found}, "Set %s.", label(args[0]))
		return nil
	})
}

func kvAddCommand(a *app) *cobra.Command {
	return onStore(a, &cobra.Command{
		Use: "add KEY [DELTA]", Short: "Add to the integer in a key, by default 1, and print the sum",
		Example: "  dfnode kv add --job llm shard\n  dfnode kv add --job llm -- budget -10",
		Args:    arguments(1, 2),
	}, func(ctx context.Context, s *session, store *client.Store, args []string) error {
		delta, err := strconv.ParseInt(append(args, "1")[1], 10, 64)
		if err != nil {
			return fault.Invalid.Errorf("DELTA %.80q is not a 64-bit integer: %v", args[1], errors.Unwrap(err))
		}
		result, err := runOp(ctx, s, store, client.StoreOperation{Action: client.OpAdd, Key: args[0], Delta: delta})
		if err == nil {
			a.out.result(map[string]any{"key": args[0], "sum": result.Number}, "%d", result.Number)
		}
		return err
	})
}

func kvAppendCommand(a *app) *cobra.Command {
	return onStore(a, &cobra.Command{
		Use: "append KEY [VALUE]", Short: "Append a value to a key; without one, the bytes of standard input",
		Example: `  dfnode kv append --job llm hosts "$HOSTNAME,"`,
		Args:    arguments(1, 2),
	}, func(ctx context.Context, s *session, store *client.Store, args []string) error {
		value, err := valueFrom(a, args)
		if err != nil {
			return err
		}
		result, err := runOp(ctx, s, store, client.StoreOperation{Action: client.OpAppend, Key: args[0], Value: value})
		if err == nil {
			a.out.result(map[string]any{"key": args[0], "bytes": result.Number}, "%s holds %s.", label(args[0]), count(result.Number, "byte"))
		}
		return err
	})
}

func kvListCommand(a *app) *cobra.Command {
	const shownBytes = 60
	return onStore(a, &cobra.Command{
		Use: "list [PREFIX]", Short: "List keys with their values",
		Example: "  dfnode kv list --job llm\n  dfnode kv list --job llm ckpt/ --json",
		Args:    arguments(0, 1),
	}, func(ctx context.Context, s *session, store *client.Store, args []string) error {
		table := a.out.table("KEY", "SIZE", "VALUE")
		entries := func(ctx context.Context) iter.Seq2[client.StoreEntry, error] {
			return store.List(ctx, strings.Join(args, ""))
		}
		err := printRows(ctx, s, table, entries, ^uint(0), func(e client.StoreEntry) (any, []any) {
			value := label(string(e.Value[:min(len(e.Value), shownBytes)]))
			if len(e.Value) > shownBytes {
				value += "..."
			}
			return entryJSON(e), []any{label(e.Key), size(int64(len(e.Value))), value}
		})
		if err == nil && table.rows == 0 && !a.out.json {
			fmt.Fprintln(a.console, "No keys.")
		}
		return err
	})
}

func kvDeleteCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "delete KEY", Short: "Remove a key, if it exists",
		Example: "  dfnode kv delete --job llm lr\n  dfnode kv delete --job llm --prefix ckpt/",
		Args:    arguments(1, 1),
	}
	prefix := cmd.Flags().Bool("prefix", false, "remove every key that starts with KEY")
	return onStore(a, cmd, func(ctx context.Context, s *session, store *client.Store, args []string) error {
		op := client.StoreOperation{Action: client.OpDelete, Key: args[0]}
		if *prefix {
			op.Action = client.OpDeletePrefix
		}
		result, err := runOp(ctx, s, store, op)
		if err == nil {
			a.out.result(map[string]any{"deleted": result.Number}, "Deleted %s.", count(result.Number, "key"))
		}
		return err
	})
}
