// Package barrier holds dfnode barrier.
package barrier

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/tensor"
)

// Command returns dfnode barrier.
func Command(a *core.App) *cobra.Command {
	cmd := core.Group("barrier", "Join tensors by key, and take the completed tuples",
		createCommand(a), insertCommand(a), claimCommand(a), takeCommand(a), dropCommand(a), closeCommand(a), showCommand(a), listCommand(a),
		deleteCommand(a), deleteKeysCommand(a), ackCommand(a), releaseCommand(a), extendCommand(a))
	cmd.Long = `A barrier joins tensors by key. A key is incomplete until each component has a value.
It then becomes a ready tuple, and consumers take ready tuples oldest first.`
	cmd.Example = `  dfnode barrier create pairs --component string --component float32
  echo '{"key":"a","value":"cat"}' | dfnode barrier insert pairs --component 0
  echo '{"key":"a","value":0.5}'   | dfnode barrier insert pairs --component 1
  dfnode barrier take pairs`
	return cmd
}

// onBarrier makes a client command whose first argument names an existing barrier.
func onBarrier(a *core.App, cmd *cobra.Command, run func(ctx context.Context, s *core.Session, b *client.Barrier, rest []string) error) *cobra.Command {
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = completeBarrier(cobra.ShellCompDirectiveNoFileComp)
	}
	return a.ClientCommand(cmd, func(ctx context.Context, s *core.Session, args []string) error {
		return run(ctx, s, s.Barrier(args[0]), args[1:])
	})
}

// completeBarrier completes the first argument from the cluster, and later ones as directed.
func completeBarrier(later cobra.ShellCompDirective) cobra.CompletionFunc {
	const patience, most = time.Second, 1000
	return func(cmd *cobra.Command, args []string, prefix string) (names []string, _ cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, later
		}
		if core.ApplyEnv(cmd) != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		s, err := core.Connect(cmd)
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		defer s.Close()
		ctx, cancel := context.WithTimeout(cmd.Context(), patience)
		defer cancel()
		for info, err := range s.Barriers(ctx, prefix) {
			if err != nil || len(names) == most {
				break
			}
			// Some shells expand what they are offered, so offer only names that are plain words.
			if !strings.ContainsFunc(info.Name, core.SpecialToShells) {
				names = append(names, info.Name)
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

func createCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME --component [NAME=]DTYPE[:SHAPE]...",
		Short: "Make a barrier",
		Long: `Make a barrier. This also succeeds if it exists with the same components and the options given.

A DTYPE is bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16,
float32, float64, complex64, complex128 or string. A SHAPE is like 2x3, with ? for a dimension
that varies from value to value. Without one, values are scalars.`,
		Example: `  dfnode barrier create pairs --component float32:2x3 --component string
  dfnode barrier create rollouts --component 'tokens=int32:?' --component reward=float32 \
      --group-size 8 --incomplete-capacity 10000 --incomplete-ttl 10m --max-deliveries 3 --duplicate-window 1m`,
		Args: core.Arguments(1, 1), ValidArgsFunction: cobra.NoFileCompletions,
	}
	var ttl, window core.Duration
	flags := cmd.Flags()
	components := flags.StringArray("component", nil, "`[NAME=]DTYPE[:SHAPE]` of a component; repeat for each")
	capacity := flags.Int("capacity", 0, "inserts of only new keys wait while this many tuples are ready or leased")
	incompleteCapacity := flags.Int("incomplete-capacity", 0, "inserts of only new keys wait while this many keys are incomplete")
	groupSize := flags.Int("group-size", 0, "tuples are ready only as whole groups of this many")
	keptRounds := flags.Int("kept-rounds", 0, "keep this many rounds before the latest of which every share was taken")
	maxIncomplete := flags.Int("max-incomplete", 0, "refuse an insert that would leave more keys incomplete (default 10000000)")
	flags.Var(&ttl, "incomplete-ttl", "drop a key that is still incomplete this long after its first value")
	maxDeliveries := flags.Int("max-deliveries", 0, "set aside a tuple that has come back from this many leases or claims")
	flags.Var(&window, "duplicate-window", "remember a completed key this long, for insert --skip-duplicates")
	step := flags.String("step", "", "delete the barrier when the step of this `name` ends")
	_ = cmd.MarkFlagRequired("component")
	return a.ClientCommand(cmd, func(ctx context.Context, s *core.Session, args []string) (err error) {
		specs := make([]tensor.Spec, len(*components))
		var names []string
		for i, text := range *components {
			if name, rest, named := strings.Cut(text, "="); named {
				names = append(names, make([]string, len(specs)-len(names))...)
				names[i], text = name, rest
			}
			if specs[i], err = tensor.ParseSpec(text); err != nil {
				return fault.Invalid.Errorf("component %d: %v", i, err)
			}
		}
		ctx, cancel := s.Call(ctx)
		defer cancel()
		b, err := s.CreateBarrier(ctx, args[0], specs,
			client.WithCapacity(*capacity), client.WithMaxIncomplete(*maxIncomplete), client.WithMaxDeliveries(*maxDeliveries),
			client.WithIncompleteTTL(time.Duration(ttl)), client.WithDuplicateWindow(time.Duration(window)), client.WithStep(*step),
			client.WithComponentNames(names...), client.WithGroupSize(*groupSize), client.WithIncompleteCapacity(*incompleteCapacity), client.WithKeptRounds(*keptRounds))
		if err == nil {
			a.Out.Result(core.NameJSON{Name: b.Name()}, "Barrier %s joins %s.", core.Label(b.Name()), strings.Join(specNames(specs, names), ", "))
		}
		return err
	})
}

func closeCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "close NAME",
		Short:   "Refuse new keys from now on",
		Long:    "Refuse new keys from now on. Incomplete keys can still be completed, and tuples taken.\nGroups that lack members are set aside.",
		Example: "  dfnode barrier close pairs\n  dfnode barrier close pairs --cancel-pending",
		Args:    core.Arguments(1, 1),
	}
	cancelPending := cmd.Flags().Bool("cancel-pending", false, "also drop the incomplete keys, and refuse every later insert")
	return onBarrier(a, cmd, func(ctx context.Context, s *core.Session, b *client.Barrier, _ []string) error {
		ctx, cancel := s.Call(ctx)
		defer cancel()
		end, done := b.Close, "Closed %s."
		if *cancelPending {
			end, done = b.Cancel, "Closed %s, and dropped its incomplete keys."
		}
		if err := end(ctx); err != nil {
			return err
		}
		a.Out.Result(core.NameJSON{Name: b.Name()}, done, core.Label(b.Name()))
		return nil
	})
}

func deleteCommand(a *core.App) *cobra.Command {
	return onBarrier(a, &cobra.Command{
		Use:     "delete NAME",
		Short:   "Remove a barrier with all that it holds",
		Long:    "Remove a barrier with all that it holds. The calls that wait on it fail.",
		Example: "  dfnode barrier delete pairs",
		Args:    core.Arguments(1, 1),
	}, func(ctx context.Context, s *core.Session, b *client.Barrier, _ []string) error {
		ctx, cancel := s.Call(ctx)
		defer cancel()
		if err := b.Delete(ctx); err != nil {
			return err
		}
		a.Out.Result(core.NameJSON{Name: b.Name()}, "Deleted %s.", core.Label(b.Name()))
		return nil
	})
}

func deleteKeysCommand(a *core.App) *cobra.Command {
	return onBarrier(a, &cobra.Command{
		Use:     "delete-keys NAME KEY...",
		Short:   "Drop incomplete keys",
		Long:    "Drop incomplete keys with their values. Other keys are passed over.",
		Example: "  dfnode barrier delete-keys pairs a b\n  dfnode barrier delete-keys pairs -- -starts-with-a-dash",
		Args:    core.Arguments(2, -1),
	}, func(ctx context.Context, s *core.Session, b *client.Barrier, keys []string) error {
		ctx, cancel := s.Call(ctx)
		defer cancel()
		deleted, err := b.DeleteKeys(ctx, keys...)
		if err == nil {
			a.Out.Result(map[string]int{"deleted": deleted}, "Deleted %s.", core.Count(deleted, "incomplete key"))
		}
		return err
	})
}

func dropCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drop NAME --below-version V",
		Short: "Drop the tuples of old versions",
		Long: `Drop the incomplete and ready tuples below a version, with their groups. From then on such tuples
are passed over when inserted, and dropped when they come back from a lease.`,
		Example: "  dfnode barrier drop rollouts --below-version 41",
		Args:    core.Arguments(1, 1),
	}
	version := cmd.Flags().Int64("below-version", 0, "the lowest `version` to keep")
	_ = cmd.MarkFlagRequired("below-version")
	return onBarrier(a, cmd, func(ctx context.Context, s *core.Session, b *client.Barrier, _ []string) error {
		ctx, cancel := s.Call(ctx)
		defer cancel()
		dropped, err := b.DropBelow(ctx, *version)
		if err == nil {
			a.Out.Result(map[string]int{"dropped": dropped}, "Dropped %s.", core.Count(dropped, "tuple"))
		}
		return err
	})
}
