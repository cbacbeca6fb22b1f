"""Two producers and a consumer meet at a barrier.

One producer has the features of each sample and the other its label. They send them in opposite
orders, and the consumer gets whole samples.

    dfnode dev    # in another terminal
    python python/examples/join.py
"""

import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import dfnode

FEATURES, LABEL = 0, 1
SAMPLES = 10
TIMEOUT = 30


def produce_features(barrier: dfnode.Barrier) -> None:
    for i in range(SAMPLES):
        barrier.insert(FEATURES, [f"sample-{i}"], np.array([[i, i * i]]), timeout=TIMEOUT)


def produce_labels(barrier: dfnode.Barrier) -> None:
    for i in reversed(range(SAMPLES)):
        barrier.insert(LABEL, [f"sample-{i}"], ["odd" if i % 2 else "even"], timeout=TIMEOUT)


def consume(barrier: dfnode.Barrier) -> None:
    for batch in barrier.batches(4, lease=60, timeout=TIMEOUT):
        with batch.lease:  # if this process dies here, another consumer gets the batch
            features, labels = batch.values
            for key, x, y in zip(batch.keys, features, labels, strict=True):
                print(key, x.tolist(), y.decode())


def main() -> None:
    with dfnode.Client() as client, ThreadPoolExecutor() as pool:
        components = [dfnode.Spec(np.float32, (2,)), dfnode.Spec("string")]
        barrier = client.create_barrier(f"join-{uuid.uuid4()}", components, timeout=TIMEOUT)

        # Each of these could be a process on another host, with a client of its own.
        consumer = pool.submit(consume, barrier)
        for producer in [pool.submit(produce_features, barrier), pool.submit(produce_labels, barrier)]:
            producer.result()
        barrier.close(timeout=TIMEOUT)  # which lets the consumer finish
        consumer.result()
        barrier.delete(timeout=TIMEOUT)


if __name__ == "__main__":
    main()
