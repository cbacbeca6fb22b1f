package variable

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/launch/launcher"
	"github.com/dfnode/dfnode/internal/launch/supervise"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

const defaultLockLease = 10 * time.Second

type lockFlags struct {
	writes         []string
	shared, noWait bool
	holder         string
	lease          core.Duration
}

// LockCommand returns dfnode lock.
func LockCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lock NAME... [flags] -- COMMAND...",
		Short: "Run a command while holding a lock",
		Long: `Wait until all the names can be locked at once, run a command, and release them when it and all that
it started have ended. The command gets the signals, and its exit status is passed on.

It sees the fencing token in DFNODE_LOCK_TOKEN, so "dfnode var" writes under the lock. The lease is
renewed while it runs. If the lock is lost, or cannot be renewed in time, the command gets SIGTERM
and soon after SIGKILL, and the exit code is 5. --timeout limits the wait for the lock.`,
		Example: `  dfnode lock checkpoint -- ./promote.sh
  dfnode lock dataset index --write index -- ./reindex.sh
  dfnode lock nightly --no-wait -- ./report.sh`,
		Args: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash < 1 || dash == len(args) {
				return fault.Invalid.Errorf("give the names, then --, then the command; usage: %s", cmd.UseLine())
			}
			return nil
		},
	}
	f := lockFlags{lease: core.Duration(defaultLockLease)}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.writes, "write", nil, "a `NAME` that will be written, and so is exclusive while the others are shared; repeat for each (default: all)")
	flags.BoolVar(&f.shared, "shared", false, "write none of the names, and share them with other readers")
	flags.BoolVar(&f.noWait, "no-wait", false, "fail instead of waiting")
	flags.StringVar(&f.holder, "holder", "", "`text` that tells others who holds the lock (default: the host and process ID)")
	flags.Var(&f.lease, "lease", "how long the lock outlasts this process, if that dies")
	cmd.MarkFlagsMutuallyExclusive("write", "shared")
	return a.ClientCommand(cmd, func(ctx context.Context, s *core.Session, args []string) error {
		names, command := args[:cmd.ArgsLenAtDash()], args[cmd.ArgsLenAtDash():]
		acquire := func() (*client.Lock, error) {
			ctx, cancel := s.Wait(ctx)
			defer cancel()
			defer a.Console.Live(ctx, func(_ context.Context, show func(string) bool) { show("Waiting to lock " + strings.Join(names, ", ")) })()
			return s.AcquireLock(ctx, names, time.Duration(f.lease), f.options()...)
		}
		return launcher.RunLocked(acquire, time.Duration(f.lease), supervise.Command{
			Args: command, Env: append(os.Environ(), connectionEnv(flags)...), Stdin: a.Stdin, Stdout: a.Stdout, Stderr: a.Console.Stderr,
		})
	})
}

func (f *lockFlags) options() []client.LockOption {
	holder := f.holder
	if holder == "" {
		host, _ := os.Hostname() // the process ID alone is still of some use
		holder = fmt.Sprintf("%.200s:%d", host, os.Getpid())
	}
	options := []client.LockOption{client.WithHolder(holder)}
	if f.shared || len(f.writes) > 0 {
		options = append(options, client.WithWrites(f.writes...))
	}
	if f.noWait {
		options = append(options, client.NoWait())
	}
	return options
}

// connectionEnv passes on the flags that lead to the cluster, since a token means nothing to another.
func connectionEnv(flags *pflag.FlagSet) (env []string) {
	flags.Visit(func(flag *pflag.Flag) {
		variable, value := flag.Annotations[core.SharedEnvAnnotation], flag.Value.String()
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			value = strings.Join(list.GetSlice(), ",")
		}
		if variable != nil && flag.Name != "timeout" && flag.Name != "json" {
			env = append(env, variable[0]+"="+value)
		}
	})
	return env
}

// LocksCommand returns dfnode locks.
func LocksCommand(a *core.App) *cobra.Command {
	return a.ClientCommand(&cobra.Command{
		Use: "locks [PREFIX]", Short: "List who holds, and who waits for, each locked name",
		Example: "  dfnode locks\n  dfnode locks train/ --json",
		Args:    core.Arguments(0, 1), ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, s *core.Session, args []string) error {
		return core.PrintListing(ctx, a, s, "locks", []any{"NAME", "MODE", "HOLDERS", "WAITING", "TOKEN", "HELD FOR", "HOLDER"}, args, s.Locks, lockRow)
	})
}

// lockRow shows people only the first holder.
func lockRow(l client.LockInfo) (any, []any) {
	value := map[string]any{
		"name": l.Name, "holder_count": l.HolderCount, "waiter_count": l.WaiterCount, "holders": claimsJSON(l.Holders), "waiters": claimsJSON(l.Waiters),
	}
	if len(l.Holders) == 0 {
		return value, []any{core.Label(l.Name), "-", 0, l.WaiterCount, "-", "-", "-"}
	}
	first, mode := l.Holders[0], "shared"
	if first.Exclusive {
		mode = "exclusive"
	}
	return value, []any{core.Label(l.Name), mode, l.HolderCount, l.WaiterCount, first.Token, core.Age(first.Age), core.Label(first.Holder)}
}

func claimsJSON(claims []client.LockClaim) []map[string]any {
	all := make([]map[string]any, len(claims))
	for i, c := range claims {
		all[i] = map[string]any{"holder": c.Holder, "exclusive": c.Exclusive, "age_seconds": c.Age.Seconds()}
		if c.Token != 0 {
			all[i]["token"], all[i]["expires_in_seconds"] = c.Token, c.ExpiresIn.Seconds()
		}
	}
	return all
}

// UnlockCommand returns dfnode unlock.
func UnlockCommand(a *core.App) *cobra.Command {
	return a.ClientCommand(&cobra.Command{
		Use: "unlock NAME TOKEN", Short: "End a lock before its holder does",
		Long: `End the lock with a token, on all of its names; NAME is any one of them. Its writes are refused
from now on, but its holder learns of the loss only at its next renewal.`,
		Example: "  dfnode unlock checkpoint 812",
		Args:    core.Arguments(2, 2), ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, s *core.Session, args []string) error {
		token, err := strconv.ParseUint(args[1], 10, 64)
		if err != nil {
			return fault.Invalid.Errorf("%.40q is not a token: give the number that dfnode locks printed", args[1])
		}
		ctx, cancel := s.Call(ctx)
		defer cancel()
		if err = s.Lock(args[0], token).Release(ctx); err == nil {
			a.Out.Result(map[string]any{"token": token}, "Released lock %d.", token)
		}
		return err
	})
}
