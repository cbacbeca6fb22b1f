"""The time until init_process_group has returned in every process, with gloo.

The store is PyTorch's own or a dfnode gateway. Either runs in another process and listens
already, as under torchrun; were rank 0 to host it, the others would lose time to redialling.
On both sides gloo reads its peers' addresses together, as it does under `dfnode run`.
"""

import itertools
import multiprocessing
import os
import time
from datetime import timedelta

import harness


def member(rank, size, orders):
    import torch
    import torch.distributed as dist

    while True:
        attempt = orders.recv()
        # What env:// does under torchrun, with keys that no earlier attempt has used.
        store = dist.TCPStore(harness.HOST, harness.PORT, size, timeout=timedelta(seconds=60))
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
    if options.dfnode:
        harness.start_server(options.dfnode, "gateway", "--job=bench", f"--tcpstore={harness.ADDRESS}")
    else:
        harness.start_python_server(
            "from torch.distributed import TCPStore\n"
            f"store = TCPStore('{harness.HOST}', {harness.PORT}, is_master=True, wait_for_workers=False)"
        )
    import torch.distributed  # noqa: F401 (once, for all the forks)

    size, pipes = options.clients, []
    for rank in range(size):
        ours, theirs = multiprocessing.Pipe()
        multiprocessing.get_context("fork").Process(target=member, args=(rank, size, theirs)).start()
        theirs.close()
        pipes.append(ours)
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
    harness.main(measure)
