"""Says whether its imports were made ahead of time, and fails once."""

import sys

import gate
import torch.distributed as dist

# isort: split
import early

dist.init_process_group("gloo")
print("started", "ready:" if early.READY else "cold:", __name__, sys.argv, "restart", early.RESTART)
if early.RESTART == "0":
    gate.wait("fail")
    sys.exit(1)
dist.destroy_process_group()
