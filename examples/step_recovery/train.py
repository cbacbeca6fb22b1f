"""Data-parallel training in which a lost rank costs at most the step under way.

    dfnode run --job ddp --size 3 --in-process -- python train.py --steps 100 --step-time 0.1

A task beyond the size is a warm spare. The final weights depend only on the steps and the size.
"""

import argparse
import hashlib
import json
import os
import time
from pathlib import Path

import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from dfnode.torch import Step, run_steps

SAMPLES, FEATURES, BATCH = 6000, 64, 120


class Sampler:
    """Goes through the samples in a new order in each epoch. All ranks draw the whole batch, and split it."""

    def __init__(self) -> None:
        self.drawn = 0

    def draw(self) -> torch.Tensor:
        epoch, start = divmod(self.drawn, SAMPLES)
        self.drawn += BATCH
        return torch.randperm(SAMPLES, generator=torch.Generator().manual_seed(epoch))[start : start + BATCH]

    def state_dict(self) -> dict[str, int]:
        return {"drawn": self.drawn}

    def load_state_dict(self, state: dict[str, int]) -> None:
        self.drawn = state["drawn"]


def say(**fields: object) -> None:
    os.write(1, f"{json.dumps(fields, separators=(',', ':'))}\n".encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument(
        "--step-time", type=float, default=0.1, help="seconds that stand for a real model's work"
    )
    parser.add_argument(
        "--checkpoint", type=Path, help="a file that every task can reach, for when no peer has the state"
    )
    parser.add_argument("--save-every", type=int, default=50)
    args = parser.parse_args()

    torch.set_num_threads(1)  # sums must not depend on how many ranks share the host
    torch.manual_seed(0)
    inputs = torch.randn(SAMPLES, FEATURES)
    targets = inputs.sin().sum(1, keepdim=True)
    model = nn.Sequential(nn.Linear(FEATURES, 256), nn.Tanh(), nn.Linear(256, 1))
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
    scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.999)
    sampler = Sampler()
    state = {"model": model, "optimizer": optimizer, "scheduler": scheduler, "sampler": sampler}

    def save(step: Step, done: int | None = None) -> None:
        if args.checkpoint and step.rank == 0:
            partial = args.checkpoint.with_suffix(f".{os.getpid()}")
            torch.save(
                {"step": done or step.number} | {name: item.state_dict() for name, item in state.items()},
                partial,
            )
            partial.replace(args.checkpoint)

    def load() -> int | None:
        if not args.checkpoint or not args.checkpoint.exists():
            return None
        saved = torch.load(args.checkpoint)
        for name, item in state.items():
            item.load_state_dict(saved[name])
        return saved["step"]

    def train(step: Step) -> None:
        own = sampler.draw()[step.rank :: step.size]
        time.sleep(args.step_time)
        optimizer.zero_grad()
        errors = step.model(inputs[own]) - targets[own]
        (errors.square().sum() * step.size / BATCH).backward()  # DDP divides by the size
        optimizer.step()  # which first commits the step with all ranks
        scheduler.step()
        say(step=step.number, rank=step.rank, pid=os.getpid())
        if (step.number + 1) % args.save_every == 0:
            save(step, step.number + 1)

    def wrap(model: nn.Module) -> DistributedDataParallel:
        # Otherwise DDP reorders its buckets after its first step, and with them the last bits of the sums.
        return DistributedDataParallel(model, find_unused_parameters=True)

    run_steps(train, args.steps, state, load=load, save=save, wrap=wrap)
    say(digest=hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest())


if __name__ == "__main__":
    main()
