"""Ranks 0 and 2 hold one shard, and 1 and 3 another. Rank 1 dies once, and rank 3 is slow."""

import os
import signal
import time
from pathlib import Path

import torch
import torch.distributed as dist

from dfnode.torch import run_steps

shard = torch.nn.Module()
shard.register_buffer("total", torch.zeros(1))
died = Path(os.environ["GATES"], "died")


def replicas(_):
    return [dist.new_group([0, 2]), dist.new_group([1, 3])][dist.get_rank() % 2]


def train(step):
    part = torch.ones(1) + step.rank % 2
    if (step.number, step.rank) == (5, 1) and not died.exists():
        died.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    dist.all_reduce(part, group=step.model)
    shard.total += part
    time.sleep(0.2 if step.rank == 3 else 0)


def report(step):
    print(f"shard {step.rank % 2} holds {int(shard.total)}\n", end="")


run_steps(train, 40, {"model": shard}, wrap=replicas, save=report, shards=2)
