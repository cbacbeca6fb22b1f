"""A job's key-value store."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from dfnode import _fence, _wire
from dfnode._errors import DeadlineExceededError
from dfnode._rendezvous import Rendezvous
from dfnode._session import Session, nothing, same
from dfnode.v1 import store_pb2 as pb

T = TypeVar("T")


class Store:
    """Keys and queues, for one generation or for a whole job.

    A key has at most 32 KiB and a value 16 MiB. Values come back as bytes; a str is stored as UTF-8.
    The calls of a generation's store raise StaleGenerationError once that is over.

    Names that start with "dfnode-", "tcpstore:", "tcpstore-", "xla:", "xla-" or "torchrun/" are reserved.
    """

    def __init__(self, session: Session, job: str, generation: int, fence: int = 0) -> None:
        self._session = session
        self._id = pb.StoreID(job=job, generation=generation)
        self._fence = 0 if generation else fence

    def _write_id(self) -> pb.StoreID:
        job = self._id.job
        return (
            pb.StoreID(job=job, generation=_fence.latest(job, self._fence), job_wide=True)
            if self._fence
            else self._id
        )

    def job_wide(self) -> "Store":
        """Return the store of the whole job, whose writes fail once this one's generation is over."""
        return Store(self._session, self._id.job, 0, self._write_id().generation)

    def rendezvous(self) -> Rendezvous:
        return Rendezvous(self._session, self._write_id)

    def set(self, key: str, value: bytes | str, *, timeout: float | None = None) -> None:
        request = pb.SetKeyRequest(store=self._write_id(), key=key, value=_wire.as_bytes(value))
        self._session.call(request, pb.SetKeyResponse, nothing, timeout)

    def set_many(self, values: Mapping[str, bytes | str], *, timeout: float | None = None) -> None:
        """Set several keys at one instant."""
        sets = [
            pb.StoreOperation(action=pb.STORE_ACTION_SET, key=k, value=_wire.as_bytes(v))
            for k, v in values.items()
        ]
        request = pb.UpdateStoreRequest(store=self._write_id(), operations=sets)
        self._session.call(request, pb.UpdateStoreResponse, nothing, timeout)

    def get(self, key: str, *, timeout: float | None = None) -> bytes:
        """Return a key's value, waiting until it has one."""
        return self.get_many([key], timeout=timeout)[0]

    def get_many(self, keys: Iterable[str], *, timeout: float | None = None) -> list[bytes]:
        """Return the values of keys, waiting until all exist at once."""
        request = pb.GetKeysRequest(store=self._id, keys=_wire.listed("keys", keys))
        return [entry.value for entry in self._await(request, timeout).entries]

    def peek(self, key: str, *, timeout: float | None = None) -> bytes | None:
        """Return a key's value, or None if it has none."""
        entry = self._read(pb.GetKeysRequest(store=self._id, keys=[key]), timeout).entries[0]
        return entry.value if entry.found else None

    def wait(self, keys: Iterable[str], *, or_queues: bool = False, timeout: float | None = None) -> None:
        """Wait until all the keys exist at once. With or_queues, a queue with values will do for one."""
        keys = _wire.listed("keys", keys)
        self._await(
            pb.GetKeysRequest(store=self._id, keys=keys, keys_only=True, or_queues=or_queues), timeout
        )

    def has(self, keys: Iterable[str], *, or_queues: bool = False, timeout: float | None = None) -> bool:
        """Say whether wait would return at once."""
        keys = _wire.listed("keys", keys)
        request = pb.GetKeysRequest(store=self._id, keys=keys, keys_only=True, or_queues=or_queues)
        return not _missing(request, self._read(request, timeout))

    def keys(self, prefix: str = "", *, timeout: float | None = None) -> list[str]:
        """Return the keys that start with prefix, in order."""
        request = pb.ListKeysRequest(store=self._id, prefix=prefix, keys_only=True)
        return [
            entry.key
            for page in self._session.pages(request, pb.ListKeysResponse, timeout)
            for entry in page.entries
        ]

    def add(self, key: str, delta: int, *, lenient: bool = False, timeout: float | None = None) -> int:
        """Add to the decimal text in a key, or to 0, and return the sum, which wraps at 64 bits.

        Other text raises ConflictError, unless lenient lets a leading integer do, as TCPStore does.
        """
        action = pb.STORE_ACTION_ADD_LENIENT if lenient else pb.STORE_ACTION_ADD
        return self._do(pb.StoreOperation(action=action, key=key, delta=delta), lambda r: r.number, timeout)

    def append(self, key: str, value: bytes | str, *, timeout: float | None = None) -> int:
        """Append to a key's value, or to nothing, and return the new length."""
        operation = pb.StoreOperation(action=pb.STORE_ACTION_APPEND, key=key, value=_wire.as_bytes(value))
        return self._do(operation, lambda r: r.number, timeout)

    def compare_and_set(
        self, key: str, expected: bytes | str, value: bytes | str, *, timeout: float | None = None
    ) -> tuple[bool, bytes | None]:
        """Set a key if it holds what is expected; a missing key counts as empty.

        Returns whether it was set, and what it holds afterwards, which is None if it is still missing.
        """
        operation = pb.StoreOperation(
            action=pb.STORE_ACTION_COMPARE_AND_SET,
            key=key,
            expected=_wire.as_bytes(expected),
            value=_wire.as_bytes(value),
        )
        return self._do(
            operation, lambda r: (bool(r.number), r.value if r.found or r.number else None), timeout
        )

    def delete(self, key: str, *, timeout: float | None = None) -> bool:
        """Remove a key, and say whether it existed."""
        return self._do(pb.StoreOperation(action=pb.STORE_ACTION_DELETE, key=key), lambda r: r.found, timeout)

    def delete_prefix(self, prefix: str, *, timeout: float | None = None) -> int:
        """Remove the keys that start with prefix, and return how many."""
        return self._do(
            pb.StoreOperation(action=pb.STORE_ACTION_DELETE_PREFIX, key=prefix), lambda r: r.number, timeout
        )

    def push(self, queue: str, value: bytes | str, *, timeout: float | None = None) -> int:
        """Put a value at the end of a queue, and return the new length."""
        operation = pb.StoreOperation(action=pb.STORE_ACTION_PUSH, key=queue, value=_wire.as_bytes(value))
        return self._do(operation, lambda r: r.number, timeout)

    def pop(self, queue: str, *, timeout: float | None = None) -> bytes | None:
        """Remove the first value of a queue, or return None if it is empty."""
        return self._do(
            pb.StoreOperation(action=pb.STORE_ACTION_POP, key=queue),
            lambda r: r.value if r.number else None,
            timeout,
        )

    def queue_length(self, queue: str, *, timeout: float | None = None) -> int:
        request = pb.GetKeysRequest(store=self._id, keys=[queue], keys_only=True)
        return self._read(request, timeout).entries[0].queue_length

    def _do(
        self, operation: pb.StoreOperation, convert: Callable[[pb.StoreResult], T], timeout: float | None
    ) -> T:
        request = pb.UpdateStoreRequest(store=self._write_id(), operations=[operation])
        return self._session.call(request, pb.UpdateStoreResponse, lambda r: convert(r.results[0]), timeout)

    def _read(self, request: pb.GetKeysRequest, timeout: float | None) -> pb.GetKeysResponse:
        return self._session.call(request, pb.GetKeysResponse, same, timeout)

    def _await(self, request: pb.GetKeysRequest, timeout: float | None) -> pb.GetKeysResponse:
        try:
            request.wait_for = pb.WAIT_FOR_ALL
            return self._session.call(request, pb.GetKeysResponse, same, timeout, slack=0)
        except DeadlineExceededError:
            pass
        # A last look names what is missing, and serves a timeout shorter than a round trip.
        request.wait_for = pb.WAIT_FOR_UNSPECIFIED
        response = self._read(request, 0)
        if missing := _missing(request, response):
            more = f" and {len(missing) - 8} more" if len(missing) > 8 else ""
            raise DeadlineExceededError(f"timed out waiting for {', '.join(map(repr, missing[:8]))}{more}")
        return response


def _missing(request: pb.GetKeysRequest, response: pb.GetKeysResponse) -> list[str]:
    return [e.key for e in response.entries if not e.found and not (request.or_queues and e.queue_length)]
