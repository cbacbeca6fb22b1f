"""What a lost host costs examples/step_recovery, with three ranks, a spare and steps of 100 ms.

recovery: the seconds from kill -9 of rank 0's launcher until every rank has committed a step again.
restart: the same without --in-process, from a checkpoint of every step.
goodput: the percentage of a minute that went into steps, with a kill every 10 s.
commit: the milliseconds that the agreement adds to a step.

The baseline of the first two is a restart without a ready process.
"""

import json
import os
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path

import harness

EXAMPLE = Path(__file__).parents[2] / "examples/step_recovery/train.py"
SIZE, STEP = 3, 0.1
SETTLE = 9  # seconds in which a new task, and its ready process, make their imports


class Job:
    def __init__(self, options, flags, arguments=(), tasks=SIZE + 1):
        self.command = [
            options.dfnode,
            "run",
            f"--job={time.time()}",
            f"--size={SIZE}",
            *flags,
            "--",
            sys.executable,
        ]
        self.command += [EXAMPLE, "--steps=1000000", f"--step-time={STEP}", *arguments]
        self.latest = {}  # by rank: the step, when it was committed, and the launcher
        self.times, self.launchers = [], []
        for _ in range(tasks):
            self.add_task()
        harness.wait_until(lambda: len(self.latest) == SIZE)

    def add_task(self):
        self.launchers.append(
            subprocess.Popen(self.command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        )
        threading.Thread(target=self.follow, args=(self.launchers[-1],), daemon=True).start()

    def follow(self, launcher):
        for line in launcher.stdout:
            if line.startswith(b"{"):
                said = json.loads(line)
                self.latest[said["rank"]] = said["step"], time.monotonic(), launcher
                if said["rank"] == 1:
                    self.times.append(time.monotonic())

    def lose_rank_zero(self):
        victim, start = self.latest[0][2], time.monotonic()
        victim.kill()
        harness.wait_until(lambda: self.latest[0][2] is not victim)
        step = self.latest[0][0]
        harness.wait_until(lambda: min(done for done, _, _ in self.latest.values()) >= step)
        took = time.monotonic() - start
        self.add_task()
        return took

    def step_seconds(self):
        time.sleep(SETTLE)
        self.times.clear()
        time.sleep(10)
        return statistics.median(b - a for a, b in zip(self.times, self.times[1:], strict=False))

    def stop(self):
        for launcher in self.launchers:
            launcher.kill()


def measure(options):
    os.environ["OMP_NUM_THREADS"] = "1"
    if options.variant == "commit":
        seconds = []
        for flags in (["--in-process"], []):
            job = Job(options, [*flags, "--no-ready-process"], tasks=SIZE)
            seconds.append(job.step_seconds())
            job.stop()
        return {"value": 1000 * (seconds[0] - seconds[1]), "extra": {"step_ms": round(1000 * seconds[1], 1)}}
    if options.baseline or options.variant == "restart":
        job = Job(
            options, ["--no-ready-process"] * options.baseline, ["--checkpoint=saved", "--save-every=1"]
        )
    else:
        job = Job(options, ["--in-process"])
    if options.variant != "goodput":
        return {"value": statistics.median(time.sleep(SETTLE) or job.lose_rank_zero() for _ in range(3))}
    calm = job.step_seconds()
    first, start = job.latest[1][0], time.monotonic()
    for kill in range(1, 7):
        job.lose_rank_zero()
        time.sleep(max(start + 10 * kill - time.monotonic(), 0))
    return {"value": 100 * (job.latest[1][0] - first) * calm / (time.monotonic() - start)}


if __name__ == "__main__":
    harness.main(measure)
