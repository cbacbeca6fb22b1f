package core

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
	// DefaultAddress is where a node listens, and where a client looks for one.
	DefaultAddress = "127.0.0.1:7400"
	// defaultTimeout bounds a call that does not wait. It outlasts several elections.
	defaultTimeout = 10 * time.Second
)

// Session is a client command's link to the cluster.
type Session struct {
	*client.Client
	// CallLimit and WaitLimit bound one call; zero is no limit.
	CallLimit, WaitLimit time.Duration
}

// ClientCommand gives cmd the client flags, and runs it with a session.
func (a *App) ClientCommand(cmd *cobra.Command, run func(ctx context.Context, s *Session, args []string) error) *cobra.Command {
	flags := cmd.Flags()
	flags.StringSlice("endpoints", []string{DefaultAddress}, "`addresses` of nodes, separated by commas; any live one is enough")
	flags.Var(new(Duration), "timeout", "limit for each call, 0 for none (default: none for a wait, else "+defaultTimeout.String()+")")
	ShareEnv(flags, "endpoints", "timeout")
	declareCredentials(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		signal.Notify(a.signals, syscall.SIGQUIT) // a node keeps it for a dump of its stacks
		s, err := Connect(cmd, client.WithLogger(a.Logger()))
		if err != nil {
			return err
		}
		defer s.Close()
		return run(cmd.Context(), s, args)
	}
	return cmd
}

// Connect opens a session as the flags of a client command say.
func Connect(cmd *cobra.Command, options ...client.Option) (*Session, error) {
	endpoints, err := cmd.Flags().GetStringSlice("endpoints")
	if err != nil {
		return nil, err
	}
	s := &Session{CallLimit: defaultTimeout}
	if flag := cmd.Flag("timeout"); flag.Changed {
		s.CallLimit = time.Duration(*flag.Value.(*Duration))
		s.WaitLimit = s.CallLimit
	}
	if IsUnfenced(cmd) {
		options = append(options, client.Unfenced())
	}
	s.Client, err = client.New(Trimmed(endpoints), append(options, client.WithCredentials(CredentialsOf(cmd)))...)
	return s, err
}

// Trimmed forgives the spaces in a list such as "a, b".
func Trimmed(items []string) []string {
	for i, item := range items {
		items[i] = strings.TrimSpace(item)
	}
	return items
}

// Call returns the context for a call that the cluster answers at once.
func (s *Session) Call(ctx context.Context) (context.Context, context.CancelFunc) {
	return within(ctx, s.CallLimit)
}

// Wait returns the context for a call that waits for others.
func (s *Session) Wait(ctx context.Context) (context.Context, context.CancelFunc) {
	return within(ctx, s.WaitLimit)
}

func within(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if limit == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, limit)
}

// ErrEnough ends each early, without a failure.
var ErrEnough = errors.New("enough")

// Each visits the items of a sequence. The limit holds for the time that each item takes to come,
// so neither a long sequence nor a slow reader of the output runs into it.
func Each[Item any](ctx context.Context, limit time.Duration, items func(context.Context) iter.Seq2[Item, error], visit func(Item) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(Forever, func() { cancel(context.DeadlineExceeded) })
	defer timer.Stop()
	if limit == 0 {
		limit = Forever
	}
	timer.Reset(limit)
	for item, err := range items(TimedOutByCause{ctx}) {
		timer.Stop()
		if err == nil {
			err = visit(item)
		}
		if errors.Is(err, ErrEnough) {
			break
		} else if err != nil {
			return err
		}
		timer.Reset(limit)
	}
	return nil
}

// Forever is the limit of a timer that has none.
const Forever = time.Duration(1<<63 - 1)

// TimedOutByCause is a context with a movable deadline: it counts as timed out if that is its cause.
type TimedOutByCause struct{ context.Context }

// Err implements context.Context.
func (c TimedOutByCause) Err() error {
	if cause := context.Cause(c.Context); errors.Is(cause, context.DeadlineExceeded) {
		return cause
	}
	return c.Context.Err()
}

// WarnIfWaiting says that the cluster is silent, unless the timer is stopped in time.
func WarnIfWaiting(a *App) *time.Timer {
	return time.AfterFunc(WarnOfSilence, func() { a.Logger().Warn("waiting for the cluster", "cause", "no leader has answered yet") })
}

// WarnOfSilence is how long a command waits for a node before it says so.
const WarnOfSilence = 3 * time.Second
