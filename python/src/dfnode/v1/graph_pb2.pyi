from dfnode.v1 import job_pb2 as _job_pb2
from dfnode.v1 import options_pb2 as _options_pb2
from dfnode.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class GraphNodeKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    GRAPH_NODE_KIND_UNSPECIFIED: _ClassVar[GraphNodeKind]
    GRAPH_NODE_KIND_TASK: _ClassVar[GraphNodeKind]
    GRAPH_NODE_KIND_SWITCH: _ClassVar[GraphNodeKind]
    GRAPH_NODE_KIND_MERGE: _ClassVar[GraphNodeKind]

class InputPolicy(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    INPUT_POLICY_UNSPECIFIED: _ClassVar[InputPolicy]
    INPUT_POLICY_SILENT: _ClassVar[InputPolicy]
    INPUT_POLICY_WARN: _ClassVar[InputPolicy]
    INPUT_POLICY_EXPLICIT: _ClassVar[InputPolicy]
    INPUT_POLICY_SILENT_FOR_INT32: _ClassVar[InputPolicy]

class GraphState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    GRAPH_STATE_UNSPECIFIED: _ClassVar[GraphState]
    GRAPH_STATE_RUNNING: _ClassVar[GraphState]
    GRAPH_STATE_SUCCEEDED: _ClassVar[GraphState]
    GRAPH_STATE_FAILED: _ClassVar[GraphState]

class GraphNodeState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    GRAPH_NODE_STATE_UNSPECIFIED: _ClassVar[GraphNodeState]
    GRAPH_NODE_STATE_NOT_READY: _ClassVar[GraphNodeState]
    GRAPH_NODE_STATE_READY: _ClassVar[GraphNodeState]
    GRAPH_NODE_STATE_STARTED: _ClassVar[GraphNodeState]
    GRAPH_NODE_STATE_COMPLETED: _ClassVar[GraphNodeState]
    GRAPH_NODE_STATE_DEAD: _ClassVar[GraphNodeState]
    GRAPH_NODE_STATE_FAILED: _ClassVar[GraphNodeState]

class GraphEventKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    GRAPH_EVENT_KIND_UNSPECIFIED: _ClassVar[GraphEventKind]
    GRAPH_EVENT_KIND_PLACED: _ClassVar[GraphEventKind]
    GRAPH_EVENT_KIND_COPIED: _ClassVar[GraphEventKind]
    GRAPH_EVENT_KIND_COMPLETED: _ClassVar[GraphEventKind]
    GRAPH_EVENT_KIND_FAILED: _ClassVar[GraphEventKind]
    GRAPH_EVENT_KIND_LOST: _ClassVar[GraphEventKind]
GRAPH_NODE_KIND_UNSPECIFIED: GraphNodeKind
GRAPH_NODE_KIND_TASK: GraphNodeKind
GRAPH_NODE_KIND_SWITCH: GraphNodeKind
GRAPH_NODE_KIND_MERGE: GraphNodeKind
INPUT_POLICY_UNSPECIFIED: InputPolicy
INPUT_POLICY_SILENT: InputPolicy
INPUT_POLICY_WARN: InputPolicy
INPUT_POLICY_EXPLICIT: InputPolicy
INPUT_POLICY_SILENT_FOR_INT32: InputPolicy
GRAPH_STATE_UNSPECIFIED: GraphState
GRAPH_STATE_RUNNING: GraphState
GRAPH_STATE_SUCCEEDED: GraphState
GRAPH_STATE_FAILED: GraphState
GRAPH_NODE_STATE_UNSPECIFIED: GraphNodeState
GRAPH_NODE_STATE_NOT_READY: GraphNodeState
GRAPH_NODE_STATE_READY: GraphNodeState
GRAPH_NODE_STATE_STARTED: GraphNodeState
GRAPH_NODE_STATE_COMPLETED: GraphNodeState
GRAPH_NODE_STATE_DEAD: GraphNodeState
GRAPH_NODE_STATE_FAILED: GraphNodeState
GRAPH_EVENT_KIND_UNSPECIFIED: GraphEventKind
GRAPH_EVENT_KIND_PLACED: GraphEventKind
GRAPH_EVENT_KIND_COPIED: GraphEventKind
GRAPH_EVENT_KIND_COMPLETED: GraphEventKind
GRAPH_EVENT_KIND_FAILED: GraphEventKind
GRAPH_EVENT_KIND_LOST: GraphEventKind

class GraphNode(_message.Message):
    __slots__ = ("name", "kind", "inputs", "after", "op", "device", "source")
    NAME_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    OP_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    name: str
    kind: GraphNodeKind
    inputs: _containers.RepeatedScalarFieldContainer[str]
    after: _containers.RepeatedScalarFieldContainer[str]
    op: str
    device: str
    source: str
    def __init__(self, name: _Optional[str] = ..., kind: _Optional[_Union[GraphNodeKind, str]] = ..., inputs: _Optional[_Iterable[str]] = ..., after: _Optional[_Iterable[str]] = ..., op: _Optional[str] = ..., device: _Optional[str] = ..., source: _Optional[str] = ...) -> None: ...

class GraphOptions(_message.Message):
    __slots__ = ("max_attempts", "job", "owner", "ttl", "soft_placement", "input_policy", "log_placement", "record_metadata")
    MAX_ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    JOB_FIELD_NUMBER: _ClassVar[int]
    OWNER_FIELD_NUMBER: _ClassVar[int]
    TTL_FIELD_NUMBER: _ClassVar[int]
    SOFT_PLACEMENT_FIELD_NUMBER: _ClassVar[int]
    INPUT_POLICY_FIELD_NUMBER: _ClassVar[int]
    LOG_PLACEMENT_FIELD_NUMBER: _ClassVar[int]
    RECORD_METADATA_FIELD_NUMBER: _ClassVar[int]
    max_attempts: int
    job: str
    owner: _job_pb2.TaskID
    ttl: _duration_pb2.Duration
    soft_placement: bool
    input_policy: InputPolicy
    log_placement: bool
    record_metadata: bool
    def __init__(self, max_attempts: _Optional[int] = ..., job: _Optional[str] = ..., owner: _Optional[_Union[_job_pb2.TaskID, _Mapping]] = ..., ttl: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., soft_placement: bool = ..., input_policy: _Optional[_Union[InputPolicy, str]] = ..., log_placement: bool = ..., record_metadata: bool = ...) -> None: ...

class GraphCounts(_message.Message):
    __slots__ = ("not_ready", "ready", "started", "completed", "dead", "failed")
    NOT_READY_FIELD_NUMBER: _ClassVar[int]
    READY_FIELD_NUMBER: _ClassVar[int]
    STARTED_FIELD_NUMBER: _ClassVar[int]
    COMPLETED_FIELD_NUMBER: _ClassVar[int]
    DEAD_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    not_ready: int
    ready: int
    started: int
    completed: int
    dead: int
    failed: int
    def __init__(self, not_ready: _Optional[int] = ..., ready: _Optional[int] = ..., started: _Optional[int] = ..., completed: _Optional[int] = ..., dead: _Optional[int] = ..., failed: _Optional[int] = ...) -> None: ...

class GraphFailure(_message.Message):
    __slots__ = ("node", "source", "worker", "message")
    NODE_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    WORKER_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    node: str
    source: str
    worker: str
    message: str
    def __init__(self, node: _Optional[str] = ..., source: _Optional[str] = ..., worker: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...

class Graph(_message.Message):
    __slots__ = ("name", "function", "options", "state", "nodes", "counts", "waiting_claims", "failure", "age", "revision", "bytes", "events")
    NAME_FIELD_NUMBER: _ClassVar[int]
    FUNCTION_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    WAITING_CLAIMS_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    AGE_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    name: str
    function: str
    options: GraphOptions
    state: GraphState
    nodes: int
    counts: GraphCounts
    waiting_claims: int
    failure: GraphFailure
    age: _duration_pb2.Duration
    revision: int
    bytes: int
    events: int
    def __init__(self, name: _Optional[str] = ..., function: _Optional[str] = ..., options: _Optional[_Union[GraphOptions, _Mapping]] = ..., state: _Optional[_Union[GraphState, str]] = ..., nodes: _Optional[int] = ..., counts: _Optional[_Union[GraphCounts, _Mapping]] = ..., waiting_claims: _Optional[int] = ..., failure: _Optional[_Union[GraphFailure, _Mapping]] = ..., age: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., revision: _Optional[int] = ..., bytes: _Optional[int] = ..., events: _Optional[int] = ...) -> None: ...

class GraphNodeStatus(_message.Message):
    __slots__ = ("node", "state", "branch", "claim", "values")
    NODE_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    BRANCH_FIELD_NUMBER: _ClassVar[int]
    CLAIM_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    node: GraphNode
    state: GraphNodeState
    branch: int
    claim: GraphClaim
    values: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Tensor]
    def __init__(self, node: _Optional[_Union[GraphNode, _Mapping]] = ..., state: _Optional[_Union[GraphNodeState, str]] = ..., branch: _Optional[int] = ..., claim: _Optional[_Union[GraphClaim, _Mapping]] = ..., values: _Optional[_Iterable[_Union[_tensor_pb2.Tensor, _Mapping]]] = ...) -> None: ...

class GraphClaim(_message.Message):
    __slots__ = ("worker", "task", "device", "attempt", "age", "expires_in")
    WORKER_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    AGE_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_IN_FIELD_NUMBER: _ClassVar[int]
    worker: str
    task: str
    device: str
    attempt: int
    age: _duration_pb2.Duration
    expires_in: _duration_pb2.Duration
    def __init__(self, worker: _Optional[str] = ..., task: _Optional[str] = ..., device: _Optional[str] = ..., attempt: _Optional[int] = ..., age: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., expires_in: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class GraphEvent(_message.Message):
    __slots__ = ("kind", "node", "attempt", "worker", "device", "start", "duration", "message")
    KIND_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    WORKER_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    DURATION_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    kind: GraphEventKind
    node: str
    attempt: int
    worker: str
    device: str
    start: _duration_pb2.Duration
    duration: _duration_pb2.Duration
    message: str
    def __init__(self, kind: _Optional[_Union[GraphEventKind, str]] = ..., node: _Optional[str] = ..., attempt: _Optional[int] = ..., worker: _Optional[str] = ..., device: _Optional[str] = ..., start: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., duration: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., message: _Optional[str] = ...) -> None: ...

class CreateGraphRequest(_message.Message):
    __slots__ = ("name", "nodes", "options", "arguments")
    NAME_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    name: str
    nodes: _containers.RepeatedCompositeFieldContainer[GraphNode]
    options: GraphOptions
    arguments: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Tensor]
    def __init__(self, name: _Optional[str] = ..., nodes: _Optional[_Iterable[_Union[GraphNode, _Mapping]]] = ..., options: _Optional[_Union[GraphOptions, _Mapping]] = ..., arguments: _Optional[_Iterable[_Union[_tensor_pb2.Tensor, _Mapping]]] = ...) -> None: ...

class CreateGraphResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class StartStepRequest(_message.Message):
    __slots__ = ("name", "function", "options", "arguments")
    NAME_FIELD_NUMBER: _ClassVar[int]
    FUNCTION_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    name: str
    function: str
    options: GraphOptions
    arguments: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Tensor]
    def __init__(self, name: _Optional[str] = ..., function: _Optional[str] = ..., options: _Optional[_Union[GraphOptions, _Mapping]] = ..., arguments: _Optional[_Iterable[_Union[_tensor_pb2.Tensor, _Mapping]]] = ...) -> None: ...

class StartStepResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RenewGraphRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class RenewGraphResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DeleteGraphRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class DeleteGraphResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ClaimNodeRequest(_message.Message):
    __slots__ = ("name", "lease", "timeout", "worker", "task", "device")
    NAME_FIELD_NUMBER: _ClassVar[int]
    LEASE_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    WORKER_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    name: str
    lease: _duration_pb2.Duration
    timeout: _duration_pb2.Duration
    worker: str
    task: _job_pb2.TaskID
    device: str
    def __init__(self, name: _Optional[str] = ..., lease: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., timeout: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., worker: _Optional[str] = ..., task: _Optional[_Union[_job_pb2.TaskID, _Mapping]] = ..., device: _Optional[str] = ...) -> None: ...

class GraphInput(_message.Message):
    __slots__ = ("name", "values")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    name: str
    values: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Tensor]
    def __init__(self, name: _Optional[str] = ..., values: _Optional[_Iterable[_Union[_tensor_pb2.Tensor, _Mapping]]] = ...) -> None: ...

class ClaimNodeResponse(_message.Message):
    __slots__ = ("node", "token", "attempt", "inputs", "arguments", "device", "lease")
    NODE_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    LEASE_FIELD_NUMBER: _ClassVar[int]
    node: GraphNode
    token: int
    attempt: int
    inputs: _containers.RepeatedCompositeFieldContainer[GraphInput]
    arguments: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Tensor]
    device: str
    lease: _duration_pb2.Duration
    def __init__(self, node: _Optional[_Union[GraphNode, _Mapping]] = ..., token: _Optional[int] = ..., attempt: _Optional[int] = ..., inputs: _Optional[_Iterable[_Union[GraphInput, _Mapping]]] = ..., arguments: _Optional[_Iterable[_Union[_tensor_pb2.Tensor, _Mapping]]] = ..., device: _Optional[str] = ..., lease: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class CompleteNodeRequest(_message.Message):
    __slots__ = ("name", "node", "token", "branch", "values")
    NAME_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    BRANCH_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    name: str
    node: str
    token: int
    branch: int
    values: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Tensor]
    def __init__(self, name: _Optional[str] = ..., node: _Optional[str] = ..., token: _Optional[int] = ..., branch: _Optional[int] = ..., values: _Optional[_Iterable[_Union[_tensor_pb2.Tensor, _Mapping]]] = ...) -> None: ...

class CompleteNodeResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class FailNodeRequest(_message.Message):
    __slots__ = ("name", "node", "token", "message", "retry")
    NAME_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    RETRY_FIELD_NUMBER: _ClassVar[int]
    name: str
    node: str
    token: int
    message: str
    retry: bool
    def __init__(self, name: _Optional[str] = ..., node: _Optional[str] = ..., token: _Optional[int] = ..., message: _Optional[str] = ..., retry: bool = ...) -> None: ...

class FailNodeResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ExtendClaimRequest(_message.Message):
    __slots__ = ("name", "node", "token", "duration")
    NAME_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    DURATION_FIELD_NUMBER: _ClassVar[int]
    name: str
    node: str
    token: int
    duration: _duration_pb2.Duration
    def __init__(self, name: _Optional[str] = ..., node: _Optional[str] = ..., token: _Optional[int] = ..., duration: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class ExtendClaimResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class WaitGraphRequest(_message.Message):
    __slots__ = ("name", "timeout")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    name: str
    timeout: _duration_pb2.Duration
    def __init__(self, name: _Optional[str] = ..., timeout: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class WaitGraphResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetGraphRequest(_message.Message):
    __slots__ = ("name", "wait")
    NAME_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    name: str
    wait: bool
    def __init__(self, name: _Optional[str] = ..., wait: bool = ...) -> None: ...

class GetGraphResponse(_message.Message):
    __slots__ = ("graph",)
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    graph: Graph
    def __init__(self, graph: _Optional[_Union[Graph, _Mapping]] = ...) -> None: ...

class WatchGraphRequest(_message.Message):
    __slots__ = ("name", "known_revision")
    NAME_FIELD_NUMBER: _ClassVar[int]
    KNOWN_REVISION_FIELD_NUMBER: _ClassVar[int]
    name: str
    known_revision: int
    def __init__(self, name: _Optional[str] = ..., known_revision: _Optional[int] = ...) -> None: ...

class WatchGraphResponse(_message.Message):
    __slots__ = ("graph",)
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    graph: Graph
    def __init__(self, graph: _Optional[_Union[Graph, _Mapping]] = ...) -> None: ...

class ListGraphsRequest(_message.Message):
    __slots__ = ("prefix", "page_size", "page_token")
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    prefix: str
    page_size: int
    page_token: str
    def __init__(self, prefix: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListGraphsResponse(_message.Message):
    __slots__ = ("graphs", "next_page_token")
    GRAPHS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    graphs: _containers.RepeatedCompositeFieldContainer[Graph]
    next_page_token: str
    def __init__(self, graphs: _Optional[_Iterable[_Union[Graph, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ListGraphNodesRequest(_message.Message):
    __slots__ = ("name", "page_size", "page_token", "state", "node", "with_values")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    WITH_VALUES_FIELD_NUMBER: _ClassVar[int]
    name: str
    page_size: int
    page_token: str
    state: GraphNodeState
    node: str
    with_values: bool
    def __init__(self, name: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., state: _Optional[_Union[GraphNodeState, str]] = ..., node: _Optional[str] = ..., with_values: bool = ...) -> None: ...

class ListGraphNodesResponse(_message.Message):
    __slots__ = ("nodes", "next_page_token")
    NODES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    nodes: _containers.RepeatedCompositeFieldContainer[GraphNodeStatus]
    next_page_token: str
    def __init__(self, nodes: _Optional[_Iterable[_Union[GraphNodeStatus, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ListGraphEventsRequest(_message.Message):
    __slots__ = ("name", "page_size", "page_token")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    name: str
    page_size: int
    page_token: str
    def __init__(self, name: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListGraphEventsResponse(_message.Message):
    __slots__ = ("events", "next_page_token")
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    events: _containers.RepeatedCompositeFieldContainer[GraphEvent]
    next_page_token: str
    def __init__(self, events: _Optional[_Iterable[_Union[GraphEvent, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class Function(_message.Message):
    __slots__ = ("name", "nodes", "bytes")
    NAME_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    name: str
    nodes: int
    bytes: int
    def __init__(self, name: _Optional[str] = ..., nodes: _Optional[int] = ..., bytes: _Optional[int] = ...) -> None: ...

class AddFunctionRequest(_message.Message):
    __slots__ = ("name", "nodes")
    NAME_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    name: str
    nodes: _containers.RepeatedCompositeFieldContainer[GraphNode]
    def __init__(self, name: _Optional[str] = ..., nodes: _Optional[_Iterable[_Union[GraphNode, _Mapping]]] = ...) -> None: ...

class AddFunctionResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RemoveFunctionRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class RemoveFunctionResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetFunctionRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class GetFunctionResponse(_message.Message):
    __slots__ = ("function", "nodes")
    FUNCTION_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    function: Function
    nodes: _containers.RepeatedCompositeFieldContainer[GraphNode]
    def __init__(self, function: _Optional[_Union[Function, _Mapping]] = ..., nodes: _Optional[_Iterable[_Union[GraphNode, _Mapping]]] = ...) -> None: ...

class ListFunctionsRequest(_message.Message):
    __slots__ = ("prefix", "page_size", "page_token")
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    prefix: str
    page_size: int
    page_token: str
    def __init__(self, prefix: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListFunctionsResponse(_message.Message):
    __slots__ = ("functions", "next_page_token")
    FUNCTIONS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    functions: _containers.RepeatedCompositeFieldContainer[Function]
    next_page_token: str
    def __init__(self, functions: _Optional[_Iterable[_Union[Function, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...
