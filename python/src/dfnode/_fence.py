"""Keeps a process that its job has left behind from writing to that job."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass

from dfnode import _wire
from dfnode._errors import InvalidArgumentError, JobEndedError
from dfnode._session import Session, nothing
from dfnode.v1 import store_pb2 as pb

_followed: dict[str, int] = {}  # by job, the generation that this process has moved on to


def follow(job: str, generation: int) -> None:
    """Move the fence of every client, and of all that they have returned."""
    _followed[job] = generation


def latest(job: str, generation: int) -> int:
    return _followed.get(job, generation) if generation else 0


@dataclass(frozen=True)
class Fence:
    """The generation that this process was started in. The default fences nothing."""

    job: str = ""
    generation: int = 0

    @classmethod
    def from_env(cls) -> "Fence":
        job, text = os.environ.get("DFNODE_JOB"), os.environ.get("DFNODE_GENERATION")
        if not job or not text:
            return cls()
        if not re.fullmatch(r"[0-9]{1,19}", text):
            raise InvalidArgumentError(
                f"DFNODE_GENERATION is {text[:40]!r}, which is not the number of a generation"
            )
        return cls(job, int(text))

    def of(self, job: str) -> int:
        """Return the generation that fences writes to a job, or 0."""
        return self.generation if job == self.job else 0


def check(session: Session, job: str, generation: int, timeout: float | None) -> float | None:
    """Go before a write whose request cannot name a generation, and return what is left of its timeout."""
    if not generation:
        return timeout
    deadline = _wire.deadline(timeout)
    request = pb.GetKeysRequest(store=pb.StoreID(job=job, generation=latest(job, generation)))
    with suppress(JobEndedError):  # it has no successor to protect
        session.call(request, pb.GetKeysResponse, nothing, timeout)
    return None if timeout is None else _wire.remaining(deadline)
