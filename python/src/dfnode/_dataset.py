"""A barrier as a dataset. This module needs PyTorch."""

import os
import weakref
from collections.abc import Callable, Iterator
from multiprocessing.connection import Client, Connection
from typing import Any

from torch.utils.data import IterableDataset, get_worker_info
from torch.utils.data._utils.collate import default_collate_fn_map
from torch.utils.data._utils.pin_memory import pin_memory

from dfnode import _batch
from dfnode._barrier import Barrier
from dfnode._batch import Columns
from dfnode._errors import Error, InvalidArgumentError, LeaseLostError
from dfnode._feeder import Feeder, feeders
from dfnode._lease import Lease
from dfnode.v1 import barrier_pb2 as pb


class LoadedBatch:
    """A batch from a BarrierDataset. A with block gives its data, and at its end acknowledges it.

    After an exception there, or if it is dropped without one, it goes back to the barrier.
    """

    def __init__(self, address: str, token: int, keys: list[str], content: Any, encoded: bool) -> None:
        self.keys = keys
        self._address, self._token, self._content, self._encoded = address, token, content, encoded
        self._lease: Lease | None = None
        if get_worker_info() is None and (feeder := feeders.get(address)):
            self._lease = feeder.receive(token)
            self._forget = weakref.finalize(self, _give_back, feeder, token, os.getpid())

    def __reduce__(self) -> tuple[Any, ...]:
        return LoadedBatch, (self._address, self._token, self.keys, self._content, self._encoded)

    def __len__(self) -> int:
        return len(self.keys)

    def pin_memory(self) -> "LoadedBatch":
        """For a DataLoader that pins memory."""
        self._content = pin_memory(self._data())  # type: ignore[no-untyped-call]
        return self

    def _data(self) -> Any:
        if self._encoded:  # as one string, many tensors cross from a worker much faster
            self._content, self._encoded = (
                _columns(pb.TakeResponse.FromString(self._content)).tensors(),
                False,
            )
        return self._content

    def __enter__(self) -> Any:
        if self._lease is None:
            raise LeaseLostError(
                "the batch has gone back to its barrier, or its dataset is another process's"
            )
        return self._data()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self._lease:
            try:
                self._lease.__exit__(kind)
            finally:
                self._forget()


def _give_back(feeder: Feeder, token: int, pid: int) -> None:
    if os.getpid() == pid:  # rather than a fork
        feeder.give_back(token)


def _columns(response: pb.TakeResponse) -> Columns:
    return Columns(**_batch.decode(response.tuples))


def _collate(batches: list[LoadedBatch], **_: object) -> LoadedBatch:
    if len(batches) > 1:
        raise InvalidArgumentError(
            "a BarrierDataset makes its own batches: give its DataLoader no batch_size"
        )
    return batches[0]


default_collate_fn_map[LoadedBatch] = _collate


class BarrierDataset(IterableDataset[LoadedBatch]):
    """Yields batches of a barrier until it is closed and drained, with or without DataLoader workers.

    The data of a batch is what transform, which runs in the workers, makes of its columns. By default that is
    a dict of tensors by component. Leases are renewed until a batch is used; lease is how long after this
    process's death its batches go to another. Make it in the process that trains.
    """

    def __init__(
        self,
        barrier: Barrier,
        batch_size: int,
        *,
        lease: float = 60,
        max_wait: float | None = None,
        transform: Callable[[Columns], Any] | None = None,
    ) -> None:
        self._feeder: Feeder | None = Feeder(
            barrier, barrier._follow_request(batch_size, lease, max_wait, None), lease
        )
        self._address, self._key, self._transform = self._feeder.address, self._feeder.key, transform
        self._passes = 0
        self._connection: Connection | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_feeder": None}

    def __iter__(self) -> Iterator[LoadedBatch]:
        worker = get_worker_info()
        if worker is None and self._feeder:
            return map(self._load, iter(self._feeder.take, None))
        if worker is None:
            raise InvalidArgumentError("a BarrierDataset must be made in the process that iterates over it")
        # It stays open until this worker is done, and then the batches that it never passed on go back.
        self._passes, self._connection = self._passes + 1, Client(self._address, "AF_UNIX", self._key)
        self._connection.send(((worker.seed - worker.id, self._passes), worker.id, worker.num_workers))
        return map(self._load, _ask(self._connection))

    def _load(self, response: pb.TakeResponse) -> LoadedBatch:
        batch = LoadedBatch(
            self._address, response.lease, list(response.tuples.keys), None, not self._transform
        )
        batch._content = (
            self._transform(_columns(response)) if self._transform else response.SerializeToString()
        )
        return batch


def _ask(feeder: Connection) -> Iterator[pb.TakeResponse]:
    while True:
        feeder.send_bytes(b"")
        answer = feeder.recv()
        if isinstance(answer, Error):
            raise answer
        if answer is None:
            return
        yield pb.TakeResponse.FromString(answer)
