import gc
import random
import socket
from datetime import timedelta

import pytest
import torch.distributed as dist

import dfnode.torch
from harness import eventually

KEYS, QUEUES = ["a", "b", "dir/ü"], ["q1", "q2"]
VALUES = [b"", b"0", b"-3", b" 12x", b"\xff\0"]


def random_call(rng, real):
    key, queue, value = rng.choice(KEYS), rng.choice(QUEUES), rng.choice(VALUES)
    calls = [
        ("set", key, value),
        ("append", key, value),
        ("compare_set", key, rng.choice(VALUES), value),
        ("delete_key", key),
        ("check", [key, rng.choice(KEYS + QUEUES)]),
        ("multi_set", [key, rng.choice(KEYS)], [value, b"1"]),
        ("add", "counter", rng.choice([1, -5, 2**40])),
        ("queue_push", queue, value),
        ("queue_pop", queue, False),
        ("queue_len", queue),
        ("list_keys",),
    ]
    if real.check([key]):
        calls += [("get", key), ("multi_get", [key, key]), ("wait", [key])]
        if real.get(key) in VALUES[1:4]:
            calls.append(("add", key, 1))
    if real.queue_len(queue):
        calls.append(("queue_pop", queue, True))
    return rng.choice(calls)


def outcome(store, method, *arguments):
    try:
        result = getattr(store, method)(*arguments)
    except dist.QueueEmptyError:
        return "empty"
    return sorted(result) if method == "list_keys" else result


@pytest.fixture
def store(client, name):
    return dfnode.torch.Store(client.job(name).store(), prefix="own/")


@pytest.mark.parametrize("through", ["python", "c++"])
def test_it_answers_as_a_tcp_store_does(store, through):
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    real = dist.TCPStore(
        "127.0.0.1", port, is_master=True, wait_for_workers=False, master_listen_fd=listener.detach()
    )
    if through == "c++":
        real, store = dist.PrefixStore("p", real), dist.PrefixStore("p", store)
    rng = random.Random(1)
    for _ in range(400):
        call = random_call(rng, real)
        # PyTorch's C++ does not pass these on to a store written in Python.
        if through == "python" or not call[0].startswith(("queue", "list")):
            assert outcome(store, *call) == outcome(real, *call), call


def test_waits_end_with_a_value_or_a_timeout(store, pool):
    wrapped = dist.PrefixStore("p", store)
    got, popped = pool.submit(wrapped.get, "k"), pool.submit(store.queue_pop, "q")
    brief = store.clone()
    brief.set_timeout(timedelta(milliseconds=20))
    for wait in (
        lambda: brief.get("k"),
        lambda: brief.queue_pop("q"),
        lambda: wrapped.wait(["k"], timedelta(milliseconds=20)),
    ):
        with pytest.raises(dist.DistStoreError, match="timed out"):
            wait()
    wrapped.set("k", "1")
    store.queue_push("q", "2")
    assert (got.result(), popped.result(), wrapped.num_keys()) == (b"1", b"2", 1)


def test_it_outlives_its_last_python_reference(client, name):
    wrapped = dist.PrefixStore("p", dfnode.torch.Store(client.job(name).store())).clone()
    gc.collect()
    assert wrapped.add("n", 2) == 2


def test_from_env_says_what_is_missing(monkeypatch):
    monkeypatch.delenv("DFNODE_JOB", raising=False)
    with pytest.raises(ValueError, match="DFNODE_JOB is not set"):
        dfnode.torch.Store.from_env()


def test_gloo_bootstraps_while_the_leader_dies(cluster, connect, script):
    source = """
        import sys, torch, torch.distributed as dist, dfnode.torch
        store, rank = dfnode.torch.Store(dfnode.Client().job("j").store()), int(sys.argv[1])
        print("imported")
        if rank == 1:
            input()
        dist.init_process_group("gloo", store=store, rank=rank, world_size=2)
        total = torch.tensor([rank + 1.0])
        dist.all_reduce(total)
        print(total.item())
        dist.destroy_process_group()
    """
    first, second = (script(source, rank, DFNODE_ENDPOINTS=cluster.endpoints) for rank in "01")
    assert first.read() == second.read() == "imported"
    eventually(connect(cluster.endpoints).job("j").store().keys)
    cluster.leader().kill()
    assert second.finish("\n")[0][-1] == first.finish()[0][-1] == "3.0"
