"""A torch.distributed.Store, a barrier as a dataset, and recovery. This module needs PyTorch."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, ClassVar, Self

import torch.distributed as dist
from torch._C._distributed_c10d import Store as _TorchStore  # torch.distributed.Store, where it has types

import dfnode
from dfnode import _wire
from dfnode._checked import check_arguments
from dfnode._dataset import BarrierDataset, LoadedBatch
from dfnode._recovery.steps import Step, run_steps

__all__ = ["BarrierDataset", "LoadedBatch", "Step", "Store", "run_steps"]

check_arguments(BarrierDataset)

_POP_PAUSE = 0.05  # between the attempts of a pop whose queue is empty though its name exists


class Store(_TorchStore):
    """A store that outlives any dfnode, for init_process_group and whatever else takes a TCPStore.

    It keeps its keys in a dfnode.Store, under a prefix. That of a generation starts empty; that of a
    whole job remembers the addresses of earlier runs, so give each run its own job or prefix.
    """

    # PyTorch holds only the C++ half of a store, and fails an assertion once the Python half is collected.
    _kept: ClassVar[list["Store"]] = []

    def __init__(
        self, store: dfnode.Store, *, prefix: str = "", timeout: timedelta = timedelta(minutes=5)
    ) -> None:
        super().__init__()
        self._store, self._prefix = store, prefix
        self.set_timeout(timeout)
        self._kept.append(self)

    @classmethod
    def from_env(cls, *, timeout: timedelta = timedelta(minutes=5)) -> Self:
        """Return the store of this process's generation, under dfnode run or torchrun's dfnode backend."""
        if missing := [name for name in ("DFNODE_JOB", "DFNODE_GENERATION") if not os.environ.get(name)]:
            raise dfnode.InvalidArgumentError(
                f"{missing[0]} is not set; it comes from dfnode run or torchrun --rdzv-backend=dfnode"
            )
        job = dfnode.Client().job(os.environ["DFNODE_JOB"])
        return cls(job.store(int(os.environ["DFNODE_GENERATION"])), timeout=timeout)

    def set(self, key: str, value: bytes | str) -> None:
        with self._call() as timeout:
            self._store.set(self._prefix + key, value, timeout=timeout)

    def multi_set(self, keys: list[str], values: list[bytes | str]) -> None:
        with self._call() as timeout:
            self._store.set_many(dict(zip(self._prefixed(keys), values, strict=True)), timeout=timeout)

    def get(self, key: str) -> bytes:
        return self.multi_get([key])[0]

    def multi_get(self, keys: list[str]) -> list[bytes]:
        with self._call() as timeout:
            return self._store.get_many(self._prefixed(keys), timeout=timeout)

    def wait(self, keys: list[str], timeout: timedelta | None = None) -> None:
        with self._call(timeout) as seconds:
            self._store.wait(self._prefixed(keys), or_queues=True, timeout=seconds)

    def check(self, keys: list[str]) -> bool:
        with self._call() as timeout:
            return self._store.has(self._prefixed(keys), or_queues=True, timeout=timeout)

    def add(self, key: str, value: int) -> int:
        with self._call() as timeout:
            return self._store.add(self._prefix + key, value, lenient=True, timeout=timeout)

    def append(self, key: str, value: bytes | str) -> None:
        with self._call() as timeout:
            self._store.append(self._prefix + key, value, timeout=timeout)

    def compare_set(self, key: str, expected_value: bytes | str, desired_value: bytes | str) -> bytes:
        with self._call() as timeout:
            _, held = self._store.compare_and_set(
                self._prefix + key, expected_value, desired_value, timeout=timeout
            )
        return (
            _wire.as_bytes(expected_value) if held is None else held
        )  # as TCPStore answers for a missing key

    def delete_key(self, key: str) -> bool:
        with self._call() as timeout:
            return self._store.delete(self._prefix + key, timeout=timeout)

    def list_keys(self) -> list[str]:
        with self._call() as timeout:
            return [key.removeprefix(self._prefix) for key in self._store.keys(self._prefix, timeout=timeout)]

    def num_keys(self) -> int:
        return len(self.list_keys())

    # The names under which PyTorch's C++ looks for these two.
    deleteKey = delete_key
    getNumKeys = num_keys

    def queue_push(self, key: str, value: bytes | str) -> None:
        with self._call() as timeout:
            self._store.push(self._prefix + key, value, timeout=timeout)

    def queue_pop(self, key: str, block: bool = True) -> bytes:
        with self._call() as timeout:
            deadline, woken = _wire.deadline(timeout), False
            while (value := self._store.pop(self._prefix + key, timeout=_wire.remaining(deadline))) is None:
                if not block:
                    raise dist.QueueEmptyError(f"the queue {key!r} is empty")
                if not _wire.remaining(deadline):
                    raise dfnode.DeadlineExceededError(f"timed out waiting for the queue {key!r}")
                if woken:
                    time.sleep(_POP_PAUSE)
                self._store.wait([self._prefix + key], or_queues=True, timeout=_wire.remaining(deadline))
                woken = True
            return value

    def queue_len(self, key: str) -> int:
        with self._call() as timeout:
            return self._store.queue_length(self._prefix + key, timeout=timeout)

    def has_extended_api(self) -> bool:
        return True

    def clone(self) -> "Store":
        return Store(self._store, prefix=self._prefix, timeout=self._timeout())

    def _prefixed(self, keys: list[str]) -> list[str]:
        return [self._prefix + key for key in _wire.listed("keys", keys)]

    def _timeout(self) -> timedelta:
        untyped: Any = self  # PyTorch's stubs lack the attribute
        timeout: timedelta = untyped.timeout
        return timeout

    @contextmanager
    def _call(self, timeout: timedelta | None = None) -> Iterator[float | None]:
        """Give a call's timeout, which to PyTorch is none if zero, and raise its errors as PyTorch's."""
        try:
            yield (self._timeout() if timeout is None else timeout).total_seconds() or None
        except (dfnode.UnreachableError, dfnode.NoQuorumError, dfnode.OutcomeUnknownError) as error:
            raise dist.DistNetworkError(f"dfnode: {error}") from error
        except dfnode.DeadlineExceededError as error:
            raise dist.DistStoreError(f"dfnode: wait timeout: {error}") from error
        except dfnode.Error as error:
            raise dist.DistStoreError(f"dfnode: {error}") from error
