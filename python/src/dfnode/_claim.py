"""A worker's hold on a node of a graph."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from dfnode import _tensor, _wire
from dfnode._errors import DeadlineExceededError, Error, InvalidArgumentError, OutcomeUnknownError
from dfnode._graph_info import node_from_proto
from dfnode._session import Session, nothing
from dfnode.v1 import graph_pb2 as pb

_EXTENSIONS_PER_LEASE = 3  # which leaves time for a second try if one is slow
_MESSAGE_CHARACTERS = 1024  # at least as much as the cluster keeps


class Claim:
    """A started node. It belongs to its token, and its calls raise LeaseLostError once it has ended."""

    def __init__(self, session: Session, graph: str, claim: pb.ClaimNodeResponse) -> None:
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
        self._ended = False

    def __repr__(self) -> str:
        return f"<dfnode.Claim {self.token} on node {self.node.name!r} of graph {self._id['name']!r}>"

    def complete(
        self, values: Iterable[Any] = (), *, branch: int | None = None, timeout: float | None = None
    ) -> None:
        """End the claim with success. Each value is an array, or what numpy makes one of; 64 KiB in all.

        A switch needs a branch of 0 or 1. A switch or merge that gives no values passes its input on.
        """
        request = pb.CompleteNodeRequest(
            **self._id, branch=None if branch is None else int(branch), values=tensors("values", values)
        )
        self._session.call(request, pb.CompleteNodeResponse, nothing, timeout)
        self._ended = True

    def fail(self, message: str, *, retry: bool = False, timeout: float | None = None) -> None:
        """End the claim, and so the graph. With retry, offer the node again if it has attempts left."""
        message = _wire.valid_text(message[:_MESSAGE_CHARACTERS])
        request = pb.FailNodeRequest(**self._id, message=message, retry=retry)
        self._session.call(request, pb.FailNodeResponse, nothing, timeout)
        self._ended = True

    def extend(self, duration: float, *, timeout: float | None = None) -> None:
        """Make the claim last at least so long from now."""
        request = pb.ExtendClaimRequest(**self._id, duration=_wire.duration("duration", duration))
        self._session.call(request, pb.ExtendClaimResponse, nothing, timeout)

    @contextmanager
    def _kept(self) -> Iterator[None]:
        over = threading.Event()

        def keep() -> None:
            with suppress(Error):  # the claim's next call meets the same
                while not over.wait(self.lease / _EXTENSIONS_PER_LEASE):
                    with suppress(DeadlineExceededError, OutcomeUnknownError):
                        self.extend(self.lease, timeout=self.lease)

        threading.Thread(target=keep, name="dfnode-claim", daemon=True).start()
        try:
            yield
        finally:
            over.set()


def tensors(what: str, values: Iterable[Any]) -> list[Any]:
    """Refuse a lone array too, which would be read row by row."""
    if hasattr(values, "shape") or not isinstance(values, Iterable):
        raise InvalidArgumentError(f"{what} must be a list of values, not one value")
    return [_tensor.to_proto(value, None) for value in _wire.listed(what, values)]
