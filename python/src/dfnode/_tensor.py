"""The tensors of a component, between numpy and the wire."""

import itertools
import math
import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from dfnode import _convert, _wire
from dfnode._errors import InvalidArgumentError
from dfnode.v1 import tensor_pb2

Column: TypeAlias = NDArray[Any] | list[NDArray[Any]]

_VARYING = -1
_CODES = {name.removeprefix("D_TYPE_").lower(): code for name, code in tensor_pb2.DType.items() if code}
_NAMES = {code: name for name, code in _CODES.items()}


@dataclass(frozen=True, init=False)
class Spec:
    """The dtype and shape of a component's values.

    The dtype is one of numpy's or PyTorch's for numbers, "bfloat16", or "string" (also str or bytes).
    A dimension of None may vary from value to value.
    """

    dtype: str
    shape: tuple[int | None, ...]

    def __init__(self, dtype: DTypeLike, shape: int | Iterable[int | None] = ()) -> None:
        extents = shape if isinstance(shape, Iterable) else (shape,)
        object.__setattr__(self, "dtype", _dtype_name(dtype))
        object.__setattr__(self, "shape", tuple(map(_extent, extents)))


def _extent(extent: int | None) -> int | None:
    return None if extent is None or extent == _VARYING else operator.index(extent)


def _dtype_name(dtype: DTypeLike) -> str:
    if type(dtype).__module__ == "torch":
        dtype = str(dtype).removeprefix("torch.")
    if isinstance(dtype, str) and dtype in _CODES:
        return dtype
    try:
        name = "string" if np.dtype(dtype).kind in "SUT" else np.dtype(dtype).name
    except TypeError:
        name = ""
    if dtype is None or name not in _CODES:
        raise InvalidArgumentError(f"the dtype {dtype!r} is none of {', '.join(_CODES)}")
    return name


def spec_to_proto(spec: Spec) -> tensor_pb2.TensorSpec:
    shape = [_VARYING if extent is None else extent for extent in spec.shape]
    return tensor_pb2.TensorSpec(dtype=cast(tensor_pb2.DType, _CODES[spec.dtype]), shape=shape)


def spec_from_proto(message: tensor_pb2.TensorSpec) -> Spec:
    return Spec(_NAMES[message.dtype], message.shape)


def to_proto(value: Any, dtype: DTypeLike | None) -> tensor_pb2.Tensor:
    """Encode one value of any shape. Without a dtype, it has the one that numpy gives it."""
    name = _dtype_of(value) if dtype is None else _dtype_name(dtype)
    array = _convert.to_array(value, name)
    code = cast(tensor_pb2.DType, _CODES[name])
    return tensor_pb2.Tensor(dtype=code, shape=array.shape, data=_convert.to_bytes(array, name))


def _dtype_of(value: Any) -> str:
    if type(getattr(value, "dtype", None)).__module__ == "torch":
        return _dtype_name(value.dtype)
    try:
        array = np.asarray(_convert.from_torch(value))
    except (TypeError, ValueError) as error:
        raise InvalidArgumentError(f"the value is not an array: {error}") from None
    if array.dtype.kind == "O":  # as strings come back, and as numpy holds integers of over 64 bits
        return "string" if all(isinstance(element, str | bytes) for element in array.flat) else "int64"
    return _dtype_name(array.dtype)


def from_proto(message: tensor_pb2.Tensor) -> NDArray[Any]:
    """Decode one value. A scalar is an array without dimensions."""
    return _convert.from_bytes(message.data, _NAMES[message.dtype]).reshape(tuple(message.shape))


def pack(spec: Spec, values: Any, count: int) -> tensor_pb2.TensorBatch:
    """Encode one value for each of count keys."""
    described = spec_to_proto(spec)
    batch = tensor_pb2.TensorBatch(dtype=described.dtype, shape=[count, *described.shape])
    if (
        isinstance(values, str | bytes)
        or not hasattr(values, "__len__")
        or getattr(values, "shape", None) == ()
    ):
        raise InvalidArgumentError("values must be a list or an array, with one value for each key")
    if len(values) != count:
        raise InvalidArgumentError(f"there are {count} keys but {len(values)} values")
    if None in spec.shape:
        arrays = [_convert.to_array(value, spec.dtype) for value in _wire.listed("values", values)]
        for array in arrays:
            _check_shape(spec, array.shape)
            batch.varying_sizes.extend(
                n for n, due in zip(array.shape, spec.shape, strict=True) if due is None
            )
        batch.data = b"".join(_convert.to_bytes(array, spec.dtype) for array in arrays)
    elif count:
        array = _convert.to_array(values, spec.dtype)
        _check_shape(spec, array.shape[1:])
        batch.data = _convert.to_bytes(array, spec.dtype)
    return batch


def _check_shape(spec: Spec, shape: tuple[int, ...]) -> None:
    if len(shape) != len(spec.shape) or any(
        due not in (None, n) for n, due in zip(shape, spec.shape, strict=True)
    ):
        raise InvalidArgumentError(f"a value has the shape {shape}, but the component's is {spec.shape}")


def dtype_of(batch: tensor_pb2.TensorBatch) -> str:
    return _NAMES[batch.dtype]


def unpack(batch: tensor_pb2.TensorBatch) -> Column:
    """Decode values into one array, or into a list of them if a dimension varies."""
    elements = _convert.from_bytes(batch.data, _NAMES[batch.dtype])
    count, *common = batch.shape
    if _VARYING not in common:
        return elements.reshape(count, *common)
    sizes = iter(batch.varying_sizes)
    shapes = [[next(sizes) if extent == _VARYING else extent for extent in common] for _ in range(count)]
    bounds = itertools.pairwise(itertools.accumulate(map(math.prod, shapes), initial=0))
    return [elements[start:end].reshape(shape) for (start, end), shape in zip(bounds, shapes, strict=True)]
