"""The example of recovery, with ranks that kill themselves where a plan says.

$PLAN has entries STEP:PHASE:RANK, each of which acts once. A phase of a recovery acts in the first at or
after its step. The rank "fresh" is whichever has no state yet.
"""

import os
import runpy
import signal
import sys
from pathlib import Path

import torch
import torch.distributed as dist

from dfnode._recovery import state, steps

PLAN = [entry.split(":") for entry in os.environ["PLAN"].split()]
GATES = Path(os.environ["GATES"])
number = None


def reach(phase):
    for step, planned, rank in PLAN:
        mark = GATES / f"{step}-{planned}-{rank}"
        mine = number is None if rank == "fresh" else rank == os.environ["RANK"] and number is not None
        if planned == phase and mine and (GATES / f"step-{step}").exists() and not mark.exists():
            mark.touch()
            if phase == "raise":
                raise ValueError("bad batch")
            os.kill(os.getpid(), signal.SIGKILL)


def around(owner, name, before, after=None):
    original = getattr(owner, name)

    def call(*args, **kwargs):
        reach(before)
        result = original(*args, **kwargs)
        reach(after)
        return result

    setattr(owner, name, call)


def begin_step(self, original=state.State.begin_step):
    global number
    number = self.step
    (GATES / f"step-{number}").touch()
    original(self)
    reach("start")
    reach("raise")


def init_process_group(*args, store, original=dist.init_process_group, **kwargs):
    """Gloo publishes its address, and then waits for its peers'."""

    class Watched(dist.Store):
        def set(self, key, value):
            store.set(key, value)
            reach("connect")

        def get(self, key):
            return store.get(key)

        def add(self, key, value):
            return store.add(key, value)

        def wait(self, *arguments):
            store.wait(*arguments)

    KEPT.append(Watched())
    reach("form")
    original(*args, store=KEPT[-1], **kwargs)


KEPT = []
state.State.begin_step, dist.init_process_group = begin_step, init_process_group
around(torch.Tensor, "backward", "backward", "vote")
around(state.State, "commit_step", "committed")
around(torch.optim.lr_scheduler.LRScheduler, "load_state_dict", "load")
around(dist, "all_gather", "gather")
around(dist, "send", None, "send")
around(dist, "recv", None, "receive")
around(steps.Groups, "note_new_groups", "wrapped")
around(steps.Groups, "destroy", "leave")
sys.argv[0] = str(Path(__file__).parents[2] / "examples/step_recovery/train.py")
runpy.run_path(sys.argv[0], run_name="__main__")
