"""Samples a second through a generator, two stages and a trainer, each a Python process.

With a backlog, the generator runs first, so that all its samples are held before any stage works.
"""

import multiprocessing
import time
from pathlib import Path

import numpy as np

import dfnode
import harness

BATCH, GROUP, MEAN_TOKENS = 256, 8, 2000
RAGGED = (None,)
COMPONENTS = {
    "tokens": dfnode.Spec("int32", RAGGED),
    "reward": dfnode.Spec("float32"),
    "reference": dfnode.Spec("float32", RAGGED),
}


def length_of(number):
    return MEAN_TOKENS // 2 + number * 7919 % (MEAN_TOKENS + 1)


def generate(barrier, samples):
    with barrier.writer() as writer:
        for number in range(samples):
            writer.add(
                str(number),
                {"tokens": np.full(length_of(number), number, np.int32)},
                group=str(number // GROUP),
            )
    barrier.close()


def score(barrier, _):
    for claim in barrier.claims(BATCH, read="tokens", write="reward"):
        claim.insert({"reward": [tokens[0] for tokens in claim["tokens"]]})


def refer(barrier, _):
    for claim in barrier.claims(BATCH, read="tokens", write="reference"):
        claim.insert({"reference": [tokens.astype(np.float32) for tokens in claim["tokens"]]})


def train(barrier, samples):
    seen = []
    for batch in barrier.batches(BATCH, lease=60):
        with batch.lease:
            for key, *values in zip(batch.keys, *batch.values, strict=True):
                number, (tokens, reward, reference) = int(key), values
                whole = len(tokens) == len(reference) == length_of(number)
                harness.verify(whole and tokens[-1] == reward == reference[-1] == number, "a wrong value")
                seen.append(number)
    harness.verify(sorted(seen) == list(range(samples)), "a sample was lost or taken twice")


def work(role, samples, start, **options):
    with dfnode.Client() as client:
        barrier = client.create_barrier("stages", COMPONENTS, group_size=GROUP, **options)
        start.recv()
        role(barrier, samples)


def peak_mib():
    """Return the most memory that any node has had."""
    statuses = [path.read_text() for path in Path("/proc").glob("[0-9]*/status")]
    return (
        max(
            int(s.split("VmHWM:")[1].split()[0])
            for s in statuses
            if "python" not in s.split()[1] and "VmHWM" in s
        )
        / 1024
    )


def run(samples, backlog):
    options = {} if backlog else {"capacity": 8 * BATCH, "incomplete_capacity": 8 * BATCH}
    workers = []
    for role in (generate, score, refer, train):
        ours, theirs = multiprocessing.Pipe()
        workers.append(
            (multiprocessing.Process(target=work, args=(role, samples, theirs), kwargs=options), ours)
        )
        workers[-1][0].start()
    began = time.perf_counter()
    for process, start in workers:
        start.send(None)
        if backlog and process is workers[0][0]:
            process.join()
    for process, _ in workers:
        process.join()
        harness.verify(process.exitcode == 0, "a worker failed")
    return {"value": samples / (time.perf_counter() - began), "extra": {"peak_mib": round(peak_mib())}}


if __name__ == "__main__":
    # Clients stands for the backlog, and 1 for none.
    harness.main(
        lambda o: run(o.clients, True) if o.clients > 1 else run(BATCH * round(20 * o.seconds), False)
    )
