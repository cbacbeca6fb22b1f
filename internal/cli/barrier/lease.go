package barrier

import (
	"context"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

const positionsHelp = `
A POSITION is a tuple's place in its take, from 0. With none, every tuple not yet settled is meant.
This fails, and changes nothing, if the lease has run out or a tuple was settled before.`

func ackCommand(a *core.App) *cobra.Command {
	return settleCommand(a, &cobra.Command{
		Use:     "ack NAME LEASE [POSITION...]",
		Short:   "Acknowledge leased tuples",
		Long:    "Acknowledge leased tuples, so that they never come back.\n" + positionsHelp,
		Example: "  dfnode barrier ack pairs 7\n  dfnode barrier ack pairs 7 0 2",
	}, (*client.Lease).Ack, (*client.Lease).AckPositions, "Acknowledged")
}

func releaseCommand(a *core.App) *cobra.Command {
	return settleCommand(a, &cobra.Command{
		Use:     "release NAME LEASE [POSITION...]",
		Short:   "Give leased tuples back",
		Long:    "Give leased tuples or claimed keys back before their lease runs out, to be taken again.\n" + positionsHelp,
		Example: "  dfnode barrier release pairs 7\n  dfnode barrier release pairs 7 1",
	}, (*client.Lease).Release, (*client.Lease).ReleasePositions, "Released")
}

func settleCommand(a *core.App,
	cmd *cobra.Command, all func(*client.Lease, context.Context) error, some func(*client.Lease, context.Context, []int) error, done string,
) *cobra.Command {
	cmd.Args = core.Arguments(2, -1)
	return onLease(a, cmd, func(ctx context.Context, lease *client.Lease, rest []string) (err error) {
		positions := make([]int, len(rest))
		for i, text := range rest {
			if positions[i], err = strconv.Atoi(text); err != nil {
				return fault.Invalid.Errorf("position %.40q is not an integer", text)
			}
		}
		what := "the tuples"
		if len(positions) == 0 {
			err = all(lease, ctx)
		} else {
			what, err = core.Count(len(positions), "tuple"), some(lease, ctx, positions)
		}
		if err != nil {
			return err
		}
		a.Out.Result(leaseJSON{lease.Token()}, "%s %s of lease %d.", done, what, lease.Token())
		return nil
	})
}

func extendCommand(a *core.App) *cobra.Command {
	return onLease(a, &cobra.Command{
		Use:     "extend NAME LEASE DURATION",
		Short:   "Make a lease last at least this long from now",
		Example: "  dfnode barrier extend pairs 7 30s",
		Args:    core.Arguments(3, 3),
	}, func(ctx context.Context, lease *client.Lease, rest []string) error {
		var d core.Duration
		if err := d.Set(rest[0]); err != nil {
			return fault.Invalid.Errorf("%.40q: %v", rest[0], err)
		}
		if err := lease.Extend(ctx, time.Duration(d)); err != nil {
			return err
		}
		a.Out.Result(leaseJSON{lease.Token()}, "Lease %d lasts at least %v more.", lease.Token(), time.Duration(d))
		return nil
	})
}

type leaseJSON struct {
	Lease uint64 `json:"lease"`
}

// onLease makes a command of one call, whose first arguments name a barrier and a lease.
func onLease(a *core.App, cmd *cobra.Command, run func(ctx context.Context, lease *client.Lease, rest []string) error) *cobra.Command {
	return onBarrier(a, cmd, func(ctx context.Context, s *core.Session, b *client.Barrier, rest []string) error {
		lease, err := parseLease(b, rest[0])
		if err != nil {
			return err
		}
		ctx, cancel := s.Call(ctx)
		defer cancel()
		return run(ctx, lease, rest[1:])
	})
}

func parseLease(b *client.Barrier, text string) (*client.Lease, error) {
	token, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return nil, fault.Invalid.Errorf("%.40q is not a lease: give the number that take --lease or claim printed", text)
	}
	return b.Lease(token), nil
}
