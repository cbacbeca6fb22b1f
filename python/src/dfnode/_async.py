"""The client for asyncio."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from typing import ParamSpec, Self, TypeVar

from dfnode import _wire
from dfnode._barrier_core import BarrierCore, BarrierMaker, until_drained
from dfnode._batch import AsyncBatch
from dfnode._client import Client
from dfnode._credentials import Credentials
from dfnode._errors import Error, WithdrawnError
from dfnode._lease import AsyncLease
from dfnode._session import lasting, stop_cause
from dfnode._stage import AsyncKeyClaim
from dfnode._steps import Step, awaitable, run_async
from dfnode._writer import AsyncWriter
from dfnode.v1 import barrier_pb2 as pb

T = TypeVar("T")
P = ParamSpec("P")

_HANDOVER_SECONDS = 600  # outlasts the largest reply on a slow link

_Core = BarrierCore[AsyncBatch, AsyncKeyClaim]


class AsyncBarrier(_Core):
    """A Barrier for asyncio. Cancelling a call withdraws it, and gives back what it had taken."""

    _lease_type, _batch_type, _claim_type = AsyncLease, AsyncBatch, AsyncKeyClaim

    insert = awaitable(_Core._insert)
    put = awaitable(_Core._put)
    take = awaitable(_Core._take)
    take_share = awaitable(_Core._take_share)
    claim = awaitable(_Core._claim)
    drop = awaitable(_Core._drop)
    delete_keys = awaitable(_Core._delete_keys)
    incomplete = awaitable(_Core._incomplete)
    info = awaitable(_Core._info)
    close = awaitable(_Core._close)
    delete = awaitable(_Core._delete)

    async def batches(
        self,
        count: int,
        *,
        lease: float | None = None,
        max_wait: float | None = None,
        max_bytes: int | None = None,
        timeout: float | None = None,
    ) -> AsyncIterator[AsyncBatch]:
        """See Barrier.batches."""
        request = self._follow_request(count, lease, max_wait, max_bytes)
        while batch := await run_async(self._session, until_drained(self._follow(request, timeout))):
            yield batch

    async def claims(
        self,
        count: int,
        *,
        read: str | Iterable[str | int] = (),
        write: str | Iterable[str | int],
        lease: float = 60,
        timeout: float | None = None,
    ) -> AsyncIterator[AsyncKeyClaim]:
        """See Barrier.claims."""
        while claim := await run_async(
            self._session,
            until_drained(self._claim(count, read=read, write=write, lease=lease, timeout=timeout)),
        ):
            yield claim

    async def writer(self, *, max_delay: float = 0.05, skip_duplicates: bool = False) -> AsyncWriter:
        """See Barrier.writer."""
        return AsyncWriter(
            self, await run_async(self._session, self._layout(None)), max_delay, skip_duplicates
        )

    def lease(self, token: int) -> AsyncLease:
        """Return the lease that a token names, without asking whether it lasts."""
        return AsyncLease(self._session, self.name, token)

    def _taking(self, request: pb.TakeRequest, timeout: float | None) -> Step:
        if length := _wire.seconds(request.lease):
            return Step(
                request, pb.TakeResponse, lambda r: self._batch(r, length), timeout, undo=self._give_back
            )
        # Only what is leased can be given back, so it is leased until the coroutine has it.
        borrowing = pb.TakeRequest(lease=_wire.duration("lease", _HANDOVER_SECONDS))
        borrowing.MergeFrom(request)
        return Step(borrowing, pb.TakeResponse, self._keep, timeout, undo=self._give_back)

    def _keep(self, response: pb.TakeResponse) -> AsyncBatch:
        if response.lease:
            self._session.caller.start(lasting(pb.AcknowledgeRequest(name=self.name, lease=response.lease)))
            response.lease = 0
        return self._batch(response)


class AsyncClient(BarrierMaker[AsyncBarrier]):
    """A Client for asyncio. Its barriers need no threads, and run_blocking serves the rest."""

    _barrier_type = AsyncBarrier

    def __init__(
        self,
        endpoints: str | Iterable[str] | None = None,
        *,
        credentials: Credentials | None = None,
        fenced: bool = True,
    ) -> None:
        self.blocking = Client(endpoints, credentials=credentials, fenced=fenced)
        """The same connection, for run_blocking and for threads."""
        self._session = self.blocking._session

    create_barrier = awaitable(BarrierMaker[AsyncBarrier]._create_barrier)

    async def run_blocking(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run a function in a thread. Cancelling withdraws the dfnode calls that it waits in."""
        cause: Error | None = None
        outer = stop_cause.set(lambda: cause)
        try:
            return await asyncio.to_thread(function, *args, **kwargs)
        except asyncio.CancelledError:
            cause = WithdrawnError("the task was cancelled")
            raise
        finally:
            stop_cause.reset(outer)

    async def close(self) -> None:
        """See Client.close."""
        await asyncio.to_thread(self.blocking.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
