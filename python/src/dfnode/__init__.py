"""The client of dfnode, a meeting point for distributed jobs that stays up when a machine does not.

A call takes effect at most once, and one that raises has taken no effect, unless the exception is an
OutcomeUnknownError. The PyTorch store is in dfnode.torch.
"""

from dfnode._barrier import Barrier, BarrierInfo, IncompleteKey
from dfnode._batch import Batch, Lease
from dfnode._claim import Claim
from dfnode._client import Client
from dfnode._credentials import Credentials
from dfnode._errors import (
    AlreadyExistsError,
    BarrierClosedError,
    ClientClosedError,
    ConditionFailedError,
    ConflictError,
    DeadlineExceededError,
    DeletedError,
    DrainedError,
    DuplicateKeyError,
    Error,
    EvictedError,
    ForkError,
    GenerationError,
    GraphFailedError,
    IntegerOverflowError,
    InvalidArgumentError,
    JobEndedError,
    LeaseLostError,
    LimitError,
    ListEmptyError,
    ListFullError,
    LockedError,
    MemberDiedError,
    NoQuorumError,
    NotFoundError,
    OutcomeUnknownError,
    PermissionDeniedError,
    RendezvousAbortedError,
    ReportedError,
    RoundOverError,
    StaleGenerationError,
    UnauthenticatedError,
    UnreachableError,
)
from dfnode._generation import Device, Generation, Member, Roster
from dfnode._graph import Graph, GraphOptions
from dfnode._graph_info import (
    ClaimInfo,
    FunctionInfo,
    GraphEvent,
    GraphFailure,
    GraphInfo,
    GraphNode,
    GraphNodeStatus,
)
from dfnode._job import Job, JobInfo
from dfnode._list import List, ListInfo
from dfnode._lock import Lock, LockClaim, LockInfo
from dfnode._store import Store
from dfnode._sync import SyncPoint
from dfnode._task import Task
from dfnode._tensor import Spec
from dfnode._variable import Variable, VariableInfo, VariableUpdateResult

__all__ = [
    "AlreadyExistsError",
    "Barrier",
    "BarrierClosedError",
    "BarrierInfo",
    "Batch",
    "Claim",
    "ClaimInfo",
    "Client",
    "ClientClosedError",
    "ConditionFailedError",
    "ConflictError",
    "Credentials",
    "DeadlineExceededError",
    "DeletedError",
    "Device",
    "DrainedError",
    "DuplicateKeyError",
    "Error",
    "EvictedError",
    "ForkError",
    "FunctionInfo",
    "Generation",
    "GenerationError",
    "Graph",
    "GraphEvent",
    "GraphFailedError",
    "GraphFailure",
    "GraphInfo",
    "GraphNode",
    "GraphNodeStatus",
    "GraphOptions",
    "IncompleteKey",
    "IntegerOverflowError",
    "InvalidArgumentError",
    "Job",
    "JobEndedError",
    "JobInfo",
    "Lease",
    "LeaseLostError",
    "LimitError",
    "List",
    "ListEmptyError",
    "ListFullError",
    "ListInfo",
    "Lock",
    "LockClaim",
    "LockInfo",
    "LockedError",
    "Member",
    "MemberDiedError",
    "NoQuorumError",
    "NotFoundError",
    "OutcomeUnknownError",
    "PermissionDeniedError",
    "RendezvousAbortedError",
    "ReportedError",
    "Roster",
    "RoundOverError",
    "Spec",
    "StaleGenerationError",
    "Store",
    "SyncPoint",
    "Task",
    "UnauthenticatedError",
    "UnreachableError",
    "Variable",
    "VariableInfo",
    "VariableUpdateResult",
]
