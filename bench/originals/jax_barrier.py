"""A barrier round of JAX's own runtime clients, at JAX's coordinator or at a dfnode gateway.

The clients are threads, each with a connection of its own.
"""

import itertools
import math
import time
from concurrent.futures import ThreadPoolExecutor

import harness

WARMUP_ROUNDS = 10
TIMEOUT_MS = 60_000


def measure(options):
    count, address = options.clients, harness.ADDRESS
    if options.dfnode:
        harness.start_server(options.dfnode, "gateway", "--job=bench", f"--xla={address}", f"--size={count}")
    else:
        harness.start_python_server(
            f"from jaxlib import _jax; service = _jax.get_distributed_runtime_service('{address}', {count})"
        )
    from jaxlib import _jax

    reached, releases, last_round = [-1] * count, [], math.inf

    def attend(rank):
        nonlocal last_round
        client = _jax.get_distributed_runtime_client(address, rank, init_timeout=60, use_compression=True)
        client.connect()
        while (number := reached[rank] + 1) <= last_round:
            if number == 1 and rank == count - 1:
                time.sleep(0.1)  # the others must wait for a straggler
            reached[rank] = number
            client.wait_at_barrier(f"round-{number}", TIMEOUT_MS)
            harness.verify(min(reached) >= number, f"round {number} was released early")
            if rank == 0:
                releases.append(time.perf_counter())
                timed = releases[WARMUP_ROUNDS:]
                # Every client sees this before the next round ends, as that waits for rank 0.
                if timed and timed[-1] - timed[0] > options.seconds:
                    last_round = min(last_round, number + 1)
        client.shutdown()

    with ThreadPoolExecutor(count) as pool:
        list(pool.map(attend, range(count)))
    timed = releases[WARMUP_ROUNDS:]
    return harness.latencies([after - before for before, after in itertools.pairwise(timed)])


if __name__ == "__main__":
    harness.main(measure)
