"""One Python thread sets a key of 256 bytes, or reads it, through dfnode's client or at etcd.

etcd has no Python client of its own. Its side is the least that one could be: bare gRPC calls, at its
best node.
"""

import subprocess
import time

import grpc

import harness

KEY, VALUE = b"key", bytes(range(256))


def etcd(binary):
    url = f"http://{harness.HOST}:{{}}".format
    members = ",".join(f"e{i}={url(2380 + 10 * i)}" for i in range(3))
    for i in range(3):
        flags = [f"--name=e{i}", f"--initial-cluster={members}", "--log-level=error"]
        flags += [f"--{flag}-urls={url(2380 + 10 * i)}" for flag in ("listen-peer", "initial-advertise-peer")]
        flags += [f"--{flag}-urls={url(2379 + 10 * i)}" for flag in ("listen-client", "advertise-client")]
        subprocess.Popen([binary, *flags, f"--listen-client-http-urls={url(2381 + 10 * i)}"])
    put, get, sides = b"\x0a\x03" + KEY + b"\x12\x80\x02" + VALUE, b"\x0a\x03" + KEY, []
    for i in range(3):
        channel = grpc.insecure_channel(f"{harness.HOST}:{2379 + 10 * i}")
        calls = [channel.unary_unary(f"/etcdserverpb.KV/{method}") for method in ("Put", "Range")]
        calls[0](put, wait_for_ready=True)
        sides.append((lambda call=calls[0]: call(put), lambda call=calls[1]: call(get)))
    return sides


def ours():
    import dfnode

    store = dfnode.Client().job("bench").store()
    return [(lambda: store.set(KEY.decode(), VALUE), lambda: store.get(KEY.decode()))]


def measure(options):
    results = []
    for write, read in ours() if options.dfnode else etcd(options.etcd):
        write()
        call, seconds = read if options.variant == "read" else write, []
        deadline = time.perf_counter() + options.seconds / 3
        while (start := time.perf_counter()) < deadline:
            call()
            seconds.append(time.perf_counter() - start)
        harness.verify(VALUE in read(), "the key has another value")
        results.append(harness.latencies(seconds))
    return min(results, key=lambda result: result["value"])


if __name__ == "__main__":
    harness.main(measure)
