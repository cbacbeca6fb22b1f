"""What a claim of a barrier's keys returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from dfnode import _wire
from dfnode._batch import Columns
from dfnode._errors import LimitError
from dfnode._lease import AsyncLease, Lease, LeaseCore
from dfnode._rows import Layout, Values
from dfnode._session import Session
from dfnode._steps import Step, Steps, awaitable, blocking
from dfnode.v1 import barrier_pb2 as pb


@dataclass(frozen=True, eq=False)
class ClaimCore(Columns):
    lease: LeaseCore = field(repr=False)
    _layout: Layout = field(repr=False, kw_only=True)

    @property
    def _session(self) -> Session:
        return self.lease._session

    def _insert(
        self, values: Values, *, keys: Iterable[str] | None = None, timeout: float | None = None
    ) -> Steps[None]:
        """Write components for the keys of the claim, or for some. That settles those that then have all.

        Raises LeaseLostError if the claim has ended. Values of more than a request go in several inserts.
        """
        chosen = self.keys if keys is None else _wire.listed("keys", keys)
        yield from self._write(chosen, values, _wire.deadline(timeout))

    def _write(self, keys: list[str], values: Values, deadline: float) -> Steps[None]:
        request = self._layout.request(self.lease._barrier, keys, values)
        request.lease = self.lease.token
        size = request.ByteSize()
        if size <= _wire.MAX_REQUEST_BYTES:
            yield Step(
                request, pb.InsertResponse, lambda r: self.lease._note(r.settled), _wire.remaining(deadline)
            )
            return
        if len(keys) == 1:
            raise LimitError(
                f"the values of key {keys[0]!r} are over the request limit of {_wire.MAX_REQUEST_BYTES} bytes"
            )
        count = max(len(keys) * _wire.MAX_REQUEST_BYTES // (2 * size), 1)
        for start in range(0, len(keys), count):
            part = {str(component): column[start : start + count] for component, column in values.items()}
            yield from self._write(keys[start : start + count], part, deadline)


@dataclass(frozen=True, eq=False)
class KeyClaim(ClaimCore):
    """Keys for one worker, with the values that its stage reads.

    As a context manager it renews its lease, and at the end gives back the keys not yet settled.
    """

    lease: Lease = field(repr=False)

    insert = blocking(ClaimCore._insert)

    def __enter__(self) -> Self:
        self.lease.__enter__()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.lease.__exit__(kind)


@dataclass(frozen=True, eq=False)
class AsyncKeyClaim(ClaimCore):
    """A KeyClaim for asyncio."""

    lease: AsyncLease = field(repr=False)

    insert = awaitable(ClaimCore._insert)

    async def __aenter__(self) -> Self:
        await self.lease.__aenter__()
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        await self.lease.__aexit__(kind)
