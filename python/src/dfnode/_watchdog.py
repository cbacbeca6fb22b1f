"""Decides when to ping, and when a stream that has not broken is dead all the same."""

import math
import time

# The watchdog counts ticks, not time, so that a pause of this process is not blamed on a node.
TICK = 0.25
# A caller with calls pending pings often, to keep its waits and to notice a frozen node; an idle one
# only to keep its ID.
_BUSY_PING_TICKS, _IDLE_PING_TICKS = 2, 120
# How long a ping may go unanswered. That doubles each time it runs out, since a slow link looks frozen
# too, and halves again after a calm.
_LEAST_PATIENCE, _MOST_PATIENCE, _CALM_TICKS = 4, 64, 40
_BYTES_PER_TICK = 4 << 20  # the allowance for a ping that travels behind large requests

# A request that nothing follows for a while is followed by a ping. If that too goes unanswered, the other
# nodes are asked to tell of a new leader. The while grows with the delay of the latest pings.
_LEAST_DOUBT, _MOST_DOUBT = 0.1, _LEAST_PATIENCE * TICK


class Watchdog:
    def __init__(self) -> None:
        self._patience = _LEAST_PATIENCE
        self._calm = 0
        self._since_ping = 0
        self._silence = 0  # ticks since the oldest unanswered ping
        self._unanswered = 0  # bytes sent since the last response
        self._doubt_after = _LEAST_DOUBT
        self._sent_at = 0.0
        self.doubt_at = math.inf
        self.pinged = False  # in this silence

    def sent(self, size: int, ping: bool) -> None:
        self._unanswered += size
        if not self.pinged and (ping or self.doubt_at == math.inf):
            self._sent_at = time.monotonic()
            self.doubt_at, self.pinged = self._sent_at + self._doubt_after, ping

    def heard(self) -> None:
        delay = time.monotonic() - self._sent_at if self.pinged else 0
        self._doubt_after = min(max(2 * delay, self._doubt_after / 2, _LEAST_DOUBT), _MOST_DOUBT)
        self._silence = self._unanswered = 0
        self.doubt_at, self.pinged = math.inf, False

    def gives_up(self) -> bool:
        """Count a tick, and say whether the node has been silent for too long."""
        if not self._silence:
            self._calm += 1
            if self._calm >= _CALM_TICKS:
                self._patience, self._calm = max(self._patience // 2, _LEAST_PATIENCE), 0
        elif self._silence >= self._patience + self._unanswered // _BYTES_PER_TICK:
            self._patience, self._calm = min(2 * self._patience, _MOST_PATIENCE), 0
            return True
        else:
            self._silence += 1
        return False

    def pings(self, busy: bool) -> bool:
        """Say whether to ping at this tick."""
        self._since_ping += 1
        if self._since_ping < (_BUSY_PING_TICKS if busy else _IDLE_PING_TICKS):
            return False
        self._since_ping, self._silence = 0, max(self._silence, 1)
        return True
