"""Saves from a checkpoint process, which meets its peers at MASTER_ADDR, and loads the result."""

import os

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.state_dict_saver import AsyncCheckpointerType

if __name__ == "__main__":
    dist.init_process_group("gloo")
    folder = os.path.join(os.environ["GATES"], "checkpoint")
    own = {f"rank {dist.get_rank()}": torch.tensor(dist.get_rank() + 5)}
    dcp.async_save(own, checkpoint_id=folder, async_checkpointer_type=AsyncCheckpointerType.PROCESS).result()
    loaded = {f"rank {rank}": torch.tensor(0) for rank in range(dist.get_world_size())}
    dcp.load(loaded, checkpoint_id=folder)
    print("loaded", *(value.item() for value in loaded.values()))
    dist.destroy_process_group()
