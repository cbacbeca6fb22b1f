"""A worker of torchrun that sums until it is alone and may finish."""

import os
import time

import gate
import torch
import torch.distributed as dist

agent = os.getppid()
dist.init_process_group("gloo")
print(f"world of {dist.get_world_size()}", flush=True)
while (dist.get_world_size() > 1 or not gate.is_open("finish")) and os.getppid() == agent:
    dist.all_reduce(torch.ones(1))
    time.sleep(0.1)
dist.destroy_process_group()
