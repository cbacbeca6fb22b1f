"""The time until init_process_group has returned in every process, with gloo.

dfnode's ranks are started by `dfnode run`. The others meet at PyTorch's own store, which runs in another
process and listens already, as under torchrun; were rank 0 to host it, the others would lose time to
redialling. On both sides gloo reads its peers' addresses together.
"""

import itertools
import os
import subprocess
import sys
import time
from datetime import timedelta
from multiprocessing.connection import Client, Listener

import harness

ORDERS = "\0orders"


def member():
    import torch
    import torch.distributed as dist

    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    address, orders = (os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])), Client(ORDERS)
    while True:
        attempt = orders.recv()
        # What env:// does under torchrun, with keys that no earlier attempt has used.
        store = dist.TCPStore(*address, size, timeout=timedelta(seconds=60))
        dist.init_process_group("gloo", store=dist.PrefixStore(attempt, store), rank=rank, world_size=size)
        orders.send(time.monotonic())
        orders.recv()
        total = torch.tensor(rank + 1)
        dist.all_reduce(total)
        dist.barrier()
        dist.destroy_process_group()
        del store
        orders.send(total.item())


def measure(options):
    os.environ["GLOO_ENABLE_STORE_V2_API"] = "1"
    size, command, listener = (
        options.clients,
        [sys.executable, __file__, "member"],
        Listener(ORDERS, backlog=64),
    )
    if options.dfnode:
        flags = ["--job=bench", "--size=1", f"--procs-per-task={size}", "--no-ready-process"]
        subprocess.Popen([options.dfnode, "run", *flags, "--", *command])
    else:
        harness.start_python_server(
            "from torch.distributed import TCPStore\n"
            f"store = TCPStore('{harness.HOST}', {harness.PORT}, is_master=True, wait_for_workers=False)"
        )
        os.environ.update(MASTER_ADDR=harness.HOST, MASTER_PORT=str(harness.PORT), WORLD_SIZE=str(size))
        for rank in range(size):
            subprocess.Popen(command, env=os.environ | {"RANK": str(rank)})
    pipes = [listener.accept() for _ in range(size)]
    attempts = itertools.count()

    def ask(order):
        for pipe in pipes:
            pipe.send(order)
        return [pipe.recv() for pipe in pipes]

    def initialize():
        start = time.monotonic()
        took = max(ask(f"attempt-{next(attempts)}")) - start
        harness.verify(ask("sum") == [size * (size + 1) // 2] * size, "the group gave a wrong sum")
        return took

    initialize()
    deadline, seconds = time.monotonic() + options.seconds, [initialize()]
    while time.monotonic() < deadline:
        seconds.append(initialize())
    return harness.latencies(seconds)


if __name__ == "__main__":
    member() if sys.argv[1:] == ["member"] else harness.main(measure)
