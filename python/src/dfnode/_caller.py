"""Keeps a stream to the leader, and runs the ledger over it.

One thread owns all the state, and the others only post to its inbox. So a KeyboardInterrupt, which can
strike the main thread between any two instructions, never leaves that state half changed.
"""

import logging
import math
import os
import random
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from queue import Empty, SimpleQueue

from dfnode import _dial, _wire
from dfnode._credentials import Keys
from dfnode._errors import (
    ClientClosedError,
    Error,
    LimitError,
    OutcomeUnknownError,
    UnauthenticatedError,
    UnreachableError,
    WithdrawnError,
)
from dfnode._ledger import Call, Ledger
from dfnode._renewal import Renewal, start_due
from dfnode._watchdog import TICK, Watchdog
from dfnode.v1.stream_pb2 import StreamResponse

GRACE = 2.0  # how long a withdrawn call may take to learn whether it had taken effect
_BACKOFF = 0.5
_LEAVE_TIMEOUT = 1.0  # bounds the wait for the cluster to free the caller ID, which expires anyway
_WARN_AFTER = 2.5  # longer than most elections, so that a healthy failover stays quiet

logger = logging.getLogger("dfnode")


class Caller:
    """Turns streams that break into calls that act once. It connects on first use."""

    def __init__(self, endpoints: Sequence[str], keys: Keys) -> None:
        unanswered = "; ".join(f"{endpoint}: no answer" for endpoint in endpoints)
        self.outage: Error | None = UnreachableError(f"cannot reach any node ({unanswered})")
        self._endpoints, self._keys = endpoints, keys
        self._inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._thread: threading.Thread | None = None
        self._pid = 0  # of the process that has the thread
        self._owner = threading.Lock()
        self._closing = self._stopped = False

        self._ledger = Ledger()
        self._watchdog = Watchdog()
        self._renewals: list[Renewal] = []
        self._stream: _dial.Stream | None = None
        self._outage_since = self._next_tick = 0.0
        self._warned = False
        self._next_kind = _dial.Stream

    def prepare(self) -> None:
        """Make sure that a call can start."""
        if self._closing:
            raise ClientClosedError("the client is closed")
        _dial.claim_process()
        if self._thread is None:
            self._pid = os.getpid()
            threading.Thread(target=self._run, name="dfnode-caller", daemon=True).start()

    def start(self, call: Call) -> None:
        """Queue a call behind those started before."""
        self._inbox.put(partial(self._start, call))

    def after(self, call: Call, callback: Callable[[], Call | None]) -> None:
        """Once a call has finished, run a callback on the owning thread, and start any call it returns."""

        def run() -> None:
            if following := callback():
                self._start(following)

        self._inbox.put(lambda: run() if call.finished else call.callbacks.append(run))

    def renew(self, renewal: Renewal) -> None:
        self.prepare()
        self._inbox.put(partial(self._renewals.append, renewal))

    @property
    def stopped(self) -> bool:
        return self._stopped

    def wait(self, call: Call, until: float, stop: Callable[[], object] | None = None) -> bool:
        """Wait for a call to finish, unless stop comes to hold, and say whether it has."""
        # Waking now and then lets the main thread handle a signal that another thread caught.
        while not call.wait(min(_wire.remaining(until), TICK)):
            if self._stopped and not call.finished:
                raise ClientClosedError("the client is closed")
            refused = call.withdrawn and isinstance(self.outage, UnauthenticatedError)
            if refused or time.monotonic() >= until or (stop and stop()):
                return call.finished
        return True

    def abandon(self, call: Call) -> None:
        """Give a call up, without waiting for its outcome. Repeating it is harmless."""
        self._inbox.put(partial(self._withdraw, call))

    def withdraw(self, call: Call) -> bool:
        """Give a call up, wait a little for its outcome, and say whether that is known."""
        self.abandon(call)
        until = self._end_of_grace()
        while not call.wait(TICK):
            # One that has not been sent needs no answer from the cluster.
            if self._stopped or (time.monotonic() >= until and call.withdrawn):
                return call.finished
        return True

    def close(self) -> None:
        """Withdraw the pending calls and give up the caller ID."""
        self._closing = True
        self._inbox.put(lambda: None)
        if self._thread and self._pid == os.getpid() and self._thread is not threading.current_thread():
            self._thread.join(GRACE + 2 * _LEAVE_TIMEOUT)

    def _end_of_grace(self) -> float:
        # An outage that has outlasted an election is unlikely to end now.
        return (self._outage_since if self.outage else time.monotonic()) + GRACE

    def _run(self) -> None:
        if not self._owner.acquire(blocking=False):
            return  # several first calls came at once
        self._thread = threading.current_thread()
        self._outage_since = time.monotonic()
        link = threading.Thread(target=self._keep_linked, name="dfnode-link", daemon=True)
        try:
            link.start()
            self._serve(lambda: self._closing)
            self._take_leave()
        finally:
            self._closing = True
            for call in list(self._ledger.open):
                self._ledger.finish(call, OutcomeUnknownError("outcome unknown: the client was closed"))
            self._stopped = True
            if self._stream:
                self._stream.close()
            link.join(_LEAVE_TIMEOUT)

    def _take_leave(self) -> None:
        self._drain_inbox()
        self._renewals.clear()
        for call in list(self._ledger.open):
            if not call.lasting:
                self._ledger.withdraw(call, WithdrawnError("the call took no effect"))
        until = self._end_of_grace()
        self._serve(lambda: not self._ledger.open or time.monotonic() > until)
        if self._ledger.caller and self._stream:
            self._ledger.leaving, until = True, time.monotonic() + _LEAVE_TIMEOUT
            self._serve(lambda: self._ledger.unregistered or not self._stream or time.monotonic() > until)

    def _serve(self, done: Callable[[], bool]) -> None:
        while not done():
            wake = min(self._next_tick, start_due(self._renewals, self._ledger))
            while self._stream and (due := self._ledger.next_request()):
                self._stream.send(due[0])
                self._watchdog.sent(due[1], due[0].ping)
            try:
                self._inbox.get(timeout=_wire.remaining(min(wake, self._watchdog.doubt_at)))()
                self._drain_inbox()
            except Empty:
                pass
            if time.monotonic() >= self._next_tick:
                self._tick()
            if time.monotonic() >= self._watchdog.doubt_at:
                self._doubt()

    def _drain_inbox(self) -> None:
        for _ in range(self._inbox.qsize()):
            self._inbox.get_nowait()()

    def _doubt(self) -> None:
        self._watchdog.doubt_at = math.inf
        if not self._watchdog.pinged:
            self._ledger.ping |= bool(self._ledger.open)
        elif stream := self._stream:
            stream.ask_for_successor(
                self._endpoints,
                self._keys,
                lambda found: self._inbox.put(partial(self._follow, stream, found)),
            )

    def _follow(self, stream: _dial.Stream, endpoint: str) -> None:
        self._endpoints = sorted(self._endpoints, key=lambda other: other != endpoint)
        self._lose(stream, UnreachableError("another node leads now"))

    def _tick(self) -> None:
        self._next_tick = time.monotonic() + TICK
        if self._stream is None:
            if not self._warned and time.monotonic() - self._outage_since > _WARN_AFTER:
                self._warned = True
                logger.warning("dfnode: waiting for the cluster: %s", self.outage)
        elif self._watchdog.gives_up():
            self._next_kind = _dial.PieceStream  # a slow link looks like a frozen node
            self._lose(self._stream, UnreachableError("the node stopped answering"))
        else:
            self._ledger.ping |= self._watchdog.pings(busy=bool(self._ledger.open))
            self._ledger.flush = True

    def _start(self, call: Call) -> None:
        if call.finished:
            return
        if self._closing and not call.lasting:
            call.finish(b"", ClientClosedError("the client is closed"))
        elif len(self._ledger.open) >= _wire.MAX_OPEN_CALLS:
            call.finish(
                b"", LimitError(f"this client has reached the limit of {_wire.MAX_OPEN_CALLS} open calls")
            )
        else:
            self._ledger.start(call)

    def _withdraw(self, call: Call) -> None:
        outage = self.outage or WithdrawnError("no answer came")
        harmless = type(outage)(f"{outage}; the call took no effect")
        if call in self._ledger.open:
            self._ledger.withdraw(call, harmless)
        elif not call.finished:  # it was interrupted before it could start
            call.finish(b"", harmless)

    def _keep_linked(self) -> None:
        """Connect and receive, again and again, on a thread of its own."""

        def report(outage: Error) -> None:
            self._inbox.put(partial(self._note_outage, outage))

        while stream := _dial.connect(
            self._endpoints, self._keys, self._next_kind, lambda: self._stopped, report
        ):
            self._next_kind = _dial.Stream
            self._inbox.put(partial(self._adopt, stream))
            try:
                while not self._stopped:
                    self._inbox.put(partial(self._record, stream, stream.receive()))
            except Error as error:
                self._inbox.put(partial(self._lose, stream, error))
                if isinstance(error, LimitError):  # the node is overloaded
                    time.sleep(random.uniform(0.5, 1.5) * _BACKOFF)
            finally:
                stream.close()

    def _note_outage(self, outage: Error) -> None:
        self.outage = outage
        if isinstance(outage, UnauthenticatedError):  # no retry would mend it, until files are replaced
            for call in list(self._ledger.open):
                self._ledger.withdraw(call, outage)

    def _adopt(self, stream: _dial.Stream) -> None:
        if self._warned:
            logger.info("dfnode: reached the cluster")
        self._stream, self.outage, self._warned = stream, None, False
        self._ledger.restart()
        self._watchdog.heard()

    def _record(self, stream: _dial.Stream, response: StreamResponse) -> None:
        if stream is self._stream:
            self._watchdog.heard()
            if error := self._ledger.record(response):
                self._lose(stream, error)

    def _lose(self, stream: _dial.Stream, cause: Error) -> None:
        if stream is self._stream:
            self._stream, self._outage_since = None, time.monotonic()
            self.outage = (
                cause if isinstance(cause, LimitError) else UnreachableError(f"lost the leader: {cause}")
            )
            stream.close()
