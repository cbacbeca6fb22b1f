package client

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/dfnode/dfnode/internal/rpc/caller"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// Errors for errors.Is. A call that its context ends, without effect, also matches the context's error.
var (
	// ErrInvalid is bad input.
	ErrInvalid = errors.New("invalid argument")
	// ErrDuplicateKey is an insert for a key that has the component already. It is also ErrInvalid.
	ErrDuplicateKey = errors.New("duplicate key")
	// ErrNotFound is a name that nothing has.
	ErrNotFound = errors.New("not found")
	// ErrExists is a name that something else has.
	ErrExists = errors.New("already exists")
	// ErrLimit is a call past a limit, which the message names.
	ErrLimit = errors.New("limit reached")
	// ErrBarrierClosed is an insert or close that a closed barrier refuses.
	ErrBarrierClosed = errors.New("barrier closed")
	// ErrDrained is a take that a closed barrier can no longer fill, or a claim on a graph that is done.
	ErrDrained = errors.New("nothing is left")
	// ErrDeleted is a wait on something that was deleted meanwhile.
	ErrDeleted = errors.New("deleted while waiting")
	// ErrListFull is a push past a list's capacity. It is also ErrInvalid.
	ErrListFull = errors.New("list full")
	// ErrListEmpty is a pop from an empty list. It is also ErrInvalid.
	ErrListEmpty = errors.New("list empty")
	// ErrConditionFailed is an update whose condition does not hold. It is also ErrConflict.
	ErrConditionFailed = errors.New("condition failed")
	// ErrLocked is a write that a lock forbids, or a lock that is not free. It is also ErrConflict.
	ErrLocked = errors.New("locked")
	// ErrOverflow is a sum that leaves the range of its integer dtype. It is also ErrConflict.
	ErrOverflow = errors.New("integer overflow")
	// ErrLeaseLost is a lease or lock that has ended, or a tuple that was settled before.
	ErrLeaseLost = errors.New("lease lost")
	// ErrConflict is a call that the present state rules out, such as a join that disagrees with its
	// job. ErrLeaseLost, ErrStaleGeneration, ErrEvicted and ErrRoundOver are also ErrConflict.
	ErrConflict = errors.New("conflict")
	// ErrStaleGeneration is a call under a generation that is over.
	ErrStaleGeneration = errors.New("stale generation")
	// ErrEvicted is a call for a task that was evicted, has left, or is fenced by another of its name.
	ErrEvicted = errors.New("task evicted")
	// ErrJobEnded is a call that needs a job which has succeeded, failed or been aborted.
	ErrJobEnded = errors.New("job ended")
	// ErrMemberDied is a wait that depended on a task which was lost.
	ErrMemberDied = errors.New("member died")
	// ErrReported is a wait under a generation to which a member has reported an error.
	ErrReported = errors.New("error reported")
	// ErrRendezvousAborted is a call on a rendezvous that was aborted, or a wait that a reset ended.
	ErrRendezvousAborted = errors.New("rendezvous aborted")
	// ErrRoundOver is a round that was released without this party, or is no longer remembered.
	ErrRoundOver = errors.New("round over")
	// ErrGraphFailed is a claim or a wait on a graph of which a node has failed.
	ErrGraphFailed = errors.New("graph failed")
	// ErrUnauthenticated is a credential that is missing or refused, or a node that the client does not trust.
	ErrUnauthenticated = errors.New("unauthenticated")
	// ErrPermissionDenied is a call beyond the roles of the client's credential.
	ErrPermissionDenied = errors.New("permission denied")
	// ErrNoQuorum is a call that ended while nodes answered but no leader did.
	ErrNoQuorum = errors.New("no quorum")
	// ErrUnreachable is a call that ended while no node answered.
	ErrUnreachable = errors.New("no node reachable")
	// ErrOutcomeUnknown is a call that may have taken effect; see [Resume]. It may also be ErrNoQuorum,
	// ErrUnreachable or ErrUnauthenticated, and never matches the context's error.
	ErrOutcomeUnknown = errors.New("outcome unknown")
)

// sentinels says which kinds each error stands for. A kind without a reason stands for its whole code.
var sentinels = map[error]fault.Kind{
	ErrInvalid:               fault.Invalid,
	ErrDuplicateKey:          fault.DuplicateKey,
	ErrNotFound:              fault.NotFound,
	ErrExists:                fault.Exists,
	ErrLimit:                 fault.Limit,
	ErrBarrierClosed:         fault.Closed,
	ErrDrained:               fault.Drained,
	ErrDeleted:               fault.Deleted,
	ErrListFull:              fault.ListFull,
	ErrListEmpty:             fault.ListEmpty,
	ErrConditionFailed:       fault.ConditionFailed,
	ErrLocked:                fault.Locked,
	ErrOverflow:              fault.Overflow,
	ErrLeaseLost:             fault.LeaseLost,
	ErrConflict:              fault.Precondition,
	ErrStaleGeneration:       fault.StaleGeneration,
	ErrEvicted:               fault.Evicted,
	ErrJobEnded:              fault.JobEnded,
	ErrMemberDied:            fault.MemberDied,
	ErrReported:              fault.ErrorReported,
	ErrRendezvousAborted:     fault.RendezvousAborted,
	ErrRoundOver:             fault.RoundOver,
	ErrGraphFailed:           fault.GraphFailed,
	ErrUnauthenticated:       fault.Unauthenticated,
	ErrPermissionDenied:      fault.Denied,
	ErrNoQuorum:              fault.NoQuorum,
	ErrUnreachable:           fault.Unreachable,
	ErrOutcomeUnknown:        fault.OutcomeUnknown,
	context.DeadlineExceeded: fault.Timeout,
	context.Canceled:         fault.Withdrawn,
}

// Error is the error of every failed call. status.Code reads it too.
type Error struct {
	fault *fault.Error
	cause error
}

func publicError(err error) error {
	if err == nil {
		return nil
	}
	return &Error{fault: fault.From(err), cause: err}
}

func (e *Error) Error() string { return e.fault.Message }

// Code returns the gRPC code.
func (e *Error) Code() codes.Code { return e.fault.Code }

// Fact returns what the error says for programs under a name, or nothing: the "position" of the key at fault
// in an insert, the "limit" that the cluster has reached, the field that the request "needs", or the
// "job_state" and "exit_status" of a run that has ended.
func (e *Error) Fact(name string) string { return e.fault.Facts[name] }

// GRPCStatus returns the error as a node would send it.
func (e *Error) GRPCStatus() *status.Status { return e.fault.GRPCStatus() }

// Unwrap returns the cause, such as the error of the context.
func (e *Error) Unwrap() error { return e.cause }

// Is matches the errors of this package.
func (e *Error) Is(target error) bool {
	kinds := []fault.Kind{e.fault.Kind, {Code: e.fault.Code}}
	if unknown := (*caller.UnknownOutcome)(nil); errors.As(e.cause, &unknown) {
		kinds = append(kinds, unknown.Outage)
	}
	for sentinel, kind := range sentinels {
		if target == sentinel {
			return slices.Contains(kinds, kind)
		}
	}
	return false
}

// Resume returns a context under which repeating a call that failed with [ErrOutcomeUnknown], on the
// same Client and with the same arguments, has its effect once in all: it gives the first call's
// result if that took effect, and runs anew otherwise. If the cluster has forgotten the first call,
// five minutes after it last heard from the Client, every repeat fails at once with ErrOutcomeUnknown.
// For any other error, Resume returns ctx.
func Resume(ctx context.Context, err error) context.Context {
	if unknown := (*caller.UnknownOutcome)(nil); errors.As(err, &unknown) {
		return unknown.Resume(ctx)
	}
	return ctx
}
