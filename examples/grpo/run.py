"""Trains with GRPO on a cluster of its own, while each kind of worker and the leader are killed.

PYTHONPATH=python/src python examples/grpo/run.py --dfnode ./dfnode
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from workers import GROUP, POISON, TOKENS, TRAINERS, Pipeline

WORKERS = ["generator 0", "generator 1", "reward", "reference", "trainer 0", "trainer 1"]
VICTIMS = ["generator 0", "reward", "reference", "trainer 0", "leader"]


class Supervised(threading.Thread):
    """Runs a command again until it succeeds."""

    def __init__(self, command: list[str]) -> None:
        super().__init__(daemon=True)
        self._command, self._wanted, self._lock = command, True, threading.Lock()
        self._process = subprocess.Popen(command)
        self.start()

    def run(self) -> None:
        while self._process.wait():
            with self._lock:
                if not self._wanted:
                    return
                self._process = subprocess.Popen(self._command)

    def kill(self, *, for_good: bool = False) -> None:
        with self._lock:
            self._wanted = not for_good
            self._process.kill()


@contextmanager
def supervised(commands: dict[str, list[str]]) -> Iterator[dict[str, Supervised]]:
    running = {name: Supervised(command) for name, command in commands.items()}
    try:
        yield running
    finally:
        for process in running.values():
            process.kill(for_good=True)
            process.join()


def feed(pipeline: Pipeline, rounds: int, processes: dict[str, Supervised]) -> set[str]:
    """Ask prompts as fast as the barrier takes them, and kill a victim now and then."""
    asked, victims = set(), list(VICTIMS)
    for number in itertools.count():
        version = pipeline.round_of(0)
        if version >= rounds and not victims:
            break
        if victims and version > (len(VICTIMS) - len(victims)) * rounds // len(VICTIMS):
            victim = victims.pop(0)
            print(f"round {version}: killing {victim}")
            processes[pipeline.client.cluster().status().leader if victim == "leader" else victim].kill()
        keys, prompt = [f"{number}/{i}" for i in range(GROUP)], POISON if number == 3 else number % TOKENS
        pipeline.samples.put(keys, {"prompt": [prompt] * GROUP}, group=str(number), version=version)
        asked.update(keys)
    pipeline.samples.close()
    return asked


def audit(pipeline: Pipeline, asked: set[str]) -> None:
    rounds = pipeline.round_of(0)
    pipeline.samples.drop(below_version=rounds + 1)  # too few for a round
    shares = [
        json.loads(pipeline.store.get(f"trained/{n}/{i}")) for n in range(rounds) for i in range(TRAINERS)
    ]
    info, aside = pipeline.samples.info(), pipeline.samples.take_set_aside(len(asked)).keys
    trained, stale = [key for share in shares for key in share["keys"]], info.dropped + info.late
    first, last = (sum(share["reward"] for share in some) / len(some) for some in (shares[:6], shares[-6:]))
    print(f"mean reward {first:.2f} at first, and {last:.2f} after {rounds} rounds")
    print(f"of {len(asked)} samples, {len(trained)} were trained on and {stale} stale;", end=" ")
    print(f"{info.expired} expired, and {len(aside)} were set aside")
    named = trained + aside
    if len(asked.intersection(named)) != len(named) or len(named) + stale + info.expired != len(asked):
        sys.exit("a sample is lost, or counted twice")
    if last < 2 * first:
        sys.exit("the policy has not learnt")
    print("every sample is accounted for once")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--dfnode", default="dfnode", help="the binary")
    parser.add_argument("--port", type=int, default=7600, help="the first of 12 on loopback")
    parser.add_argument("--rounds", type=int, default=100)
    options = parser.parse_args()
    addresses = {f"n{i + 1}": f"127.0.0.1:{options.port + 4 * i}" for i in range(3)}
    os.environ.update(DFNODE_ENDPOINTS=",".join(addresses.values()), OMP_NUM_THREADS="1")
    serve = [
        options.dfnode,
        "serve",
        "--log-level=error",
        "--expect=3",
        "--join",
        os.environ["DFNODE_ENDPOINTS"],
    ]
    work = [sys.executable, str(Path(__file__).with_name("workers.py"))]
    with (
        tempfile.TemporaryDirectory() as data,
        supervised(
            {
                id: [*serve, "--id", id, "--listen", address, "--data", f"{data}/{id}"]
                for id, address in addresses.items()
            }
        ) as nodes,
    ):
        subprocess.run([options.dfnode, "ready", "--timeout=1m"], check=True, stdout=subprocess.DEVNULL)
        with supervised(
            {name: work + name.split()[: 2 if "trainer" in name else 1] for name in WORKERS}
        ) as workers:
            pipeline = Pipeline()
            asked = feed(pipeline, options.rounds, nodes | workers)
            for worker in workers.values():
                worker.join()
        audit(pipeline, asked)
        pipeline.client.close()


if __name__ == "__main__":
    main()
