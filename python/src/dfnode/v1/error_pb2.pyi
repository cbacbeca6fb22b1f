from dfnode.v1 import options_pb2 as _options_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ErrorReason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ERROR_REASON_UNSPECIFIED: _ClassVar[ErrorReason]
    ERROR_REASON_CLOSED: _ClassVar[ErrorReason]
    ERROR_REASON_DELETED: _ClassVar[ErrorReason]
    ERROR_REASON_DUPLICATE_KEY: _ClassVar[ErrorReason]
    ERROR_REASON_LEASE_LOST: _ClassVar[ErrorReason]
    ERROR_REASON_WITHDRAWN: _ClassVar[ErrorReason]
    ERROR_REASON_CALLER_ABSENT: _ClassVar[ErrorReason]
    ERROR_REASON_CALLER_UNKNOWN: _ClassVar[ErrorReason]
    ERROR_REASON_NO_QUORUM: _ClassVar[ErrorReason]
    ERROR_REASON_UNREACHABLE: _ClassVar[ErrorReason]
    ERROR_REASON_OUTCOME_UNKNOWN: _ClassVar[ErrorReason]
    ERROR_REASON_STALE_GENERATION: _ClassVar[ErrorReason]
    ERROR_REASON_EVICTED: _ClassVar[ErrorReason]
    ERROR_REASON_JOB_ENDED: _ClassVar[ErrorReason]
    ERROR_REASON_MEMBER_DIED: _ClassVar[ErrorReason]
    ERROR_REASON_ERROR_REPORTED: _ClassVar[ErrorReason]
    ERROR_REASON_RENDEZVOUS_ABORTED: _ClassVar[ErrorReason]
    ERROR_REASON_ROUND_OVER: _ClassVar[ErrorReason]
    ERROR_REASON_CONDITION_FAILED: _ClassVar[ErrorReason]
    ERROR_REASON_LOCKED: _ClassVar[ErrorReason]
    ERROR_REASON_OVERFLOW: _ClassVar[ErrorReason]
    ERROR_REASON_LIST_FULL: _ClassVar[ErrorReason]
    ERROR_REASON_LIST_EMPTY: _ClassVar[ErrorReason]
    ERROR_REASON_GRAPH_FAILED: _ClassVar[ErrorReason]
ERROR_REASON_UNSPECIFIED: ErrorReason
ERROR_REASON_CLOSED: ErrorReason
ERROR_REASON_DELETED: ErrorReason
ERROR_REASON_DUPLICATE_KEY: ErrorReason
ERROR_REASON_LEASE_LOST: ErrorReason
ERROR_REASON_WITHDRAWN: ErrorReason
ERROR_REASON_CALLER_ABSENT: ErrorReason
ERROR_REASON_CALLER_UNKNOWN: ErrorReason
ERROR_REASON_NO_QUORUM: ErrorReason
ERROR_REASON_UNREACHABLE: ErrorReason
ERROR_REASON_OUTCOME_UNKNOWN: ErrorReason
ERROR_REASON_STALE_GENERATION: ErrorReason
ERROR_REASON_EVICTED: ErrorReason
ERROR_REASON_JOB_ENDED: ErrorReason
ERROR_REASON_MEMBER_DIED: ErrorReason
ERROR_REASON_ERROR_REPORTED: ErrorReason
ERROR_REASON_RENDEZVOUS_ABORTED: ErrorReason
ERROR_REASON_ROUND_OVER: ErrorReason
ERROR_REASON_CONDITION_FAILED: ErrorReason
ERROR_REASON_LOCKED: ErrorReason
ERROR_REASON_OVERFLOW: ErrorReason
ERROR_REASON_LIST_FULL: ErrorReason
ERROR_REASON_LIST_EMPTY: ErrorReason
ERROR_REASON_GRAPH_FAILED: ErrorReason

class Error(_message.Message):
    __slots__ = ("code", "reason", "message", "facts")
    class FactsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    CODE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    FACTS_FIELD_NUMBER: _ClassVar[int]
    code: int
    reason: ErrorReason
    message: str
    facts: _containers.ScalarMap[str, str]
    def __init__(self, code: _Optional[int] = ..., reason: _Optional[_Union[ErrorReason, str]] = ..., message: _Optional[str] = ..., facts: _Optional[_Mapping[str, str]] = ...) -> None: ...
