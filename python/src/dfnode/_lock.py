"""Locks: leases on sets of names, with fencing tokens."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from types import TracebackType
from typing import Any, Self

from dfnode import _wire
from dfnode._errors import (
    DeadlineExceededError,
    Error,
    InvalidArgumentError,
    LeaseLostError,
    OutcomeUnknownError,
    UnreachableError,
)
from dfnode._session import Session, nothing
from dfnode.v1 import lock_pb2 as pb

_RELEASE_PATIENCE = 5.0  # the lease ends the lock anyway


@dataclass(frozen=True)
class LockClaim:
    """A request's hold on a name, or its place in that name's line."""

    holder: str
    exclusive: bool
    age: float
    token: int
    """0 while it waits, as is what remains of the lease."""
    expires_in: float


@dataclass(frozen=True)
class LockInfo:
    """A name that is held or waited for, with the first 16 of its holders and of its waiters."""

    name: str
    holder_count: int
    waiter_count: int
    holders: tuple[LockClaim, ...]
    waiters: tuple[LockClaim, ...]


def lock_info(message: pb.LockedName) -> LockInfo:
    def claim(c: pb.LockClaim) -> LockClaim:
        return LockClaim(c.holder, c.exclusive, _wire.seconds(c.age), c.token, _wire.seconds(c.expires_in))

    holders, waiters = tuple(map(claim, message.holders)), tuple(map(claim, message.waiters))
    return LockInfo(message.name, message.holder_count, message.waiter_count, holders, waiters)


class Lock:
    """Holds a set of names until it is released or its lease runs out.

    It belongs to its token, which is above that of every lock granted before, so another process may use
    it. Its calls raise LeaseLostError once it has ended.

    As a context manager a thread renews it, and it is released at the end, which raises LeaseLostError if
    it was lost meanwhile. Nothing interrupts the block: make its writes under the lock, or call check.
    """

    def __init__(
        self, session: Session, name: str, token: int, asked: float = -math.inf, lease: float = 0
    ) -> None:
        self.token = token
        self._session, self._name = session, name
        # It was last known to last for the lease, counted from no earlier than asked.
        self._known = asked, lease
        self._lost: str | None = None
        self._released = False
        self._leaving = threading.Event()

    def __repr__(self) -> str:
        return f"<dfnode.Lock {self.token}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Lock, (self._session, self._name, self.token, -math.inf, self._known[1])

    def extend(self, duration: float, *, timeout: float | None = None) -> None:
        """Make the lock last at least this long from now."""
        asked = time.monotonic()
        span = _wire.duration("duration", duration)
        request = pb.ExtendLockRequest(name=self._name, token=self.token, duration=span)
        try:
            self._session.call(request, pb.ExtendLockResponse, nothing, timeout)
        except LeaseLostError as error:
            self._lost = str(error)
            raise
        self._known = max(self._known, (asked, duration), key=sum)

    def release(self, *, timeout: float | None = None) -> None:
        """Free all the names."""
        self._leaving.set()
        request = pb.ReleaseLockRequest(name=self._name, token=self.token)
        self._session.call(request, pb.ReleaseLockResponse, nothing, timeout)
        self._lost, self._released = f"lock {self.token} was released", True

    def check(self) -> None:
        """Raise LeaseLostError unless a quarter of the lease is sure to be left. It makes no call."""
        asked, lease = self._known
        if self._lost:
            raise LeaseLostError(self._lost)
        if time.monotonic() - asked > 0.75 * lease:
            raise LeaseLostError(f"lock {self.token} may be lost: its lease was not renewed in time")

    def __enter__(self) -> Self:
        lease = self._known[1]
        if not lease:
            raise InvalidArgumentError(f"the lease of lock {self.token} is not known: extend it first")
        self._refresh(_wire.deadline(lease))
        threading.Thread(target=self._keep, name="dfnode-lock", daemon=True).start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, _: BaseException | None, __: TracebackType | None
    ) -> None:
        if self._released:
            return
        doubt = None
        try:
            self.check()
        except LeaseLostError as error:
            doubt = error
        try:
            self.release(timeout=min(self._known[1], _RELEASE_PATIENCE))
        except Error as error:
            if kind is None and (lost := error if isinstance(error, LeaseLostError) else doubt):
                raise lost from None

    def _refresh(self, deadline: float) -> None:
        """Renew if over a quarter may be used up, until some of the lease is sure to be left."""
        limit = self._known[1] / 4
        while time.monotonic() - self._known[0] > limit:
            limit = self._known[1]
            self.extend(limit, timeout=_wire.remaining(deadline))

    def _keep(self) -> None:
        with suppress(Error):  # check tells of it
            while not self._leaving.wait(_wire.remaining(self._known[0] + self._known[1] / 4)):
                with suppress(DeadlineExceededError, OutcomeUnknownError):
                    self.extend(self._known[1], timeout=self._known[1])


def acquire(
    session: Session,
    request: pb.AcquireLockRequest,
    timeout: float | None,
    resume: Callable[[float], int] | None = None,
) -> Lock:
    """Ask until a lock is granted whose lease has not run out on the way here."""
    deadline, lease = _wire.deadline(timeout), _wire.seconds(request.lease)
    ask = partial(session.call, request, pb.AcquireLockResponse, lambda r: r.token)
    while True:
        asked = -math.inf if resume else time.monotonic()
        try:
            token = (resume or ask)(_wire.remaining(deadline))
        except OutcomeUnknownError as error:
            raise OutcomeUnknownError(
                str(error), partial(acquire, session, request, resume=error.resume)
            ) from None
        lock, resume = Lock(session, request.names[0], token, asked, lease), None
        try:
            lock._refresh(deadline)
        except LeaseLostError:
            continue
        except BaseException as error:
            with suppress(Error):
                lock.release(timeout=0)
            if isinstance(error, OutcomeUnknownError):
                raise UnreachableError(
                    "the lock was given up, since the cluster did not confirm it in time"
                ) from None
            raise
        return lock
