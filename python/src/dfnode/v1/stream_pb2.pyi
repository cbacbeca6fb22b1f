from dfnode.v1 import error_pb2 as _error_pb2
from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class AwaitLeaderRequest(_message.Message):
    __slots__ = ("replaced",)
    REPLACED_FIELD_NUMBER: _ClassVar[int]
    replaced: Leader
    def __init__(self, replaced: _Optional[_Union[Leader, _Mapping]] = ...) -> None: ...

class AwaitLeaderResponse(_message.Message):
    __slots__ = ("leader",)
    LEADER_FIELD_NUMBER: _ClassVar[int]
    leader: Leader
    def __init__(self, leader: _Optional[_Union[Leader, _Mapping]] = ...) -> None: ...

class StreamPiecesRequest(_message.Message):
    __slots__ = ("data", "more")
    DATA_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    more: bool
    def __init__(self, data: _Optional[bytes] = ..., more: bool = ...) -> None: ...

class StreamPiecesResponse(_message.Message):
    __slots__ = ("data", "more")
    DATA_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    more: bool
    def __init__(self, data: _Optional[bytes] = ..., more: bool = ...) -> None: ...

class StreamRequest(_message.Message):
    __slots__ = ("caller", "register", "writes", "reads", "confirm", "ping", "unregister", "signs", "sign", "plain")
    CALLER_FIELD_NUMBER: _ClassVar[int]
    REGISTER_FIELD_NUMBER: _ClassVar[int]
    WRITES_FIELD_NUMBER: _ClassVar[int]
    READS_FIELD_NUMBER: _ClassVar[int]
    CONFIRM_FIELD_NUMBER: _ClassVar[int]
    PING_FIELD_NUMBER: _ClassVar[int]
    UNREGISTER_FIELD_NUMBER: _ClassVar[int]
    SIGNS_FIELD_NUMBER: _ClassVar[int]
    SIGN_FIELD_NUMBER: _ClassVar[int]
    PLAIN_FIELD_NUMBER: _ClassVar[int]
    caller: int
    register: bool
    writes: _containers.RepeatedCompositeFieldContainer[Call]
    reads: _containers.RepeatedCompositeFieldContainer[Call]
    confirm: _containers.RepeatedCompositeFieldContainer[NumberRange]
    ping: bool
    unregister: bool
    signs: bool
    sign: int
    plain: bool
    def __init__(self, caller: _Optional[int] = ..., register: bool = ..., writes: _Optional[_Iterable[_Union[Call, _Mapping]]] = ..., reads: _Optional[_Iterable[_Union[Call, _Mapping]]] = ..., confirm: _Optional[_Iterable[_Union[NumberRange, _Mapping]]] = ..., ping: bool = ..., unregister: bool = ..., signs: bool = ..., sign: _Optional[int] = ..., plain: bool = ...) -> None: ...

class NumberRange(_message.Message):
    __slots__ = ("first", "last")
    FIRST_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    first: int
    last: int
    def __init__(self, first: _Optional[int] = ..., last: _Optional[int] = ...) -> None: ...

class Call(_message.Message):
    __slots__ = ("number", "method", "request", "timeout", "withdraw")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    WITHDRAW_FIELD_NUMBER: _ClassVar[int]
    number: int
    method: str
    request: bytes
    timeout: _duration_pb2.Duration
    withdraw: bool
    def __init__(self, number: _Optional[int] = ..., method: _Optional[str] = ..., request: _Optional[bytes] = ..., timeout: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., withdraw: bool = ...) -> None: ...

class StreamResponse(_message.Message):
    __slots__ = ("leader", "caller", "writes", "reads", "unregistered", "error", "ask")
    LEADER_FIELD_NUMBER: _ClassVar[int]
    CALLER_FIELD_NUMBER: _ClassVar[int]
    WRITES_FIELD_NUMBER: _ClassVar[int]
    READS_FIELD_NUMBER: _ClassVar[int]
    UNREGISTERED_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    ASK_FIELD_NUMBER: _ClassVar[int]
    leader: Leader
    caller: int
    writes: _containers.RepeatedCompositeFieldContainer[Reply]
    reads: _containers.RepeatedCompositeFieldContainer[Reply]
    unregistered: bool
    error: _error_pb2.Error
    ask: int
    def __init__(self, leader: _Optional[_Union[Leader, _Mapping]] = ..., caller: _Optional[int] = ..., writes: _Optional[_Iterable[_Union[Reply, _Mapping]]] = ..., reads: _Optional[_Iterable[_Union[Reply, _Mapping]]] = ..., unregistered: bool = ..., error: _Optional[_Union[_error_pb2.Error, _Mapping]] = ..., ask: _Optional[int] = ...) -> None: ...

class Leader(_message.Message):
    __slots__ = ("id", "address", "term")
    ID_FIELD_NUMBER: _ClassVar[int]
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    TERM_FIELD_NUMBER: _ClassVar[int]
    id: str
    address: str
    term: int
    def __init__(self, id: _Optional[str] = ..., address: _Optional[str] = ..., term: _Optional[int] = ...) -> None: ...

class Reply(_message.Message):
    __slots__ = ("number", "response", "error")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    RESPONSE_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    number: int
    response: bytes
    error: _error_pb2.Error
    def __init__(self, number: _Optional[int] = ..., response: _Optional[bytes] = ..., error: _Optional[_Union[_error_pb2.Error, _Mapping]] = ...) -> None: ...
