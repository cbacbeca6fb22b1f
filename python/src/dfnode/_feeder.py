"""Takes batches for the workers of a DataLoader, in the process that made their dataset.

gRPC does not survive the fork that starts those workers, so they ask here. The loader reads them in turn, and
so they are served in turn: else it could wait for one while another holds the only batch.
"""

import os
import secrets
import sys
import threading
import weakref
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener
from typing import Any

from dfnode._barrier import Barrier
from dfnode._errors import DeadlineExceededError, DrainedError, Error, OutcomeUnknownError
from dfnode._lease import Lease
from dfnode._session import lasting, same
from dfnode.v1 import barrier_pb2 as pb

_LOOK = 1.0  # how often a wait checks on its worker, and on the barrier

# By their addresses, so that a batch which comes back from a worker finds its lease.
feeders: "weakref.WeakValueDictionary[str, Feeder]" = weakref.WeakValueDictionary()


@dataclass
class _Pass:
    """One iteration over a loader."""

    turn: int = 0
    ended: bool = False
    gone: int = 0
    changed: threading.Condition = field(default_factory=threading.Condition)


class Feeder:
    def __init__(self, barrier: Barrier, request: pb.TakeRequest, lease: float) -> None:
        self._barrier, self._request, self._length = barrier, request, lease
        self._passes: dict[Any, _Pass] = {}
        self._leases: dict[int, Lease] = {}
        self._with_workers: set[int] = set()
        self.key = secrets.token_bytes(32)
        # On Linux the name is no file, which a cleaner of /tmp could remove.
        listener = Listener(
            f"\0dfnode-{secrets.token_hex(16)}" if sys.platform == "linux" else None, "AF_UNIX", 64, self.key
        )
        self.address = os.fsdecode(listener.address)  # type: ignore[arg-type]
        feeders[self.address] = self
        threading.Thread(
            target=_accept, args=(listener, weakref.ref(self)), name="dfnode-feeder", daemon=True
        ).start()
        weakref.finalize(self, _stop, self.address, os.getpid())

    def take(self, abandoned: Any = bool) -> pb.TakeResponse | None:
        """Return a batch whose lease is being renewed, or None once no other can come."""
        session = self._barrier._session
        while not abandoned():
            try:
                response = session.call(self._request, pb.TakeResponse, same, _LOOK)
            except DrainedError:
                break
            except DeadlineExceededError:
                info = self._barrier.info()
                if info.closed and not info.ready + info.incomplete and info.leased <= self._held():
                    break
                continue
            except OutcomeUnknownError as error:
                response = _resumed(error)
            if response is not None:
                lease = Lease(
                    session, self._barrier.name, response.lease, len(response.tuples.keys), self._length
                )
                self._leases[response.lease] = lease.__enter__()
                return response
        return None

    def _held(self) -> int:
        return sum(lease._left or 0 for lease in list(self._leases.values()))

    def receive(self, token: int) -> Lease | None:
        """Note that a batch has reached this process."""
        self._with_workers.discard(token)
        return self._leases.get(token)

    def give_back(self, token: int) -> None:
        """Release a batch unless it is settled. It does not wait, so a finalizer may call it."""
        self._with_workers.discard(token)
        if lease := self._leases.pop(token, None):
            lease._stop()
            if lease._left:
                lease._session.caller.start(lasting(pb.ReleaseRequest(name=self._barrier.name, lease=token)))

    def serve(self, worker: Connection) -> None:
        given: list[int] = []
        key, index, count = worker.recv()
        current = self._passes.setdefault(key, _Pass())
        try:
            with worker, suppress(EOFError, OSError):
                while True:
                    worker.recv_bytes()
                    worker.send(self._take_in_turn(worker, current, index, count, given))
        finally:
            with current.changed:
                current.ended, current.gone = True, current.gone + 1
                current.changed.notify_all()
                if current.gone == count:
                    del self._passes[key]
            for token in self._with_workers.intersection(given):
                self.give_back(token)

    def _take_in_turn(
        self, worker: Connection, current: _Pass, index: int, count: int, given: list[int]
    ) -> bytes | Error | None:
        with current.changed:
            current.changed.wait_for(lambda: current.ended or current.turn % count == index)
        try:
            response = self.take(lambda: current.ended or worker.poll())
        except Error as error:
            return error
        with current.changed:
            current.turn, current.ended = current.turn + 1, current.ended or response is None
            current.changed.notify_all()
        if response is None:
            return None
        self._with_workers.add(response.lease)
        given[:] = [*self._with_workers.intersection(given), response.lease]
        return response.SerializeToString()


def _resumed(error: OutcomeUnknownError) -> Any:
    with suppress(DrainedError):
        return error.resume()
    return None


def _accept(listener: Listener, feeder: "weakref.ref[Feeder]") -> None:
    with listener:
        while feeder():
            with suppress(AuthenticationError, EOFError, OSError):
                threading.Thread(
                    target=_serve, args=(feeder, listener.accept()), name="dfnode-feeder", daemon=True
                ).start()


def _serve(feeder: "weakref.ref[Feeder]", worker: Connection) -> None:
    with worker, suppress(EOFError):
        if serving := feeder():
            serving.serve(worker)


def _stop(address: str, pid: int) -> None:
    if os.getpid() == pid:
        with suppress(OSError):
            Client(address, "AF_UNIX").close()  # which ends the wait for a worker
