"""Jobs, which gather tasks and rank them."""

import os
import secrets
import socket
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from dfnode import _fence, _wire
from dfnode._session import Session, nothing
from dfnode._store import Store
from dfnode._sync import SyncPoint
from dfnode._task import Task, job_state
from dfnode.v1 import job_pb2 as pb


@dataclass(frozen=True)
class JobInfo:
    """A job at one instant."""

    name: str
    state: str
    """One of idle, forming, running, succeeded, failed and aborted."""
    reason: str
    """Why it is in that state. While it forms, what it waits for."""
    generation: int
    size: int
    live: int
    """Live tasks, spares included."""
    restarts: int


def _job_info(job: pb.Job) -> JobInfo:
    return JobInfo(
        job.name, job_state(job.state), job.reason, job.generation, job.size, job.live, job.restarts
    )


class Job:
    """A job's name on a client."""

    def __init__(self, session: Session, name: str, fence: int = 0) -> None:
        self.name = name
        self._session, self._fence = session, fence

    def __repr__(self) -> str:
        return f"<dfnode.Job {self.name!r}>"

    def join(
        self,
        size: int | tuple[int, int] | None = None,
        *,
        name: str | None = None,
        addresses: Iterable[str] = (),
        host: str | None = None,
        rack: str = "",
        role: str = "",
        rank: int | None = None,
        labels: Mapping[str, str] | None = None,
        devices: Mapping[str, int] | None = None,
        run_id: str = "",
        max_restarts: int = 0,
        roles: Mapping[str, int | Sequence[str]] | None = None,
        refill_after: float | None = None,
        max_deaths: int | None = None,
        recoverable: bool = False,
        size_step: int | None = None,
        last_call: float | None = None,
        growth_cooldown: float | None = None,
        form_timeout: float | None = None,
        drain_grace: float | None = None,
        liveness_timeout: float | None = None,
        timeout: float | None = None,
    ) -> Task:
        """Add a task, without waiting for a generation. That creates the job, or restarts one that has ended.

        The size is a number of tasks, or the fewest and the most. It and the arguments from max_restarts
        to liveness_timeout describe the job. Each that is given must agree with a job under way, or this
        raises ConflictError; JobSpec in job.proto gives their meanings and defaults. Each of roles has a
        size, or the addresses of its tasks, as in a TensorFlow ClusterSpec.

        The others describe the task. Its name defaults to a unique one, and fences a live task that has
        it. Tasks of one host, by default this one, get adjacent ranks, and then those of one rack, unless
        rank pins one. Devices are counted by type, as in {"GPU": 8}. A run_id whose run has ended
        raises JobEndedError, and starts no other run.
        """
        fewest, most = size if isinstance(size, tuple) else (size, size)
        job = pb.JobSpec(
            min_size=_wire.positive("size", fewest),
            max_size=_wire.positive("size", most),
            size_step=_wire.positive("size_step", size_step),
            max_restarts=max_restarts,
            refill_after=_wire.duration("refill_after", refill_after),
            max_deaths=max_deaths,
            roles=[
                pb.Role(name=title, size=given)
                if isinstance(given, int)
                else pb.Role(name=title, addresses=_wire.listed("a role", given))
                for title, given in (roles or {}).items()
            ],
            recoverable=recoverable,
            last_call=_wire.duration("last_call", last_call, zero=True),
            growth_cooldown=_wire.duration("growth_cooldown", growth_cooldown, zero=True),
            form_timeout=_wire.duration("form_timeout", form_timeout),
            drain_grace=_wire.duration("drain_grace", drain_grace, zero=True),
            liveness_timeout=_wire.duration("liveness_timeout", liveness_timeout),
        )
        spec = pb.TaskSpec(
            addresses=_wire.listed("addresses", addresses),
            host=socket.gethostname() if host is None else host,
            rack=rack,
            role=role,
            rank=rank,
            labels=labels,
            devices=[
                pb.Device(type=kind, index=i) for kind, count in (devices or {}).items() for i in range(count)
            ],
        )
        if name is None:
            name = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(3)}"
        task = pb.TaskID(job=self.name, name=name, incarnation=secrets.randbits(64) or 1)
        request = pb.JoinJobRequest(task=task, task_spec=spec, job_spec=job, run_id=run_id)
        return self._session.call(request, pb.JoinJobResponse, lambda _: Task(self._session, task), timeout)

    def store(self, generation: int = 0) -> Store:
        """Return the store of the whole job, which needs no task and no creating, or of one generation."""
        return Store(self._session, self.name, generation, self._fence)

    def sync_point(self, name: str, generation: int = 0) -> SyncPoint:
        """Return a sync point of the whole job, or of one generation."""
        return SyncPoint(self._session, name, self.name, generation, self._fence)

    def info(self, *, timeout: float | None = None) -> JobInfo:
        return self._session.call(
            pb.GetJobRequest(job=self.name), pb.GetJobResponse, lambda r: _job_info(r.job), timeout
        )

    def watch(self, *, timeout: float | None = None) -> Iterator[JobInfo]:
        """Yield the job as it is, and again whenever it has changed. The timeout is for each."""
        return self._session.watch(
            pb.WatchJobRequest(job=self.name), pb.WatchJobResponse, lambda r: r.job, _job_info, timeout
        )

    def abort(self, reason: str = "", *, timeout: float | None = None) -> None:
        """End the job, and tell its tasks to stop."""
        timeout = _fence.check(self._session, self.name, self._fence, timeout)
        request = pb.AbortJobRequest(job=self.name, reason=_wire.valid_text(reason))
        self._session.call(request, pb.AbortJobResponse, nothing, timeout)

    def delete(self, *, force: bool = False, timeout: float | None = None) -> None:
        """Remove the job with its store and history; with force, even if it has live tasks."""
        timeout = _fence.check(self._session, self.name, self._fence, timeout)
        self._session.call(
            pb.DeleteJobRequest(job=self.name, force=force), pb.DeleteJobResponse, nothing, timeout
        )
