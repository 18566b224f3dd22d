"""Blames a host whose corrected memory errors are many and rising. A few are normal."""

from collections import deque

from testbed import journal
from testbed.health.hosts import Accused

_WINDOW_NS = 10**9
_MIN_PER_S, _RISE = 8, 2


class EccTrend:
    def __init__(self) -> None:
        self._first: dict[str, journal.Ecc] = {}
        self._recent: dict[str, deque[journal.Ecc]] = {}

    def on_reading(self, now: journal.Ecc) -> Accused:
        """Compare the error rate of about the last second with the rate before it."""
        first = self._first.setdefault(now.node, now)
        (recent := self._recent.setdefault(now.node, deque())).append(now)
        while len(recent) > 1 and now.t_ns - recent[1].t_ns >= _WINDOW_NS:
            recent.popleft()
        if (then := recent[0]) is first:
            return {}
        before, lately = _per_s(first, then), _per_s(then, now)
        if lately < max(_MIN_PER_S, _RISE * before):
            return {}
        return {now.node: f"corrected {lately:.0f} memory errors a second, up from {before:.1f}"}


def _per_s(earlier: journal.Ecc, later: journal.Ecc) -> float:
    return 1e9 * (later.corrected - earlier.corrected) / (later.t_ns - earlier.t_ns)
