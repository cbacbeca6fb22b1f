"""Gathers single rows into inserts of a good size."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from dfnode import _wire
from dfnode._barrier_core import BarrierCore
from dfnode._errors import ClientClosedError, Error, InvalidArgumentError, LimitError
from dfnode._rows import Layout, Values
from dfnode._session import failure, same
from dfnode._steps import Step, Steps, run, run_async
from dfnode.v1 import barrier_pb2 as pb

_INSERT_BYTES = 1 << 20  # larger inserts hold up other callers, and are no faster
_HELD_BYTES = 4 << 20  # beyond this, adding waits
_ROW_OVERHEAD = 64


@dataclass(frozen=True)
class _Row:
    request: pb.InsertRequest
    size: int
    added: float


class WriterCore:
    def __init__(
        self, barrier: BarrierCore[Any, Any], layout: Layout, max_delay: float, skip_duplicates: bool
    ) -> None:
        _wire.duration("max_delay", max_delay, zero=True)
        self.skipped = 0
        """Rows that the barrier passed over, as duplicates or for their version."""
        self._session, self._name, self._layout = barrier._session, barrier.name, layout
        self._max_delay, self._skip_duplicates = max_delay, skip_duplicates
        self._rows: deque[_Row] = deque()
        # Each has one thread that changes it.
        self._added = self._sent = 0
        self._error: Error | None = None
        self._closed = False

    @property
    def unsent(self) -> list[str]:
        """The keys of the rows that are still held."""
        return [row.request.keys[0] for row in list(self._rows)]

    def _hold(self, key: str, values: Values, group: str, version: int) -> None:
        self._raise()
        if self._closed:
            raise ClientClosedError("the writer is closed")
        row = self._layout.request(
            "", [key], {str(name): [value] for name, value in values.items()}, group, version
        )
        size = row.ByteSize() + _ROW_OVERHEAD
        if size + len(self._name.encode()) > _wire.MAX_REQUEST_BYTES:
            raise LimitError(
                f"the values of key {key!r} are over the request limit of {_wire.MAX_REQUEST_BYTES} bytes"
            )
        self._rows.append(_Row(row, size, time.monotonic()))
        self._added += size

    def _raise(self) -> None:
        if error := self._error:
            self._error = None
            raise failure(error)

    def _pause(self) -> float | None:
        """Return how long until an insert is due, or None if there is nothing to send."""
        if not self._rows or self._error:
            return None
        full = self._added - self._sent >= _INSERT_BYTES
        return 0 if full else _wire.remaining(self._rows[0].added + self._max_delay)

    def _crowded(self) -> bool:
        return self._added - self._sent > _HELD_BYTES

    def _merge(self) -> tuple[pb.InsertRequest, list[_Row]]:
        request = pb.InsertRequest(name=self._name, skip_duplicates=self._skip_duplicates)
        rows: dict[str, _Row] = {}
        parts: dict[str, list[tuple[int, pb.Column]]] = {}
        size = 0
        for position in range(len(self._rows)):
            row = self._rows[position]
            if rows and (size + row.size > _INSERT_BYTES or row.request.keys[0] in rows):
                break
            rows[row.request.keys[0]], size = row, size + row.size
            request.groups.extend(row.request.groups)
            request.versions.extend(row.request.versions)
            for column in row.request.columns:
                parts.setdefault(column.component, []).append((position, column))
        request.keys.extend(rows)
        for component, given in parts.items():
            merged, first = request.columns.add(component=component), given[0][1].values
            merged.values.dtype = first.dtype
            merged.values.shape.extend([len(given), *first.shape[1:]])
            merged.values.varying_sizes.extend(n for _, column in given for n in column.values.varying_sizes)
            merged.values.data = b"".join(column.values.data for _, column in given)
            merged.positions.extend(position for position, _ in given if len(given) < len(rows))
        return request, list(rows.values())

    def _send(self) -> Steps[None]:
        """Make one insert. A row that is refused is dropped, so that the others can follow."""
        request, rows = self._merge()
        try:
            self.skipped += (yield Step(request, pb.InsertResponse, same, None)).skipped
        except Error as error:
            if "position" in error.facts:
                position = int(error.facts["position"])
                del self._rows[position]
                self._sent += rows[position].size
            self._error = error
            return
        for row in rows:
            self._rows.popleft()
            self._sent += row.size


def _each_row(
    keys: Iterable[str], values: Values, group: str | Iterable[str], version: int | Iterable[int]
) -> Iterator[tuple[str, Values, str, int]]:
    keys = _wire.listed("keys", keys)
    groups = [group] * len(keys) if isinstance(group, str) else list(group)
    versions = list(version) if isinstance(version, Iterable) else [version] * len(keys)
    if any(len(given) != len(keys) for given in (groups, versions, *values.values())):
        raise InvalidArgumentError(
            f"there are {len(keys)} keys, but not as many of each value, group and version"
        )
    for i, key in enumerate(keys):
        yield key, {str(name): column[i] for name, column in values.items()}, groups[i], versions[i]


class Writer(WriterCore):
    """Sends rows in order, from a thread. Use it in a with block, whose end waits until all are in.

    If an insert fails, the next call raises its error. A row that the barrier refused is dropped; the others
    stay in unsent, and go once the error has been raised. One thread at a time may use it.
    """

    def __init__(
        self, barrier: BarrierCore[Any, Any], layout: Layout, max_delay: float, skip_duplicates: bool
    ) -> None:
        super().__init__(barrier, layout, max_delay, skip_duplicates)
        self._changed = threading.Condition()
        self._flushing = self._sending = False

    def add(self, key: str, values: Values, *, group: str = "", version: int = 0) -> None:
        """Add a key with one value for each of some components. It waits while the barrier is full."""
        self._hold(key, values, group, version)
        if len(self._rows) == 1 or not self._sending or self._pause() == 0:
            self._await(self._crowded)

    def extend(
        self,
        keys: Iterable[str],
        values: Values,
        *,
        group: str | Iterable[str] = "",
        version: int | Iterable[int] = 0,
    ) -> None:
        """Add what Barrier.put takes, of any size."""
        for key, row, its_group, its_version in _each_row(keys, values, group, version):
            self.add(key, row, group=its_group, version=its_version)

    def flush(self) -> None:
        """Wait until every row is in."""
        self._flushing = True
        try:
            self._await(lambda: bool(self._rows))
        finally:
            self._flushing = False

    def close(self) -> None:
        """Send every row that the barrier accepts, and raise the first error, if any."""
        self._closed, errors, left = True, [], None
        while left != 0 and left != len(self._rows) + bool(self._error):
            left = len(self._rows) + bool(self._error)
            try:
                self.flush()
            except Error as error:
                errors.append(error)
        if errors:
            raise errors[0]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.close()
        elif issubclass(kind, Exception):  # rather than Ctrl-C
            with suppress(Error):
                self.close()

    def _await(self, waits: Any) -> None:
        with self._changed:
            if self._rows and not self._sending and not self._error:
                self._sending = True
                threading.Thread(target=self._run, name="dfnode-writer", daemon=True).start()
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._error or not waits())
            self._raise()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.notify_all()
                while (pause := self._pause()) and not self._flushing:
                    self._changed.wait(pause)
                if pause is None:
                    self._sending = False
                    return
            run(self._session, self._send())


class AsyncWriter(WriterCore):
    """A Writer for asyncio, which sends from a task."""

    def __init__(
        self, barrier: BarrierCore[Any, Any], layout: Layout, max_delay: float, skip_duplicates: bool
    ) -> None:
        super().__init__(barrier, layout, max_delay, skip_duplicates)
        self._sending = asyncio.Lock()
        self._timer: asyncio.Task[None] | None = None

    async def add(self, key: str, values: Values, *, group: str = "", version: int = 0) -> None:
        self._hold(key, values, group, version)
        if self._timer is None or self._timer.done():
            self._timer = asyncio.create_task(self._run())
        while self._crowded():
            await asyncio.shield(self._send_once())
            self._raise()

    async def extend(
        self,
        keys: Iterable[str],
        values: Values,
        *,
        group: str | Iterable[str] = "",
        version: int | Iterable[int] = 0,
    ) -> None:
        for key, row, its_group, its_version in _each_row(keys, values, group, version):
            await self.add(key, row, group=its_group, version=its_version)

    async def flush(self) -> None:
        while self._rows and not self._error:
            await asyncio.shield(self._send_once())  # a row must not go twice
        self._raise()

    async def close(self) -> None:
        self._closed, errors, left = True, [], None
        while left != 0 and left != len(self._rows) + bool(self._error):
            left = len(self._rows) + bool(self._error)
            try:
                await self.flush()
            except Error as error:
                errors.append(error)
        if errors:
            raise errors[0]

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            await self.close()
        elif issubclass(kind, Exception):
            with suppress(Error):
                await self.close()

    async def _send_once(self) -> None:
        async with self._sending:
            if self._rows and not self._error:
                await run_async(self._session, self._send())

    async def _run(self) -> None:
        while (pause := self._pause()) is not None:
            await (asyncio.sleep(pause) if pause else self._send_once())
