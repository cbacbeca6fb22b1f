"""Finds a stream to the leader through any of a list of nodes."""

import os
import random
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from queue import Empty, SimpleQueue

import grpc

from dfnode import _wire
from dfnode._credentials import Keys
from dfnode._errors import (
    Error,
    ForkError,
    InvalidArgumentError,
    NoQuorumError,
    OverloadedError,
    UnauthenticatedError,
    UnreachableError,
)
from dfnode.v1.stream_pb2 import (
    AwaitLeaderRequest,
    AwaitLeaderResponse,
    Leader,
    StreamPiecesRequest,
    StreamPiecesResponse,
    StreamRequest,
    StreamResponse,
)

HEAD_START = 0.1  # how long one node is tried alone before the next is tried too
ATTEMPT_LIMIT = 3.0  # gives up on a frozen node; a live one answers or refuses well within it
SHORTEST_PAUSE, LONGEST_PAUSE = 0.02, 0.25
OVERLOAD_PAUSE = 0.5  # a node that has no room is not helped by being asked often

_QUESTION_LIMIT = 16.0
_PIECE_BYTES = 64 << 10
_ENDPOINT = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+):([0-9]{1,5})")
# gRPC tells of a failed handshake only in words, which differ between its builds.
_DISTRUST = {
    r"wrong.version.number": "the node does not use TLS",
    r"not in peer certificate|hostname verification": "the certificate there is not a node's",
    r"certificate.verify.failed|(issuer|self.signed) certificate|certificate (has|is not|signature)": (
        "the node's certificate is not from a trusted CA, or has expired"
    ),
}
CHANNEL_OPTIONS: list[tuple[str, int | str]] = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.max_receive_message_length", _wire.MAX_STREAM_RESPONSE_BYTES),
    # A shared connection would hand a new stream the dead socket, or the backoff, of the last.
    ("grpc.use_local_subchannel_pool", 1),
]

# The process that first connected. gRPC's threads and sockets are the whole process's, so this is too.
_connected_in: int | None = None


def claim_process() -> None:
    """Refuse to use gRPC in a fork of a process that has, where it would hang or crash."""
    global _connected_in
    if _connected_in is None:
        _connected_in = os.getpid()
    elif _connected_in != os.getpid():
        raise ForkError(
            "this process was forked after its parent had connected to dfnode, and gRPC does not survive "
            'that: start it with the "spawn" or "forkserver" method, or fork before the first call'
        )


def parse_endpoints(endpoints: str | Iterable[str]) -> tuple[str, ...]:
    parts = endpoints.split(",") if isinstance(endpoints, str) else endpoints
    addresses = tuple(dict.fromkeys(part.strip() for part in parts if part.strip()))
    if not addresses:
        raise InvalidArgumentError("no endpoints given")
    for address in addresses:
        match = _ENDPOINT.fullmatch(address)
        if not match or not 1 <= int(match[2]) <= 65535:
            raise InvalidArgumentError(f"endpoint {address!r} is not HOST:PORT")
    return addresses


class Stream:
    """A stream on a connection of its own. One thread may receive while others send or close."""

    _METHOD = "/dfnode.v1.StreamService/Stream"

    def __init__(self, endpoint: str, keys: Keys) -> None:
        self.endpoint = endpoint
        self.opened = time.monotonic()
        self.leader = Leader()
        self._question: tuple[grpc.Channel, grpc.Future] | None = None
        self._outbox: SimpleQueue[StreamRequest | None] = SimpleQueue()
        self._channel, metadata = keys.open(f"dns:///{endpoint}", CHANNEL_OPTIONS)
        messages = (data for request in iter(self._outbox.get, None) for data in self._encode(request))
        self._call = self._channel.stream_stream(self._METHOD)(messages, metadata=metadata)

    def send(self, request: StreamRequest) -> None:
        self._outbox.put(request)

    def receive(self) -> StreamResponse:
        try:
            return self._decode(next(self._call))
        except StopIteration:
            raise UnreachableError("the node hung up") from None
        except grpc.RpcError as error:
            raise cause_of(error) from None

    def ask_for_successor(self, endpoints: Sequence[str], keys: Keys, found: Callable[[str], None]) -> None:
        """Have another node tell, on a thread of gRPC's, where to go once the leader is replaced."""
        others = [endpoint for endpoint in endpoints if endpoint != self.endpoint]
        if not others or (self._question and not self._question[1].done()):
            return
        self._drop_question()
        asked = random.SystemRandom().choice(others)

        def hear(answer: grpc.Future) -> None:
            if not answer.cancelled() and not answer.exception():
                address = AwaitLeaderResponse.FromString(answer.result()).leader.address
                found(address if address in endpoints else asked)

        channel, metadata = keys.open(f"dns:///{asked}", CHANNEL_OPTIONS)
        answer = channel.unary_unary("/dfnode.v1.StreamService/AwaitLeader").future(
            AwaitLeaderRequest(replaced=self.leader).SerializeToString(), _QUESTION_LIMIT, metadata
        )
        self._question = channel, answer
        answer.add_done_callback(hear)

    def _drop_question(self) -> None:
        if question := self._question:
            question[1].cancel()
            question[0].close()

    def close(self) -> None:
        self._drop_question()
        self._call.cancel()
        self._outbox.put(None)
        self._channel.close()

    def _encode(self, request: StreamRequest) -> Iterator[bytes]:
        yield request.SerializeToString()

    def _decode(self, data: bytes) -> StreamResponse:
        return StreamResponse.FromString(data)


class PieceStream(Stream):
    """A stream for a slow link. Each piece of a message but the last is received as an empty response."""

    _METHOD = "/dfnode.v1.StreamService/StreamPieces"

    def __init__(self, endpoint: str, keys: Keys) -> None:
        self._pieces: list[bytes] = []
        super().__init__(endpoint, keys)

    def _encode(self, request: StreamRequest) -> Iterator[bytes]:
        data = request.SerializeToString()
        for start in range(0, max(len(data), 1), _PIECE_BYTES):
            end = start + _PIECE_BYTES
            yield StreamPiecesRequest(data=data[start:end], more=end < len(data)).SerializeToString()

    def _decode(self, data: bytes) -> StreamResponse:
        piece = StreamPiecesResponse.FromString(data)
        self._pieces.append(piece.data)
        if piece.more:
            return StreamResponse()
        whole, self._pieces = b"".join(self._pieces), []
        return StreamResponse.FromString(whole)


class _NoPiecesError(UnreachableError):
    """The node is of the first release."""


def cause_of(error: grpc.RpcError) -> Error:
    text = error.details() or error.code().name
    if error.code() == grpc.StatusCode.UNAUTHENTICATED:
        return UnauthenticatedError(text)
    if error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED:
        return OverloadedError(text)
    if error.code() == grpc.StatusCode.UNIMPLEMENTED:
        return _NoPiecesError(text)
    for sign, cause in _DISTRUST.items():
        if re.search(sign, text, re.IGNORECASE):
            return UnauthenticatedError(cause)
    # Finding the reason in its ErrorInfo spares a dependency on the messages of google.rpc.
    if b"NO_QUORUM" in dict(error.trailing_metadata() or ()).get("grpc-status-details-bin", b""):
        return NoQuorumError(text)
    return UnreachableError(text.rpartition(": ")[2] if text.startswith("failed to connect") else text)


class _Race:
    """Tries the nodes side by side, again and again, so a frozen one costs only its head start."""

    def __init__(
        self, endpoints: Sequence[str], keys: Keys, kind: type[Stream], report: Callable[[Error], None]
    ) -> None:
        self._keys, self._report = keys, report
        self._kinds = dict.fromkeys(endpoints, kind)
        self._hopeful = set(endpoints)  # those yet to fail, and those that only lack a leader or room
        self._began = time.monotonic()
        self._due = {endpoint: self._began + i * HEAD_START for i, endpoint in enumerate(endpoints)}
        self._failures: dict[str, Error] = dict.fromkeys(endpoints, UnreachableError("no answer"))
        self._untried = list(endpoints)
        self._attempts: set[Stream] = set()
        self._greetings: SimpleQueue[tuple[Stream, StreamResponse | Error]] = SimpleQueue()

    def run(self, over: Callable[[], bool]) -> tuple[Stream, str] | None:
        """Return the first stream to be greeted, with the address of its leader."""
        try:
            while not over():
                self._keep_time()
                try:
                    stream, greeting = self._greetings.get(timeout=SHORTEST_PAUSE)
                except Empty:
                    continue
                if stream not in self._attempts:
                    continue
                if isinstance(greeting, StreamResponse):
                    self._attempts.remove(stream)
                    stream.leader = greeting.leader
                    return stream, greeting.leader.address
                self._fail(stream, greeting)
            return None
        finally:
            for stream in self._attempts:
                stream.close()

    def _keep_time(self) -> None:
        now = time.monotonic()
        for stream in [stream for stream in self._attempts if now - stream.opened > ATTEMPT_LIMIT]:
            self._fail(stream, UnreachableError("no answer"))
        for endpoint in [endpoint for endpoint, due in self._due.items() if due <= now]:
            del self._due[endpoint]
            if endpoint in self._untried:
                self._untried.remove(endpoint)
            stream = self._kinds[endpoint](endpoint, self._keys)
            self._attempts.add(stream)
            threading.Thread(target=self._greet, args=(stream,), name="dfnode-dial", daemon=True).start()

    def _greet(self, stream: Stream) -> None:
        try:
            self._greetings.put((stream, stream.receive()))
        except Error as error:
            self._greetings.put((stream, error))

    def _fail(self, stream: Stream, error: Error) -> None:
        self._attempts.remove(stream)
        stream.close()
        now = time.monotonic()
        if isinstance(error, _NoPiecesError) and isinstance(stream, PieceStream):
            self._kinds[stream.endpoint], self._due[stream.endpoint] = Stream, now
            return
        pause = min(SHORTEST_PAUSE + (now - self._began) / 20, LONGEST_PAUSE)
        if isinstance(error, OverloadedError):
            pause = OVERLOAD_PAUSE
        jitter = random.SystemRandom().uniform(0.5, 1.5)  # leaves the program's seeded generator alone
        self._due[stream.endpoint] = now + pause * jitter
        if self._untried:
            self._due[self._untried[0]] = now
        self._failures[stream.endpoint] = error
        self._hopeful.discard(stream.endpoint)
        if isinstance(error, NoQuorumError | OverloadedError):
            self._hopeful.add(stream.endpoint)
        self._report(self._outage())

    def _outage(self) -> Error:
        failures = self._failures.items()
        refusals = [
            f"{endpoint}: {error}" for endpoint, error in failures if isinstance(error, UnauthenticatedError)
        ]
        # One node may be behind with its files, or be another cluster's.
        if refusals and (2 * len(refusals) > len(failures) or not self._hopeful):
            return UnauthenticatedError(f"cannot authenticate with {refusals[0]}")
        details = "; ".join(f"{endpoint}: {error}" for endpoint, error in failures)
        if any(isinstance(error, OverloadedError) for _, error in failures):
            return OverloadedError(f"no node has room for this client ({details})")
        if any(isinstance(error, NoQuorumError) for _, error in failures):
            return NoQuorumError(f"no quorum: no node reaches a leader ({details})")
        return UnreachableError(f"cannot reach any node ({details})")


def connect(
    endpoints: Sequence[str],
    keys: Keys,
    kind: type[Stream],
    over: Callable[[], bool],
    report: Callable[[Error], None],
) -> Stream | None:
    """Return a greeted stream, to the leader itself if that is an endpoint, or None once over() holds.

    Until then, report is told why there is none yet.
    """
    won = _Race(endpoints, keys, kind, report).run(over)
    if won is None:
        return None
    stream, leader = won
    if leader != stream.endpoint and leader in endpoints:
        limit = time.monotonic() + 2 * HEAD_START
        if direct := _Race([leader], keys, kind, lambda _: None).run(lambda: time.monotonic() > limit):
            stream.close()
            return direct[0]
    return stream
