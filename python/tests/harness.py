"""Real dfnode processes on loopback, and links to them that can be cut."""

import contextlib
import fcntl
import json
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PATIENCE = 90  # seconds; generous, since only a failure waits this long


def eventually(condition):
    """Return the first true result of condition."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


def clean_environment(**more):
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("DFNODE_", "PYTHON"))
    }
    return inherited | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"} | more


def reserve_ports(stack):
    """Return the first of 16 ports, under the same file locks as the Go tests' internal/testing/testport."""
    locks = Path(tempfile.gettempdir(), f"dfnode-ports-{os.getuid()}")
    locks.mkdir(mode=0o700, exist_ok=True)
    for slot in random.sample(range(1024), 1024):
        first = 12000 + 16 * slot
        with contextlib.ExitStack() as attempt, contextlib.suppress(OSError):
            fcntl.flock(attempt.enter_context((locks / str(slot)).open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            for port in range(first, first + 16):
                socket.create_server(("127.0.0.1", port)).close()
            stack.push(attempt.pop_all())
            return first
    raise RuntimeError("no free ports")


class Node:
    def __init__(self, binary, directory, name, address, everyone, flags):
        self.name, self.address = name, address
        self._log = directory / f"{name}.log"
        self._command = [binary, "serve", "--id", name, "--data", directory / name, "--listen", address]
        self._command += ["--join", ",".join(everyone), "--expect", str(len(everyone)), "--exit-with-stdin"]
        self._command += flags
        self.start()

    def start(self):
        with self._log.open("a") as log:
            self._process = subprocess.Popen(
                self._command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=clean_environment()
            )

    def kill(self):
        self._process.kill()
        self._process.communicate()

    def freeze(self):
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._process.send_signal(signal.SIGCONT)

    def stop(self):
        if self._process.returncode is None:
            self.kill()


class Cluster(contextlib.ExitStack):
    def __init__(self, binary, directory, size, *flags):
        super().__init__()
        self._binary = binary
        first = reserve_ports(self)
        self.addresses = [f"127.0.0.1:{first + 4 * i}" for i in range(size)]
        self.endpoints = ",".join(self.addresses)
        self.nodes = []
        for i, address in enumerate(self.addresses):
            self.nodes.append(Node(binary, directory, f"n{i + 1}", address, self.addresses, flags))
            self.callback(self.nodes[-1].stop)

    def cli(self, *arguments):
        """Run a client command, and return its lines of JSON."""
        command = [
            self._binary,
            *arguments,
            "--json",
            "--endpoints",
            self.endpoints,
            "--timeout",
            f"{PATIENCE}s",
        ]
        output = subprocess.run(command, stdout=subprocess.PIPE, check=True, env=clean_environment()).stdout
        return [json.loads(line) for line in output.splitlines()]

    def leader(self):
        name = eventually(lambda: self.cli("status")[0]["leader"])
        return next(node for node in self.nodes if node.name == name)


class Link:
    """A proxy to one node. While a direction is shut, its bytes vanish and its connections stay open."""

    def __init__(self, address):
        host, port = address.split(":")
        self._target = host, int(port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = []
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.requests = self.replies = True
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self.requests = self.replies = False

    def heal(self):
        """Open both directions, and end the connections that may have lost bytes."""
        old, self._sockets = self._sockets, []
        _hang_up(old)
        self.requests = self.replies = True

    def close(self):
        _hang_up([self._listener, *self._sockets])

    def _accept(self):
        with self._listener, contextlib.suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                try:
                    far = socket.create_connection(self._target)
                except OSError:
                    near.close()
                    continue
                self._sockets += [near, far]
                for route in (near, far, "requests"), (far, near, "replies"):
                    threading.Thread(target=self._copy, args=route, daemon=True).start()

    def _copy(self, source, sink, direction):
        whole = True
        with source, contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                if whole := whole and getattr(self, direction):
                    sink.sendall(data)
        if getattr(self, direction):
            _hang_up([sink])


def _hang_up(sockets):
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)


class Script:
    """A Python process that has this checkout's package, and talks through lines."""

    def __init__(self, source, *arguments, **environment):
        self.process = subprocess.Popen(
            [sys.executable, "-u", "-c", source, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=clean_environment(PYTHONPATH=str(ROOT / "python/src"), **environment),
        )

    def read(self):
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        return line.strip()

    def write(self, line):
        print(line, file=self.process.stdin, flush=True)

    def finish(self, text=None):
        """Return the rest of its output, and its standard error, once it has succeeded."""
        output, errors = self.process.communicate(text, timeout=PATIENCE)
        assert self.process.returncode == 0, errors
        return output.splitlines(), errors

    def close(self):
        with self.process:
            self.process.kill()
