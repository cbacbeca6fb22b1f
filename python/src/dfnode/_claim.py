"""A worker's hold on a node of a graph."""

import random
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from dfnode import _tensor, _wire
from dfnode._errors import (
    DeadlineExceededError,
    Error,
    GraphFailedError,
    InvalidArgumentError,
    LeaseLostError,
    LimitError,
    NotFoundError,
    OutcomeUnknownError,
)
from dfnode._graph_info import node_from_proto
from dfnode._session import Session, failure, nothing, stop_cause
from dfnode.v1 import graph_pb2 as pb

_ROOM_PAUSE = 0.5
_MESSAGE_CHARACTERS = 1024  # at least as much as the cluster keeps


class Claim:
    """A started node. It belongs to its token, and its calls raise LeaseLostError once it has ended."""

    def __init__(self, session: Session, graph: str, claim: pb.ClaimNodeResponse, asked: float) -> None:
        self.node = node_from_proto(claim.node)
        """Without its inputs and after."""
        self.token = claim.token
        """Higher than that of any earlier claim, so it can fence writes elsewhere."""
        self.attempt = claim.attempt
        self.inputs = {edge.name: [_tensor.from_proto(v) for v in edge.values] for edge in claim.inputs}
        """The values of each data edge, in the order of the definition. A merge has the one it runs on."""
        self.arguments = [_tensor.from_proto(value) for value in claim.arguments]
        """Those that the graph was started with."""
        self.device = claim.device or None
        self.lease = _wire.seconds(claim.lease)
        self._session = session
        self._id: dict[str, Any] = {"name": graph, "node": self.node.name, "token": self.token}
        self._ended = self._working = False
        # It was last known to last for so long, counted from no earlier than asked.
        self._known = asked, self.lease
        self._refusal: Error | None = None

    def __repr__(self) -> str:
        return f"<dfnode.Claim {self.token} on node {self.node.name!r} of graph {self._id['name']!r}>"

    def complete(
        self, values: Iterable[Any] = (), *, branch: int | None = None, timeout: float | None = None
    ) -> None:
        """End the claim with success. Each value is an array, or what numpy makes one of; 64 KiB in all.

        A switch needs a branch of 0 or 1. A switch or merge that gives no values passes its input on.
        Within Graph.work, it waits for room while the cluster is full.
        """
        request = pb.CompleteNodeRequest(
            **self._id, branch=None if branch is None else int(branch), values=tensors("values", values)
        )
        deadline = _wire.deadline(timeout)
        while True:
            try:
                self._session.call(request, pb.CompleteNodeResponse, nothing, _wire.remaining(deadline))
                break
            except LimitError:
                if not self._working or _oversized(request) or self._doubt() or not _wire.remaining(deadline):
                    raise
            time.sleep(min(room_pause(), _wire.remaining(deadline)))
        self._ended = True

    def fail(self, message: str, *, retry: bool = False, timeout: float | None = None) -> None:
        """End the claim, and so the graph. With retry, offer the node again if it has attempts left."""
        message = _wire.valid_text(message[:_MESSAGE_CHARACTERS])
        request = pb.FailNodeRequest(**self._id, message=message, retry=retry)
        self._session.call(request, pb.FailNodeResponse, nothing, timeout)
        self._ended = True

    def extend(self, duration: float, *, timeout: float | None = None) -> None:
        """Make the claim last at least so long from now. Raises GraphFailedError once any node has failed."""
        asked = time.monotonic()
        request = pb.ExtendClaimRequest(**self._id, duration=_wire.duration("duration", duration))
        try:
            self._session.call(request, pb.ExtendClaimResponse, nothing, timeout)
        except (LeaseLostError, GraphFailedError, NotFoundError) as error:
            self._refusal = failure(error)
            raise
        self._known = max(self._known, (asked, duration), key=sum)

    def check(self) -> None:
        """Raise if the work should stop. It makes no call.

        That is the error of a refused extension, such as GraphFailedError, or else LeaseLostError unless a
        quarter of the lease is sure to be left.
        """
        if doubt := self._doubt():
            raise failure(doubt)

    def _doubt(self) -> Error | None:
        asked, lease = self._known
        if not self._refusal and time.monotonic() - asked > 0.75 * lease:
            return LeaseLostError(f"the claim on {self.node.name!r} may be lost: it was not extended in time")
        return self._refusal

    @contextmanager
    def _kept(self) -> Iterator[None]:
        limit = self.lease / 4
        while time.monotonic() - self._known[0] > limit:  # it may have been granted long ago
            limit = self.lease
            self.extend(self.lease)
        over = threading.Event()

        def keep() -> None:
            with suppress(Error):  # check tells of it
                while not over.wait(_wire.remaining(self._known[0] + self._known[1] / 4)):
                    with suppress(DeadlineExceededError, OutcomeUnknownError):
                        self.extend(self.lease, timeout=self.lease)

        threading.Thread(target=keep, name="dfnode-claim", daemon=True).start()
        self._working, outer = True, stop_cause.set(lambda: None if self._ended else self._doubt())
        try:
            yield
        finally:
            stop_cause.reset(outer)
            over.set()


def room_pause() -> float:
    """Return how long to wait before asking a full cluster again."""
    return random.uniform(0.5, 1.5) * _ROOM_PAUSE


def _oversized(request: pb.CompleteNodeRequest) -> bool:
    """Say whether the values are past a limit that no amount of room lifts."""
    size = sum(len(value.data) for value in request.values)
    return len(request.values) > _wire.MAX_NODE_VALUES or size > _wire.MAX_NODE_VALUE_BYTES


def tensors(what: str, values: Iterable[Any]) -> list[Any]:
    """Refuse a lone array too, which would be read row by row."""
    if hasattr(values, "shape") or not isinstance(values, Iterable):
        raise InvalidArgumentError(f"{what} must be a list of values, not one value")
    return [_tensor.to_proto(value, None) for value in _wire.listed(what, values)]
