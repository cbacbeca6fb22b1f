from dfnode.v1 import options_pb2 as _options_pb2
from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Absence(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ABSENCE_UNSPECIFIED: _ClassVar[Absence]
    ABSENCE_NEVER_JOINED: _ClassVar[Absence]
    ABSENCE_DEAD: _ClassVar[Absence]
    ABSENCE_ALIVE: _ClassVar[Absence]
    ABSENCE_SUSPECTED: _ClassVar[Absence]
    ABSENCE_GAVE_UP: _ClassVar[Absence]
ABSENCE_UNSPECIFIED: Absence
ABSENCE_NEVER_JOINED: Absence
ABSENCE_DEAD: Absence
ABSENCE_ALIVE: Absence
ABSENCE_SUSPECTED: Absence
ABSENCE_GAVE_UP: Absence

class SyncPointID(_message.Message):
    __slots__ = ("name", "job", "generation")
    NAME_FIELD_NUMBER: _ClassVar[int]
    JOB_FIELD_NUMBER: _ClassVar[int]
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    name: str
    job: str
    generation: int
    def __init__(self, name: _Optional[str] = ..., job: _Optional[str] = ..., generation: _Optional[int] = ...) -> None: ...

class ArriveRequest(_message.Message):
    __slots__ = ("point", "id", "parties", "among", "round", "value", "timeout", "retention", "step", "alongside")
    POINT_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    PARTIES_FIELD_NUMBER: _ClassVar[int]
    AMONG_FIELD_NUMBER: _ClassVar[int]
    ROUND_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    RETENTION_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    ALONGSIDE_FIELD_NUMBER: _ClassVar[int]
    point: SyncPointID
    id: str
    parties: int
    among: _containers.RepeatedScalarFieldContainer[str]
    round: int
    value: bytes
    timeout: _duration_pb2.Duration
    retention: _duration_pb2.Duration
    step: Step
    alongside: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, point: _Optional[_Union[SyncPointID, _Mapping]] = ..., id: _Optional[str] = ..., parties: _Optional[int] = ..., among: _Optional[_Iterable[str]] = ..., round: _Optional[int] = ..., value: _Optional[bytes] = ..., timeout: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., retention: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., step: _Optional[_Union[Step, _Mapping]] = ..., alongside: _Optional[_Iterable[str]] = ...) -> None: ...

class Step(_message.Message):
    __slots__ = ("number", "took", "slowest_rank", "slowest", "second_slowest")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    TOOK_FIELD_NUMBER: _ClassVar[int]
    SLOWEST_RANK_FIELD_NUMBER: _ClassVar[int]
    SLOWEST_FIELD_NUMBER: _ClassVar[int]
    SECOND_SLOWEST_FIELD_NUMBER: _ClassVar[int]
    number: int
    took: _duration_pb2.Duration
    slowest_rank: int
    slowest: _duration_pb2.Duration
    second_slowest: _duration_pb2.Duration
    def __init__(self, number: _Optional[int] = ..., took: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., slowest_rank: _Optional[int] = ..., slowest: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., second_slowest: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class ArriveResponse(_message.Message):
    __slots__ = ("round", "parties", "draining")
    ROUND_FIELD_NUMBER: _ClassVar[int]
    PARTIES_FIELD_NUMBER: _ClassVar[int]
    DRAINING_FIELD_NUMBER: _ClassVar[int]
    round: int
    parties: int
    draining: bool
    def __init__(self, round: _Optional[int] = ..., parties: _Optional[int] = ..., draining: bool = ...) -> None: ...

class SyncPoint(_message.Message):
    __slots__ = ("id", "round", "parties", "arrived", "waiting", "missing", "age")
    ID_FIELD_NUMBER: _ClassVar[int]
    ROUND_FIELD_NUMBER: _ClassVar[int]
    PARTIES_FIELD_NUMBER: _ClassVar[int]
    ARRIVED_FIELD_NUMBER: _ClassVar[int]
    WAITING_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    AGE_FIELD_NUMBER: _ClassVar[int]
    id: SyncPointID
    round: int
    parties: int
    arrived: int
    waiting: _containers.RepeatedScalarFieldContainer[str]
    missing: _containers.RepeatedCompositeFieldContainer[MissingParty]
    age: _duration_pb2.Duration
    def __init__(self, id: _Optional[_Union[SyncPointID, _Mapping]] = ..., round: _Optional[int] = ..., parties: _Optional[int] = ..., arrived: _Optional[int] = ..., waiting: _Optional[_Iterable[str]] = ..., missing: _Optional[_Iterable[_Union[MissingParty, _Mapping]]] = ..., age: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class MissingParty(_message.Message):
    __slots__ = ("id", "absence", "waiting_at", "rank")
    ID_FIELD_NUMBER: _ClassVar[int]
    ABSENCE_FIELD_NUMBER: _ClassVar[int]
    WAITING_AT_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    id: str
    absence: Absence
    waiting_at: _containers.RepeatedScalarFieldContainer[str]
    rank: int
    def __init__(self, id: _Optional[str] = ..., absence: _Optional[_Union[Absence, str]] = ..., waiting_at: _Optional[_Iterable[str]] = ..., rank: _Optional[int] = ...) -> None: ...

class GetSyncPointRequest(_message.Message):
    __slots__ = ("point", "max_names")
    POINT_FIELD_NUMBER: _ClassVar[int]
    MAX_NAMES_FIELD_NUMBER: _ClassVar[int]
    point: SyncPointID
    max_names: int
    def __init__(self, point: _Optional[_Union[SyncPointID, _Mapping]] = ..., max_names: _Optional[int] = ...) -> None: ...

class GetSyncPointResponse(_message.Message):
    __slots__ = ("point",)
    POINT_FIELD_NUMBER: _ClassVar[int]
    point: SyncPoint
    def __init__(self, point: _Optional[_Union[SyncPoint, _Mapping]] = ...) -> None: ...

class ListSyncPointsRequest(_message.Message):
    __slots__ = ("job", "page_size", "page_token", "prefix")
    JOB_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    job: str
    page_size: int
    page_token: str
    prefix: str
    def __init__(self, job: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., prefix: _Optional[str] = ...) -> None: ...

class ListSyncPointsResponse(_message.Message):
    __slots__ = ("points", "next_page_token")
    POINTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    points: _containers.RepeatedCompositeFieldContainer[SyncPoint]
    next_page_token: str
    def __init__(self, points: _Optional[_Iterable[_Union[SyncPoint, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class GetRoundRequest(_message.Message):
    __slots__ = ("point", "round", "page_size", "page_token")
    POINT_FIELD_NUMBER: _ClassVar[int]
    ROUND_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    point: SyncPointID
    round: int
    page_size: int
    page_token: str
    def __init__(self, point: _Optional[_Union[SyncPointID, _Mapping]] = ..., round: _Optional[int] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class Party(_message.Message):
    __slots__ = ("id", "value")
    ID_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    id: str
    value: bytes
    def __init__(self, id: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...

class GetRoundResponse(_message.Message):
    __slots__ = ("parties", "next_page_token")
    PARTIES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    parties: _containers.RepeatedCompositeFieldContainer[Party]
    next_page_token: str
    def __init__(self, parties: _Optional[_Iterable[_Union[Party, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...
