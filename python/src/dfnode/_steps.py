"""The core that the blocking client and the asyncio client share.

An operation is a generator, which yields the calls that it needs and is sent their responses. One of the two
decorators here makes it a method.
"""

import asyncio
import functools
from collections.abc import Callable, Coroutine, Generator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec, Protocol, TypeAlias, TypeVar

from google.protobuf.message import Message

from dfnode import _wire
from dfnode._caller import GRACE
from dfnode._errors import Error, OutcomeUnknownError
from dfnode._ledger import Call
from dfnode._session import SLACK, Invocation, Session, Strays, lasting

T = TypeVar("T")
P = ParamSpec("P")

_LOOK = 1.0  # how often a wait checks that its client has not closed


@dataclass(frozen=True)
class Step:
    """One call; see Session.call."""

    request: Message
    response: type[Any]
    convert: Callable[[Any], Any]
    timeout: float | None
    strays: Strays | None = None
    undo: Callable[[Any], Message | None] | None = None
    """Given a response that nobody stayed for, it returns the call that gives back what that holds."""


Steps: TypeAlias = Generator[Step, Any, T]


class _Handle(Protocol):
    @property
    def _session(self) -> Session: ...


H = TypeVar("H", bound=_Handle)


def _named(method: Any, operation: Callable[..., Any]) -> Any:
    functools.update_wrapper(method, operation)
    method.__name__ = operation.__name__.lstrip("_")
    return method


def blocking(operation: Callable[Concatenate[H, P], Steps[T]]) -> Callable[Concatenate[H, P], T]:
    def method(self: H, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return run(self._session, operation(self, *args, **kwargs))

    _named(method, operation)
    return method


def awaitable(
    operation: Callable[Concatenate[H, P], Steps[T]],
) -> Callable[Concatenate[H, P], Coroutine[Any, Any, T]]:
    async def method(self: H, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await run_async(self._session, operation(self, *args, **kwargs))

    _named(method, operation)
    return method


def run(session: Session, steps: Steps[T]) -> T:
    try:
        step = next(steps)
        while True:
            try:
                result = session.call(
                    step.request, step.response, step.convert, step.timeout, strays=step.strays
                )
            except Error as error:
                step = steps.throw(error)
            else:
                step = steps.send(result)
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]


async def run_async(session: Session, steps: Steps[T]) -> T:
    try:
        step = next(steps)
        while True:
            try:
                result = await _Awaited(session, step).wait()
            except Error as error:
                step = steps.throw(error)
            else:
                step = steps.send(result)
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]


class _Awaited(Invocation[Any]):
    """A call by a coroutine. It needs no thread of its own."""

    def __init__(self, session: Session, step: Step) -> None:
        super().__init__(
            session.caller,
            step.request,
            lambda data: step.convert(step.response.FromString(data)),
            SLACK,
            None,
        )
        self._step = step

    async def wait(self) -> Any:
        deadline = _wire.deadline(self._step.timeout)
        call = self._begin(deadline)
        try:
            if not await self._finishes(call, deadline + SLACK):
                self._caller.abandon(call)
                await self._finishes(call, _wire.deadline(GRACE))
        except BaseException as cancellation:
            self._give_up(call)
            if isinstance(cancellation, asyncio.CancelledError):  # so that a later call finds what it held
                await self._finishes(call, _wire.deadline(GRACE))
            raise
        if not call.finished and self._step.undo:
            self._give_up(call)
            raise OutcomeUnknownError("outcome unknown: whatever the call took is given back")
        if not call.finished:
            raise self._unknown()
        if call.error:
            raise self._explain(call.error, deadline)
        return self._decode(call.response)

    async def _finishes(self, call: Call, until: float) -> bool:
        loop, finished = asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(finished.set)

        self._caller.after(call, wake)
        while not finished.is_set() and _wire.remaining(until) and not self._caller.stopped:
            with suppress(TimeoutError):
                async with asyncio.timeout(min(_wire.remaining(until), _LOOK)):
                    await finished.wait()
        return call.finished

    def _give_up(self, call: Call) -> None:
        def undo() -> Call | None:
            if call.error or not self._step.undo:
                return None
            request = self._step.undo(self._step.response.FromString(call.response))
            return None if request is None else lasting(request)

        self._caller.abandon(call)
        self._caller.after(call, undo)
