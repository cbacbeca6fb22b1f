"""The line to the launcher, which speaks to the cluster for this process."""

import json
import os
import socket
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

Order = dict[str, Any]


class Link:
    """A thread reads it, so that the end of a generation reaches a process that is blocked."""

    def __init__(self, address: str, interrupt: Callable[[], None]) -> None:
        port, secret = address.split(":")
        self._socket = socket.create_connection(("127.0.0.1", int(port)))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.sendall(f"{secret}\n".encode())
        self._orders: SimpleQueue[Order] = SimpleQueue()
        self._interrupt = interrupt
        self.over = threading.Event()
        """Set from the end of a generation until the next is to be formed."""
        self._interrupted = threading.Event()
        threading.Thread(target=self._read, name="dfnode-launcher", daemon=True).start()

    def report(self, phase: str, **details: Any) -> None:
        self._socket.sendall(json.dumps({"phase": phase, "pid": os.getpid(), **details}).encode() + b"\n")

    def receive(self, *wanted: str) -> Order:
        """Wait for one of some orders, unless the launcher says to stop."""
        while (order := self._orders.get())["order"] not in wanted:
            if order["order"] == "stop":
                raise SystemExit(143)
        return order

    def await_end(self) -> None:
        """Wait until the generation is over, and unless the job has succeeded its groups are interrupted."""
        self._interrupted.wait()

    def _read(self) -> None:
        try:
            for line in self._socket.makefile():
                self._obey(json.loads(line))
        except OSError:
            pass
        self._obey({"order": "stop"})

    def _obey(self, order: Order) -> None:
        if order["order"] == "form":
            self.over.clear()
            self._interrupted.clear()
        elif order["order"] in ("over", "stop"):
            self.over.set()
            self._interrupt()
            self._interrupted.set()
        elif order["order"] == "succeeded":
            self._interrupted.set()
        self._orders.put(order)
