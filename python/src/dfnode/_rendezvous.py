"""Hands tensors from senders to receivers."""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from dfnode import _tensor, _wire
from dfnode._session import Session, nothing
from dfnode.v1 import store_pb2 as pb


class Rendezvous:
    """That of a store. Each key is sent once and received once."""

    def __init__(self, session: Session, store: Callable[[], pb.StoreID]) -> None:
        self._session, self._store = session, store

    def send(self, key: str, value: Any, *, timeout: float | None = None) -> None:
        """Leave a tensor under a key, without waiting. A second raises AlreadyExistsError."""
        request = pb.SendTensorRequest(store=self._store(), key=key, tensor=_tensor.to_proto(value, None))
        self._session.call(request, pb.SendTensorResponse, nothing, timeout)

    def receive(self, key: str, *, timeout: float | None = None) -> NDArray[Any]:
        """Wait for the tensor under a key, and remove it."""
        request = pb.ReceiveTensorRequest(store=self._store(), key=key)
        return self._session.call(
            request, pb.ReceiveTensorResponse, lambda r: _tensor.from_proto(r.tensor), timeout
        )

    def abort(self, reason: str = "", *, timeout: float | None = None) -> None:
        """Drop every tensor. Waiting and later calls raise RendezvousAbortedError."""
        request = pb.AbortRendezvousRequest(store=self._store(), reason=_wire.valid_text(reason))
        self._session.call(request, pb.AbortRendezvousResponse, nothing, timeout)

    def reset(self, prefix: str = "", *, timeout: float | None = None) -> None:
        """Free the keys that start with prefix for another use. An empty one also lifts an abort."""
        request = pb.ResetRendezvousRequest(store=self._store(), prefix=prefix)
        self._session.call(request, pb.ResetRendezvousResponse, nothing, timeout)
