"""One process of a JAX job. The argument names what it does."""

import os
import signal
import sys
import time

import gate
import jax
import numpy as np
from jax._src.distributed import global_state
from jax.experimental import multihost_utils

FOREVER_MS = 3_600_000


def say(text: str) -> None:
    print(text, flush=True)


def psum(devices: list[jax.Device]) -> int:
    """Sums one bit for each process."""
    mesh = jax.sharding.Mesh(np.array(devices), "all")
    sharding = jax.NamedSharding(mesh, jax.P("all"))
    bits = jax.make_array_from_process_local_data(sharding, np.array([2 ** jax.process_index()]))
    total = jax.shard_map(
        lambda x: jax.lax.psum(x, "all"), mesh=mesh, in_specs=jax.P("all"), out_specs=jax.P()
    )
    return int(total(bits).addressable_data(0)[0])


def error_of(call, *args) -> str:
    try:
        call(*args)
    except jax.errors.JaxRuntimeError as error:
        return str(error)
    return "no error"


def rounds() -> None:
    """Every round needs the coordination service."""
    client, rank, count = global_state.client, jax.process_index(), jax.process_count()
    for number in range(3):
        gate.wait(f"round-{number}")
        client.key_value_set(f"round/{number}/{rank}", str(rank))
        client.key_value_increment("arrivals", 1)
        client.wait_at_barrier("round", FOREVER_MS)
        assert len(client.key_value_dir_get(f"round/{number}")) == count
        with multihost_utils.live_devices(jax.devices()) as live:
            say(f"round {number}: sum {psum(live)}")
    say(f"arrivals {client.blocking_key_value_get('arrivals', FOREVER_MS)}")

    assert "ALREADY_EXISTS" in error_of(client.key_value_set, f"round/0/{rank}", "again")
    client.key_value_delete(f"round/0/{rank}")
    assert "NOT_FOUND" in error_of(client.key_value_try_get, f"round/0/{rank}")

    # Only the payload of the error moves the clients on to the barrier's second use.
    if rank != 0:
        client.blocking_key_value_get("timed out", FOREVER_MS)
    error = error_of(client.wait_at_barrier, "late", 200 if rank == 0 else FOREVER_MS)
    assert "DEADLINE_EXCEEDED" in error and "process-1" in error, error
    if rank == 0:
        client.key_value_set("timed out", "yes")
    client.wait_at_barrier("late", FOREVER_MS)


def recover() -> None:
    devices = jax.devices()
    gate.wait("kill")
    if jax.process_index() == 0:
        os.kill(os.getpid(), signal.SIGKILL)
    with multihost_utils.live_devices(devices) as live:
        say(f"{len(live)} live: sum {psum(live)}")


def preempt() -> None:
    step = 0
    while not multihost_utils.reached_preemption_sync_point(step):
        psum(jax.devices())
        if step == 0:
            say("training")
        step += 1
        time.sleep(0.05)
    say(f"checkpoint at step {step}")


def crash() -> None:
    once()
    if os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
        if jax.process_index() == 1:
            os._exit(3)
        gate.wait("never")
    say("finished")


def throw() -> None:
    once()
    if os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
        if jax.process_index() == 1:
            raise ValueError("bad batch")
        gate.wait("never")
    say("finished")


def pause() -> None:
    gate.wait("go on")
    global_state.client.wait_at_barrier("after the pause", FOREVER_MS)
    once()


def once() -> None:
    say(f"sum {psum(jax.devices())}")


if "SLURM_PROCID" in os.environ:
    jax.distributed.initialize()
else:
    jax.distributed.initialize(
        num_processes=int(os.environ["WORLD_SIZE"]),
        process_id=int(os.environ["RANK"]),
        shutdown_timeout_seconds=FOREVER_MS // 1000,
        initialization_timeout=int(os.environ.get("INITIALIZATION_TIMEOUT", 300)),
        heartbeat_timeout_seconds=int(os.environ.get("HEARTBEAT_TIMEOUT", 100)),
    )
globals()[sys.argv[1]]()
jax.distributed.shutdown()
