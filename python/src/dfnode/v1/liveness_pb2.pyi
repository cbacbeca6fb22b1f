from dfnode.v1 import job_pb2 as _job_pb2
from dfnode.v1 import options_pb2 as _options_pb2
from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class HeartbeatRequest(_message.Message):
    __slots__ = ("tasks", "hold")
    TASKS_FIELD_NUMBER: _ClassVar[int]
    HOLD_FIELD_NUMBER: _ClassVar[int]
    tasks: _containers.RepeatedCompositeFieldContainer[_job_pb2.TaskID]
    hold: bool
    def __init__(self, tasks: _Optional[_Iterable[_Union[_job_pb2.TaskID, _Mapping]]] = ..., hold: bool = ...) -> None: ...

class HeartbeatResponse(_message.Message):
    __slots__ = ("gone", "interval", "gossiping", "gossip_problem")
    GONE_FIELD_NUMBER: _ClassVar[int]
    INTERVAL_FIELD_NUMBER: _ClassVar[int]
    GOSSIPING_FIELD_NUMBER: _ClassVar[int]
    GOSSIP_PROBLEM_FIELD_NUMBER: _ClassVar[int]
    gone: _containers.RepeatedCompositeFieldContainer[_job_pb2.TaskID]
    interval: _duration_pb2.Duration
    gossiping: bool
    gossip_problem: str
    def __init__(self, gone: _Optional[_Iterable[_Union[_job_pb2.TaskID, _Mapping]]] = ..., interval: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., gossiping: bool = ..., gossip_problem: _Optional[str] = ...) -> None: ...
