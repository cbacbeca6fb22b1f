"""The exceptions, and the codes and reasons that they stand for."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

import grpc

from dfnode.v1 import error_pb2


class Error(Exception):
    """A failed call. It has taken no effect, unless it is an OutcomeUnknownError."""

    facts: Mapping[str, str] = MappingProxyType({})
    """What the cluster says for programs, such as the "position" of the key at fault in an insert."""


class InvalidArgumentError(Error, ValueError):
    """Bad input."""


class ArgumentTypeError(InvalidArgumentError, TypeError):
    """An argument of the wrong type. Users know it by its bases."""


class DuplicateKeyError(InvalidArgumentError):
    """An insert for a key that has the component already."""


class ListFullError(InvalidArgumentError):
    """A push past a list's capacity."""


class ListEmptyError(InvalidArgumentError):
    """A pop from an empty list."""


class NotFoundError(Error):
    """A name that nothing has."""


class AlreadyExistsError(Error):
    """A name that something else has."""


class LimitError(Error):
    """A call past a limit, which the message names."""


class UnauthenticatedError(Error):
    """A credential that is missing or that the cluster refuses, or a node that this client does not trust."""


class PermissionDeniedError(Error):
    """A call beyond the roles of the client's credential."""


class BarrierClosedError(Error):
    """An insert or close that a closed barrier refuses."""


class DrainedError(Error):
    """A take that a closed barrier can no longer fill, or a claim on a graph that is done."""


class DeletedError(Error):
    """A wait on something that was deleted meanwhile."""


class ConflictError(Error):
    """A call that the present state rules out, such as a join that disagrees with its job."""


class ConditionFailedError(ConflictError):
    """An update whose condition does not hold."""


class LockedError(ConflictError):
    """A write that a lock forbids, or a lock that is not free."""


class IntegerOverflowError(ConflictError):
    """A sum that leaves the range of its integer dtype."""


class LeaseLostError(ConflictError):
    """A lease or lock that has ended, or a tuple that was settled before."""


class RoundOverError(ConflictError):
    """A round that was released without this party, or is no longer kept."""


class GenerationError(Error):
    """The generation can no longer be used. The task may be in the next one."""


class StaleGenerationError(GenerationError, ConflictError):
    """A call under a generation that is over."""


class MemberDiedError(GenerationError):
    """A wait that depended on a task which was lost."""


class ReportedError(GenerationError):
    """A wait under a generation to which a member has reported an error."""


class EvictedError(ConflictError):
    """The task was evicted, has left, or is fenced by another of its name."""


class JobEndedError(Error):
    """The job has succeeded, failed or been aborted."""


class RendezvousAbortedError(Error):
    """A call on a rendezvous that was aborted, or a wait that a reset ended."""


class GraphFailedError(Error):
    """A claim or a wait on a graph of which a node has failed."""


class DeadlineExceededError(Error, TimeoutError):
    """A call whose timeout ran out."""


class UnreachableError(DeadlineExceededError):
    """A call whose timeout ran out while no node answered."""


class NoQuorumError(DeadlineExceededError):
    """A call whose timeout ran out while nodes answered but no leader did."""


class OverloadedError(LimitError, DeadlineExceededError):
    """A call whose timeout ran out while the nodes had no room for it. Users know it by its bases."""


class ClientClosedError(Error):
    """A call on a client that was closed, before or during it."""


class ForkError(Error):
    """A call in a process that was forked after its parent had connected."""


class OutcomeUnknownError(Error):
    """A call that was sent and not answered, so it may have taken effect."""

    def __init__(self, message: str, resume: Callable[[float | None], Any] | None = None) -> None:
        super().__init__(message)
        self._resume = resume

    def resume(self, timeout: float | None = None) -> Any:
        """Return what the call returned if it took effect, and otherwise make it again.

        Either way it acts once in all. This raises OutcomeUnknownError again if the cluster still
        does not answer, or can no longer tell.
        """
        if self._resume is None:
            raise self
        return self._resume(timeout)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args


class WithdrawnError(Error):
    """A call that was given up in time. Users see why it was given up instead."""


_BY_REASON: dict[int, type[Error]] = {
    error_pb2.ERROR_REASON_CLOSED: BarrierClosedError,
    error_pb2.ERROR_REASON_DELETED: DeletedError,
    error_pb2.ERROR_REASON_DUPLICATE_KEY: DuplicateKeyError,
    error_pb2.ERROR_REASON_LEASE_LOST: LeaseLostError,
    error_pb2.ERROR_REASON_WITHDRAWN: WithdrawnError,
    error_pb2.ERROR_REASON_NO_QUORUM: NoQuorumError,
    error_pb2.ERROR_REASON_UNREACHABLE: UnreachableError,
    error_pb2.ERROR_REASON_OUTCOME_UNKNOWN: OutcomeUnknownError,
    error_pb2.ERROR_REASON_STALE_GENERATION: StaleGenerationError,
    error_pb2.ERROR_REASON_EVICTED: EvictedError,
    error_pb2.ERROR_REASON_JOB_ENDED: JobEndedError,
    error_pb2.ERROR_REASON_MEMBER_DIED: MemberDiedError,
    error_pb2.ERROR_REASON_ERROR_REPORTED: ReportedError,
    error_pb2.ERROR_REASON_RENDEZVOUS_ABORTED: RendezvousAbortedError,
    error_pb2.ERROR_REASON_ROUND_OVER: RoundOverError,
    error_pb2.ERROR_REASON_GRAPH_FAILED: GraphFailedError,
    error_pb2.ERROR_REASON_CONDITION_FAILED: ConditionFailedError,
    error_pb2.ERROR_REASON_LOCKED: LockedError,
    error_pb2.ERROR_REASON_OVERFLOW: IntegerOverflowError,
    error_pb2.ERROR_REASON_LIST_FULL: ListFullError,
    error_pb2.ERROR_REASON_LIST_EMPTY: ListEmptyError,
}

_BY_CODE: dict[int, type[Error]] = {
    grpc.StatusCode.INVALID_ARGUMENT.value[0]: InvalidArgumentError,
    grpc.StatusCode.DEADLINE_EXCEEDED.value[0]: DeadlineExceededError,
    grpc.StatusCode.NOT_FOUND.value[0]: NotFoundError,
    grpc.StatusCode.ALREADY_EXISTS.value[0]: AlreadyExistsError,
    grpc.StatusCode.RESOURCE_EXHAUSTED.value[0]: LimitError,
    grpc.StatusCode.FAILED_PRECONDITION.value[0]: ConflictError,
    grpc.StatusCode.OUT_OF_RANGE.value[0]: DrainedError,
    grpc.StatusCode.PERMISSION_DENIED.value[0]: PermissionDeniedError,
    grpc.StatusCode.UNAUTHENTICATED.value[0]: UnauthenticatedError,
}


def from_proto(error: error_pb2.Error) -> Error:
    raised = (_BY_REASON.get(error.reason) or _BY_CODE.get(error.code, Error))(error.message)
    raised.facts = dict(error.facts)
    return raised
