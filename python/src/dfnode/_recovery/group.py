"""The process groups of one generation, and how to get out of them."""

import ctypes
import os
import socket
import stat
import struct
import threading
from contextlib import suppress
from datetime import timedelta
from typing import Any

import torch.distributed as dist
from torch._C._distributed_c10d import TCPStore
from torch.distributed import distributed_c10d as c10d

# The launcher ends every wait, so none may time out during an outage of the cluster.
_NEVER = timedelta(days=7)
_LOOK = 0.01


class GenerationOverError(Exception):
    """The generation ended before the step was committed."""


class Groups:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._store: Any = None
        # All that the ranks have put in the store, which includes the addresses that gloo listens at.
        self._published = b""

    def form(self, backend: str, over: threading.Event) -> None:
        """Nothing can end gloo's wait for a peer to connect, so a thread that may be left does that."""
        outcome: list[Any] = []

        def initialize() -> None:
            try:
                store = TCPStore(os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]), timeout=_NEVER)
                rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
                dist.init_process_group(backend, store=store, rank=rank, world_size=size, timeout=_NEVER)
                outcome.append((store, _values(store)))
            except BaseException as error:
                outcome.append(error)

        thread = threading.Thread(target=initialize, name="dfnode-form", daemon=True)
        thread.start()
        while thread.is_alive():
            thread.join(_LOOK)
            if over.is_set():
                # Should it ever return to Python, it must not register its group.
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(thread.ident or 0), ctypes.py_object(GenerationOverError)
                )
                raise GenerationOverError
        if isinstance(outcome[0], BaseException):
            raise outcome[0]
        with self._lock:
            self._store, self._published = outcome[0]
        if over.is_set():
            raise GenerationOverError

    def note_new_groups(self) -> None:
        if self._store and len(c10d._world.pg_map) > 1:
            self._published = _values(self._store)

    def interrupt(self) -> None:
        """Make the collectives of another thread return. Gloo's end only when their sockets do."""
        with self._lock:
            if self._store is None:
                return
            for group, (backend, _) in list(c10d._world.pg_map.items()):
                if "nccl" in backend:
                    group.abort()
            for fd in os.listdir("/dev/fd"):
                with suppress(OSError):  # most are no connected sockets
                    self._shut_if_ours(int(fd))

    def _shut_if_ours(self, fd: int) -> None:
        if not stat.S_ISSOCK(os.fstat(fd).st_mode):
            return
        with socket.socket(fileno=os.dup(fd)) as connection:
            if (
                connection.family not in (socket.AF_INET, socket.AF_INET6)
                or connection.type != socket.SOCK_STREAM
            ):
                return
            own, peer = connection.getsockname(), connection.getpeername()
            if peer[1] == self._store.port or any(
                _sockaddr(connection.family, *end[:2]) in self._published for end in (own, peer)
            ):
                connection.shutdown(socket.SHUT_RDWR)

    def destroy(self) -> None:
        with self._lock:
            self._store, self._published = None, b""
            if dist.is_initialized():
                dist.destroy_process_group()
            c10d._world.group_count = 0  # which names groups, and a forming that failed has raised


def _values(store: Any) -> bytes:
    return b"".join(store.multi_get(store.list_keys()))


def _sockaddr(family: socket.AddressFamily, host: str, port: int) -> bytes:
    """Return the port and the address, as they stand in a C structure."""
    flow = b"" if family == socket.AF_INET else bytes(4)
    return struct.pack("!H", port) + flow + socket.inet_pton(family, host.partition("%")[0])
