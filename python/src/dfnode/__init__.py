"""The client of dfnode, a meeting point for distributed jobs that stays up when a machine does not.

A call takes effect at most once, and one that raises has taken no effect, unless the exception is an
OutcomeUnknownError. The PyTorch store and dataset are in dfnode.torch.
"""

from dfnode._async import AsyncBarrier, AsyncClient
from dfnode._barrier import Barrier
from dfnode._barrier_info import BarrierInfo, IncompleteKey, StageInfo
from dfnode._batch import AsyncBatch, Batch, Columns
from dfnode._checked import check_arguments
from dfnode._claim import Claim
from dfnode._client import Client
from dfnode._cluster import Cluster, ClusterStatus, Limits, Node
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
from dfnode._lease import AsyncLease, Lease
from dfnode._list import List, ListInfo
from dfnode._lock import Lock, LockClaim, LockInfo
from dfnode._rendezvous import Rendezvous
from dfnode._rows import Inserted
from dfnode._stage import AsyncKeyClaim, KeyClaim
from dfnode._store import Store
from dfnode._sync import SyncPoint
from dfnode._task import Task
from dfnode._tensor import Spec
from dfnode._variable import Variable, VariableInfo, VariableUpdateResult
from dfnode._writer import AsyncWriter, Writer

__version__ = "0.1.0"

__all__ = [
    "AlreadyExistsError",
    "AsyncBarrier",
    "AsyncBatch",
    "AsyncClient",
    "AsyncKeyClaim",
    "AsyncLease",
    "AsyncWriter",
    "Barrier",
    "BarrierClosedError",
    "BarrierInfo",
    "Batch",
    "Claim",
    "ClaimInfo",
    "Client",
    "ClientClosedError",
    "Cluster",
    "ClusterStatus",
    "Columns",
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
    "Inserted",
    "IntegerOverflowError",
    "InvalidArgumentError",
    "Job",
    "JobEndedError",
    "JobInfo",
    "KeyClaim",
    "Lease",
    "LeaseLostError",
    "LimitError",
    "Limits",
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
    "Node",
    "NotFoundError",
    "OutcomeUnknownError",
    "PermissionDeniedError",
    "Rendezvous",
    "RendezvousAbortedError",
    "ReportedError",
    "Roster",
    "RoundOverError",
    "Spec",
    "StageInfo",
    "StaleGenerationError",
    "Store",
    "SyncPoint",
    "Task",
    "UnauthenticatedError",
    "UnreachableError",
    "Variable",
    "VariableInfo",
    "VariableUpdateResult",
    "Writer",
]

for _name in __all__:
    check_arguments(globals()[_name])
