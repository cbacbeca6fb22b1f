"""Makes the same seeded calls on PyTorch's own server and on the one at HOST:PORT, and compares."""

import os
import random
import socket
import sys
from datetime import timedelta

from torch.distributed import DistError, TCPStore

LONG, SHORT = timedelta(seconds=60), timedelta(milliseconds=10)
KEYS = ["a", "b", "n", "dir/x", "dir/x/", "100%", "ü世", "", "k" * 8000]
VALUES = [b"", b"0", b"7", b"-3", b"+4", b" 12", b"12abc", b"1.9", b"abc", b"9" * 20, b"\xff\x00\n"]
CALLS = 1500


class Side:
    def __init__(self, host: str, port: int) -> None:
        self.address = host, port
        self.store = TCPStore(*self.address, timeout=LONG)

    def call(self, name: str, args: tuple[object, ...], timeout: timedelta) -> object:
        self.store.set_timeout(timeout)
        try:
            result = getattr(self.store, name)(*args)
        except DistError as error:
            self.store = TCPStore(*self.address, timeout=LONG)  # the server may have hung up
            return type(error).__name__
        return sorted(result) if name == "list_keys" else result


def choose(rng: random.Random, real: TCPStore) -> tuple[str, tuple[object, ...], timedelta]:
    key, keys = rng.choice(KEYS), rng.choices(KEYS, k=rng.randint(1, 3))
    value = rng.choice([*VALUES, rng.randbytes(rng.randrange(100_000))])
    held = real.get(key) if real.check([key]) else b""
    one, all_of = (LONG if real.check(needed) else SHORT for needed in ([key], keys))
    return rng.choice(
        [
            ("set", (key, value), LONG),
            ("append", (key, value), LONG),
            ("add", (key, rng.choice([0, 1, -5, 2**62])), LONG),
            ("compare_set", (key, rng.choice([held, *VALUES[:2]]), value), LONG),
            ("delete_key", (key,), LONG),
            ("delete_key", (keys[0],), LONG),
            ("multi_set", (keys, rng.choices(VALUES, k=len(keys))), LONG),
            ("get", (key,), one),
            ("multi_get", (keys,), all_of),
            ("wait", (keys,), all_of),
            ("check", (keys,), LONG),
            ("queue_push", ("a", value), LONG),
            ("queue_pop", ("a", False), LONG),
            ("queue_len", ("a",), LONG),
            ("list_keys", (), LONG),
            ("num_keys", (), LONG),
        ]
    )


def main() -> None:
    host, port = os.getenv("MASTER_ADDR"), os.getenv("MASTER_PORT")
    if sys.argv[1:]:
        host, port = sys.argv[1].rsplit(":", 1)
    _idle = Side(host, int(port))  # so that the run outlasts a hang-up
    listener = socket.create_server(("127.0.0.1", 0))  # or PyTorch listens on every interface
    own = TCPStore(
        *listener.getsockname(), is_master=True, wait_for_workers=False, master_listen_fd=listener.detach()
    )
    real, tested, rng = Side("127.0.0.1", own.port), Side(host, int(port)), random.Random(1)
    for number in range(CALLS):
        name, args, timeout = choose(rng, real.store)
        want, got = real.call(name, args, timeout), tested.call(name, args, timeout)
        if want != got:
            sys.exit(f"call {number}, {name}{args!r:.200}: PyTorch gives {want!r:.200}, not {got!r:.200}")
    print(f"{CALLS} calls agree")


if __name__ == "__main__":
    main()
