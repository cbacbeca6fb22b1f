from dfnode.v1 import options_pb2 as _options_pb2
from dfnode.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class VariableAction(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    VARIABLE_ACTION_UNSPECIFIED: _ClassVar[VariableAction]
    VARIABLE_ACTION_ASSIGN: _ClassVar[VariableAction]
    VARIABLE_ACTION_ADD: _ClassVar[VariableAction]
    VARIABLE_ACTION_SUBTRACT: _ClassVar[VariableAction]
    VARIABLE_ACTION_DELETE: _ClassVar[VariableAction]
VARIABLE_ACTION_UNSPECIFIED: VariableAction
VARIABLE_ACTION_ASSIGN: VariableAction
VARIABLE_ACTION_ADD: VariableAction
VARIABLE_ACTION_SUBTRACT: VariableAction
VARIABLE_ACTION_DELETE: VariableAction

class Variable(_message.Message):
    __slots__ = ("name", "version", "spec", "value", "step", "bytes")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: int
    spec: _tensor_pb2.TensorSpec
    value: _tensor_pb2.Tensor
    step: str
    bytes: int
    def __init__(self, name: _Optional[str] = ..., version: _Optional[int] = ..., spec: _Optional[_Union[_tensor_pb2.TensorSpec, _Mapping]] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., step: _Optional[str] = ..., bytes: _Optional[int] = ...) -> None: ...

class VariableWrite(_message.Message):
    __slots__ = ("name", "action", "value")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    name: str
    action: VariableAction
    value: _tensor_pb2.Tensor
    def __init__(self, name: _Optional[str] = ..., action: _Optional[_Union[VariableAction, str]] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...

class VariableCondition(_message.Message):
    __slots__ = ("name", "version", "value", "exists")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    EXISTS_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: int
    value: _tensor_pb2.Tensor
    exists: bool
    def __init__(self, name: _Optional[str] = ..., version: _Optional[int] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., exists: bool = ...) -> None: ...

class UpdateVariablesRequest(_message.Message):
    __slots__ = ("conditions", "writes", "lock_token", "step")
    CONDITIONS_FIELD_NUMBER: _ClassVar[int]
    WRITES_FIELD_NUMBER: _ClassVar[int]
    LOCK_TOKEN_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    conditions: _containers.RepeatedCompositeFieldContainer[VariableCondition]
    writes: _containers.RepeatedCompositeFieldContainer[VariableWrite]
    lock_token: int
    step: str
    def __init__(self, conditions: _Optional[_Iterable[_Union[VariableCondition, _Mapping]]] = ..., writes: _Optional[_Iterable[_Union[VariableWrite, _Mapping]]] = ..., lock_token: _Optional[int] = ..., step: _Optional[str] = ...) -> None: ...

class UpdateVariablesResponse(_message.Message):
    __slots__ = ("version", "sums")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    SUMS_FIELD_NUMBER: _ClassVar[int]
    version: int
    sums: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Tensor]
    def __init__(self, version: _Optional[int] = ..., sums: _Optional[_Iterable[_Union[_tensor_pb2.Tensor, _Mapping]]] = ...) -> None: ...

class GetVariablesRequest(_message.Message):
    __slots__ = ("names",)
    NAMES_FIELD_NUMBER: _ClassVar[int]
    names: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, names: _Optional[_Iterable[str]] = ...) -> None: ...

class GetVariablesResponse(_message.Message):
    __slots__ = ("variables",)
    VARIABLES_FIELD_NUMBER: _ClassVar[int]
    variables: _containers.RepeatedCompositeFieldContainer[Variable]
    def __init__(self, variables: _Optional[_Iterable[_Union[Variable, _Mapping]]] = ...) -> None: ...

class WatchVariableRequest(_message.Message):
    __slots__ = ("name", "known_version")
    NAME_FIELD_NUMBER: _ClassVar[int]
    KNOWN_VERSION_FIELD_NUMBER: _ClassVar[int]
    name: str
    known_version: int
    def __init__(self, name: _Optional[str] = ..., known_version: _Optional[int] = ...) -> None: ...

class WatchVariableResponse(_message.Message):
    __slots__ = ("variable",)
    VARIABLE_FIELD_NUMBER: _ClassVar[int]
    variable: Variable
    def __init__(self, variable: _Optional[_Union[Variable, _Mapping]] = ...) -> None: ...

class ListVariablesRequest(_message.Message):
    __slots__ = ("prefix", "page_size", "page_token")
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    prefix: str
    page_size: int
    page_token: str
    def __init__(self, prefix: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListVariablesResponse(_message.Message):
    __slots__ = ("variables", "next_page_token")
    VARIABLES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    variables: _containers.RepeatedCompositeFieldContainer[Variable]
    next_page_token: str
    def __init__(self, variables: _Optional[_Iterable[_Union[Variable, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...
