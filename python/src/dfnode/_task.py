"""This process's place in a job."""

import atexit
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from dfnode import _heartbeat, _wire
from dfnode._caller import logger
from dfnode._errors import (
    ClientClosedError,
    ConflictError,
    DeadlineExceededError,
    Error,
    EvictedError,
    ForkError,
    GenerationError,
    JobEndedError,
    LimitError,
    ReportedError,
    StaleGenerationError,
)
from dfnode._generation import Generation
from dfnode._session import Session, failure, nothing, same
from dfnode._watchdog import TICK
from dfnode.v1 import job_pb2 as pb

_LEAVE_TIMEOUT = 3.0  # bounds the attempt to leave the job, which evicts the task anyway
_LIVE = (pb.TASK_STATE_ALIVE, pb.TASK_STATE_DRAINING, pb.TASK_STATE_FINISHED)
_ENDED = (pb.JOB_STATE_SUCCEEDED, pb.JOB_STATE_FAILED, pb.JOB_STATE_ABORTED)
# The call came too late to matter, and next_generation tells what happened instead.
_TOO_LATE = (GenerationError, JobEndedError, ConflictError)


def job_state(state: pb.JobState) -> str:
    return pb.JobState.Name(state).removeprefix("JOB_STATE_").lower()


class Task:
    """A task of a job, kept alive by heartbeats from a thread until it is closed.

    Use it as a context manager. Reaching the end of the block says that its work is done; after an
    exception, the job re-forms without it.
    """

    def __init__(self, session: Session, task: pb.TaskID) -> None:
        self.name = task.name
        self._session, self._id = session, task
        self._changed = threading.Condition()
        self._ended = threading.Event()
        self._ending: Error | None = None
        self._status = pb.TaskStatus()
        self._current: Generation | None = None
        self._handed: Generation | None = None  # the last that next_generation returned
        atexit.register(self.close)
        threading.Thread(target=self._watch, name="dfnode-watch", daemon=True).start()
        beating = (session, task, self._ended)
        threading.Thread(target=_heartbeat.keep_alive, args=beating, name="dfnode-beat", daemon=True).start()

    def __repr__(self) -> str:
        return f"<dfnode.Task {self.name!r} of job {self._id.job!r}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self.close(done=error is None or (isinstance(error, SystemExit) and not error.code))

    def next_generation(self, *, timeout: float | None = None) -> Generation:
        """Wait until the task is a member of a generation that this has not yet returned.

        Raises EvictedError or JobEndedError if that can no longer be.
        """
        deadline = _wire.deadline(timeout)
        self._session.caller.prepare()
        with self._changed:
            while not self._ending:
                if self._current and self._current is not self._handed:
                    self._handed = self._current
                    return self._current
                if not _wire.remaining(deadline):
                    cause = self._session.caller.outage or self._status.reason or "it has no place in one yet"
                    raise DeadlineExceededError(
                        f"task {self.name!r} timed out waiting for a generation: {cause}"
                    )
                self._changed.wait(min(_wire.remaining(deadline), TICK))
            raise failure(self._ending)

    def run(self, work: Callable[[Generation], object]) -> None:
        """Call work in each generation, and return once the job has succeeded.

        An exception from work fails the generation; see Generation.fail. Once the job is out of restarts
        this raises JobEndedError, from this task's last exception.
        """
        last: Exception | None = None
        while True:
            try:
                generation = self.next_generation()
            except JobEndedError as ended:
                if self._status.job_state == pb.JOB_STATE_SUCCEEDED:
                    return
                raise ended from last
            last = self._attempt(work, generation)

    def drain(self, *, timeout: float | None = None) -> None:
        """Say that the task must go soon. A signal handler may call it.

        Its peers are told, and its generation stays usable until it closes or the drain_grace is over.
        """
        self._session.call(pb.DrainTaskRequest(task=self._id), pb.DrainTaskResponse, nothing, timeout)

    def register_device(self, name: str, *, timeout: float | None = None) -> None:
        """Add a custom device, which nodes of a graph can ask for. A taken name raises AlreadyExistsError."""
        request = pb.AddDevicesRequest(task=self._id, devices=[pb.Device(name=name)])
        self._session.call(request, pb.AddDevicesResponse, nothing, timeout)

    def close(self, *, done: bool = False) -> None:
        """Leave the job. Unless the work of its generation is done, the job re-forms without the task."""
        atexit.unregister(self.close)
        if self._ending:
            return
        try:
            replace = not (done and self._finish())
            request = pb.LeaveJobRequest(task=self._id, replace=replace)
            self._session.call(request, pb.LeaveJobResponse, nothing, _LEAVE_TIMEOUT)
        except ForkError:
            return  # the task is the parent's
        except _TOO_LATE:
            pass
        except Error as error:
            logger.warning(
                "dfnode: task %r could not leave its job, which will evict it: %s", self.name, error
            )
        except BaseException:
            self._end(ClientClosedError("the task is closed"))
            raise
        self._end(ClientClosedError("the task is closed"))

    def _finish(self) -> bool:
        """Say whether the generation that the task worked in has counted it as done."""
        with suppress(*_TOO_LATE):
            if self._handed:
                # Giving up during an election would turn finished work into a death.
                self._handed.finish(timeout=max(_wire.seconds(self._status.liveness_timeout), _LEAVE_TIMEOUT))
                return True
        return False

    def _attempt(self, work: Callable[[Generation], object], generation: Generation) -> Exception | None:
        try:
            work(generation)
        except Exception as error:
            if not isinstance(error, GenerationError | JobEndedError | EvictedError):
                logger.warning("dfnode: the work of generation %d failed", generation.number, exc_info=True)
            with suppress(*_TOO_LATE):
                generation.fail(f"{type(error).__name__}: {error}", details=traceback.format_exc())
            return error
        with suppress(*_TOO_LATE):
            generation.finish()
        return None

    def _watch(self) -> None:
        try:
            while not self._ending:
                watch = pb.WatchTaskRequest(task=self._id, known_revision=self._status.revision)
                try:
                    status = self._session.call(watch, pb.WatchTaskResponse, same, None).status
                except LimitError:  # the leader is overloaded, which says nothing of the task
                    self._ended.wait(TICK)
                    continue
                self._update(status)
                if status.roll_call:
                    answer = pb.AnswerRollCallRequest(task=self._id, roll_call=status.roll_call)
                    with suppress(Error):  # whatever fails it shows in the next watch
                        self._session.call(answer, pb.AnswerRollCallResponse, nothing, None)
        except Error as error:
            self._end(failure(error))

    def _update(self, status: pb.TaskStatus) -> None:
        with self._changed:
            self._status = status
            if status.state not in _LIVE:
                self._end(self._end_cause(status))
            if self._ending:
                return
            if (old := self._current) and old.number != status.placement.generation:
                old._ending = old._ending or StaleGenerationError(
                    f"generation {old.number} is over: {status.reason}"
                )
                self._current = None
            if status.HasField("placement"):
                current = self._current = self._current or Generation(
                    self._session, self._id, status.placement
                )
                current.draining = status.draining or None
                if status.HasField("error"):
                    current._ending = ReportedError(
                        f"task {status.error.task!r} reported an error: {status.error.message}"
                    )
            self._changed.notify_all()

    def _end_cause(self, status: pb.TaskStatus) -> Error:
        if status.state == pb.TASK_STATE_LEFT and status.job_state in _ENDED:
            return JobEndedError(
                f"job {self._id.job!r} has ended ({job_state(status.job_state)}): {status.reason}"
            )
        return EvictedError(f"task {self.name!r} is no longer in job {self._id.job!r}: {status.reason}")

    def _end(self, cause: Error) -> None:
        with self._changed:
            self._ending = self._ending or cause
            if self._current:
                self._current._ending = self._current._ending or self._ending
            self._ended.set()
            self._changed.notify_all()
