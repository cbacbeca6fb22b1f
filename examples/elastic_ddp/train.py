"""Elastic data-parallel training that resumes from its checkpoint. Nothing in it knows of dfnode.

    dfnode run --job ddp --size 1:3 -- python train.py --checkpoint /shared/ddp.pt

Each step's batch depends only on the step's number, and is divided among however many ranks there
are. So the final loss is the same whichever tasks come and go.
"""

import argparse
import os
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

BATCH = 120
FEATURES = 8


def batch(step: int) -> tuple[torch.Tensor, torch.Tensor]:
    inputs = torch.randn(BATCH, FEATURES, dtype=torch.float64, generator=torch.Generator().manual_seed(step))
    return inputs, inputs.sin().sum(dim=1, keepdim=True)


def save(state: dict[str, object], path: Path) -> None:
    """Replace the checkpoint in one step, so that a death cannot leave half of one."""
    partial = path.with_name(f"{path.name}.{os.getpid()}")
    torch.save(state, partial)
    partial.replace(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--checkpoint", type=Path, required=True, help="a file that every task can reach")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--save-every", type=int, default=10)
    parser.add_argument("--pause", type=float, default=0.1, help="seconds a step, for time to kill a task")
    args = parser.parse_args()

    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(FEATURES, 32), nn.Tanh(), nn.Linear(32, 1)).double()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.02, momentum=0.9)
    start = 0
    if args.checkpoint.exists():
        state = torch.load(args.checkpoint)
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
        start = state["step"]

    dist.init_process_group("gloo")
    rank, world = dist.get_rank(), dist.get_world_size()
    replica = DistributedDataParallel(model)
    print(f"rank {rank} of {world} starts at step {start}")

    for step in range(start + 1, args.steps + 1):
        inputs, targets = batch(step)
        errors = replica(inputs[rank::world]) - targets[rank::world]
        optimizer.zero_grad()
        (errors.square().sum() * world / BATCH).backward()  # DDP divides by the world size
        optimizer.step()
        if rank == 0 and step % args.save_every == 0:
            state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": step}
            save(state, args.checkpoint)
            print(f"saved step {step}")
        time.sleep(args.pause)

    inputs, targets = batch(0)
    print(f"final loss {nn.functional.mse_loss(model(inputs), targets).item():.9f}")
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
