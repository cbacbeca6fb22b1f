"""What all calls share about messages: limits, durations and lists."""

import time
from collections.abc import Iterable
from typing import TypeVar

from google.protobuf.duration_pb2 import Duration

from dfnode._errors import InvalidArgumentError

T = TypeVar("T")

MAX_REQUEST_BYTES = 17 << 20
MAX_STREAM_RESPONSE_BYTES = 66 << 20
BATCH_BYTES = 1 << 20  # a stream message of this size takes no more calls
MAX_OPEN_CALLS = 1 << 16
MAX_NODE_VALUES = 64
MAX_NODE_VALUE_BYTES = 64 << 10
MAX_SECONDS = 10 * 365 * 24 * 3600


def duration(what: str, seconds: float | None, *, zero: bool = False) -> Duration | None:
    """Encode seconds. Zero is refused unless allowed, as the cluster would read it as unset."""
    if seconds is None:
        return None
    if not 0 <= seconds <= MAX_SECONDS or (seconds == 0 and not zero):
        least = "at least" if zero else "more than"
        raise InvalidArgumentError(f"{what} is {seconds}; it must be {least} 0 seconds and at most ten years")
    message = Duration()
    message.FromNanoseconds(max(round(seconds * 1e9), 0 if zero else 1))
    return message


def seconds(message: Duration) -> float:
    return message.ToNanoseconds() / 1e9


def deadline(timeout: float | None) -> float:
    """Return the monotonic time at which a timeout ends, which is infinite for None."""
    if timeout is None:
        return float("inf")
    if not timeout >= 0:
        raise InvalidArgumentError(f"timeout is {timeout}; it must be None or at least 0 seconds")
    return time.monotonic() + timeout


def remaining(deadline: float) -> float:
    return max(deadline - time.monotonic(), 0)


def listed(what: str, items: Iterable[T]) -> list[T]:
    """Refuse a lone string where several are due, which would be read letter by letter."""
    if isinstance(items, str | bytes):
        raise InvalidArgumentError(f"{what} must be a list, not one string")
    return list(items)


def as_bytes(value: bytes | str) -> bytes:
    if isinstance(value, str):
        return value.encode()
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    raise InvalidArgumentError(f"a value must be bytes or str, not {type(value).__name__}")


def positive(what: str, number: int | None) -> int | None:
    """Refuse zero too, which the cluster would read as unset."""
    if number is not None and number < 1:
        raise InvalidArgumentError(f"{what} is {number}; it must be None or at least 1")
    return number


def valid_text(text: str) -> str:
    """Keep a stray surrogate, as from a file name, from making a report impossible to send."""
    return text.encode(errors="replace").decode()
