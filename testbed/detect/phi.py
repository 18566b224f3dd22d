"""The phi accrual detector: a heartbeat whose timeout adapts to the gaps between frames.

Gaps are taken to be normally distributed. The session ends when the chance that the next frame is
still to come falls to 10 to the power of minus `threshold`.

Only the gap between two heartbeats of one session is sampled. A frame sent at once on a change of
state, a duplicate and the silence of an outage say nothing about the peer's interval.
"""

import math
from collections import deque
from random import Random
from statistics import NormalDist

from testbed.detect.heartbeat import HeartbeatMachine, State

_WINDOW = 200
_MIN_GAP = 0.1  # of an interval; a frame that follows sooner is a duplicate, or was queued


def deviations(threshold: float) -> float:
    """How many standard deviations past the mean gap phi reaches `threshold`."""
    return -NormalDist().inv_cdf(10**-threshold)


class PhiMachine(HeartbeatMachine):
    """One end of a heartbeat session, with an adaptive detection time."""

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
        # The first two samples have the mean and the spread of the sender's jitter, which is
        # uniform over the last quarter of the interval.
        mean_ns, spread_ns = interval_ns * 7 / 8, interval_ns / 4 / math.sqrt(12)
        self._gaps_ns = deque([mean_ns - spread_ns, mean_ns + spread_ns], maxlen=_WINDOW)
        self._last_frame_ns, self._peer_state = 0, State.DOWN
        self._overdue_gap_ns: int | None = None

    @property
    def memory_ns(self) -> int | None:
        """With too thin a margin, the sender's own jitter can end a healthy session."""
        margin_ns = self._deviations * self._least_spread_ns
        if margin_ns < self._interval_ns / 4:
            return None
        return (_WINDOW + 4) * self._interval_ns + math.ceil(margin_ns)

    def skip_to(self, now_ns: int) -> None:
        super().skip_to(now_ns)
        self._peer_state = State.DOWN  # so that the skipped stretch is not taken for a gap

    def detection_time_ns(self, peer: State, now_ns: int, timeout_ns: int) -> int:
        gap_ns, overdue_gap_ns = now_ns - self._last_frame_ns, self._overdue_gap_ns
        steady = self.up and peer is self._peer_state is State.UP
        self._last_frame_ns, self._peer_state, self._overdue_gap_ns = now_ns, peer, None
        if steady and gap_ns >= _MIN_GAP * self._interval_ns:
            if overdue_gap_ns:
                self._gaps_ns.append(overdue_gap_ns)
            # A node that was paused reads its waiting frames before its timer fires. So a gap that
            # outlasted the detection time counts only if the next heartbeat comes normally.
            if self._expires_ns and now_ns > self._expires_ns:
                self._overdue_gap_ns = gap_ns
            else:
                self._gaps_ns.append(gap_ns)
        mean = sum(self._gaps_ns) / len(self._gaps_ns)
        spread = math.dist(self._gaps_ns, [mean] * len(self._gaps_ns)) / len(self._gaps_ns) ** 0.5
        return round(mean + self._deviations * max(spread, self._least_spread_ns))
