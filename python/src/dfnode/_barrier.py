"""The keyed barrier."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from dfnode import _batch, _tensor, _wire
from dfnode._batch import Batch, Lease
from dfnode._errors import DrainedError, InvalidArgumentError, OutcomeUnknownError
from dfnode._ledger import Call
from dfnode._session import SLACK, Session, Strays, failure, nothing
from dfnode._tensor import Spec
from dfnode.v1 import barrier_pb2 as pb


@dataclass(frozen=True)
class BarrierInfo:
    """A barrier at one instant."""

    name: str
    components: tuple[Spec, ...]
    closed: bool
    cancelled: bool
    ready: int
    incomplete: int
    leased: int
    set_aside: int
    waiting_takes: int
    waiting_inserts: int
    expired: int
    """Incomplete keys dropped by incomplete_ttl, ever."""
    acknowledged: int
    """Leased tuples acknowledged, ever."""
    oldest_incomplete_age: float


def barrier_info(message: pb.Barrier) -> BarrierInfo:
    return BarrierInfo(
        name=message.name,
        components=tuple(map(_tensor.spec_from_proto, message.components)),
        closed=message.closed,
        cancelled=message.cancelled,
        ready=message.ready,
        incomplete=message.incomplete,
        leased=message.leased,
        set_aside=message.set_aside,
        waiting_takes=message.waiting_takes,
        waiting_inserts=message.waiting_inserts,
        expired=message.expired,
        acknowledged=message.acknowledged,
        oldest_incomplete_age=_wire.seconds(message.oldest_incomplete_age),
    )


@dataclass(frozen=True)
class IncompleteKey:
    """A key that lacks some of its components."""

    key: str
    index: int
    """The one that its tuple will have."""
    missing: tuple[int, ...]
    """The components without a value."""
    age: float
    """The seconds since its first value."""


class Barrier:
    """Joins tensors by key.

    A key is incomplete until each component has a value; it then becomes a ready tuple, and the key is
    free again. A Barrier is only a name on a client: its calls raise NotFoundError while nothing has it.
    """

    def __init__(self, session: Session, name: str, components: tuple[Spec, ...] = ()) -> None:
        self.name = name
        self._session, self._components = session, components

    def __repr__(self) -> str:
        return f"<dfnode.Barrier {self.name!r}>"

    def insert(
        self,
        component: int,
        keys: Iterable[str],
        values: ArrayLike | Sequence[ArrayLike],
        *,
        skip_duplicates: bool = False,
        timeout: float | None = None,
    ) -> int:
        """Give a component, counted from 0, one value for each key: all of them or none.

        Raises DuplicateKeyError if a key has the component already, and BarrierClosedError if a key is
        new and the barrier is closed. With skip_duplicates it passes over keys that are repeated, have the
        component, or were completed within the duplicate_window, and returns how many.
        """
        deadline, keys = _wire.deadline(timeout), _wire.listed("keys", keys)
        try:
            components = self._components or self.info(timeout=timeout).components
            if not 0 <= component < len(components):
                raise InvalidArgumentError(
                    f"there is no component {component}: the barrier has {len(components)}"
                )
            batch = _tensor.pack(components[component], values, len(keys))
            request = pb.InsertRequest(
                name=self.name, component=component, keys=keys, values=batch, skip_duplicates=skip_duplicates
            )
            return self._session.call(
                request, pb.InsertResponse, lambda r: r.skipped, _wire.remaining(deadline)
            )
        except InvalidArgumentError:
            self._components = ()  # another barrier may have the name by now
            raise

    def take(
        self,
        count: int,
        *,
        lease: float | None = None,
        max_wait: float | None = None,
        max_bytes: int | None = None,
        allow_small_batch: bool = False,
        timeout: float | None = None,
    ) -> Batch:
        """Remove the oldest ready tuples, waiting in line until there are enough.

        lease: lend them; they go back unless acknowledged within so many seconds.
        max_wait: after so many seconds accept however many are ready, or none.
        max_bytes: accept fewer to stay within this size; the first comes whatever its size.
        allow_small_batch: accept fewer from a closed barrier.

        Raises DrainedError once a closed barrier can no longer fill the take. See also recover.
        """
        request = self._take_request(count, lease, max_wait, max_bytes)
        request.allow_small_batch = allow_small_batch
        return self._take(request, timeout)

    def batches(
        self,
        count: int,
        *,
        lease: float | None = None,
        max_wait: float | None = None,
        max_bytes: int | None = None,
        timeout: float | None = None,
    ) -> Iterator[Batch]:
        """Take count tuples at a time, and at the end whatever is left.

        It stops once the barrier is closed and nothing is ready, incomplete or leased. No batch is empty,
        and none is taken before the loop asks for it. The timeout is for each batch.
        """
        if count < 1:
            raise InvalidArgumentError(f"a batch size of {count} would never drain the barrier")
        request = self._take_request(count, lease, max_wait, max_bytes)
        request.follow = True

        def next_batch() -> Batch | None:
            try:
                return self._take(request, timeout)
            except DrainedError:
                return None

        # Unlike a generator, this can go on after a timeout or an interrupt.
        return iter(next_batch, None)  # type: ignore[arg-type, unused-ignore]

    def take_set_aside(self, count: int, *, timeout: float | None = None) -> Batch:
        """Remove up to count of the tuples that reached max_deliveries, oldest first. It never waits."""
        request = pb.TakeSetAsideRequest(name=self.name, count=count)
        return self._session.call(
            request, pb.TakeSetAsideResponse, self._batch, timeout, strays=self._strays()
        )

    def recover(self, *, timeout: float | None = None) -> list[Batch]:
        """Return the batches of this client's takes that were interrupted or had an unknown outcome.

        Most such takes have consumed nothing, and give none. It takes nothing more. A batch that is not
        recovered goes to the next take with the same arguments.
        """
        strays, deadline = self._strays(), _wire.deadline(timeout) + SLACK
        calls = list(strays)
        for call in calls:
            self._session.caller.abandon(call)
            if not self._session.caller.wait(call, deadline):
                raise OutcomeUnknownError(
                    "the cluster has not said what became of a take", lambda t: self.recover(timeout=t)
                )
            if isinstance(call.error, OutcomeUnknownError) and strays.pop(call, False):
                raise failure(call.error)
        batches = {call: self._batch(_response(call)) for call in calls if call.error is None}
        return [batches[call] for call in calls if strays.pop(call, False) and batches.get(call)]

    def lease(self, token: int) -> Lease:
        """Return the lease that a token names, without asking whether it lasts."""
        return Lease(self._session, self.name, token)

    def delete_keys(self, keys: Iterable[str], *, timeout: float | None = None) -> int:
        """Drop incomplete keys with their values, and return how many. Other keys are passed over."""
        request = pb.DeleteKeysRequest(name=self.name, keys=_wire.listed("keys", keys))
        return self._session.call(request, pb.DeleteKeysResponse, lambda r: r.count, timeout)

    def incomplete(self, *, timeout: float | None = None) -> list[IncompleteKey]:
        """Return the incomplete keys, oldest first."""
        pages = self._session.pages(
            pb.ListIncompleteRequest(name=self.name), pb.ListIncompleteResponse, timeout
        )
        return [
            IncompleteKey(k.key, k.index, tuple(k.missing), _wire.seconds(k.age))
            for page in pages
            for k in page.keys
        ]

    def info(self, *, timeout: float | None = None) -> BarrierInfo:
        request = pb.GetBarrierRequest(name=self.name)
        info = self._session.call(request, pb.GetBarrierResponse, lambda r: barrier_info(r.barrier), timeout)
        self._components = info.components
        return info

    def close(self, *, cancel_pending: bool = False, timeout: float | None = None) -> None:
        """Refuse new keys from now on. Incomplete keys can still be completed, and tuples taken.

        With cancel_pending it also drops the incomplete keys. Closing again raises BarrierClosedError,
        unless it is the first close to cancel.
        """
        request = pb.CloseBarrierRequest(name=self.name, cancel_pending=cancel_pending)
        self._session.call(request, pb.CloseBarrierResponse, nothing, timeout)

    def delete(self, *, timeout: float | None = None) -> None:
        """Remove the barrier with all that it holds. Its waiting calls raise DeletedError."""
        self._components = ()
        self._session.call(
            pb.DeleteBarrierRequest(name=self.name), pb.DeleteBarrierResponse, nothing, timeout
        )

    def _take_request(
        self, count: int, lease: float | None, max_wait: float | None, max_bytes: int | None
    ) -> pb.TakeRequest:
        return pb.TakeRequest(
            name=self.name,
            count=count,
            lease=_wire.duration("lease", lease),
            max_wait=_wire.duration("max_wait", max_wait, zero=True),
            max_bytes=_wire.positive("max_bytes", max_bytes),
        )

    def _take(self, request: pb.TakeRequest, timeout: float | None) -> Batch:
        return self._session.call(request, pb.TakeResponse, self._batch, timeout, strays=self._strays())

    def _batch(self, response: Any) -> Batch:
        return _batch.decode(self._session, self.name, response.tuples, getattr(response, "lease", 0))

    def _strays(self) -> Strays:
        return self._session.strays.setdefault(("barrier", self.name), {})


def _response(call: Call) -> pb.TakeResponse | pb.TakeSetAsideResponse:
    kind = pb.TakeResponse if call.method.endswith("/Take") else pb.TakeSetAsideResponse
    return kind.FromString(call.response)
