"""One set of a job's members."""

from collections.abc import Mapping
from dataclasses import dataclass

from dfnode import _wire
from dfnode._errors import Error
from dfnode._session import Session, failure, nothing
from dfnode._store import Store
from dfnode._sync import SyncPoint
from dfnode.v1 import job_pb2 as pb

_REPORT_CHARACTERS = 4096  # at least as much as the cluster keeps


@dataclass(frozen=True)
class Device:
    """An accelerator or processor of a task."""

    name: str
    """Such as "/job:worker/task:0/device:GPU:1"."""
    type: str
    """Such as "GPU". A custom device may have none."""
    index: int
    """Tells apart the task's devices of that type."""
    attributes: Mapping[str, str]


@dataclass(frozen=True)
class Member:
    """A task in a generation."""

    name: str
    rank: int
    addresses: tuple[str, ...]
    host: str
    role: str
    labels: Mapping[str, str]
    devices: tuple[Device, ...]
    joined: bool
    """It was not a member of the generation before."""


@dataclass(frozen=True)
class Roster:
    """The members of a generation."""

    generation: int
    members: tuple[Member, ...]
    """In the order of their ranks."""
    left: tuple[str, ...]
    """The names of the members of the generation before that are not in this one."""


def _member(task: pb.Task) -> Member:
    return Member(
        name=task.name,
        rank=task.placement.world.rank,
        addresses=tuple(task.spec.addresses),
        host=task.spec.host,
        role=task.spec.role,
        labels=dict(task.spec.labels),
        devices=tuple(Device(d.name, d.type, d.index, dict(d.attributes)) for d in task.spec.devices),
        joined=task.joined,
    )


class Generation:
    """One set of a job's members, as one of them sees it.

    It lasts until a member is lost or fails, or the job grows. Its calls then raise a GenerationError.
    """

    def __init__(self, session: Session, task: pb.TaskID, placement: pb.Placement) -> None:
        self.number = placement.generation
        self.rank, self.size = placement.world.rank, placement.world.size
        self.local_rank, self.local_size = placement.local.rank, placement.local.size
        self.role_rank, self.role_size = placement.role.rank, placement.role.size
        self.root_address = placement.root_address
        """The first address of rank 0, if it has one."""
        self.draining: str | None = None
        """The name of a member that must go soon, once there is one. It is the time for a checkpoint."""
        self.store = Store(session, task.job, self.number)
        self._session, self._task = session, task
        self._ending: Error | None = None

    def __repr__(self) -> str:
        return f"<dfnode.Generation {self.number}: rank {self.rank} of {self.size}>"

    @property
    def over(self) -> bool:
        """Whether the task has heard that the generation can no longer be used. It makes no call."""
        return self._ending is not None

    def check(self) -> None:
        """Raise the reason if the generation is over. It makes no call, so it suits an inner loop."""
        if self._ending:
            raise failure(self._ending)

    def roster(self, *, timeout: float | None = None) -> Roster:
        """Return every member, and who has left since the generation before."""
        request = pb.GetRosterRequest(job=self._task.job, generation=self.number)
        pages = list(self._session.pages(request, pb.GetRosterResponse, timeout))
        members = tuple(_member(task) for page in pages for task in page.members)
        return Roster(self.number, members, tuple(pages[0].left))

    def sync_point(self, name: str) -> SyncPoint:
        """Return one of the generation's sync points, whose parties are the names of tasks."""
        return SyncPoint(self._session, name, self._task.job, self.number)

    def sync(self, name: str, *, timeout: float | None = None) -> int:
        """Wait until every member has called it with the same name, and return the round."""
        return self.sync_point(name).arrive(self._task.name, timeout=timeout)

    def gather(self, name: str, value: bytes | str, *, timeout: float | None = None) -> dict[str, bytes]:
        """Sync, and return the value of at most 64 KiB that each member brought, by task name."""
        return self.sync_point(name).gather(self._task.name, value, timeout=timeout)

    def report_error(self, message: str, *, timeout: float | None = None) -> None:
        """Tell every member of an error: their waits under this generation raise ReportedError."""
        text = _wire.valid_text(message[:_REPORT_CHARACTERS])
        request = pb.ReportErrorRequest(task=self._task, generation=self.number, message=text)
        self._session.call(request, pb.ReportErrorResponse, nothing, timeout)

    def finish(self, *, timeout: float | None = None) -> None:
        """Say that this task's work is done.

        The job succeeds once every member's is. If one is lost first, this task is in the next generation.
        """
        request = pb.FinishTaskRequest(task=self._task, generation=self.number)
        self._session.call(request, pb.FinishTaskResponse, nothing, timeout)

    def fail(self, message: str, *, details: str = "", timeout: float | None = None) -> None:
        """End the generation. The job's history keeps the message and the end of the details.

        That spends one of the job's restarts, unless the generation was over or a member turns out to be
        lost or draining. A recoverable job drops this task instead, if its generation can go on without
        it, and spends nothing.
        """
        report = pb.Failure(
            rank=self.rank,
            exit_status=1,
            message=_wire.valid_text(message[:_REPORT_CHARACTERS]),
            stderr=_wire.valid_text(details[-_REPORT_CHARACTERS:]),
        )
        request = pb.FailTaskRequest(task=self._task, generation=self.number, failure=report)
        self._session.call(request, pb.FailTaskResponse, nothing, timeout)
