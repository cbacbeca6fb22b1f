package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// OutputError is a failed write to standard output.
type OutputError struct {
	Cause error
	// text is what was to be written, if that is short.
	text string
}

func (e OutputError) Error() string { return "cannot write to standard output: " + e.Cause.Error() }

// harmless names the commands that change nothing before they print. Any other is taken to have acted.
var harmless = []string{
	"bench", "dev", "events", "gateway", "get", "help", "inspect", "limits", "list", "locks", "read", "ready", "save", "show",
	"snapshot", "status", "trace", "version", "wait", "watch",
}

func acts(cmd *cobra.Command) bool {
	for _, flag := range []string{"help", "show"} {
		if set, _ := cmd.Flags().GetBool(flag); set {
			return false
		}
	}
	return !cmd.HasSubCommands() && cmd.Parent().Name() != "completion" && !slices.Contains(harmless, cmd.Name())
}

// admitEffect keeps a command that acted, and then could not say so, from passing for one that changed nothing.
func admitEffect(cmd *cobra.Command, err error) error {
	var failed OutputError
	switch {
	case !errors.As(err, &failed) || !acts(cmd):
		return err
	case failed.text != "":
		return TookEffect("%v; the output was %q", err, failed.text)
	}
	return TookEffect("%v", err)
}

// TookEffect is of the one kind of failure that does not promise that nothing has changed.
func TookEffect(format string, args ...any) error {
	return fault.OutcomeUnknown.Errorf("the command took effect, but "+format, args...)
}

// NothingConsumed is the failure of a command that found its output unusable before it took anything.
func NothingConsumed(cause error) error {
	return fmt.Errorf("%s; nothing was consumed that was not printed", OutputError{Cause: cause}.Error())
}

// Consume runs calls that remove what they print. They do not start if standard output is known not
// to work, and are withdrawn when its reader goes.
func (o *Output) Consume(ctx context.Context, calls func(context.Context) error) error {
	if err := o.Destination.Check(); err != nil {
		return NothingConsumed(err)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go o.Destination.watch(ctx, func() { cancel(syscall.EPIPE) })
	err := calls(ctx)
	if fault.Withdrawn.Has(err) && errors.Is(context.Cause(ctx), syscall.EPIPE) {
		return NothingConsumed(syscall.EPIPE)
	}
	return err
}

// PrintOrUndo flushes what a call has consumed, or else gives it back, even after a signal.
func (o *Output) PrintOrUndo(ctx context.Context, s *Session, undo func(context.Context) error) error {
	var failed OutputError
	if !errors.As(o.Flush(), &failed) {
		return nil
	}
	ctx, cancel := s.Call(context.WithoutCancel(ctx))
	defer cancel()
	if err := undo(ctx); err != nil {
		return fmt.Errorf("%w, nor give back what was consumed: %s", failed, err.Error())
	}
	return NothingConsumed(failed.Cause)
}

// Rescue keeps output of which there is no other copy, and says where.
func (c *Console) Rescue(text []byte) (where string) {
	if file, err := os.CreateTemp("", "dfnode-unwritten-*"); err == nil {
		if _, err = file.Write(text); cmp.Or(err, file.Close()) == nil {
			return file.Name()
		}
		_ = os.Remove(file.Name())
	}
	_, _ = c.Write(text) // there is nowhere else to go
	return "standard error"
}
