"""Lets a test set the pace of the scripts beside this one."""

import os
import time
from pathlib import Path


def is_open(name: str) -> bool:
    return Path(os.environ["GATES"], name).exists()


def wait(name: str) -> None:
    print(f"at gate {name}", flush=True)
    while not is_open(name):
        time.sleep(0.01)
