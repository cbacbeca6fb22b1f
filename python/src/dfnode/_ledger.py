"""The caller's side of the stream protocol, without threads or sockets; see docs/protocol.md."""

import threading
import time
from collections import deque
from collections.abc import Callable

from dfnode import _errors, _wire
from dfnode._errors import Error, OutcomeUnknownError, WithdrawnError
from dfnode.v1 import error_pb2, stream_pb2

# Upper bounds on what a call and a confirmed range add to a request, besides the call's own text.
_CALL_OVERHEAD, _RANGE_OVERHEAD = 48, 24


class Call:
    """A call of a method. Only the ledger's thread changes it, and not after it has finished."""

    def __init__(self, method: str, read: bool, request: bytes, deadline: float) -> None:
        self.method, self.read, self.request, self.deadline = method, read, request, deadline
        self.number = 0  # until it is sent
        self.withdrawn = False
        self.lasting = False  # a client that closes does not withdraw it
        self.callbacks: list[Callable[[], object]] = []
        self.finished = False
        self.response = b""
        self.error: Error | None = None
        # A bare lock, unlike an Event, is left in no bad state by an interrupt.
        self._pending = threading.Lock()
        self._pending.acquire()

    def finish(self, response: bytes, error: Error | None) -> None:
        self.response, self.error, self.finished = response, error, True
        self._pending.release()
        while self.callbacks:
            self.callbacks.pop(0)()

    def wait(self, seconds: float) -> bool:
        if not self.finished and self._pending.acquire(timeout=seconds):
            self._pending.release()
        return self.finished


class Ledger:
    """Numbers the calls, sends the unanswered ones again on each stream, and confirms the replies."""

    def __init__(self) -> None:
        self.caller = 0
        self.open: dict[Call, None] = {}  # the calls not yet finished, oldest first
        self.unregistered = False
        self._last_write = self._last_read = 0
        self._writes: dict[int, Call] = {}  # sent and unanswered, in the order of their numbers
        self._reads: dict[int, Call] = {}

        # What the present stream has still to carry.
        self.ping = False
        self.flush = False  # the confirmations have waited long enough for a call to ride with
        self.leaving = False
        self._queue: deque[Call] = deque()
        self._confirm: list[stream_pb2.NumberRange] = []
        self._confirm_bytes = 0
        self._ask = 0  # the highest that is not answered
        self._registering = False
        self._sent_before = 0  # writes above this number have travelled on no other stream

    def start(self, call: Call) -> None:
        self.open[call] = None
        self._queue.append(call)

    def finish(self, call: Call, error: Error | None, response: bytes = b"") -> None:
        del self.open[call]
        call.finish(response, error)

    def withdraw(self, call: Call, harmless: Error) -> None:
        """Give a call up. One that cannot have taken effect ends at once, with the error given."""
        if call not in self.open or call.withdrawn:
            return
        call.withdrawn = True
        if call.number:
            self._queue.append(call)
        if call.read:
            self._reads.pop(call.number, None)
        if call.read or not call.number:
            self.finish(call, harmless)

    def restart(self) -> None:
        """Prepare for a new stream, which knows nothing of what the last one carried."""
        self._queue = deque([*self._writes.values(), *self._reads.values(), *self._unsent()])
        self._confirm, self._registering, self._sent_before = [], False, self._last_write
        self._ask, first = 0, 1
        for number in self._writes:
            self._confirm_range(first, number - 1)
            first = number + 1
        self._confirm_range(first, self._last_write)

    def next_request(self) -> tuple[stream_pb2.StreamRequest, int] | None:
        """Return what to send now, if anything, and about how large it is."""
        request = stream_pb2.StreamRequest(
            caller=self.caller, ping=self.ping, unregister=self.leaving, signs=True
        )
        size = min(len(self._confirm) * _RANGE_OVERHEAD, _wire.BATCH_BYTES - 1)
        while self._queue and size < _wire.BATCH_BYTES:
            call = self._queue[0]
            if not call.finished and not call.read and not self.caller:
                request.register, self._registering = not self._registering, True
                break
            self._queue.popleft()
            if not call.finished or (call.read and call.number):
                size += self._encode(call, request)
        # A sign that overtook a withdrawal would consume for a call that was given up.
        if self._ask and not any(call.withdrawn for call in self._queue):
            request.sign, self._ask = self._ask, 0
        confirm_due = self._confirm and (self.flush or self._confirm_bytes >= _wire.BATCH_BYTES)
        self.flush = False
        carries = request.reads or request.writes or request.register or request.sign
        if not (carries or self.ping or self.leaving or confirm_due):
            return None
        request.confirm.extend(self._confirm)
        self._confirm, self._confirm_bytes, self.ping, self.leaving = [], 0, False, False
        return request, size

    def record(self, response: stream_pb2.StreamResponse) -> Error | None:
        """Take in a response. An error means that the stream must be replaced."""
        if response.caller and not self.caller:
            self.caller, self._registering = response.caller, False
        self._ask = max(self._ask, response.ask)
        for reply in response.writes:
            if call := self._writes.pop(reply.number, None):
                self._confirm_range(reply.number, reply.number)
                if reply.error.reason == error_pb2.ERROR_REASON_CALLER_ABSENT:
                    self._again(call)
                else:
                    self._answer(call, reply)
                    self._confirm_bytes += len(call.response)
        for reply in response.reads:
            if call := self._reads.pop(reply.number, None):
                self._answer(call, reply)
        self.unregistered |= response.unregistered
        return self._refused(response.error) if response.HasField("error") else None

    def _unsent(self) -> list[Call]:
        return [call for call in self._queue if not call.number and not call.finished]

    def _confirm_range(self, first: int, last: int) -> None:
        if self._confirm and self._confirm[-1].last + 1 == first:
            self._confirm[-1].last = last
        elif first <= last:
            self._confirm.append(stream_pb2.NumberRange(first=first, last=last))

    def _encode(self, call: Call, request: stream_pb2.StreamRequest) -> int:
        # A call gets its number as it is first sent, so one that never left is known to have no effect.
        if not call.number and call.read:
            call.number = self._last_read = self._last_read + 1
            self._reads[call.number] = call
        elif not call.number:
            call.number = self._last_write = self._last_write + 1
            self._writes[call.number] = call
        message = (request.reads if call.read else request.writes).add(number=call.number)
        if call.withdrawn:
            message.withdraw = True
            return _CALL_OVERHEAD
        message.method, message.request = call.method, call.request
        if not call.read and (left := call.deadline - time.monotonic()) < _wire.MAX_SECONDS:
            message.timeout.FromNanoseconds(max(int(max(left, 0) * 1e9), 1))
        return _CALL_OVERHEAD + len(call.method) + len(call.request)

    def _answer(self, call: Call, reply: stream_pb2.Reply) -> None:
        self.finish(
            call, _errors.from_proto(reply.error) if reply.HasField("error") else None, reply.response
        )

    def _again(self, call: Call) -> None:
        """Queue, as if new, a write that is known to have taken no effect."""
        if call.withdrawn:
            self.finish(call, WithdrawnError("the call took no effect"))
            return
        if call in self._queue:
            self._queue.remove(call)
        call.number = 0
        self._queue.append(call)

    def _refused(self, error: error_pb2.Error) -> Error | None:
        if error.reason == error_pb2.ERROR_REASON_CALLER_UNKNOWN:
            self._forget_caller()
        elif self._registering:
            self._registering = False
            for call in self._unsent():
                if not call.read:
                    self.finish(call, _errors.from_proto(error))
            return None
        return _errors.from_proto(error)

    def _forget_caller(self) -> None:
        """Start afresh after the cluster dropped the ID with its replies.

        The present stream would have brought the reply to any write that it alone carried, so those
        took no effect.
        """
        unsent, self._queue = self._unsent(), deque()
        for number, call in self._writes.items():
            if number > self._sent_before:
                self._again(call)
            else:
                cause = "this client was away so long that the cluster forgot it"
                self.finish(call, OutcomeUnknownError(f"outcome unknown: {cause}"))
        self._queue.extend(unsent)
        self.caller, self._last_write, self._writes = 0, 0, {}
