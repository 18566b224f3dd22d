"""The phi accrual detector: a heartbeat whose timeout follows the gaps that it has seen.

Gaps are taken to be normally distributed. A peer is given up when the chance that its next frame
is still to come falls to 10 to the power of minus `threshold`.

Only the gap between two heartbeats of one session is sampled. A frame that is sent at once on a
change of state, a copy of a frame, and the silence of an outage say nothing about the peer's pace.
"""

import math
from collections import deque
from random import Random
from statistics import NormalDist

from testbed.detect.heartbeat import HeartbeatMachine, State

_WINDOW = 200
_BUNCHED = 0.1  # of an interval; a frame so soon after another is a copy, or had waited with it


def deviations(threshold: float) -> float:
    """How far past the mean gap phi reaches `threshold`."""
    return -NormalDist().inv_cdf(10**-threshold)


class PhiMachine(HeartbeatMachine):
    def __init__(
        self,
        port_id: int,
        stream: Random,
        *,
        interval_ns: int,
        threshold: float,
        least_spread_ns: int,
    ) -> None:
        super().__init__(port_id, stream, interval_ns=interval_ns, multiplier=3)
        self._deviations = deviations(threshold)
        self._least_spread_ns = least_spread_ns
        # It starts with the mean and the spread of the sender's jitter, which is even over the last
        # quarter of the interval.
        mean_ns, spread_ns = interval_ns * 7 / 8, interval_ns / 4 / math.sqrt(12)
        self._gaps_ns = deque([mean_ns - spread_ns, mean_ns + spread_ns], maxlen=_WINDOW)
        self._heard_ns, self._peer = 0, State.DOWN
        self._overdue_gap_ns: int | None = None

    def patience_ns(self, peer: State, now_ns: int, timeout_ns: int) -> int:
        gap_ns, overdue_gap_ns = now_ns - self._heard_ns, self._overdue_gap_ns
        steady = self.up and peer is self._peer is State.UP
        self._heard_ns, self._peer, self._overdue_gap_ns = now_ns, peer, None
        if steady and gap_ns >= _BUNCHED * self._interval_ns:
            if overdue_gap_ns:
                self._gaps_ns.append(overdue_gap_ns)
            # A node that was paused reads its waiting frames before its timer fires. So a gap that
            # outlasted its patience counts only if the next heartbeat comes in the ordinary way.
            if self._expires_ns and now_ns > self._expires_ns:
                self._overdue_gap_ns = gap_ns
            else:
                self._gaps_ns.append(gap_ns)
        mean = sum(self._gaps_ns) / len(self._gaps_ns)
        spread = math.dist(self._gaps_ns, [mean] * len(self._gaps_ns)) / len(self._gaps_ns) ** 0.5
        return round(mean + self._deviations * max(spread, self._least_spread_ns))
