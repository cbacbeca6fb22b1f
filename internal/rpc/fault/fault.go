// Package fault is the error that travels from a rule to its caller: a gRPC code, a reason and a message.
package fault

import (
	"errors"
	"fmt"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
)

const (
	domain       = "dfnode"
	reasonPrefix = "ERROR_REASON_"
)

// Kind is a code with the reason that refines it.
type Kind struct {
	Code   codes.Code
	Reason pb.ErrorReason
}

// The kinds of failure.
var (
	Invalid        = Kind{Code: codes.InvalidArgument}
	NotFound       = Kind{Code: codes.NotFound}
	Exists         = Kind{Code: codes.AlreadyExists}
	Limit          = Kind{Code: codes.ResourceExhausted}
	Drained        = Kind{Code: codes.OutOfRange}
	Timeout        = Kind{Code: codes.DeadlineExceeded}
	Precondition   = Kind{Code: codes.FailedPrecondition}
	Unimplemented  = Kind{Code: codes.Unimplemented}
	Internal       = Kind{Code: codes.Internal}
	Closed         = Kind{codes.Canceled, pb.ErrorReason_ERROR_REASON_CLOSED}
	Deleted        = Kind{codes.Aborted, pb.ErrorReason_ERROR_REASON_DELETED}
	DuplicateKey   = Kind{codes.InvalidArgument, pb.ErrorReason_ERROR_REASON_DUPLICATE_KEY}
	LeaseLost      = Kind{codes.FailedPrecondition, pb.ErrorReason_ERROR_REASON_LEASE_LOST}
	Withdrawn      = Kind{codes.Canceled, pb.ErrorReason_ERROR_REASON_WITHDRAWN}
	CallerAbsent   = Kind{codes.Aborted, pb.ErrorReason_ERROR_REASON_CALLER_ABSENT}
	CallerUnknown  = Kind{codes.FailedPrecondition, pb.ErrorReason_ERROR_REASON_CALLER_UNKNOWN}
	NoQuorum       = Kind{codes.Unavailable, pb.ErrorReason_ERROR_REASON_NO_QUORUM}
	Unreachable    = Kind{codes.Unavailable, pb.ErrorReason_ERROR_REASON_UNREACHABLE}
	OutcomeUnknown = Kind{codes.Unavailable, pb.ErrorReason_ERROR_REASON_OUTCOME_UNKNOWN}

	StaleGeneration   = Kind{codes.FailedPrecondition, pb.ErrorReason_ERROR_REASON_STALE_GENERATION}
	Evicted           = Kind{codes.FailedPrecondition, pb.ErrorReason_ERROR_REASON_EVICTED}
	JobEnded          = Kind{codes.Aborted, pb.ErrorReason_ERROR_REASON_JOB_ENDED}
	MemberDied        = Kind{codes.Aborted, pb.ErrorReason_ERROR_REASON_MEMBER_DIED}
	ErrorReported     = Kind{codes.Aborted, pb.ErrorReason_ERROR_REASON_ERROR_REPORTED}
	RendezvousAborted = Kind{codes.Aborted, pb.ErrorReason_ERROR_REASON_RENDEZVOUS_ABORTED}
	RoundOver         = Kind{codes.FailedPrecondition, pb.ErrorReason_ERROR_REASON_ROUND_OVER}

	GraphFailed = Kind{codes.Aborted, pb.ErrorReason_ERROR_REASON_GRAPH_FAILED}

	ConditionFailed = Kind{codes.FailedPrecondition, pb.ErrorReason_ERROR_REASON_CONDITION_FAILED}
	Locked          = Kind{codes.FailedPrecondition, pb.ErrorReason_ERROR_REASON_LOCKED}
	Overflow        = Kind{codes.FailedPrecondition, pb.ErrorReason_ERROR_REASON_OVERFLOW}
	ListFull        = Kind{codes.InvalidArgument, pb.ErrorReason_ERROR_REASON_LIST_FULL}
	ListEmpty       = Kind{codes.InvalidArgument, pb.ErrorReason_ERROR_REASON_LIST_EMPTY}
)

// Errorf returns an error of this kind.
func (k Kind) Errorf(format string, args ...any) error {
	return &Error{Kind: k, Message: fmt.Sprintf(format, args...)}
}

// Has reports whether err is of exactly this kind.
func (k Kind) Has(err error) bool { return err != nil && From(err).Kind == k }

// Error is a failed call.
type Error struct {
	Kind
	Message string
	// Facts are for programs, and never change once set.
	Facts map[string]string
}

func (e *Error) Error() string { return e.Message }

// GRPCStatus lets gRPC send the error, and status.Code read it.
func (e *Error) GRPCStatus() *status.Status {
	plain := status.New(e.Code, e.Message)
	if e.Reason == pb.ErrorReason_ERROR_REASON_UNSPECIFIED && len(e.Facts) == 0 {
		return plain
	}
	detailed, err := plain.WithDetails(&errdetails.ErrorInfo{Domain: domain, Reason: e.ReasonName(), Metadata: e.Facts})
	if err != nil {
		return plain
	}
	return detailed
}

// ReasonName returns a name such as "CLOSED", or nothing if the code says it all.
func (k Kind) ReasonName() string {
	if name, known := pb.ErrorReason_name[int32(k.Reason)]; known && k.Reason != 0 {
		return name[len(reasonPrefix):]
	}
	return ""
}

// From finds the fault in a non-nil error of ours or of gRPC. The message is that of the whole chain.
func From(err error) *Error {
	if own := (*Error)(nil); errors.As(err, &own) {
		return &Error{own.Kind, err.Error(), own.Facts}
	}
	found, ok := status.FromError(err)
	if !ok {
		found = status.FromContextError(err)
	}
	e := &Error{Kind: Kind{Code: found.Code()}, Message: found.Message()}
	for _, detail := range found.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok && info.GetDomain() == domain {
			e.Reason, e.Facts = pb.ErrorReason(pb.ErrorReason_value[reasonPrefix+info.GetReason()]), info.GetMetadata()
		}
	}
	return e
}

// ToProto returns the form of err on a stream, or nil for no error.
func ToProto(err error) *pb.Error {
	if err == nil {
		return nil
	}
	e := From(err)
	// A message that is not UTF-8 could not be encoded, and would take its whole batch down.
	return &pb.Error{Code: uint32(e.Code), Reason: e.Reason, Message: strings.ToValidUTF8(e.Message, "\uFFFD"), Facts: e.Facts}
}

// FromProto reverses ToProto.
func FromProto(e *pb.Error) error {
	if e == nil {
		return nil
	}
	return &Error{Kind{codes.Code(e.GetCode()), e.GetReason()}, e.GetMessage(), e.GetFacts()}
}
