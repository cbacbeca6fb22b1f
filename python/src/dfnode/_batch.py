"""What a take returns."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from types import TracebackType
from typing import Any, Self

from dfnode import _tensor, _wire
from dfnode._errors import Error
from dfnode._session import Session, nothing
from dfnode.v1 import barrier_pb2 as pb


class Lease:
    """Holds the tuples of one take until they are acknowledged or released, or its time is up.

    It belongs to its token, so another process may settle it. Its calls raise LeaseLostError once it
    has ended. The token of a batch that is empty or was not leased is 0, and its calls do nothing.

    As a context manager it acknowledges the tuples not yet settled, or after an exception releases them.
    """

    def __init__(self, session: Session, barrier: str, token: int, size: int | None = None) -> None:
        self.token = token
        self._session, self._barrier, self._size = session, barrier, size
        self._settled: set[int] = set()
        self._ended = not token

    def ack(self, positions: Iterable[int] | None = None, *, timeout: float | None = None) -> None:
        """End the life of the tuples at these positions in the batch, or of all not yet settled."""
        self._settle(pb.AcknowledgeRequest(), pb.AcknowledgeResponse, positions, timeout)

    def release(self, positions: Iterable[int] | None = None, *, timeout: float | None = None) -> None:
        """Give back the tuples at these positions in the batch, or all not yet settled."""
        self._settle(pb.ReleaseRequest(), pb.ReleaseResponse, positions, timeout)

    def extend(self, duration: float, *, timeout: float | None = None) -> None:
        """Make the lease last at least this long from now."""
        span = _wire.duration("the lease", duration)
        if self.token:
            request = pb.ExtendLeaseRequest(name=self._barrier, lease=self.token, duration=span)
            self._session.call(request, pb.ExtendLeaseResponse, nothing, timeout)

    def _settle(
        self,
        request: pb.AcknowledgeRequest | pb.ReleaseRequest,
        response: type[pb.AcknowledgeResponse | pb.ReleaseResponse],
        positions: Iterable[int] | None,
        timeout: float | None,
    ) -> None:
        def note(_: object) -> None:
            self._settled.update(request.positions)
            self._ended |= positions is None or len(self._settled) == self._size

        request.name, request.lease = self._barrier, self.token
        request.positions.extend(() if positions is None else positions)
        # To the cluster, an empty list stands for every tuple.
        if self.token and (positions is None or request.positions):
            self._session.call(request, response, note, timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, _: BaseException | None, __: TracebackType | None
    ) -> None:
        if self._ended:
            return
        if kind is None:
            self.ack()
        else:
            with suppress(Error):  # the lease runs out anyway
                self.release(timeout=0)


@dataclass(frozen=True, eq=False)
class Batch:
    """Completed tuples, column by column, oldest first."""

    keys: list[str]
    values: tuple[Any, ...]
    """For each component, an array with a row for each tuple; if a dimension varies, a list of arrays."""
    indices: list[int]
    """Which insert brought each key, counting the inserts that had new keys from 0."""
    deliveries: list[int]
    """How often each tuple has been taken, this time included."""
    lease: Lease = field(repr=False)

    def __len__(self) -> int:
        return len(self.keys)


def decode(session: Session, barrier: str, tuples: pb.Tuples, token: int = 0) -> Batch:
    return Batch(
        keys=list(tuples.keys),
        values=tuple(map(_tensor.unpack, tuples.values)),
        indices=list(tuples.indices),
        deliveries=list(tuples.deliveries),
        lease=Lease(session, barrier, token, len(tuples.keys)),
    )
