"""The seconds from kill -9 of one of two hosts until the other has trained a step alone.

The hosts run under torchrun or under `dfnode run`, both with their default timings. torchrun is
given what it needs to survive at all: its store lives on the survivor, and is not the workers' too.
"""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import harness


def train(host):
    """An ordinary env:// training loop, which leaves a file for each size of the world."""
    import torch
    import torch.distributed as dist

    dist.init_process_group("gloo")
    world = dist.get_world_size()
    Path(f"{host}.pid").write_text(str(os.getpid()))
    while True:
        total = torch.ones(1)
        dist.all_reduce(total)
        if total.item() != world:
            sys.exit("a wrong sum")
        Path(f"{host}.world-{world}").touch()
        time.sleep(0.05)


def launch(options, host):
    if options.dfnode:
        launcher = [
            options.dfnode,
            "run",
            "--job=bench",
            "--size=1:2",
            "--max-restarts=3",
            "--",
            sys.executable,
        ]
    else:
        launcher = [
            *(sys.executable, "-m", "torch.distributed.run", "--nnodes=1:2", "--max-restarts=3"),
            *(f"--local-addr={harness.HOST}", "--rdzv-backend=c10d", f"--rdzv-endpoint={harness.ADDRESS}"),
            f"--rdzv-conf=is_host={host == 'survivor'}",
        ]
    env = os.environ | {"TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"}
    with open(f"{host}.log", "w") as log:
        return subprocess.Popen([*launcher, __file__, "train", host], env=env, stdout=log, stderr=log)


def measure(options):
    launchers = {host: launch(options, host) for host in ("survivor", "victim")}

    def trains(host, world):
        for name, launcher in launchers.items():
            if launcher.poll() is not None:
                harness.verify(False, f"the {name} exited:\n{Path(f'{name}.log').read_text()[-2000:]}")
        return Path(f"{host}.world-{world}").exists()

    harness.wait_until(lambda: trains("survivor", 2) and trains("victim", 2))
    Path("survivor.world-1").unlink(missing_ok=True)
    worker = int(Path("victim.pid").read_text())
    start = time.monotonic()
    # The launcher goes first, so that it tells nobody of its worker's end.
    launchers.pop("victim").kill()
    with contextlib.suppress(ProcessLookupError):
        os.kill(worker, signal.SIGKILL)
    harness.wait_until(lambda: trains("survivor", 1))
    return {"value": time.monotonic() - start}


if __name__ == "__main__":
    if sys.argv[1:2] == ["train"]:
        train(sys.argv[2])
    else:
        harness.main(measure)
