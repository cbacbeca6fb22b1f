"""Renews leases from the thread of a client, so that a blocked event loop loses none."""

import math
import time

from dfnode._errors import LeaseLostError, NotFoundError
from dfnode._ledger import Call, Ledger


class Renewal:
    """A call that is repeated until it is stopped, or its lease has ended."""

    def __init__(self, method: str, request: bytes, first: float, interval: float) -> None:
        self.stopped = False
        self.due = first
        self._method, self._request, self._interval = method, request, interval

    def start(self, ledger: Ledger) -> None:
        call, asked = Call(self._method, False, self._request, math.inf), time.monotonic()

        def answered() -> None:
            self.due = asked + self._interval
            self.stopped |= isinstance(call.error, LeaseLostError | NotFoundError)

        self.due = math.inf
        call.callbacks.append(answered)
        ledger.start(call)


def start_due(renewals: list[Renewal], ledger: Ledger) -> float:
    """Drop those that are stopped, start those that are due, and return when the next is."""
    renewals[:] = [renewal for renewal in renewals if not renewal.stopped]
    for renewal in renewals:
        if renewal.due <= time.monotonic():
            renewal.start(ledger)
    return min((renewal.due for renewal in renewals), default=math.inf)
