"""The phi accrual detector: a heartbeat whose timeout follows the gaps that it has seen.

Gaps are taken to be normally distributed. A peer is given up when the chance that its next frame
is still to come falls to 10 to the power of minus `threshold`.
"""

import math
from collections import deque
from random import Random
from statistics import NormalDist

from testbed.detect.heartbeat import HeartbeatMachine

_WINDOW = 200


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
        # Until gaps have been seen, it assumes the whole range that the sender's jitter allows.
        self._gaps_ns = deque([interval_ns * 3 // 4, interval_ns], maxlen=_WINDOW)
        self._heard_ns = 0

    def patience_ns(self, now_ns: int, timeout_ns: int) -> int:
        if self.up:
            self._gaps_ns.append(now_ns - self._heard_ns)
        self._heard_ns = now_ns
        mean = sum(self._gaps_ns) / len(self._gaps_ns)
        spread = math.dist(self._gaps_ns, [mean] * len(self._gaps_ns)) / len(self._gaps_ns) ** 0.5
        return round(mean + self._deviations * max(spread, self._least_spread_ns))
