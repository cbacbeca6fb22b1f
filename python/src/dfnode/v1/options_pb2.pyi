from google.protobuf import descriptor_pb2 as _descriptor_pb2
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Budget(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    BUDGET_UNSPECIFIED: _ClassVar[Budget]
    BUDGET_ALWAYS: _ClassVar[Budget]
    BUDGET_STORES: _ClassVar[Budget]
    BUDGET_INSERTS: _ClassVar[Budget]
    BUDGET_FETCHES: _ClassVar[Budget]
BUDGET_UNSPECIFIED: Budget
BUDGET_ALWAYS: Budget
BUDGET_STORES: Budget
BUDGET_INSERTS: Budget
BUDGET_FETCHES: Budget
OPERATION_FIELD_NUMBER: _ClassVar[int]
operation: _descriptor.FieldDescriptor
LEVEL_FIELD_NUMBER: _ClassVar[int]
level: _descriptor.FieldDescriptor
VALUE_LEVEL_FIELD_NUMBER: _ClassVar[int]
value_level: _descriptor.FieldDescriptor

class Operation(_message.Message):
    __slots__ = ("level", "read", "write", "listing", "dials", "admin", "budget")
    LEVEL_FIELD_NUMBER: _ClassVar[int]
    READ_FIELD_NUMBER: _ClassVar[int]
    WRITE_FIELD_NUMBER: _ClassVar[int]
    LISTING_FIELD_NUMBER: _ClassVar[int]
    DIALS_FIELD_NUMBER: _ClassVar[int]
    ADMIN_FIELD_NUMBER: _ClassVar[int]
    BUDGET_FIELD_NUMBER: _ClassVar[int]
    level: int
    read: str
    write: str
    listing: bool
    dials: str
    admin: bool
    budget: Budget
    def __init__(self, level: _Optional[int] = ..., read: _Optional[str] = ..., write: _Optional[str] = ..., listing: bool = ..., dials: _Optional[str] = ..., admin: bool = ..., budget: _Optional[_Union[Budget, str]] = ...) -> None: ...
