"""Sync points, the barrier of N parties."""

from collections.abc import Iterable

from dfnode import _wire
from dfnode._session import Session
from dfnode.v1 import sync_pb2 as pb


class SyncPoint:
    """Holds parties until all have arrived, round after round. It needs no creating."""

    def __init__(self, session: Session, name: str, job: str = "", generation: int = 0) -> None:
        self._session = session
        self._id = pb.SyncPointID(name=name, job=job, generation=generation)

    def arrive(
        self,
        party: str,
        *,
        parties: int | None = None,
        among: Iterable[str] | None = None,
        round: int | None = None,
        value: bytes | str = b"",
        timeout: float | None = None,
    ) -> int:
        """Wait until the round has all its parties, and return its number.

        The round is for any so many parties, for those it is among, or else for the members of the
        generation. Calls for one party count once. Naming the round makes the call safe to repeat.
        A call that times out is not counted, and its error says who is missing.
        """
        request = pb.ArriveRequest(
            point=self._id,
            id=party,
            parties=_wire.positive("parties", parties),
            among=None if among is None else _wire.listed("among", among),
            round=round,
            value=_wire.as_bytes(value),
        )
        if among is not None:
            _wire.positive("the length of among", len(request.among))
        return self._session.call(request, pb.ArriveResponse, lambda r: r.round, timeout)

    def values(self, round: int, *, timeout: float | None = None) -> dict[str, bytes]:
        """Return the value, of at most 64 KiB, that each party brought to a released round."""
        pages = self._session.pages(
            pb.GetRoundRequest(point=self._id, round=round), pb.GetRoundResponse, timeout
        )
        return {party.id: party.value for page in pages for party in page.parties}
