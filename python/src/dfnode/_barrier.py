"""The keyed barrier."""

from collections.abc import Iterable, Iterator

from dfnode import _wire
from dfnode._barrier_core import BarrierCore, until_drained
from dfnode._barrier_info import BarrierInfo, barrier_info
from dfnode._batch import Batch
from dfnode._errors import OutcomeUnknownError
from dfnode._lease import Lease
from dfnode._ledger import Call
from dfnode._session import SLACK, Strays, failure
from dfnode._stage import KeyClaim
from dfnode._steps import Step, blocking, run
from dfnode._writer import Writer
from dfnode.v1 import barrier_pb2 as pb

_Core = BarrierCore[Batch, KeyClaim]


class Barrier(_Core):
    """Joins tensors by key.

    A key is incomplete until each component has a value; it then becomes a ready tuple, and the key is
    free again. A Barrier is only a name on a client: its calls raise NotFoundError while nothing has it.
    """

    _lease_type, _batch_type, _claim_type = Lease, Batch, KeyClaim

    insert = blocking(_Core._insert)
    put = blocking(_Core._put)
    take = blocking(_Core._take)
    take_share = blocking(_Core._take_share)
    claim = blocking(_Core._claim)
    drop = blocking(_Core._drop)
    delete_keys = blocking(_Core._delete_keys)
    incomplete = blocking(_Core._incomplete)
    info = blocking(_Core._info)
    close = blocking(_Core._close)
    delete = blocking(_Core._delete)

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
        request = self._follow_request(count, lease, max_wait, max_bytes)
        # Unlike a generator, this can go on after a timeout or an interrupt.
        return iter(lambda: run(self._session, until_drained(self._follow(request, timeout))), None)  # type: ignore[arg-type, unused-ignore]

    def claims(
        self,
        count: int,
        *,
        read: str | Iterable[str | int] = (),
        write: str | Iterable[str | int],
        lease: float = 60,
        timeout: float | None = None,
    ) -> Iterator[KeyClaim]:
        """Claim again and again, until the barrier is closed and no key lacks what is to be written."""

        def next_claim() -> KeyClaim | None:
            return run(
                self._session,
                until_drained(self._claim(count, read=read, write=write, lease=lease, timeout=timeout)),
            )

        return iter(next_claim, None)  # type: ignore[arg-type, unused-ignore]

    def writer(self, *, max_delay: float = 0.05, skip_duplicates: bool = False) -> Writer:
        """Return a writer, which sends each row within max_delay, with others, in inserts that fit."""
        return Writer(self, run(self._session, self._layout(None)), max_delay, skip_duplicates)

    def watch(self, *, timeout: float | None = None) -> Iterator[BarrierInfo]:
        """Yield the barrier as it is, and again whenever it has changed. The timeout is for each."""
        request = pb.WatchBarrierRequest(name=self.name)
        return self._session.watch(
            request, pb.WatchBarrierResponse, lambda r: r.barrier, barrier_info, timeout
        )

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
        batches = {call: self._recovered(call) for call in calls if call.error is None}
        return [batches[call] for call in calls if strays.pop(call, False) and batches.get(call)]

    def lease(self, token: int) -> Lease:
        """Return the lease that a token names, without asking whether it lasts."""
        return Lease(self._session, self.name, token)

    def _taking(self, request: pb.TakeRequest, timeout: float | None) -> Step:
        length = _wire.seconds(request.lease)
        return Step(
            request, pb.TakeResponse, lambda r: self._batch(r, length), timeout, strays=self._strays()
        )

    def _recovered(self, call: Call) -> Batch:
        if not call.method.endswith("/Take"):
            return self._batch(pb.TakeSetAsideResponse.FromString(call.response))
        length = _wire.seconds(pb.TakeRequest.FromString(call.request).lease)
        return self._batch(pb.TakeResponse.FromString(call.response), length)

    def _strays(self) -> Strays:
        return self._session.strays.setdefault(("barrier", self.name), {})
