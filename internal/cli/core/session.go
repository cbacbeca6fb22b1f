package cli

import (
	"context"
	"errors"
	"iter"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
)

const (
	defaultAddress = "127.0.0.1:7400"
	// defaultTimeout bounds a call that does not wait. It outlasts several elections.
	defaultTimeout = 10 * time.Second
)

// session is a client command's link to the cluster.
type session struct {
	*client.Client
	// callLimit and waitLimit bound one call; zero is no limit.
	callLimit, waitLimit time.Duration
}

// clientCommand gives cmd the client flags, and runs it with a session.
func (a *app) clientCommand(cmd *cobra.Command, run func(ctx context.Context, s *session, args []string) error) *cobra.Command {
	flags := cmd.Flags()
	flags.StringSlice("endpoints", []string{defaultAddress}, "`addresses` of nodes, separated by commas; any live one is enough")
	flags.Var(new(duration), "timeout", "limit for each call, 0 for none (default: none for a wait, else "+defaultTimeout.String()+")")
	shareEnv(flags, "endpoints", "timeout")
	declareCredentials(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		signal.Notify(a.signals, syscall.SIGQUIT) // a node keeps it for a dump of its stacks
		s, err := connect(cmd, client.WithLogger(a.logger()))
		if err != nil {
			return err
		}
		defer s.Close()
		return run(cmd.Context(), s, args)
	}
	return cmd
}

// connect opens a session as the flags of a client command say.
func connect(cmd *cobra.Command, options ...client.Option) (*session, error) {
	endpoints, err := cmd.Flags().GetStringSlice("endpoints")
	if err != nil {
		return nil, err
	}
	s := &session{callLimit: defaultTimeout}
	if flag := cmd.Flag("timeout"); flag.Changed {
		s.callLimit = time.Duration(*flag.Value.(*duration))
		s.waitLimit = s.callLimit
	}
	if isUnfenced(cmd) {
		options = append(options, client.Unfenced())
	}
	s.Client, err = client.New(trimmed(endpoints), append(options, client.WithCredentials(credentialsOf(cmd)))...)
	return s, err
}

// trimmed forgives the spaces in a list such as "a, b".
func trimmed(items []string) []string {
	for i, item := range items {
		items[i] = strings.TrimSpace(item)
	}
	return items
}

// call returns the context for a call that the cluster answers at once.
func (s *session) call(ctx context.Context) (context.Context, context.CancelFunc) {
	return within(ctx, s.callLimit)
}

// wait returns the context for a call that waits for others.
func (s *session) wait(ctx context.Context) (context.Context, context.CancelFunc) {
	return within(ctx, s.waitLimit)
}

func within(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if limit == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, limit)
}

// errEnough ends each early, without a failure.
var errEnough = errors.New("enough")

// each visits the items of a sequence. The limit holds for the time that each item takes to come,
// so neither a long sequence nor a slow reader of the output runs into it.
func each[Item any](ctx context.Context, limit time.Duration, items func(context.Context) iter.Seq2[Item, error], visit func(Item) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(forever, func() { cancel(context.DeadlineExceeded) })
	defer timer.Stop()
	if limit == 0 {
		limit = forever
	}
	timer.Reset(limit)
	for item, err := range items(timedOutByCause{ctx}) {
		timer.Stop()
		if err == nil {
			err = visit(item)
		}
		if errors.Is(err, errEnough) {
			break
		} else if err != nil {
			return err
		}
		timer.Reset(limit)
	}
	return nil
}

const forever = time.Duration(1<<63 - 1)

// timedOutByCause is a context with a movable deadline: it counts as timed out if that is its cause.
type timedOutByCause struct{ context.Context }

func (c timedOutByCause) Err() error {
	if cause := context.Cause(c.Context); errors.Is(cause, context.DeadlineExceeded) {
		return cause
	}
	return c.Context.Err()
}

func warnIfWaiting(a *app) *time.Timer {
	return time.AfterFunc(warnOfSilence, func() { a.logger().Warn("waiting for the cluster", "cause", "no leader has answered yet") })
}

// warnOfSilence is how long a command waits for a node before it says so.
const warnOfSilence = 3 * time.Second
