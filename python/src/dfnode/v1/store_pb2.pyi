from dfnode.v1 import options_pb2 as _options_pb2
from dfnode.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class StoreAction(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    STORE_ACTION_UNSPECIFIED: _ClassVar[StoreAction]
    STORE_ACTION_SET: _ClassVar[StoreAction]
    STORE_ACTION_INSERT: _ClassVar[StoreAction]
    STORE_ACTION_COMPARE_AND_SET: _ClassVar[StoreAction]
    STORE_ACTION_ADD: _ClassVar[StoreAction]
    STORE_ACTION_ADD_LENIENT: _ClassVar[StoreAction]
    STORE_ACTION_APPEND: _ClassVar[StoreAction]
    STORE_ACTION_DELETE: _ClassVar[StoreAction]
    STORE_ACTION_DELETE_PREFIX: _ClassVar[StoreAction]
    STORE_ACTION_GET: _ClassVar[StoreAction]
    STORE_ACTION_EXPECT: _ClassVar[StoreAction]
    STORE_ACTION_PUSH: _ClassVar[StoreAction]
    STORE_ACTION_POP: _ClassVar[StoreAction]
    STORE_ACTION_CLEAR_QUEUES: _ClassVar[StoreAction]

class WaitFor(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    WAIT_FOR_UNSPECIFIED: _ClassVar[WaitFor]
    WAIT_FOR_ALL: _ClassVar[WaitFor]
    WAIT_FOR_ANY: _ClassVar[WaitFor]
STORE_ACTION_UNSPECIFIED: StoreAction
STORE_ACTION_SET: StoreAction
STORE_ACTION_INSERT: StoreAction
STORE_ACTION_COMPARE_AND_SET: StoreAction
STORE_ACTION_ADD: StoreAction
STORE_ACTION_ADD_LENIENT: StoreAction
STORE_ACTION_APPEND: StoreAction
STORE_ACTION_DELETE: StoreAction
STORE_ACTION_DELETE_PREFIX: StoreAction
STORE_ACTION_GET: StoreAction
STORE_ACTION_EXPECT: StoreAction
STORE_ACTION_PUSH: StoreAction
STORE_ACTION_POP: StoreAction
STORE_ACTION_CLEAR_QUEUES: StoreAction
WAIT_FOR_UNSPECIFIED: WaitFor
WAIT_FOR_ALL: WaitFor
WAIT_FOR_ANY: WaitFor

class StoreID(_message.Message):
    __slots__ = ("job", "generation", "job_wide")
    JOB_FIELD_NUMBER: _ClassVar[int]
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    JOB_WIDE_FIELD_NUMBER: _ClassVar[int]
    job: str
    generation: int
    job_wide: bool
    def __init__(self, job: _Optional[str] = ..., generation: _Optional[int] = ..., job_wide: bool = ...) -> None: ...

class SetKeyRequest(_message.Message):
    __slots__ = ("store", "key", "value")
    STORE_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    store: StoreID
    key: str
    value: bytes
    def __init__(self, store: _Optional[_Union[StoreID, _Mapping]] = ..., key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...

class SetKeyResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class HoldKeyRequest(_message.Message):
    __slots__ = ("store", "key", "value")
    STORE_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    store: StoreID
    key: str
    value: bytes
    def __init__(self, store: _Optional[_Union[StoreID, _Mapping]] = ..., key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...

class HoldKeyResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class StoreOperation(_message.Message):
    __slots__ = ("action", "key", "value", "expected", "delta")
    ACTION_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_FIELD_NUMBER: _ClassVar[int]
    DELTA_FIELD_NUMBER: _ClassVar[int]
    action: StoreAction
    key: str
    value: bytes
    expected: bytes
    delta: int
    def __init__(self, action: _Optional[_Union[StoreAction, str]] = ..., key: _Optional[str] = ..., value: _Optional[bytes] = ..., expected: _Optional[bytes] = ..., delta: _Optional[int] = ...) -> None: ...

class StoreResult(_message.Message):
    __slots__ = ("found", "value", "number")
    FOUND_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    found: bool
    value: bytes
    number: int
    def __init__(self, found: bool = ..., value: _Optional[bytes] = ..., number: _Optional[int] = ...) -> None: ...

class UpdateStoreRequest(_message.Message):
    __slots__ = ("store", "operations", "max_reply_bytes")
    STORE_FIELD_NUMBER: _ClassVar[int]
    OPERATIONS_FIELD_NUMBER: _ClassVar[int]
    MAX_REPLY_BYTES_FIELD_NUMBER: _ClassVar[int]
    store: StoreID
    operations: _containers.RepeatedCompositeFieldContainer[StoreOperation]
    max_reply_bytes: int
    def __init__(self, store: _Optional[_Union[StoreID, _Mapping]] = ..., operations: _Optional[_Iterable[_Union[StoreOperation, _Mapping]]] = ..., max_reply_bytes: _Optional[int] = ...) -> None: ...

class UpdateStoreResponse(_message.Message):
    __slots__ = ("results",)
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[StoreResult]
    def __init__(self, results: _Optional[_Iterable[_Union[StoreResult, _Mapping]]] = ...) -> None: ...

class GetKeysRequest(_message.Message):
    __slots__ = ("store", "keys", "wait_for", "keys_only", "or_queues")
    STORE_FIELD_NUMBER: _ClassVar[int]
    KEYS_FIELD_NUMBER: _ClassVar[int]
    WAIT_FOR_FIELD_NUMBER: _ClassVar[int]
    KEYS_ONLY_FIELD_NUMBER: _ClassVar[int]
    OR_QUEUES_FIELD_NUMBER: _ClassVar[int]
    store: StoreID
    keys: _containers.RepeatedScalarFieldContainer[str]
    wait_for: WaitFor
    keys_only: bool
    or_queues: bool
    def __init__(self, store: _Optional[_Union[StoreID, _Mapping]] = ..., keys: _Optional[_Iterable[str]] = ..., wait_for: _Optional[_Union[WaitFor, str]] = ..., keys_only: bool = ..., or_queues: bool = ...) -> None: ...

class StoreEntry(_message.Message):
    __slots__ = ("key", "found", "value", "queue_length")
    KEY_FIELD_NUMBER: _ClassVar[int]
    FOUND_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    QUEUE_LENGTH_FIELD_NUMBER: _ClassVar[int]
    key: str
    found: bool
    value: bytes
    queue_length: int
    def __init__(self, key: _Optional[str] = ..., found: bool = ..., value: _Optional[bytes] = ..., queue_length: _Optional[int] = ...) -> None: ...

class GetKeysResponse(_message.Message):
    __slots__ = ("entries", "key_count")
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    KEY_COUNT_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedCompositeFieldContainer[StoreEntry]
    key_count: int
    def __init__(self, entries: _Optional[_Iterable[_Union[StoreEntry, _Mapping]]] = ..., key_count: _Optional[int] = ...) -> None: ...

class ListKeysRequest(_message.Message):
    __slots__ = ("store", "prefix", "keys_only", "page_size", "page_token")
    STORE_FIELD_NUMBER: _ClassVar[int]
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    KEYS_ONLY_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    store: StoreID
    prefix: str
    keys_only: bool
    page_size: int
    page_token: str
    def __init__(self, store: _Optional[_Union[StoreID, _Mapping]] = ..., prefix: _Optional[str] = ..., keys_only: bool = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListKeysResponse(_message.Message):
    __slots__ = ("entries", "next_page_token")
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedCompositeFieldContainer[StoreEntry]
    next_page_token: str
    def __init__(self, entries: _Optional[_Iterable[_Union[StoreEntry, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class SendTensorRequest(_message.Message):
    __slots__ = ("store", "key", "tensor", "step")
    STORE_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    store: StoreID
    key: str
    tensor: _tensor_pb2.Tensor
    step: str
    def __init__(self, store: _Optional[_Union[StoreID, _Mapping]] = ..., key: _Optional[str] = ..., tensor: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., step: _Optional[str] = ...) -> None: ...

class SendTensorResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ReceiveTensorRequest(_message.Message):
    __slots__ = ("store", "key", "timeout", "step", "max_reply_bytes")
    STORE_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    MAX_REPLY_BYTES_FIELD_NUMBER: _ClassVar[int]
    store: StoreID
    key: str
    timeout: _duration_pb2.Duration
    step: str
    max_reply_bytes: int
    def __init__(self, store: _Optional[_Union[StoreID, _Mapping]] = ..., key: _Optional[str] = ..., timeout: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., step: _Optional[str] = ..., max_reply_bytes: _Optional[int] = ...) -> None: ...

class ReceiveTensorResponse(_message.Message):
    __slots__ = ("tensor",)
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    tensor: _tensor_pb2.Tensor
    def __init__(self, tensor: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...

class AbortRendezvousRequest(_message.Message):
    __slots__ = ("store", "reason", "step")
    STORE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    store: StoreID
    reason: str
    step: str
    def __init__(self, store: _Optional[_Union[StoreID, _Mapping]] = ..., reason: _Optional[str] = ..., step: _Optional[str] = ...) -> None: ...

class AbortRendezvousResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ResetRendezvousRequest(_message.Message):
    __slots__ = ("store", "prefix", "step")
    STORE_FIELD_NUMBER: _ClassVar[int]
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    store: StoreID
    prefix: str
    step: str
    def __init__(self, store: _Optional[_Union[StoreID, _Mapping]] = ..., prefix: _Optional[str] = ..., step: _Optional[str] = ...) -> None: ...

class ResetRendezvousResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
