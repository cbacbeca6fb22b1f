"""Calls as their users see them: messages, timeouts, interrupts and unknown outcomes."""

import copy
import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from typing import Any, Generic, TypeAlias, TypeVar

from google.protobuf.descriptor import Descriptor
from google.protobuf.descriptor_pb2 import MethodOptions
from google.protobuf.message import Message

from dfnode import _wire
from dfnode._caller import Caller, logger
from dfnode._credentials import Credentials, Keys
from dfnode._errors import (
    ClientClosedError,
    DeadlineExceededError,
    Error,
    LimitError,
    OutcomeUnknownError,
    WithdrawnError,
)
from dfnode._ledger import Call

T = TypeVar("T")
R = TypeVar("R", bound=Message)
Strays: TypeAlias = dict[Call, bool]  # an ordered set of takes whose callers did not stay for the answer

# How long after its timeout a call is withdrawn. The cluster ends a wait on time, so this lets its
# answer arrive, and lets a timeout of zero mean "without waiting".
SLACK = 1.0

# While this returns an error, the calls that wait in its context are withdrawn, and raise that.
stop_cause: ContextVar[Callable[[], Error | None]] = ContextVar("dfnode_stop_cause", default=lambda: None)

_UNCOLLECTED = {
    "barrier": "dfnode: an interrupted take may have removed tuples from barrier %r, and recover() "
    "was not called; they are lost unless they were leased",
    "list": "dfnode: an interrupted pop may have removed an element from list %r, and was not repeated",
}


@cache
def method_of(request: Descriptor) -> tuple[str, bool]:
    """Return the path of the method that takes a request, and whether it is a read."""
    services = request.file.services_by_name.values()
    method = next(
        method for service in services for method in service.methods if method.input_type is request
    )
    read = method.GetOptions().idempotency_level == MethodOptions.NO_SIDE_EFFECTS
    return f"/{method.containing_service.full_name}/{method.name}", read


def same(response: R) -> R:
    return response


def nothing(_: Message) -> None:
    return None


class Session:
    """What a client and its handles share. It closes once none of them is left, or at exit."""

    def __init__(self, endpoints: Sequence[str], credentials: Credentials, keys: Keys | None = None) -> None:
        self.endpoints, self._credentials, self.keys = endpoints, credentials, keys or Keys(credentials)
        self.caller = Caller(endpoints, self.keys)
        self.strays: dict[tuple[str, str], Strays] = {}  # by the kind and name of what they take from
        self.close = weakref.finalize(self, _close, self.caller, self.strays)

    def __reduce__(self) -> tuple[Any, ...]:
        return Session, (self.endpoints, self._credentials)  # paths, and no secrets

    def another(self) -> "Session":
        """Return a session like this one, with a stream of its own."""
        return Session(self.endpoints, self._credentials, self.keys)

    def call(
        self,
        request: Message,
        response: type[R],
        convert: Callable[[R], T],
        timeout: float | None,
        *,
        slack: float = SLACK,
        strays: Strays | None = None,
    ) -> T:
        """Make a call, and return its converted response.

        A call that consumes something gives its strays. It is left there if its response might
        otherwise be lost, and the next call with the same request stands for it.
        """
        return Invocation(
            self.caller, request, lambda data: convert(response.FromString(data)), slack, strays
        ).run(timeout)

    def watch(
        self,
        request: Any,
        response: type[R],
        find: Callable[[R], Any],
        convert: Callable[[Any], T],
        timeout: float | None,
    ) -> Iterator[T]:
        """Yield an object as it is, and again whenever its revision has changed. The timeout is for each."""
        while True:
            found = self.call(request, response, find, timeout, slack=0 if request.known_revision else SLACK)
            request.known_revision = found.revision
            yield convert(found)

    def pages(self, request: Any, response: type[R], timeout: float | None) -> Iterator[R]:
        """Yield each page of a listing, all within one timeout."""
        deadline = _wire.deadline(timeout)
        while True:
            page: Any = self.call(request, response, same, _wire.remaining(deadline))
            yield page
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token


def lasting(request: Message) -> Call:
    """Return a write that nobody waits for, and that a client which closes still sends."""
    call = Call(method_of(request.DESCRIPTOR)[0], False, request.SerializeToString(), math.inf)
    call.lasting = True
    return call


def _close(caller: Caller, strays: dict[tuple[str, str], Strays]) -> None:
    caller.close()
    for (kind, name), calls in list(strays.items()):
        if any(call.error is None or isinstance(call.error, OutcomeUnknownError) for call in list(calls)):
            logger.warning(_UNCOLLECTED[kind], name)


def failure(error: Error) -> Error:
    """Return an error to raise, leaving the first free of the traceback and the frames that it holds."""
    return copy.copy(error)


class Invocation(Generic[T]):
    """One call by a user, which lasts through its resumptions."""

    def __init__(
        self,
        caller: Caller,
        request: Message,
        decode: Callable[[bytes], T],
        slack: float,
        strays: Strays | None,
    ) -> None:
        self._caller, self._decode, self._slack, self._strays = caller, decode, slack, strays
        self._method, self._read = method_of(request.DESCRIPTOR)
        self._request = request.SerializeToString(deterministic=True)
        self._call: Call | None = None
        if len(self._request) > _wire.MAX_REQUEST_BYTES:
            raise LimitError(
                f"a request of {len(self._request)} bytes is over the request limit of "
                f"{_wire.MAX_REQUEST_BYTES}; send less at a time"
            )

    def run(self, timeout: float | None) -> T:
        deadline = _wire.deadline(timeout)
        try:
            call = self._earlier(deadline) or self._anew(deadline)
            if call.error is None:
                return self._decode(call.response)
        except Error:
            if self._call:
                self._caller.abandon(self._call)  # the error may be that of a signal handler's own call
            self._leave_stray()
            raise
        except BaseException as interrupt:
            self._interrupted(interrupt)
            raise
        raise self._explain(call.error, deadline)

    def _explain(self, error: Error, deadline: float) -> Error:
        if not isinstance(error, WithdrawnError):
            return failure(error)
        if cause := stop_cause.get()():
            return failure(cause)
        if _wire.remaining(deadline):
            return ClientClosedError(f"the client was closed: {error}")
        return DeadlineExceededError(f"timed out: {error}")

    def _earlier(self, deadline: float) -> Call | None:
        """Return the call that this one stands for, unless there is none or it took no effect."""
        while call := self._call or self._adopt_stray():
            self._caller.abandon(call)  # in case a second interrupt came before its withdrawal
            if not self._caller.wait(call, deadline + self._slack):
                raise self._unknown()
            if not isinstance(call.error, WithdrawnError | DeadlineExceededError):
                return call
            self._call = None
        return None

    def _adopt_stray(self) -> Call | None:
        for call in list(self._strays or ()):
            if self._strays and (call.method, call.request) == (self._method, self._request):
                with suppress(KeyError):  # another thread was first
                    # No function is called between these lines, so no signal handler runs there.
                    del self._strays[call]
                    self._call = call
                    break
        return self._call

    def _begin(self, deadline: float) -> Call:
        call = Call(self._method, self._read, self._request, deadline)
        self._caller.prepare()
        self._call = call
        self._caller.start(call)
        return call

    def _anew(self, deadline: float) -> Call:
        call = self._begin(deadline)
        finished = self._caller.wait(call, deadline + self._slack, stop_cause.get())
        if not finished and not self._caller.withdraw(call):
            raise self._unknown()
        return call

    def _unknown(self) -> OutcomeUnknownError:
        cause = self._caller.outage or "the leader has not answered"
        return OutcomeUnknownError(f"{cause}; outcome unknown: the call may have taken effect", self.run)

    def _leave_stray(self) -> None:
        if self._strays is not None and self._call is not None:
            self._strays[self._call] = True
            self._call = None

    def _interrupted(self, interrupt: BaseException) -> None:
        """Withdraw the call after Ctrl-C, or whatever else a signal handler raised."""
        call = self._call
        if call is None:
            return
        self._leave_stray()  # first, as a second Ctrl-C cuts the rest short
        known = call.finished or self._caller.withdraw(call)
        if self._read or (known and call.error and not isinstance(call.error, OutcomeUnknownError)):
            if self._strays is not None:
                self._strays.pop(call, False)
            return
        outcome = "took effect" if known and not call.error else "may have taken effect"
        advice = "" if self._strays is None else "; Barrier.recover() returns its tuples"
        if self._method.endswith("/PopList"):
            advice = "; repeating it returns its element"
        interrupt.add_note(f"dfnode: the interrupted {self._method.rpartition('/')[2]} {outcome}{advice}")
