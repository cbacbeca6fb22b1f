from dfnode.v1 import options_pb2 as _options_pb2
from dfnode.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class TensorList(_message.Message):
    __slots__ = ("name", "element", "capacity", "length", "waiting_pops", "step", "bytes")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ELEMENT_FIELD_NUMBER: _ClassVar[int]
    CAPACITY_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    WAITING_POPS_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    name: str
    element: _tensor_pb2.TensorSpec
    capacity: int
    length: int
    waiting_pops: int
    step: str
    bytes: int
    def __init__(self, name: _Optional[str] = ..., element: _Optional[_Union[_tensor_pb2.TensorSpec, _Mapping]] = ..., capacity: _Optional[int] = ..., length: _Optional[int] = ..., waiting_pops: _Optional[int] = ..., step: _Optional[str] = ..., bytes: _Optional[int] = ...) -> None: ...

class ReserveListRequest(_message.Message):
    __slots__ = ("name", "element", "capacity", "step")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ELEMENT_FIELD_NUMBER: _ClassVar[int]
    CAPACITY_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    name: str
    element: _tensor_pb2.TensorSpec
    capacity: int
    step: str
    def __init__(self, name: _Optional[str] = ..., element: _Optional[_Union[_tensor_pb2.TensorSpec, _Mapping]] = ..., capacity: _Optional[int] = ..., step: _Optional[str] = ...) -> None: ...

class ReserveListResponse(_message.Message):
    __slots__ = ("created",)
    CREATED_FIELD_NUMBER: _ClassVar[int]
    created: bool
    def __init__(self, created: bool = ...) -> None: ...

class PushListRequest(_message.Message):
    __slots__ = ("name", "values")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    name: str
    values: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Tensor]
    def __init__(self, name: _Optional[str] = ..., values: _Optional[_Iterable[_Union[_tensor_pb2.Tensor, _Mapping]]] = ...) -> None: ...

class PushListResponse(_message.Message):
    __slots__ = ("length",)
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    length: int
    def __init__(self, length: _Optional[int] = ...) -> None: ...

class PopListRequest(_message.Message):
    __slots__ = ("name", "wait", "timeout", "max_reply_bytes")
    NAME_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    MAX_REPLY_BYTES_FIELD_NUMBER: _ClassVar[int]
    name: str
    wait: bool
    timeout: _duration_pb2.Duration
    max_reply_bytes: int
    def __init__(self, name: _Optional[str] = ..., wait: bool = ..., timeout: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., max_reply_bytes: _Optional[int] = ...) -> None: ...

class PopListResponse(_message.Message):
    __slots__ = ("value",)
    VALUE_FIELD_NUMBER: _ClassVar[int]
    value: _tensor_pb2.Tensor
    def __init__(self, value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...

class DeleteListRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class DeleteListResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetListRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class GetListResponse(_message.Message):
    __slots__ = ("list",)
    LIST_FIELD_NUMBER: _ClassVar[int]
    list: TensorList
    def __init__(self, list: _Optional[_Union[TensorList, _Mapping]] = ...) -> None: ...

class ReadListRequest(_message.Message):
    __slots__ = ("name", "start", "count")
    NAME_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    name: str
    start: int
    count: int
    def __init__(self, name: _Optional[str] = ..., start: _Optional[int] = ..., count: _Optional[int] = ...) -> None: ...

class ReadListResponse(_message.Message):
    __slots__ = ("stacked",)
    STACKED_FIELD_NUMBER: _ClassVar[int]
    stacked: _tensor_pb2.Tensor
    def __init__(self, stacked: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...

class ListListsRequest(_message.Message):
    __slots__ = ("prefix", "page_size", "page_token")
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    prefix: str
    page_size: int
    page_token: str
    def __init__(self, prefix: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListListsResponse(_message.Message):
    __slots__ = ("lists", "next_page_token")
    LISTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    lists: _containers.RepeatedCompositeFieldContainer[TensorList]
    next_page_token: str
    def __init__(self, lists: _Optional[_Iterable[_Union[TensorList, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...
