"""Converts numbers to a dtype. They may be rounded to a float, but never wrapped, cut or made infinite."""

import numbers
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfnode._errors import InvalidArgumentError


def from_torch(values: Any) -> Any:
    """Make arrays of a PyTorch tensor, or a list of them, which numpy alone cannot always read."""
    torch = sys.modules.get("torch")
    if torch and isinstance(values, torch.Tensor):
        return (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)
    if torch and isinstance(values, list | tuple) and values and isinstance(values[0], torch.Tensor):
        return list(map(from_torch, values))
    return values


def to_array(values: Any, dtype: str) -> NDArray[Any]:
    """Return values as an array, without losing anything that dtype could hold."""
    try:
        values = from_torch(values)
        if dtype == "string":
            return np.asarray(values, dtype=object)
        array = np.asarray(values)
        if array.dtype.kind in "fc" and isinstance(values, list | tuple) and "int" in dtype:
            return np.asarray(values, dtype=object)  # numpy reads [2**63 + 1, 1] as floats
    except (TypeError, ValueError) as error:
        raise InvalidArgumentError(f"the values are not an array of {dtype}: {error}") from None
    if np.ma.is_masked(values):
        raise InvalidArgumentError("the values are masked; fill them in first")
    return array


def to_bytes(array: NDArray[Any], dtype: str) -> bytes:
    """Lay out the elements as the protocol does."""
    if dtype == "string":
        return b"".join(map(_string, array.flat))
    if array.dtype.kind == "V" and np.can_cast(array.dtype, np.float32):  # such as ml_dtypes.bfloat16
        array = array.astype(np.float32)
    if array.dtype.kind not in "biufcO":
        raise InvalidArgumentError(f"values of {array.dtype} are not numbers, so they do not fit {dtype}")
    if array.dtype.kind == "O":
        _refuse(array, _each(array, lambda x: not isinstance(x, numbers.Complex | np.bool_)), dtype)
    with np.errstate(all="ignore"):
        if dtype == "bfloat16":
            return _bfloat16(array).tobytes()
        target = np.dtype(dtype).newbyteorder("<")
        if array.dtype == target and dtype != "bool":
            return array.tobytes()
        return (_exact if target.kind in "biu" else _rounded)(array, target, dtype).tobytes()


def _string(element: object) -> bytes:
    if isinstance(element, str):
        element = element.encode()
    if not isinstance(element, bytes):
        raise InvalidArgumentError(f"a string must be bytes or str, not {type(element).__name__}")
    return len(element).to_bytes(4, "little") + element


def _each(array: NDArray[Any], test: Any) -> NDArray[np.bool_]:
    return np.fromiter(map(test, array.flat), bool, array.size).reshape(array.shape)


def _refuse(array: NDArray[Any], unfit: Any, dtype: str) -> None:
    if np.any(unfit):
        first = array.item(int(np.argmax(unfit)))
        text = (
            f"an integer of {first.bit_length()} bits"
            if isinstance(first, int) and abs(first) > 1e30
            else repr(first)
        )
        raise InvalidArgumentError(f"{text:.60} does not fit {dtype}")


def _real(array: NDArray[Any], dtype: str) -> NDArray[Any]:
    if array.dtype.kind == "c":
        _refuse(array, array.imag != 0, dtype)
        return array.real
    if array.dtype.kind == "O":
        _refuse(array, _each(array, lambda x: x.imag != 0), dtype)
        reals = (x.real.item() if isinstance(x, np.generic) else x.real for x in array.flat)
        return np.fromiter(reals, object, array.size).reshape(array.shape)
    return array


def _exact(array: NDArray[Any], target: np.dtype[Any], dtype: str) -> NDArray[Any]:
    array = _real(array, dtype)
    low, high = (0, 1) if target.kind == "b" else (int(np.iinfo(target).min), int(np.iinfo(target).max))
    # Python compares its integers and floats exactly, which numpy does not.
    if array.size and array.dtype.kind != "b":
        if array.dtype.kind == "O" or not low <= array.min().item() <= array.max().item() <= high:
            _refuse(
                array, _each(array.astype(object), lambda x: not (low <= x <= high and x == int(x))), dtype
            )
        elif array.dtype.kind == "f":
            _refuse(array, array != np.trunc(array), dtype)
    return array != 0 if target.kind == "b" else array.astype(target)


def _rounded(array: NDArray[Any], target: np.dtype[Any], dtype: str) -> NDArray[Any]:
    if target.kind != "c":
        array = _real(array, dtype)
    if array.dtype.kind == "O":
        largest = float(np.finfo(np.float64).max)
        _refuse(array, _each(array, lambda x: isinstance(x, int) and abs(x) > largest), dtype)
        array = array.astype(np.complex128 if target.kind == "c" else np.float64)
    result = array.astype(target)
    _refuse(array, np.isfinite(array.real) & np.isinf(result.real), dtype)
    if array.dtype.kind == "c":
        _refuse(array, np.isfinite(array.imag) & np.isinf(result.imag), dtype)
    return result


def _bfloat16(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype == np.float32 and not ((exact := array.ravel().view(np.uint32)) & 0xFFFF).any():
        return (exact >> 16).astype("<u2")
    wide = _rounded(array, np.dtype(np.float64), "bfloat16").ravel()
    narrow = wide.astype(np.float32)
    # Rounding to odd on the way through float32 keeps the second rounding, to nearest even, right.
    bits = (narrow.view(np.uint32) - (np.abs(narrow) > np.abs(wide))) | (narrow != wide)
    halves = np.where(np.isnan(wide), 0x7FC0, (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16).astype("<u2")
    _refuse(wide, np.isfinite(wide) & (halves & 0x7FFF == 0x7F80), "bfloat16")
    return halves


def from_bytes(data: bytes, dtype: str) -> NDArray[Any]:
    """Return the elements as a flat array that may be written to."""
    if dtype == "bfloat16":
        return (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32)
    if dtype != "string":
        return np.frombuffer(data, np.dtype(dtype).newbyteorder("<")).astype(dtype)
    strings, start = [], 0
    while start < len(data):
        end = start + 4 + int.from_bytes(data[start : start + 4], "little")
        strings.append(data[start + 4 : end])
        start = end
    return np.array(strings, dtype=object)
