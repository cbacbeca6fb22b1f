from google.protobuf import descriptor_pb2 as _descriptor_pb2
from google.protobuf import descriptor as _descriptor
from typing import ClassVar as _ClassVar

DESCRIPTOR: _descriptor.FileDescriptor
METHOD_LEVEL_FIELD_NUMBER: _ClassVar[int]
method_level: _descriptor.FieldDescriptor
LEVEL_FIELD_NUMBER: _ClassVar[int]
level: _descriptor.FieldDescriptor
VALUE_LEVEL_FIELD_NUMBER: _ClassVar[int]
value_level: _descriptor.FieldDescriptor
