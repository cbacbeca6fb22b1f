package core

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc/codes"

	"github.com/dfnode/dfnode/internal/launch/launcher"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

const (
	exitOK = iota
	exitError
	exitUsage
	exitTimedOut
	exitClosed
	exitAborted
	exitUnavailable
	exitOutcomeUnknown
	exitUnauthenticated
	exitDenied
	// exitSignal is added to the number of the signal that ended a wait, as shells do.
	exitSignal = 128
)

// ExitCodeHelp ends the help of the binary.
const ExitCodeHelp = `Exit codes:
  0  success               4  closed, empty or full       8  credentials refused
  1  any other error       5  deleted, lost or ended      9  permission denied
  2  bad usage or input    6  unreachable or no quorum    128+N  ended by signal N
  3  timed out             7  may have taken effect`

func exitCode(ctx context.Context, kind fault.Kind) int {
	var interrupted interruption
	switch {
	case kind == fault.OutcomeUnknown:
		return exitOutcomeUnknown
	case kind == fault.Unauthenticated:
		return exitUnauthenticated
	case kind == fault.Denied:
		return exitDenied
	case kind == fault.Closed, kind == fault.Drained, kind == fault.ListEmpty, kind == fault.ListFull:
		return exitClosed
	case kind == fault.LeaseLost, kind == fault.StaleGeneration, kind == fault.Evicted, kind.Code == codes.Aborted:
		return exitAborted
	case kind.Code == codes.InvalidArgument:
		return exitUsage
	case kind.Code == codes.DeadlineExceeded:
		return exitTimedOut
	case errors.As(context.Cause(ctx), &interrupted):
		return exitSignal + int(interrupted.signal)
	case kind.Code == codes.Unavailable:
		return exitUnavailable
	}
	return exitError
}

// usageError is a command line that cobra refused.
type usageError struct {
	error
	command string
}

func (e usageError) Unwrap() error { return e.error }

// detailedError has more fields for the JSON form of a failure.
type detailedError struct {
	error
	fields map[string]any
}

// WithFields adds to the JSON form of a failure.
func WithFields(err error, fields map[string]any) error { return detailedError{err, fields} }

func (e detailedError) Unwrap() error { return e.error }

// finish reports the command's error, as the last line of standard error, and returns the exit code.
func (a *App) finish(ctx context.Context, err error) int {
	if err == nil {
		a.Console.close(ctx, "")
		return exitOK
	}
	failure := fault.From(err)
	text := "dfnode: " + Printable(failure.Message) + "\n"
	if usage := (usageError{}); errors.As(err, &usage) {
		text += fmt.Sprintf("See '%s --help'.\n", usage.command)
	}
	if a.Out.JSON {
		fields := map[string]any{"code": code.Code(failure.Code).String(), "message": failure.Message}
		if reason := failure.ReasonName(); reason != "" {
			fields["reason"] = reason
		}
		if detailed := (detailedError{}); errors.As(err, &detailed) {
			maps.Copy(fields, detailed.fields)
		}
		encoded, _ := json.Marshal(fields) // only strings and numbers
		text = string(encoded) + "\n"
	}
	a.Console.close(ctx, text)
	if passed := (*launcher.ExitError)(nil); errors.As(err, &passed) {
		return passed.Code
	}
	return exitCode(ctx, failure.Kind)
}
