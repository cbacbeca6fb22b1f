from dfnode.v1 import options_pb2 as _options_pb2
from dfnode.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class BarrierOptions(_message.Message):
    __slots__ = ("capacity", "max_incomplete", "incomplete_ttl", "max_deliveries", "duplicate_window", "group_size", "incomplete_capacity", "kept_rounds")
    CAPACITY_FIELD_NUMBER: _ClassVar[int]
    MAX_INCOMPLETE_FIELD_NUMBER: _ClassVar[int]
    INCOMPLETE_TTL_FIELD_NUMBER: _ClassVar[int]
    MAX_DELIVERIES_FIELD_NUMBER: _ClassVar[int]
    DUPLICATE_WINDOW_FIELD_NUMBER: _ClassVar[int]
    GROUP_SIZE_FIELD_NUMBER: _ClassVar[int]
    INCOMPLETE_CAPACITY_FIELD_NUMBER: _ClassVar[int]
    KEPT_ROUNDS_FIELD_NUMBER: _ClassVar[int]
    capacity: int
    max_incomplete: int
    incomplete_ttl: _duration_pb2.Duration
    max_deliveries: int
    duplicate_window: _duration_pb2.Duration
    group_size: int
    incomplete_capacity: int
    kept_rounds: int
    def __init__(self, capacity: _Optional[int] = ..., max_incomplete: _Optional[int] = ..., incomplete_ttl: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., max_deliveries: _Optional[int] = ..., duplicate_window: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., group_size: _Optional[int] = ..., incomplete_capacity: _Optional[int] = ..., kept_rounds: _Optional[int] = ...) -> None: ...

class Barrier(_message.Message):
    __slots__ = ("name", "components", "options", "revision", "closed", "cancelled", "ready", "incomplete", "leased", "set_aside", "waiting_takes", "waiting_inserts", "expired", "acknowledged", "oldest_incomplete_age", "bytes", "component_names", "stages", "min_version", "dropped", "late", "shared", "rounds", "in_unfilled_groups")
    NAME_FIELD_NUMBER: _ClassVar[int]
    COMPONENTS_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    CLOSED_FIELD_NUMBER: _ClassVar[int]
    CANCELLED_FIELD_NUMBER: _ClassVar[int]
    READY_FIELD_NUMBER: _ClassVar[int]
    INCOMPLETE_FIELD_NUMBER: _ClassVar[int]
    LEASED_FIELD_NUMBER: _ClassVar[int]
    SET_ASIDE_FIELD_NUMBER: _ClassVar[int]
    WAITING_TAKES_FIELD_NUMBER: _ClassVar[int]
    WAITING_INSERTS_FIELD_NUMBER: _ClassVar[int]
    EXPIRED_FIELD_NUMBER: _ClassVar[int]
    ACKNOWLEDGED_FIELD_NUMBER: _ClassVar[int]
    OLDEST_INCOMPLETE_AGE_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    COMPONENT_NAMES_FIELD_NUMBER: _ClassVar[int]
    STAGES_FIELD_NUMBER: _ClassVar[int]
    MIN_VERSION_FIELD_NUMBER: _ClassVar[int]
    DROPPED_FIELD_NUMBER: _ClassVar[int]
    LATE_FIELD_NUMBER: _ClassVar[int]
    SHARED_FIELD_NUMBER: _ClassVar[int]
    ROUNDS_FIELD_NUMBER: _ClassVar[int]
    IN_UNFILLED_GROUPS_FIELD_NUMBER: _ClassVar[int]
    name: str
    components: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.TensorSpec]
    options: BarrierOptions
    revision: int
    closed: bool
    cancelled: bool
    ready: int
    incomplete: int
    leased: int
    set_aside: int
    waiting_takes: int
    waiting_inserts: int
    expired: int
    acknowledged: int
    oldest_incomplete_age: _duration_pb2.Duration
    bytes: int
    component_names: _containers.RepeatedScalarFieldContainer[str]
    stages: _containers.RepeatedCompositeFieldContainer[Stage]
    min_version: int
    dropped: int
    late: int
    shared: int
    rounds: int
    in_unfilled_groups: int
    def __init__(self, name: _Optional[str] = ..., components: _Optional[_Iterable[_Union[_tensor_pb2.TensorSpec, _Mapping]]] = ..., options: _Optional[_Union[BarrierOptions, _Mapping]] = ..., revision: _Optional[int] = ..., closed: bool = ..., cancelled: bool = ..., ready: _Optional[int] = ..., incomplete: _Optional[int] = ..., leased: _Optional[int] = ..., set_aside: _Optional[int] = ..., waiting_takes: _Optional[int] = ..., waiting_inserts: _Optional[int] = ..., expired: _Optional[int] = ..., acknowledged: _Optional[int] = ..., oldest_incomplete_age: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., bytes: _Optional[int] = ..., component_names: _Optional[_Iterable[str]] = ..., stages: _Optional[_Iterable[_Union[Stage, _Mapping]]] = ..., min_version: _Optional[int] = ..., dropped: _Optional[int] = ..., late: _Optional[int] = ..., shared: _Optional[int] = ..., rounds: _Optional[int] = ..., in_unfilled_groups: _Optional[int] = ...) -> None: ...

class Stage(_message.Message):
    __slots__ = ("reads", "writes", "waiting", "claimed", "done", "idle_workers", "bottleneck")
    READS_FIELD_NUMBER: _ClassVar[int]
    WRITES_FIELD_NUMBER: _ClassVar[int]
    WAITING_FIELD_NUMBER: _ClassVar[int]
    CLAIMED_FIELD_NUMBER: _ClassVar[int]
    DONE_FIELD_NUMBER: _ClassVar[int]
    IDLE_WORKERS_FIELD_NUMBER: _ClassVar[int]
    BOTTLENECK_FIELD_NUMBER: _ClassVar[int]
    reads: _containers.RepeatedScalarFieldContainer[str]
    writes: _containers.RepeatedScalarFieldContainer[str]
    waiting: int
    claimed: int
    done: int
    idle_workers: int
    bottleneck: bool
    def __init__(self, reads: _Optional[_Iterable[str]] = ..., writes: _Optional[_Iterable[str]] = ..., waiting: _Optional[int] = ..., claimed: _Optional[int] = ..., done: _Optional[int] = ..., idle_workers: _Optional[int] = ..., bottleneck: bool = ...) -> None: ...

class Tuples(_message.Message):
    __slots__ = ("keys", "indices", "values", "deliveries", "groups", "versions", "component_names", "missing")
    KEYS_FIELD_NUMBER: _ClassVar[int]
    INDICES_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    DELIVERIES_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    COMPONENT_NAMES_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    keys: _containers.RepeatedScalarFieldContainer[str]
    indices: _containers.RepeatedScalarFieldContainer[int]
    values: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.TensorBatch]
    deliveries: _containers.RepeatedScalarFieldContainer[int]
    groups: _containers.RepeatedScalarFieldContainer[str]
    versions: _containers.RepeatedScalarFieldContainer[int]
    component_names: _containers.RepeatedScalarFieldContainer[str]
    missing: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, keys: _Optional[_Iterable[str]] = ..., indices: _Optional[_Iterable[int]] = ..., values: _Optional[_Iterable[_Union[_tensor_pb2.TensorBatch, _Mapping]]] = ..., deliveries: _Optional[_Iterable[int]] = ..., groups: _Optional[_Iterable[str]] = ..., versions: _Optional[_Iterable[int]] = ..., component_names: _Optional[_Iterable[str]] = ..., missing: _Optional[_Iterable[int]] = ...) -> None: ...

class CreateBarrierRequest(_message.Message):
    __slots__ = ("name", "components", "options", "step", "component_names")
    NAME_FIELD_NUMBER: _ClassVar[int]
    COMPONENTS_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    COMPONENT_NAMES_FIELD_NUMBER: _ClassVar[int]
    name: str
    components: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.TensorSpec]
    options: BarrierOptions
    step: str
    component_names: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., components: _Optional[_Iterable[_Union[_tensor_pb2.TensorSpec, _Mapping]]] = ..., options: _Optional[_Union[BarrierOptions, _Mapping]] = ..., step: _Optional[str] = ..., component_names: _Optional[_Iterable[str]] = ...) -> None: ...

class CreateBarrierResponse(_message.Message):
    __slots__ = ("created",)
    CREATED_FIELD_NUMBER: _ClassVar[int]
    created: bool
    def __init__(self, created: bool = ...) -> None: ...

class InsertRequest(_message.Message):
    __slots__ = ("name", "component", "keys", "values", "skip_duplicates", "timeout", "columns", "groups", "versions", "lease")
    NAME_FIELD_NUMBER: _ClassVar[int]
    COMPONENT_FIELD_NUMBER: _ClassVar[int]
    KEYS_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    SKIP_DUPLICATES_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    LEASE_FIELD_NUMBER: _ClassVar[int]
    name: str
    component: int
    keys: _containers.RepeatedScalarFieldContainer[str]
    values: _tensor_pb2.TensorBatch
    skip_duplicates: bool
    timeout: _duration_pb2.Duration
    columns: _containers.RepeatedCompositeFieldContainer[Column]
    groups: _containers.RepeatedScalarFieldContainer[str]
    versions: _containers.RepeatedScalarFieldContainer[int]
    lease: int
    def __init__(self, name: _Optional[str] = ..., component: _Optional[int] = ..., keys: _Optional[_Iterable[str]] = ..., values: _Optional[_Union[_tensor_pb2.TensorBatch, _Mapping]] = ..., skip_duplicates: bool = ..., timeout: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., columns: _Optional[_Iterable[_Union[Column, _Mapping]]] = ..., groups: _Optional[_Iterable[str]] = ..., versions: _Optional[_Iterable[int]] = ..., lease: _Optional[int] = ...) -> None: ...

class Column(_message.Message):
    __slots__ = ("component", "values", "positions")
    COMPONENT_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    POSITIONS_FIELD_NUMBER: _ClassVar[int]
    component: str
    values: _tensor_pb2.TensorBatch
    positions: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, component: _Optional[str] = ..., values: _Optional[_Union[_tensor_pb2.TensorBatch, _Mapping]] = ..., positions: _Optional[_Iterable[int]] = ...) -> None: ...

class InsertResponse(_message.Message):
    __slots__ = ("skipped", "late", "settled")
    SKIPPED_FIELD_NUMBER: _ClassVar[int]
    LATE_FIELD_NUMBER: _ClassVar[int]
    SETTLED_FIELD_NUMBER: _ClassVar[int]
    skipped: int
    late: int
    settled: int
    def __init__(self, skipped: _Optional[int] = ..., late: _Optional[int] = ..., settled: _Optional[int] = ...) -> None: ...

class ClaimKeysRequest(_message.Message):
    __slots__ = ("name", "reads", "writes", "count", "lease", "timeout", "max_reply_bytes")
    NAME_FIELD_NUMBER: _ClassVar[int]
    READS_FIELD_NUMBER: _ClassVar[int]
    WRITES_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    LEASE_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    MAX_REPLY_BYTES_FIELD_NUMBER: _ClassVar[int]
    name: str
    reads: _containers.RepeatedScalarFieldContainer[str]
    writes: _containers.RepeatedScalarFieldContainer[str]
    count: int
    lease: _duration_pb2.Duration
    timeout: _duration_pb2.Duration
    max_reply_bytes: int
    def __init__(self, name: _Optional[str] = ..., reads: _Optional[_Iterable[str]] = ..., writes: _Optional[_Iterable[str]] = ..., count: _Optional[int] = ..., lease: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., timeout: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., max_reply_bytes: _Optional[int] = ...) -> None: ...

class ClaimKeysResponse(_message.Message):
    __slots__ = ("tuples", "lease")
    TUPLES_FIELD_NUMBER: _ClassVar[int]
    LEASE_FIELD_NUMBER: _ClassVar[int]
    tuples: Tuples
    lease: int
    def __init__(self, tuples: _Optional[_Union[Tuples, _Mapping]] = ..., lease: _Optional[int] = ...) -> None: ...

class DropVersionsRequest(_message.Message):
    __slots__ = ("name", "below")
    NAME_FIELD_NUMBER: _ClassVar[int]
    BELOW_FIELD_NUMBER: _ClassVar[int]
    name: str
    below: int
    def __init__(self, name: _Optional[str] = ..., below: _Optional[int] = ...) -> None: ...

class DropVersionsResponse(_message.Message):
    __slots__ = ("count",)
    COUNT_FIELD_NUMBER: _ClassVar[int]
    count: int
    def __init__(self, count: _Optional[int] = ...) -> None: ...

class Share(_message.Message):
    __slots__ = ("round", "index", "shares", "balance")
    ROUND_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    SHARES_FIELD_NUMBER: _ClassVar[int]
    BALANCE_FIELD_NUMBER: _ClassVar[int]
    round: int
    index: int
    shares: int
    balance: str
    def __init__(self, round: _Optional[int] = ..., index: _Optional[int] = ..., shares: _Optional[int] = ..., balance: _Optional[str] = ...) -> None: ...

class TakeRequest(_message.Message):
    __slots__ = ("name", "count", "allow_small_batch", "timeout", "lease", "max_wait", "max_bytes", "follow", "max_reply_bytes", "share")
    NAME_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    ALLOW_SMALL_BATCH_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    LEASE_FIELD_NUMBER: _ClassVar[int]
    MAX_WAIT_FIELD_NUMBER: _ClassVar[int]
    MAX_BYTES_FIELD_NUMBER: _ClassVar[int]
    FOLLOW_FIELD_NUMBER: _ClassVar[int]
    MAX_REPLY_BYTES_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    name: str
    count: int
    allow_small_batch: bool
    timeout: _duration_pb2.Duration
    lease: _duration_pb2.Duration
    max_wait: _duration_pb2.Duration
    max_bytes: int
    follow: bool
    max_reply_bytes: int
    share: Share
    def __init__(self, name: _Optional[str] = ..., count: _Optional[int] = ..., allow_small_batch: bool = ..., timeout: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., lease: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., max_wait: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., max_bytes: _Optional[int] = ..., follow: bool = ..., max_reply_bytes: _Optional[int] = ..., share: _Optional[_Union[Share, _Mapping]] = ...) -> None: ...

class TakeResponse(_message.Message):
    __slots__ = ("tuples", "lease")
    TUPLES_FIELD_NUMBER: _ClassVar[int]
    LEASE_FIELD_NUMBER: _ClassVar[int]
    tuples: Tuples
    lease: int
    def __init__(self, tuples: _Optional[_Union[Tuples, _Mapping]] = ..., lease: _Optional[int] = ...) -> None: ...

class CloseBarrierRequest(_message.Message):
    __slots__ = ("name", "cancel_pending")
    NAME_FIELD_NUMBER: _ClassVar[int]
    CANCEL_PENDING_FIELD_NUMBER: _ClassVar[int]
    name: str
    cancel_pending: bool
    def __init__(self, name: _Optional[str] = ..., cancel_pending: bool = ...) -> None: ...

class CloseBarrierResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DeleteBarrierRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class DeleteBarrierResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class AcknowledgeRequest(_message.Message):
    __slots__ = ("name", "lease", "positions")
    NAME_FIELD_NUMBER: _ClassVar[int]
    LEASE_FIELD_NUMBER: _ClassVar[int]
    POSITIONS_FIELD_NUMBER: _ClassVar[int]
    name: str
    lease: int
    positions: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, name: _Optional[str] = ..., lease: _Optional[int] = ..., positions: _Optional[_Iterable[int]] = ...) -> None: ...

class AcknowledgeResponse(_message.Message):
    __slots__ = ("count",)
    COUNT_FIELD_NUMBER: _ClassVar[int]
    count: int
    def __init__(self, count: _Optional[int] = ...) -> None: ...

class ReleaseRequest(_message.Message):
    __slots__ = ("name", "lease", "positions")
    NAME_FIELD_NUMBER: _ClassVar[int]
    LEASE_FIELD_NUMBER: _ClassVar[int]
    POSITIONS_FIELD_NUMBER: _ClassVar[int]
    name: str
    lease: int
    positions: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, name: _Optional[str] = ..., lease: _Optional[int] = ..., positions: _Optional[_Iterable[int]] = ...) -> None: ...

class ReleaseResponse(_message.Message):
    __slots__ = ("count",)
    COUNT_FIELD_NUMBER: _ClassVar[int]
    count: int
    def __init__(self, count: _Optional[int] = ...) -> None: ...

class ExtendLeaseRequest(_message.Message):
    __slots__ = ("name", "lease", "duration")
    NAME_FIELD_NUMBER: _ClassVar[int]
    LEASE_FIELD_NUMBER: _ClassVar[int]
    DURATION_FIELD_NUMBER: _ClassVar[int]
    name: str
    lease: int
    duration: _duration_pb2.Duration
    def __init__(self, name: _Optional[str] = ..., lease: _Optional[int] = ..., duration: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class ExtendLeaseResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DeleteKeysRequest(_message.Message):
    __slots__ = ("name", "keys")
    NAME_FIELD_NUMBER: _ClassVar[int]
    KEYS_FIELD_NUMBER: _ClassVar[int]
    name: str
    keys: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., keys: _Optional[_Iterable[str]] = ...) -> None: ...

class DeleteKeysResponse(_message.Message):
    __slots__ = ("count",)
    COUNT_FIELD_NUMBER: _ClassVar[int]
    count: int
    def __init__(self, count: _Optional[int] = ...) -> None: ...

class TakeSetAsideRequest(_message.Message):
    __slots__ = ("name", "count", "max_reply_bytes")
    NAME_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    MAX_REPLY_BYTES_FIELD_NUMBER: _ClassVar[int]
    name: str
    count: int
    max_reply_bytes: int
    def __init__(self, name: _Optional[str] = ..., count: _Optional[int] = ..., max_reply_bytes: _Optional[int] = ...) -> None: ...

class TakeSetAsideResponse(_message.Message):
    __slots__ = ("tuples",)
    TUPLES_FIELD_NUMBER: _ClassVar[int]
    tuples: Tuples
    def __init__(self, tuples: _Optional[_Union[Tuples, _Mapping]] = ...) -> None: ...

class GetBarrierRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class GetBarrierResponse(_message.Message):
    __slots__ = ("barrier",)
    BARRIER_FIELD_NUMBER: _ClassVar[int]
    barrier: Barrier
    def __init__(self, barrier: _Optional[_Union[Barrier, _Mapping]] = ...) -> None: ...

class WatchBarrierRequest(_message.Message):
    __slots__ = ("name", "known_revision")
    NAME_FIELD_NUMBER: _ClassVar[int]
    KNOWN_REVISION_FIELD_NUMBER: _ClassVar[int]
    name: str
    known_revision: int
    def __init__(self, name: _Optional[str] = ..., known_revision: _Optional[int] = ...) -> None: ...

class WatchBarrierResponse(_message.Message):
    __slots__ = ("barrier",)
    BARRIER_FIELD_NUMBER: _ClassVar[int]
    barrier: Barrier
    def __init__(self, barrier: _Optional[_Union[Barrier, _Mapping]] = ...) -> None: ...

class ListBarriersRequest(_message.Message):
    __slots__ = ("prefix", "page_size", "page_token")
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    prefix: str
    page_size: int
    page_token: str
    def __init__(self, prefix: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListBarriersResponse(_message.Message):
    __slots__ = ("barriers", "next_page_token")
    BARRIERS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    barriers: _containers.RepeatedCompositeFieldContainer[Barrier]
    next_page_token: str
    def __init__(self, barriers: _Optional[_Iterable[_Union[Barrier, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ListIncompleteRequest(_message.Message):
    __slots__ = ("name", "page_size", "page_token")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    name: str
    page_size: int
    page_token: str
    def __init__(self, name: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class IncompleteKey(_message.Message):
    __slots__ = ("key", "index", "missing", "age", "group")
    KEY_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    AGE_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    key: str
    index: int
    missing: _containers.RepeatedScalarFieldContainer[int]
    age: _duration_pb2.Duration
    group: str
    def __init__(self, key: _Optional[str] = ..., index: _Optional[int] = ..., missing: _Optional[_Iterable[int]] = ..., age: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., group: _Optional[str] = ...) -> None: ...

class ListIncompleteResponse(_message.Message):
    __slots__ = ("keys", "next_page_token")
    KEYS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    keys: _containers.RepeatedCompositeFieldContainer[IncompleteKey]
    next_page_token: str
    def __init__(self, keys: _Optional[_Iterable[_Union[IncompleteKey, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ListSetAsideRequest(_message.Message):
    __slots__ = ("name", "page_size", "page_token")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    name: str
    page_size: int
    page_token: str
    def __init__(self, name: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class SetAsideTuple(_message.Message):
    __slots__ = ("key", "index", "deliveries", "group")
    KEY_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    DELIVERIES_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    key: str
    index: int
    deliveries: int
    group: str
    def __init__(self, key: _Optional[str] = ..., index: _Optional[int] = ..., deliveries: _Optional[int] = ..., group: _Optional[str] = ...) -> None: ...

class ListSetAsideResponse(_message.Message):
    __slots__ = ("tuples", "next_page_token")
    TUPLES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    tuples: _containers.RepeatedCompositeFieldContainer[SetAsideTuple]
    next_page_token: str
    def __init__(self, tuples: _Optional[_Iterable[_Union[SetAsideTuple, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...
