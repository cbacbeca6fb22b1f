"""Sync points, the barrier of N parties."""

from collections.abc import Iterable

from dfnode import _fence, _wire
from dfnode._session import Session
from dfnode.v1 import sync_pb2 as pb


class SyncPoint:
    """Holds parties until all have arrived, round after round. It needs no creating."""

    def __init__(
        self, session: Session, name: str, job: str = "", generation: int = 0, fence: int = 0
    ) -> None:
        self._session, self._fence = session, 0 if generation else fence
        self._id = pb.SyncPointID(name=name, job=job, generation=generation)

    def arrive(
        self,
        party: str,
        *,
        parties: int | None = None,
        among: Iterable[str] | None = None,
        round: int | None = None,
        timeout: float | None = None,
    ) -> int:
        """Wait until the round has all its parties, and return its number.

        The round is for any so many parties, for those it is among, or else for the members of the
        generation. Calls for one party count once. Naming the round makes the call safe to repeat.
        A call that times out is not counted, and its error says who is missing.
        """
        request = self._request(party, b"", parties, among, round)
        timeout = _fence.check(self._session, self._id.job, self._fence, timeout)
        return self._session.call(request, pb.ArriveResponse, lambda r: r.round, timeout)

    def gather(
        self,
        party: str,
        value: bytes | str,
        *,
        parties: int | None = None,
        among: Iterable[str] | None = None,
        round: int | None = None,
        timeout: float | None = None,
    ) -> dict[str, bytes]:
        """Arrive with a value of at most 64 KiB, and return each party's.

        The timeout is for the arrival: a party that has been counted stays for the values.
        """
        request = self._request(party, value, parties, among, round)
        timeout = _fence.check(self._session, self._id.job, self._fence, timeout)
        return self._session.call(request, pb.ArriveResponse, self._values, timeout)

    def _request(
        self,
        party: str,
        value: bytes | str,
        parties: int | None,
        among: Iterable[str] | None,
        round: int | None,
    ) -> pb.ArriveRequest:
        request = pb.ArriveRequest(
            point=self._id,
            id=party,
            parties=_wire.positive("parties", parties),
            round=round,
            value=_wire.as_bytes(value),
        )
        if among is not None:
            request.among.extend(_wire.listed("among", among))
            _wire.positive("the length of among", len(request.among))
        return request

    def _values(self, released: pb.ArriveResponse) -> dict[str, bytes]:
        pages = self._session.pages(
            pb.GetRoundRequest(point=self._id, round=released.round), pb.GetRoundResponse, None
        )
        return {party.id: party.value for page in pages for party in page.parties}
