"""Sums over a new process group in each round, so that every round needs the store."""

import sys

import gate
import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
store = dist.distributed_c10d._get_default_store()
for number in range(int(sys.argv[1])):
    gate.wait(f"round-{number}")
    store.add("arrivals", 1)
    total = torch.tensor(2**rank)
    dist.all_reduce(total, group=dist.new_group())
    print(f"round {number}: sum {total.item()}", flush=True)
dist.barrier()
print(f"arrivals {store.add('arrivals', 0)}", flush=True)
dist.destroy_process_group()
