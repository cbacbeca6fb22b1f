"""torchrun's backend. Each agent is a task of a job, and each round of the rendezvous a generation."""

import os
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from typing import TypeVar

import torch.distributed as dist
from torch.distributed.elastic import rendezvous
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

import dfnode
import dfnode.torch
from dfnode import _wire
from dfnode._caller import logger

T = TypeVar("T")

_DURATIONS = ("join_timeout", "read_timeout", "last_call_timeout", "growth_cooldown", "liveness_timeout")
_IGNORED = ("timeout", "is_host")  # torchrun adds the first, and no agent hosts anything
_ENDED = ("succeeded", "failed", "aborted")
_JOIN_TIMEOUT, _READ_TIMEOUT = 600.0, 60.0
_FORM_TIMEOUT = 1800.0  # the cluster's default
_MAX_RESTARTS = 1_000_000  # each agent counts its own
_LOOK_INTERVAL = 1.0


class Handler(rendezvous.RendezvousHandler):
    def __init__(self, parameters: rendezvous.RendezvousParameters) -> None:
        self._parameters = parameters
        self._durations = _durations(parameters)
        self._join_timeout = self._durations.get("join_timeout", _JOIN_TIMEOUT)
        self._read_timeout = self._durations.get("read_timeout", _READ_TIMEOUT)
        self._address = parameters.local_addr or socket.getfqdn()
        # The generation in the agent's environment is its workers'; the agent outlives it.
        self._client = dfnode.Client(parameters.endpoint or None, fenced=False)
        self._job = self._client.job(parameters.run_id)
        self._task: dfnode.Task | None = None
        self._generation: dfnode.Generation | None = None
        if parameters.run_id == "none":
            logger.warning(
                'dfnode: without --rdzv-id the job is called "none", as is any other that lacks one'
            )

    def get_backend(self) -> str:
        return "dfnode"

    def get_run_id(self) -> str:
        return self._job.name

    def next_rendezvous(self) -> rendezvous.RendezvousInfo:
        with _as_torch_errors():
            if self._generation:
                with suppress(dfnode.GenerationError, dfnode.JobEndedError, dfnode.ConflictError):
                    self._generation.fail("torchrun restarts its workers", timeout=self._join_timeout)
            while True:
                try:
                    return self._meet(self._next_generation())
                except dfnode.GenerationError:
                    pass
                except (dfnode.EvictedError, dfnode.JobEndedError) as error:
                    self._part(error)

    def num_nodes_waiting(self) -> int:
        # All that an agent asks is whether to restart its workers, which a death calls for too.
        return int(self._generation is not None and self._generation.over)

    def is_closed(self) -> bool:
        with _as_torch_errors(), suppress(dfnode.NotFoundError):
            return self._job.info(timeout=self._read_timeout).state in _ENDED
        return False

    def set_closed(self) -> None:
        with _as_torch_errors(), suppress(dfnode.JobEndedError, dfnode.NotFoundError):
            self._job.abort(f"the torchrun agent at {self._address} gave up", timeout=self._read_timeout)

    def shutdown(self) -> bool:
        error = sys.exception()  # torchrun calls this from a finally block, and says no more of its outcome
        try:
            if isinstance(error, ChildFailedError):
                self.set_closed()
        except rendezvous.RendezvousError as failure:
            logger.warning("dfnode: cannot end the job: %s", failure)
            return False
        finally:
            if self._task:
                self._task.close(done=error is None)
            self._client.close()
        return True

    def _join(self) -> dfnode.Task:
        return self._job.join(
            (self._parameters.min_nodes, self._parameters.max_nodes),
            addresses=[self._address],
            max_restarts=_MAX_RESTARTS,
            last_call=self._durations.get("last_call_timeout"),
            growth_cooldown=self._durations.get("growth_cooldown"),
            liveness_timeout=self._durations.get("liveness_timeout"),
            form_timeout=self._join_timeout if self._join_timeout > _FORM_TIMEOUT else None,
            timeout=self._join_timeout,
        )

    def _next_generation(self) -> dfnode.Generation:
        self._task = self._task or self._join()
        # The generation after which the job was forming when this wait began.
        over: int | None = self._generation.number if self._generation else 0
        while True:
            try:
                return self._task.next_generation(timeout=self._join_timeout)
            except dfnode.DeadlineExceededError as error:
                job = self._job.info(timeout=self._read_timeout)
                # A spare waits for as long as the job runs, and may look just as it restarts.
                if job.state == "forming" and job.generation == over:
                    raise dfnode.DeadlineExceededError(
                        f"job {job.name!r} did not form: {job.reason}"
                    ) from error
                over = job.generation if job.state == "forming" else None

    def _meet(self, generation: dfnode.Generation) -> rendezvous.RendezvousInfo:
        # Other agents may still be stopping their workers.
        generation.sync("torchrun", timeout=self._join_timeout)
        if self._generation:
            self._job.store().delete_prefix(_prefix(self._generation), timeout=self._read_timeout)
        self._generation = generation
        store = _AgentStore(self._job, generation, timedelta(seconds=self._read_timeout))
        try:
            master = rendezvous.RendezvousStoreInfo.build(generation.rank, store, self._address)
        except dist.DistError as error:
            raise (error.__cause__ or error) from None
        os.environ.update(  # for the workers' dfnode.torch.Store.from_env
            DFNODE_ENDPOINTS=",".join(self._client.endpoints),
            DFNODE_JOB=self._job.name,
            DFNODE_GENERATION=str(generation.number),
        )
        return rendezvous.RendezvousInfo(store, generation.rank, generation.size, master)

    def _part(self, cause: dfnode.Error) -> None:
        """Drop a task that has ended. The agent joins again only while the job goes on."""
        if self._task:
            self._task.close()
        self._task = None
        job = self._job.info(timeout=self._read_timeout)
        if job.state == "succeeded":
            logger.warning("dfnode: job %r has succeeded without this agent", job.name)
            sys.exit(0)  # torchrun 2.10 crashes on a RendezvousGracefulExitError
        if job.state in _ENDED:
            raise rendezvous.RendezvousClosedError(f"job {job.name!r} has ended ({job.state}): {job.reason}")
        logger.warning("dfnode: joining again: %s", cause)


class _AgentStore(dfnode.torch.Store):
    """The agents' keys for one generation.

    An agent dies of any error here. So the keys outlive their generation, lest a slow agent find them gone
    because a quick one's workers have failed; only a wait for keys that will never come ends with it.
    """

    def __init__(self, job: dfnode.Job, generation: dfnode.Generation, timeout: timedelta) -> None:
        super().__init__(job.store(), prefix=_prefix(generation), timeout=timeout)
        self._generation = generation

    def multi_get(self, keys: list[str]) -> list[bytes]:
        with self._call() as timeout:
            return self._while_usable(partial(self._store.get_many, self._prefixed(keys)), timeout)

    def wait(self, keys: list[str], timeout: timedelta | None = None) -> None:
        with self._call(timeout) as seconds:
            self._while_usable(partial(self._store.wait, self._prefixed(keys)), seconds)

    def _while_usable(self, wait: Callable[..., T], timeout: float | None) -> T:
        deadline = _wire.deadline(timeout)
        while True:
            over = self._generation.over
            try:
                return wait(timeout=min(_wire.remaining(deadline), _LOOK_INTERVAL))
            except dfnode.DeadlineExceededError:
                if over:
                    self._generation.check()
                if not _wire.remaining(deadline):
                    raise


def _prefix(generation: dfnode.Generation) -> str:
    return f"torchrun/{generation.number}/"


def _durations(parameters: rendezvous.RendezvousParameters) -> dict[str, float]:
    durations = {}
    for name, value in parameters.config.items():
        if name in _DURATIONS:
            try:
                durations[name] = float(value)
            except ValueError:
                raise ValueError(f"--rdzv-conf: {name} is {value!r}, not a number of seconds") from None
        elif name not in _IGNORED:
            logger.warning(
                "dfnode: --rdzv-conf: ignoring %r, which is none of %s", name, ", ".join(_DURATIONS)
            )
    return durations


@contextmanager
def _as_torch_errors() -> Iterator[None]:
    try:
        yield
    except (dfnode.UnreachableError, dfnode.NoQuorumError, dfnode.OutcomeUnknownError) as error:
        raise rendezvous.RendezvousConnectionError(f"dfnode: {error}") from error
    except dfnode.DeadlineExceededError as error:
        raise rendezvous.RendezvousTimeoutError(f"dfnode: {error}") from error
    except dfnode.Error as error:
        raise rendezvous.RendezvousError(f"dfnode: {error}") from error
