"""The operations of a barrier, for both clients."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from numpy.typing import ArrayLike

from dfnode import _batch, _tensor, _wire
from dfnode._barrier_info import BarrierInfo, IncompleteKey, barrier_info
from dfnode._errors import DrainedError, InvalidArgumentError
from dfnode._lease import LeaseCore
from dfnode._rows import Inserted, Layout, Values
from dfnode._session import Session, nothing, same
from dfnode._steps import Step, Steps
from dfnode._tensor import Spec
from dfnode.v1 import barrier_pb2 as pb

B = TypeVar("B")
C = TypeVar("C")
K = TypeVar("K", bound="BarrierCore[Any, Any]")


class BarrierCore(Generic[B, C]):
    _lease_type: ClassVar[type[LeaseCore]]
    _batch_type: type[B]
    _claim_type: type[C]

    def __init__(self, session: Session, name: str, layout: Layout | None = None) -> None:
        self.name = name
        self._session, self._known = session, layout

    def __repr__(self) -> str:
        return f"<dfnode.{type(self).__name__} {self.name!r}>"

    def _insert(
        self,
        component: int | str,
        keys: Iterable[str],
        values: ArrayLike | Sequence[ArrayLike],
        *,
        skip_duplicates: bool = False,
        timeout: float | None = None,
    ) -> Steps[int]:
        """Give a component, by its name or its number from 0, one value for each key: all of them or none.

        Raises DuplicateKeyError if a key has the component already, and BarrierClosedError if a key is
        new and the barrier is closed. With skip_duplicates it passes over keys that are repeated, have the
        component, or were completed within the duplicate_window, and returns how many.
        """
        deadline, keys = _wire.deadline(timeout), _wire.listed("keys", keys)
        try:
            layout = yield from self._layout(timeout)
            number = layout.find(component)
            batch = _tensor.pack(layout.specs[number], values, len(keys))
            request = pb.InsertRequest(
                name=self.name, component=number, keys=keys, values=batch, skip_duplicates=skip_duplicates
            )
            skipped: int = yield Step(
                request, pb.InsertResponse, lambda r: r.skipped, _wire.remaining(deadline)
            )
        except InvalidArgumentError:
            self._known = None  # another barrier may have the name by now
            raise
        return skipped

    def _put(
        self,
        keys: Iterable[str],
        values: Values,
        *,
        group: str | Iterable[str] | None = None,
        version: int | Iterable[int] | None = None,
        skip_duplicates: bool = False,
        timeout: float | None = None,
    ) -> Steps[Inserted]:
        """Insert several components at once, as in {"tokens": tokens, "reward": rewards}.

        The group and the version are one for all the keys, or one for each. A key's first counts.
        """
        deadline, keys = _wire.deadline(timeout), _wire.listed("keys", keys)
        try:
            request = (yield from self._layout(timeout)).request(self.name, keys, values, group, version)
            request.skip_duplicates = skip_duplicates
            done: Inserted = yield Step(
                request, pb.InsertResponse, lambda r: Inserted(r.skipped, r.late), _wire.remaining(deadline)
            )
        except InvalidArgumentError:
            self._known = None
            raise
        return done

    def _take(
        self,
        count: int,
        *,
        lease: float | None = None,
        max_wait: float | None = None,
        max_bytes: int | None = None,
        allow_small_batch: bool = False,
        timeout: float | None = None,
    ) -> Steps[B]:
        """Remove the oldest ready tuples, waiting in line until there are enough.

        lease: lend them; they go back unless acknowledged within so many seconds.
        max_wait: after so many seconds accept however many are ready, or none.
        max_bytes: accept fewer to stay within this size; the first comes whatever its size.
        allow_small_batch: accept fewer from a closed barrier.

        Raises DrainedError once a closed barrier can no longer fill the take.
        """
        request = self._take_request(count, lease, max_wait, max_bytes)
        request.allow_small_batch = allow_small_batch
        batch: B = yield self._taking(request, timeout)
        return batch

    def _take_share(
        self,
        count: int,
        *,
        round: int,
        share: int,
        shares: int,
        balance: str | int | None = None,
        timeout: float | None = None,
    ) -> Steps[B]:
        """Return one of the equal shares, counted from 0, of a round of count tuples.

        Asking again returns the same, until every share of a later round has been taken; then it raises
        RoundOverError. Balance names a component whose length is spread evenly over the shares.
        """
        part = pb.Share(
            round=round, index=share, shares=shares, balance="" if balance is None else str(balance)
        )
        batch: B = yield Step(
            pb.TakeRequest(name=self.name, count=count, share=part), pb.TakeResponse, self._batch, timeout
        )
        return batch

    def _claim(
        self,
        count: int,
        *,
        read: str | Iterable[str | int] = (),
        write: str | Iterable[str | int],
        lease: float = 60,
        timeout: float | None = None,
    ) -> Steps[C]:
        """Return up to count of the oldest keys that have the components to read, and lack those to write.

        It waits for the first, and raises DrainedError once the barrier is closed and no key lacks them.
        """
        deadline = _wire.deadline(timeout)
        reads, writes = ([given] if isinstance(given, str) else map(str, given) for given in (read, write))
        request = pb.ClaimKeysRequest(
            name=self.name, reads=reads, writes=writes, count=count, lease=_wire.duration("lease", lease)
        )
        layout = yield from self._layout(timeout)

        def convert(response: pb.ClaimKeysResponse) -> C:
            held = self._lease_type(
                self._session, self.name, response.lease, len(response.tuples.keys), lease, claim=True
            )
            return self._claim_type(**_batch.decode(response.tuples) | {"lease": held, "_layout": layout})

        claim: C = yield Step(
            request, pb.ClaimKeysResponse, convert, _wire.remaining(deadline), undo=self._give_back
        )
        return claim

    def _drop(self, *, below_version: int, timeout: float | None = None) -> Steps[int]:
        """Remove the incomplete and ready tuples of lower versions, with their groups, and return how many.

        From then on such tuples are passed over when inserted, and dropped when they come back from a lease.
        """
        request = pb.DropVersionsRequest(name=self.name, below=below_version)
        count: int = yield Step(request, pb.DropVersionsResponse, lambda r: r.count, timeout)
        return count

    def _delete_keys(self, keys: Iterable[str], *, timeout: float | None = None) -> Steps[int]:
        """Drop incomplete keys with their groups, and return how many. Other keys are passed over."""
        request = pb.DeleteKeysRequest(name=self.name, keys=_wire.listed("keys", keys))
        count: int = yield Step(request, pb.DeleteKeysResponse, lambda r: r.count, timeout)
        return count

    def _incomplete(self, *, timeout: float | None = None) -> Steps[list[IncompleteKey]]:
        """Return the incomplete keys, oldest first."""
        request, deadline, found = pb.ListIncompleteRequest(name=self.name), _wire.deadline(timeout), []
        while True:
            page = yield Step(request, pb.ListIncompleteResponse, same, _wire.remaining(deadline))
            found += [
                IncompleteKey(k.key, k.index, tuple(k.missing), _wire.seconds(k.age), k.group)
                for k in page.keys
            ]
            if not page.next_page_token:
                return found
            request.page_token = page.next_page_token

    def _info(self, *, timeout: float | None = None) -> Steps[BarrierInfo]:
        request = pb.GetBarrierRequest(name=self.name)
        info: BarrierInfo = yield Step(
            request, pb.GetBarrierResponse, lambda r: barrier_info(r.barrier), timeout
        )
        self._known = Layout(info.components, info.names)
        return info

    def _close(self, *, cancel_pending: bool = False, timeout: float | None = None) -> Steps[None]:
        """Refuse new keys from now on. Incomplete keys can still be completed, and tuples taken.

        Groups that lack members are set aside. With cancel_pending it drops all incomplete keys.
        Closing again raises BarrierClosedError, unless it is the first close to cancel.
        """
        request = pb.CloseBarrierRequest(name=self.name, cancel_pending=cancel_pending)
        yield Step(request, pb.CloseBarrierResponse, nothing, timeout)

    def _delete(self, *, timeout: float | None = None) -> Steps[None]:
        """Remove the barrier with all that it holds. Its waiting calls raise DeletedError."""
        self._known = None
        yield Step(pb.DeleteBarrierRequest(name=self.name), pb.DeleteBarrierResponse, nothing, timeout)

    def _layout(self, timeout: float | None) -> Steps[Layout]:
        if known := self._known:
            return known
        info = yield from self._info(timeout=timeout)
        return Layout(info.components, info.names)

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

    def _follow_request(
        self, count: int, lease: float | None, max_wait: float | None, max_bytes: int | None
    ) -> pb.TakeRequest:
        if count < 1:
            raise InvalidArgumentError(f"a batch size of {count} would never drain the barrier")
        request = self._take_request(count, lease, max_wait, max_bytes)
        request.follow = True
        return request

    def _follow(self, request: pb.TakeRequest, timeout: float | None) -> Steps[B]:
        batch: B = yield self._taking(request, timeout)
        return batch

    def _taking(self, request: pb.TakeRequest, timeout: float | None) -> Step:
        """Return a take that loses nothing if its caller goes."""
        raise NotImplementedError

    def _batch(self, response: Any, length: float = 0) -> B:
        lease = self._lease_type(
            self._session, self.name, getattr(response, "lease", 0), len(response.tuples.keys), length
        )
        return self._batch_type(**_batch.decode(response.tuples) | {"lease": lease})

    def _give_back(self, response: pb.TakeResponse | pb.ClaimKeysResponse) -> pb.ReleaseRequest | None:
        return pb.ReleaseRequest(name=self.name, lease=response.lease) if response.lease else None


def until_drained(steps: Steps[B]) -> Steps[B | None]:
    try:
        return (yield from steps)
    except DrainedError:
        return None


class BarrierMaker(Generic[K]):
    _session: Session
    _barrier_type: type[K]

    def barrier(self, name: str) -> K:
        """Return the barrier of that name, without asking whether it exists."""
        return self._barrier_type(self._session, name)

    def _create_barrier(
        self,
        name: str,
        components: Iterable[Spec] | Mapping[str, Spec],
        *,
        capacity: int | None = None,
        max_incomplete: int | None = None,
        incomplete_ttl: float | None = None,
        max_deliveries: int | None = None,
        duplicate_window: float | None = None,
        group_size: int | None = None,
        incomplete_capacity: int | None = None,
        kept_rounds: int = 0,
        step: str = "",
        timeout: float | None = None,
    ) -> Steps[K]:
        """Make a barrier, or return the one that has this name, these components and the options given.

        So every process of a job may call it. Any other barrier of that name raises AlreadyExistsError.
        Components in a dict have its keys for names.

        capacity: an insert of only new keys waits while so many tuples are ready or leased.
        max_incomplete: an insert that would leave more keys incomplete raises LimitError.
        incomplete_ttl: a key still incomplete so long after its first value is dropped.
        max_deliveries: a tuple that comes back from so many leases, or claims in a row, is set aside.
        duplicate_window: how long a completed key is remembered for skip_duplicates.
        group_size: tuples are ready only as whole groups of so many.
        incomplete_capacity: an insert of only new keys waits while so many keys are incomplete.
        kept_rounds: how many rounds are kept before the latest of which every share was taken.
        step: the name of a step whose end deletes the barrier.
        """
        named = components if isinstance(components, Mapping) else {}
        layout = Layout(tuple(named.values() or components), tuple(named))  # type: ignore[arg-type]
        if not all(isinstance(spec, Spec) for spec in layout.specs):
            raise InvalidArgumentError('each component must be a Spec, such as Spec("float32", (2, 3))')
        options = pb.BarrierOptions(
            capacity=_wire.positive("capacity", capacity),
            max_incomplete=_wire.positive("max_incomplete", max_incomplete),
            incomplete_ttl=_wire.duration("incomplete_ttl", incomplete_ttl),
            max_deliveries=_wire.positive("max_deliveries", max_deliveries),
            duplicate_window=_wire.duration("duplicate_window", duplicate_window),
            group_size=_wire.positive("group_size", group_size),
            incomplete_capacity=_wire.positive("incomplete_capacity", incomplete_capacity),
            kept_rounds=kept_rounds,
        )
        request = pb.CreateBarrierRequest(
            name=name,
            components=map(_tensor.spec_to_proto, layout.specs),
            component_names=layout.names,
            options=options,
            step=step,
        )
        made: K = yield Step(
            request,
            pb.CreateBarrierResponse,
            lambda _: self._barrier_type(self._session, name, layout),
            timeout,
        )
        return made
