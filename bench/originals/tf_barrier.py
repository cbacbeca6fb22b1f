"""Tuples a second through TensorFlow's Barrier over gRPC, or through dfnode's Python client.

Each thread inserts one component for a batch of new keys, then the other, and takes a batch.
"""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import harness

BATCH, WIDTH = 256, 64


def tensorflow_barrier():
    # In this process, TensorFlow would skip gRPC.
    harness.start_python_server(
        f"import tensorflow as tf; server = tf.distribute.Server({{'node': ['{harness.ADDRESS}']}})"
    )
    import tensorflow.compat.v1 as tf
    from tensorflow.python.ops.data_flow_ops import Barrier

    tf.disable_eager_execution()
    barrier = Barrier([tf.float32] * 2, shapes=[[WIDTH]] * 2)
    keys, values = tf.placeholder(tf.string, [BATCH]), tf.placeholder(tf.float32, [BATCH, WIDTH])
    inserts = [barrier.insert_many(component, keys, values) for component in range(2)]
    _, taken_keys, taken_values = barrier.take_many(BATCH)
    session = tf.Session(f"grpc://{harness.ADDRESS}")
    return (
        lambda component, k, v: session.run(inserts[component], {keys: np.array(k, object), values: v}),
        lambda: session.run([taken_keys, taken_values]),
    )


def dfnode_barrier():
    import dfnode

    barrier = dfnode.Client().create_barrier("join", [dfnode.Spec("float32", (WIDTH,))] * 2)

    def take():
        batch = barrier.take(BATCH)
        return batch.keys, batch.values

    return barrier.insert, take


def values_of(numbers, component):
    marks = (2 * numbers + component) % (1 << 24)  # which a float32 holds exactly
    return np.repeat(marks.astype(np.float32)[:, None], WIDTH, axis=1)


def measure(options):
    insert, take = dfnode_barrier() if options.dfnode else tensorflow_barrier()
    firsts, taken = itertools.count(0, BATCH), []

    def work(deadline):
        cycles = []
        while (start := time.perf_counter()) < deadline or not cycles:
            numbers = next(firsts) + np.arange(BATCH)
            keys = list(map(str, numbers.tolist()))
            for component in range(2):
                insert(component, keys, values_of(numbers, component))
            keys, values = take()
            numbers = np.array(list(map(int, keys)))
            for component in range(2):
                harness.verify(
                    np.array_equal(values[component], values_of(numbers, component)), "a wrong value"
                )
            taken.append(numbers)
            cycles.append(time.perf_counter() - start)
        return cycles

    def run(seconds):
        start = time.perf_counter()
        with ThreadPoolExecutor(options.clients) as pool:
            cycles = list(itertools.chain(*pool.map(work, [start + seconds] * options.clients)))
        return harness.latencies(cycles) | {"value": BATCH * len(cycles) / (time.perf_counter() - start)}

    run(options.seconds / 10)
    result = run(options.seconds)
    each_once = np.array_equal(np.sort(np.concatenate(taken)), np.arange(next(firsts)))
    harness.verify(each_once, "a tuple was lost or taken twice")
    return result


if __name__ == "__main__":
    harness.main(measure)
