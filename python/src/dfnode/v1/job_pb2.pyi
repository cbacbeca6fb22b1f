from dfnode.v1 import options_pb2 as _options_pb2
from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class JobState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    JOB_STATE_UNSPECIFIED: _ClassVar[JobState]
    JOB_STATE_IDLE: _ClassVar[JobState]
    JOB_STATE_FORMING: _ClassVar[JobState]
    JOB_STATE_RUNNING: _ClassVar[JobState]
    JOB_STATE_SUCCEEDED: _ClassVar[JobState]
    JOB_STATE_FAILED: _ClassVar[JobState]
    JOB_STATE_ABORTED: _ClassVar[JobState]

class TaskState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    TASK_STATE_UNSPECIFIED: _ClassVar[TaskState]
    TASK_STATE_ALIVE: _ClassVar[TaskState]
    TASK_STATE_DRAINING: _ClassVar[TaskState]
    TASK_STATE_FINISHED: _ClassVar[TaskState]
    TASK_STATE_LEFT: _ClassVar[TaskState]
    TASK_STATE_DEAD: _ClassVar[TaskState]
    TASK_STATE_FENCED: _ClassVar[TaskState]

class JobEventKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    JOB_EVENT_KIND_UNSPECIFIED: _ClassVar[JobEventKind]
    JOB_EVENT_KIND_CREATED: _ClassVar[JobEventKind]
    JOB_EVENT_KIND_FORMED: _ClassVar[JobEventKind]
    JOB_EVENT_KIND_TASK_LEFT: _ClassVar[JobEventKind]
    JOB_EVENT_KIND_TASK_DRAINING: _ClassVar[JobEventKind]
    JOB_EVENT_KIND_TASK_EVICTED: _ClassVar[JobEventKind]
    JOB_EVENT_KIND_TASK_FENCED: _ClassVar[JobEventKind]
    JOB_EVENT_KIND_TASK_FAILED: _ClassVar[JobEventKind]
    JOB_EVENT_KIND_ERROR_REPORTED: _ClassVar[JobEventKind]
    JOB_EVENT_KIND_SUCCEEDED: _ClassVar[JobEventKind]
    JOB_EVENT_KIND_FAILED: _ClassVar[JobEventKind]
    JOB_EVENT_KIND_ABORTED: _ClassVar[JobEventKind]
    JOB_EVENT_KIND_RESTORED: _ClassVar[JobEventKind]
JOB_STATE_UNSPECIFIED: JobState
JOB_STATE_IDLE: JobState
JOB_STATE_FORMING: JobState
JOB_STATE_RUNNING: JobState
JOB_STATE_SUCCEEDED: JobState
JOB_STATE_FAILED: JobState
JOB_STATE_ABORTED: JobState
TASK_STATE_UNSPECIFIED: TaskState
TASK_STATE_ALIVE: TaskState
TASK_STATE_DRAINING: TaskState
TASK_STATE_FINISHED: TaskState
TASK_STATE_LEFT: TaskState
TASK_STATE_DEAD: TaskState
TASK_STATE_FENCED: TaskState
JOB_EVENT_KIND_UNSPECIFIED: JobEventKind
JOB_EVENT_KIND_CREATED: JobEventKind
JOB_EVENT_KIND_FORMED: JobEventKind
JOB_EVENT_KIND_TASK_LEFT: JobEventKind
JOB_EVENT_KIND_TASK_DRAINING: JobEventKind
JOB_EVENT_KIND_TASK_EVICTED: JobEventKind
JOB_EVENT_KIND_TASK_FENCED: JobEventKind
JOB_EVENT_KIND_TASK_FAILED: JobEventKind
JOB_EVENT_KIND_ERROR_REPORTED: JobEventKind
JOB_EVENT_KIND_SUCCEEDED: JobEventKind
JOB_EVENT_KIND_FAILED: JobEventKind
JOB_EVENT_KIND_ABORTED: JobEventKind
JOB_EVENT_KIND_RESTORED: JobEventKind

class JobSpec(_message.Message):
    __slots__ = ("min_size", "max_size", "size_step", "roles", "max_restarts", "last_call", "growth_cooldown", "form_timeout", "drain_grace", "liveness_timeout", "retention", "recoverable", "refill_after", "max_deaths", "in_process")
    MIN_SIZE_FIELD_NUMBER: _ClassVar[int]
    MAX_SIZE_FIELD_NUMBER: _ClassVar[int]
    SIZE_STEP_FIELD_NUMBER: _ClassVar[int]
    ROLES_FIELD_NUMBER: _ClassVar[int]
    MAX_RESTARTS_FIELD_NUMBER: _ClassVar[int]
    LAST_CALL_FIELD_NUMBER: _ClassVar[int]
    GROWTH_COOLDOWN_FIELD_NUMBER: _ClassVar[int]
    FORM_TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    DRAIN_GRACE_FIELD_NUMBER: _ClassVar[int]
    LIVENESS_TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    RETENTION_FIELD_NUMBER: _ClassVar[int]
    RECOVERABLE_FIELD_NUMBER: _ClassVar[int]
    REFILL_AFTER_FIELD_NUMBER: _ClassVar[int]
    MAX_DEATHS_FIELD_NUMBER: _ClassVar[int]
    IN_PROCESS_FIELD_NUMBER: _ClassVar[int]
    min_size: int
    max_size: int
    size_step: int
    roles: _containers.RepeatedCompositeFieldContainer[Role]
    max_restarts: int
    last_call: _duration_pb2.Duration
    growth_cooldown: _duration_pb2.Duration
    form_timeout: _duration_pb2.Duration
    drain_grace: _duration_pb2.Duration
    liveness_timeout: _duration_pb2.Duration
    retention: _duration_pb2.Duration
    recoverable: bool
    refill_after: _duration_pb2.Duration
    max_deaths: int
    in_process: bool
    def __init__(self, min_size: _Optional[int] = ..., max_size: _Optional[int] = ..., size_step: _Optional[int] = ..., roles: _Optional[_Iterable[_Union[Role, _Mapping]]] = ..., max_restarts: _Optional[int] = ..., last_call: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., growth_cooldown: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., form_timeout: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., drain_grace: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., liveness_timeout: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., retention: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., recoverable: bool = ..., refill_after: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., max_deaths: _Optional[int] = ..., in_process: bool = ...) -> None: ...

class Role(_message.Message):
    __slots__ = ("name", "size", "addresses")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    ADDRESSES_FIELD_NUMBER: _ClassVar[int]
    name: str
    size: int
    addresses: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., size: _Optional[int] = ..., addresses: _Optional[_Iterable[str]] = ...) -> None: ...

class TaskID(_message.Message):
    __slots__ = ("job", "name", "incarnation")
    JOB_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    INCARNATION_FIELD_NUMBER: _ClassVar[int]
    job: str
    name: str
    incarnation: int
    def __init__(self, job: _Optional[str] = ..., name: _Optional[str] = ..., incarnation: _Optional[int] = ...) -> None: ...

class TaskSpec(_message.Message):
    __slots__ = ("addresses", "host", "rack", "labels", "devices", "role", "rank", "processes", "gossip_address", "gossip_name")
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    ADDRESSES_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    RACK_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    PROCESSES_FIELD_NUMBER: _ClassVar[int]
    GOSSIP_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    GOSSIP_NAME_FIELD_NUMBER: _ClassVar[int]
    addresses: _containers.RepeatedScalarFieldContainer[str]
    host: str
    rack: str
    labels: _containers.ScalarMap[str, str]
    devices: _containers.RepeatedCompositeFieldContainer[Device]
    role: str
    rank: int
    processes: int
    gossip_address: str
    gossip_name: str
    def __init__(self, addresses: _Optional[_Iterable[str]] = ..., host: _Optional[str] = ..., rack: _Optional[str] = ..., labels: _Optional[_Mapping[str, str]] = ..., devices: _Optional[_Iterable[_Union[Device, _Mapping]]] = ..., role: _Optional[str] = ..., rank: _Optional[int] = ..., processes: _Optional[int] = ..., gossip_address: _Optional[str] = ..., gossip_name: _Optional[str] = ...) -> None: ...

class Device(_message.Message):
    __slots__ = ("type", "index", "attributes", "name")
    class AttributesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    TYPE_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    type: str
    index: int
    attributes: _containers.ScalarMap[str, str]
    name: str
    def __init__(self, type: _Optional[str] = ..., index: _Optional[int] = ..., attributes: _Optional[_Mapping[str, str]] = ..., name: _Optional[str] = ...) -> None: ...

class Position(_message.Message):
    __slots__ = ("rank", "size", "first_process", "processes")
    RANK_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    FIRST_PROCESS_FIELD_NUMBER: _ClassVar[int]
    PROCESSES_FIELD_NUMBER: _ClassVar[int]
    rank: int
    size: int
    first_process: int
    processes: int
    def __init__(self, rank: _Optional[int] = ..., size: _Optional[int] = ..., first_process: _Optional[int] = ..., processes: _Optional[int] = ...) -> None: ...

class Placement(_message.Message):
    __slots__ = ("generation", "world", "local", "role", "root_address")
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    WORLD_FIELD_NUMBER: _ClassVar[int]
    LOCAL_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    ROOT_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    generation: int
    world: Position
    local: Position
    role: Position
    root_address: str
    def __init__(self, generation: _Optional[int] = ..., world: _Optional[_Union[Position, _Mapping]] = ..., local: _Optional[_Union[Position, _Mapping]] = ..., role: _Optional[_Union[Position, _Mapping]] = ..., root_address: _Optional[str] = ...) -> None: ...

class Job(_message.Message):
    __slots__ = ("name", "spec", "state", "reason", "generation", "size", "live", "restarts", "failure", "revision", "bytes", "goodput")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    LIVE_FIELD_NUMBER: _ClassVar[int]
    RESTARTS_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    GOODPUT_FIELD_NUMBER: _ClassVar[int]
    name: str
    spec: JobSpec
    state: JobState
    reason: str
    generation: int
    size: int
    live: int
    restarts: int
    failure: Failure
    revision: int
    bytes: int
    goodput: Goodput
    def __init__(self, name: _Optional[str] = ..., spec: _Optional[_Union[JobSpec, _Mapping]] = ..., state: _Optional[_Union[JobState, str]] = ..., reason: _Optional[str] = ..., generation: _Optional[int] = ..., size: _Optional[int] = ..., live: _Optional[int] = ..., restarts: _Optional[int] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ..., revision: _Optional[int] = ..., bytes: _Optional[int] = ..., goodput: _Optional[_Union[Goodput, _Mapping]] = ...) -> None: ...

class Task(_message.Message):
    __slots__ = ("name", "incarnation", "spec", "state", "reason", "placement", "joined", "suspected", "waiting_at")
    NAME_FIELD_NUMBER: _ClassVar[int]
    INCARNATION_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    PLACEMENT_FIELD_NUMBER: _ClassVar[int]
    JOINED_FIELD_NUMBER: _ClassVar[int]
    SUSPECTED_FIELD_NUMBER: _ClassVar[int]
    WAITING_AT_FIELD_NUMBER: _ClassVar[int]
    name: str
    incarnation: int
    spec: TaskSpec
    state: TaskState
    reason: str
    placement: Placement
    joined: bool
    suspected: bool
    waiting_at: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., incarnation: _Optional[int] = ..., spec: _Optional[_Union[TaskSpec, _Mapping]] = ..., state: _Optional[_Union[TaskState, str]] = ..., reason: _Optional[str] = ..., placement: _Optional[_Union[Placement, _Mapping]] = ..., joined: bool = ..., suspected: bool = ..., waiting_at: _Optional[_Iterable[str]] = ...) -> None: ...

class TaskStatus(_message.Message):
    __slots__ = ("revision", "state", "job_state", "reason", "placement", "draining", "error", "roll_call", "restarts", "max_restarts", "liveness_timeout", "drain_grace", "failure", "last_failure")
    REVISION_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    JOB_STATE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    PLACEMENT_FIELD_NUMBER: _ClassVar[int]
    DRAINING_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    ROLL_CALL_FIELD_NUMBER: _ClassVar[int]
    RESTARTS_FIELD_NUMBER: _ClassVar[int]
    MAX_RESTARTS_FIELD_NUMBER: _ClassVar[int]
    LIVENESS_TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    DRAIN_GRACE_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    LAST_FAILURE_FIELD_NUMBER: _ClassVar[int]
    revision: int
    state: TaskState
    job_state: JobState
    reason: str
    placement: Placement
    draining: str
    error: ReportedError
    roll_call: int
    restarts: int
    max_restarts: int
    liveness_timeout: _duration_pb2.Duration
    drain_grace: _duration_pb2.Duration
    failure: Failure
    last_failure: Failure
    def __init__(self, revision: _Optional[int] = ..., state: _Optional[_Union[TaskState, str]] = ..., job_state: _Optional[_Union[JobState, str]] = ..., reason: _Optional[str] = ..., placement: _Optional[_Union[Placement, _Mapping]] = ..., draining: _Optional[str] = ..., error: _Optional[_Union[ReportedError, _Mapping]] = ..., roll_call: _Optional[int] = ..., restarts: _Optional[int] = ..., max_restarts: _Optional[int] = ..., liveness_timeout: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., drain_grace: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ..., last_failure: _Optional[_Union[Failure, _Mapping]] = ...) -> None: ...

class Goodput(_message.Message):
    __slots__ = ("steps", "elapsed", "committed", "since_last_step", "recoveries", "latest_recoveries", "straggler")
    STEPS_FIELD_NUMBER: _ClassVar[int]
    ELAPSED_FIELD_NUMBER: _ClassVar[int]
    COMMITTED_FIELD_NUMBER: _ClassVar[int]
    SINCE_LAST_STEP_FIELD_NUMBER: _ClassVar[int]
    RECOVERIES_FIELD_NUMBER: _ClassVar[int]
    LATEST_RECOVERIES_FIELD_NUMBER: _ClassVar[int]
    STRAGGLER_FIELD_NUMBER: _ClassVar[int]
    steps: int
    elapsed: _duration_pb2.Duration
    committed: _duration_pb2.Duration
    since_last_step: _duration_pb2.Duration
    recoveries: int
    latest_recoveries: _containers.RepeatedCompositeFieldContainer[Recovery]
    straggler: Straggler
    def __init__(self, steps: _Optional[int] = ..., elapsed: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., committed: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., since_last_step: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., recoveries: _Optional[int] = ..., latest_recoveries: _Optional[_Iterable[_Union[Recovery, _Mapping]]] = ..., straggler: _Optional[_Union[Straggler, _Mapping]] = ...) -> None: ...

class Recovery(_message.Message):
    __slots__ = ("generation", "reason", "lost", "repeated_steps")
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    LOST_FIELD_NUMBER: _ClassVar[int]
    REPEATED_STEPS_FIELD_NUMBER: _ClassVar[int]
    generation: int
    reason: str
    lost: _duration_pb2.Duration
    repeated_steps: int
    def __init__(self, generation: _Optional[int] = ..., reason: _Optional[str] = ..., lost: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., repeated_steps: _Optional[int] = ...) -> None: ...

class Straggler(_message.Message):
    __slots__ = ("rank", "slowest_in", "steps", "behind")
    RANK_FIELD_NUMBER: _ClassVar[int]
    SLOWEST_IN_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    BEHIND_FIELD_NUMBER: _ClassVar[int]
    rank: int
    slowest_in: int
    steps: int
    behind: _duration_pb2.Duration
    def __init__(self, rank: _Optional[int] = ..., slowest_in: _Optional[int] = ..., steps: _Optional[int] = ..., behind: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class ReportedError(_message.Message):
    __slots__ = ("task", "message")
    TASK_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    task: str
    message: str
    def __init__(self, task: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...

class Failure(_message.Message):
    __slots__ = ("task", "host", "rank", "exit_status", "message", "stderr", "generation")
    TASK_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    EXIT_STATUS_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    STDERR_FIELD_NUMBER: _ClassVar[int]
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    task: str
    host: str
    rank: int
    exit_status: int
    message: str
    stderr: str
    generation: int
    def __init__(self, task: _Optional[str] = ..., host: _Optional[str] = ..., rank: _Optional[int] = ..., exit_status: _Optional[int] = ..., message: _Optional[str] = ..., stderr: _Optional[str] = ..., generation: _Optional[int] = ...) -> None: ...

class JobEvent(_message.Message):
    __slots__ = ("number", "kind", "age", "generation", "task", "message", "accuser", "failure")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    AGE_FIELD_NUMBER: _ClassVar[int]
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    ACCUSER_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    number: int
    kind: JobEventKind
    age: _duration_pb2.Duration
    generation: int
    task: str
    message: str
    accuser: str
    failure: Failure
    def __init__(self, number: _Optional[int] = ..., kind: _Optional[_Union[JobEventKind, str]] = ..., age: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., generation: _Optional[int] = ..., task: _Optional[str] = ..., message: _Optional[str] = ..., accuser: _Optional[str] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ...) -> None: ...

class CreateJobRequest(_message.Message):
    __slots__ = ("job", "spec")
    JOB_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    job: str
    spec: JobSpec
    def __init__(self, job: _Optional[str] = ..., spec: _Optional[_Union[JobSpec, _Mapping]] = ...) -> None: ...

class CreateJobResponse(_message.Message):
    __slots__ = ("created",)
    CREATED_FIELD_NUMBER: _ClassVar[int]
    created: bool
    def __init__(self, created: bool = ...) -> None: ...

class JoinJobRequest(_message.Message):
    __slots__ = ("task", "task_spec", "job_spec", "run_id")
    TASK_FIELD_NUMBER: _ClassVar[int]
    TASK_SPEC_FIELD_NUMBER: _ClassVar[int]
    JOB_SPEC_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    task: TaskID
    task_spec: TaskSpec
    job_spec: JobSpec
    run_id: str
    def __init__(self, task: _Optional[_Union[TaskID, _Mapping]] = ..., task_spec: _Optional[_Union[TaskSpec, _Mapping]] = ..., job_spec: _Optional[_Union[JobSpec, _Mapping]] = ..., run_id: _Optional[str] = ...) -> None: ...

class JoinJobResponse(_message.Message):
    __slots__ = ("status",)
    STATUS_FIELD_NUMBER: _ClassVar[int]
    status: TaskStatus
    def __init__(self, status: _Optional[_Union[TaskStatus, _Mapping]] = ...) -> None: ...

class WatchTaskRequest(_message.Message):
    __slots__ = ("task", "known_revision")
    TASK_FIELD_NUMBER: _ClassVar[int]
    KNOWN_REVISION_FIELD_NUMBER: _ClassVar[int]
    task: TaskID
    known_revision: int
    def __init__(self, task: _Optional[_Union[TaskID, _Mapping]] = ..., known_revision: _Optional[int] = ...) -> None: ...

class WatchTaskResponse(_message.Message):
    __slots__ = ("status",)
    STATUS_FIELD_NUMBER: _ClassVar[int]
    status: TaskStatus
    def __init__(self, status: _Optional[_Union[TaskStatus, _Mapping]] = ...) -> None: ...

class FinishTaskRequest(_message.Message):
    __slots__ = ("task", "generation")
    TASK_FIELD_NUMBER: _ClassVar[int]
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    task: TaskID
    generation: int
    def __init__(self, task: _Optional[_Union[TaskID, _Mapping]] = ..., generation: _Optional[int] = ...) -> None: ...

class FinishTaskResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class LeaveJobRequest(_message.Message):
    __slots__ = ("task", "replace", "unfit")
    TASK_FIELD_NUMBER: _ClassVar[int]
    REPLACE_FIELD_NUMBER: _ClassVar[int]
    UNFIT_FIELD_NUMBER: _ClassVar[int]
    task: TaskID
    replace: bool
    unfit: str
    def __init__(self, task: _Optional[_Union[TaskID, _Mapping]] = ..., replace: bool = ..., unfit: _Optional[str] = ...) -> None: ...

class LeaveJobResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DrainTaskRequest(_message.Message):
    __slots__ = ("task",)
    TASK_FIELD_NUMBER: _ClassVar[int]
    task: TaskID
    def __init__(self, task: _Optional[_Union[TaskID, _Mapping]] = ...) -> None: ...

class DrainTaskResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class FailTaskRequest(_message.Message):
    __slots__ = ("task", "generation", "failure", "age", "secondary", "culprit", "died")
    TASK_FIELD_NUMBER: _ClassVar[int]
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    AGE_FIELD_NUMBER: _ClassVar[int]
    SECONDARY_FIELD_NUMBER: _ClassVar[int]
    CULPRIT_FIELD_NUMBER: _ClassVar[int]
    DIED_FIELD_NUMBER: _ClassVar[int]
    task: TaskID
    generation: int
    failure: Failure
    age: _duration_pb2.Duration
    secondary: bool
    culprit: str
    died: bool
    def __init__(self, task: _Optional[_Union[TaskID, _Mapping]] = ..., generation: _Optional[int] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ..., age: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., secondary: bool = ..., culprit: _Optional[str] = ..., died: bool = ...) -> None: ...

class FailTaskResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class AnswerRollCallRequest(_message.Message):
    __slots__ = ("task", "roll_call")
    TASK_FIELD_NUMBER: _ClassVar[int]
    ROLL_CALL_FIELD_NUMBER: _ClassVar[int]
    task: TaskID
    roll_call: int
    def __init__(self, task: _Optional[_Union[TaskID, _Mapping]] = ..., roll_call: _Optional[int] = ...) -> None: ...

class AnswerRollCallResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ReportErrorRequest(_message.Message):
    __slots__ = ("task", "generation", "message")
    TASK_FIELD_NUMBER: _ClassVar[int]
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    task: TaskID
    generation: int
    message: str
    def __init__(self, task: _Optional[_Union[TaskID, _Mapping]] = ..., generation: _Optional[int] = ..., message: _Optional[str] = ...) -> None: ...

class ReportErrorResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class AddDevicesRequest(_message.Message):
    __slots__ = ("task", "devices")
    TASK_FIELD_NUMBER: _ClassVar[int]
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    task: TaskID
    devices: _containers.RepeatedCompositeFieldContainer[Device]
    def __init__(self, task: _Optional[_Union[TaskID, _Mapping]] = ..., devices: _Optional[_Iterable[_Union[Device, _Mapping]]] = ...) -> None: ...

class AddDevicesResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetRosterRequest(_message.Message):
    __slots__ = ("job", "generation", "known_revision", "page_size", "page_token")
    JOB_FIELD_NUMBER: _ClassVar[int]
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    KNOWN_REVISION_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    job: str
    generation: int
    known_revision: int
    page_size: int
    page_token: str
    def __init__(self, job: _Optional[str] = ..., generation: _Optional[int] = ..., known_revision: _Optional[int] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class GetRosterResponse(_message.Message):
    __slots__ = ("generation", "revision", "members", "left", "next_page_token")
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    LEFT_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    generation: int
    revision: int
    members: _containers.RepeatedCompositeFieldContainer[Task]
    left: _containers.RepeatedScalarFieldContainer[str]
    next_page_token: str
    def __init__(self, generation: _Optional[int] = ..., revision: _Optional[int] = ..., members: _Optional[_Iterable[_Union[Task, _Mapping]]] = ..., left: _Optional[_Iterable[str]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class EvictTaskRequest(_message.Message):
    __slots__ = ("task", "reason")
    TASK_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    task: TaskID
    reason: str
    def __init__(self, task: _Optional[_Union[TaskID, _Mapping]] = ..., reason: _Optional[str] = ...) -> None: ...

class EvictTaskResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class AbortJobRequest(_message.Message):
    __slots__ = ("job", "reason")
    JOB_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    job: str
    reason: str
    def __init__(self, job: _Optional[str] = ..., reason: _Optional[str] = ...) -> None: ...

class AbortJobResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DeleteJobRequest(_message.Message):
    __slots__ = ("job", "force")
    JOB_FIELD_NUMBER: _ClassVar[int]
    FORCE_FIELD_NUMBER: _ClassVar[int]
    job: str
    force: bool
    def __init__(self, job: _Optional[str] = ..., force: bool = ...) -> None: ...

class DeleteJobResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetJobRequest(_message.Message):
    __slots__ = ("job",)
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: str
    def __init__(self, job: _Optional[str] = ...) -> None: ...

class GetJobResponse(_message.Message):
    __slots__ = ("job",)
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: Job
    def __init__(self, job: _Optional[_Union[Job, _Mapping]] = ...) -> None: ...

class WatchJobRequest(_message.Message):
    __slots__ = ("job", "known_revision")
    JOB_FIELD_NUMBER: _ClassVar[int]
    KNOWN_REVISION_FIELD_NUMBER: _ClassVar[int]
    job: str
    known_revision: int
    def __init__(self, job: _Optional[str] = ..., known_revision: _Optional[int] = ...) -> None: ...

class WatchJobResponse(_message.Message):
    __slots__ = ("job",)
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: Job
    def __init__(self, job: _Optional[_Union[Job, _Mapping]] = ...) -> None: ...

class ListJobsRequest(_message.Message):
    __slots__ = ("prefix", "page_size", "page_token")
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    prefix: str
    page_size: int
    page_token: str
    def __init__(self, prefix: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListJobsResponse(_message.Message):
    __slots__ = ("jobs", "next_page_token")
    JOBS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    jobs: _containers.RepeatedCompositeFieldContainer[Job]
    next_page_token: str
    def __init__(self, jobs: _Optional[_Iterable[_Union[Job, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ListTasksRequest(_message.Message):
    __slots__ = ("job", "page_size", "page_token")
    JOB_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    job: str
    page_size: int
    page_token: str
    def __init__(self, job: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListTasksResponse(_message.Message):
    __slots__ = ("tasks", "next_page_token")
    TASKS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    tasks: _containers.RepeatedCompositeFieldContainer[Task]
    next_page_token: str
    def __init__(self, tasks: _Optional[_Iterable[_Union[Task, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ListJobEventsRequest(_message.Message):
    __slots__ = ("job", "after", "wait")
    JOB_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    job: str
    after: int
    wait: bool
    def __init__(self, job: _Optional[str] = ..., after: _Optional[int] = ..., wait: bool = ...) -> None: ...

class ListJobEventsResponse(_message.Message):
    __slots__ = ("events",)
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    events: _containers.RepeatedCompositeFieldContainer[JobEvent]
    def __init__(self, events: _Optional[_Iterable[_Union[JobEvent, _Mapping]]] = ...) -> None: ...
