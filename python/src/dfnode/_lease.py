"""The hold on a take's tuples or a claim's keys."""

import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Self

from dfnode import _wire
from dfnode._errors import Error
from dfnode._renewal import Renewal
from dfnode._session import Session, method_of, nothing
from dfnode._steps import Step, Steps, awaitable, blocking, run, run_async
from dfnode.v1 import barrier_pb2 as pb


class LeaseCore:
    def __init__(
        self,
        session: Session,
        barrier: str,
        token: int,
        size: int | None = None,
        length: float = 0,
        *,
        claim: bool = False,
    ) -> None:
        self.token = token
        self._session, self._barrier, self._length, self._claim = session, barrier, length, claim
        self._left = size if token else 0
        self._since = time.monotonic()
        self._renewal: Renewal | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_renewal": None, "_since": 0}

    def _ack(self, positions: Iterable[int] | None = None, *, timeout: float | None = None) -> Steps[None]:
        """End the life of the tuples at these positions in the batch, or of all not yet settled."""
        yield from self._settle(pb.AcknowledgeRequest(), pb.AcknowledgeResponse, positions, timeout)

    def _release(
        self, positions: Iterable[int] | None = None, *, timeout: float | None = None
    ) -> Steps[None]:
        """Give back the tuples at these positions in the batch, or all not yet settled."""
        yield from self._settle(pb.ReleaseRequest(), pb.ReleaseResponse, positions, timeout)

    def _extend(self, duration: float, *, timeout: float | None = None) -> Steps[None]:
        """Make the lease last at least this long from now."""
        request = self._extension(duration)
        if self.token:
            yield Step(request, pb.ExtendLeaseResponse, nothing, timeout)
            self._length = self._length or duration

    def _extension(self, duration: float) -> pb.ExtendLeaseRequest:
        return pb.ExtendLeaseRequest(
            name=self._barrier, lease=self.token, duration=_wire.duration("the lease", duration)
        )

    def _settle(
        self,
        request: pb.AcknowledgeRequest | pb.ReleaseRequest,
        response: type[pb.AcknowledgeResponse | pb.ReleaseResponse],
        positions: Iterable[int] | None,
        timeout: float | None,
    ) -> Steps[None]:
        request.name, request.lease = self._barrier, self.token
        request.positions.extend(() if positions is None else positions)
        # To the cluster, an empty list stands for every tuple.
        if self.token and (positions is None or request.positions):
            yield Step(
                request, response, lambda r: self._note(None if positions is None else r.count), timeout
            )

    def _note(self, settled: int | None) -> None:
        """Count some tuples as settled, or all."""
        if settled is None:
            self._left = 0
        elif self._left:
            self._left -= settled

    def _keep(self) -> None:
        if self._length and self._left != 0 and not self._renewal:
            request, interval = self._extension(self._length), self._length / 4
            path, _ = method_of(request.DESCRIPTOR)
            self._renewal = Renewal(path, request.SerializeToString(), self._since + interval, interval)
            self._session.caller.renew(self._renewal)

    def _stop(self) -> None:
        if self._renewal:
            self._renewal.stopped, self._renewal = True, None

    def _end(self, failed: bool) -> Steps[None]:
        self._stop()
        if self._left != 0 and (failed or self._claim):
            with suppress(Error):  # the lease runs out anyway
                yield from self._release(timeout=0)
        elif self._left != 0:
            yield from self._ack()


class Lease(LeaseCore):
    """Holds the tuples of one take, or the keys of one claim, until they are settled or its time is up.

    It belongs to its token, so another process may settle it. Its calls raise LeaseLostError once it
    has ended. The token of a batch that is empty or was not leased is 0, and its calls do nothing.

    As a context manager it renews itself. At the end it acknowledges the tuples not yet settled, or after
    an exception releases them. One from Barrier.lease renews itself only if it has been extended before.
    """

    ack = blocking(LeaseCore._ack)
    release = blocking(LeaseCore._release)
    extend = blocking(LeaseCore._extend)

    def __enter__(self) -> Self:
        self._keep()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        run(self._session, self._end(kind is not None))


class AsyncLease(LeaseCore):
    """A Lease for asyncio. It renews itself even while the event loop is blocked."""

    ack = awaitable(LeaseCore._ack)
    release = awaitable(LeaseCore._release)
    extend = awaitable(LeaseCore._extend)

    async def __aenter__(self) -> Self:
        self._keep()
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        await run_async(self._session, self._end(kind is not None))
