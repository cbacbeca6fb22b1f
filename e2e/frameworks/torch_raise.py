"""Rank 1 raises, and hangs up on its peer before it is gone."""

import atexit
import time

import torch
import torch.distributed as dist
from torch.distributed.elastic.multiprocessing.errors import record


@record
def main() -> None:
    dist.init_process_group("gloo")
    dist.barrier()
    try:
        if dist.get_rank() == 1:
            atexit.register(time.sleep, 600)
            raise ValueError("bad batch")
        dist.all_reduce(torch.ones(1))
    finally:
        dist.destroy_process_group()


main()
