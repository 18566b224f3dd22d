"""Blames a host that computes for longer than its peers while they wait for it.

A slow link only adds waiting. Noise makes a step longer and never shorter, so a host is judged by
its quickest recent steps.
"""

from collections import deque
from collections.abc import Mapping
from statistics import median, median_high
from typing import NamedTuple

from testbed.health.hosts import Accused
from testbed.text.durations import format_duration

STEPS = 8

_SLOWER, _MIN_EXCESS_NS = 1.2, 3_000_000


class Timing(NamedTuple):
    compute_ns: int
    wait_ns: int


class Stragglers:
    def __init__(self, work: Mapping[str, int]) -> None:
        """`work` is how many parts of the batch each host has."""
        self._work = work
        self._steps: deque[Mapping[str, Timing]] = deque(maxlen=STEPS)

    def on_step(self, timings: Mapping[str, Timing]) -> Accused:
        self._steps.append(timings)
        if len(self._steps) < STEPS:
            return {}
        computes = {h: sorted(step[h].compute_ns for step in self._steps) for h in timings}
        return {host: evidence for host in timings if (evidence := self._evidence(host, computes))}

    def _evidence(self, host: str, computes: Mapping[str, list[int]]) -> str | None:
        peers = [peer for peer in computes if peer != host]
        peers_ns = median_high(
            computes[peer][STEPS // 2] * max(1, self._work[host] / self._work[peer])
            for peer in peers
        )
        quick_ns = computes[host][1]  # the quickest but one
        if quick_ns < max(_SLOWER * peers_ns, peers_ns + _MIN_EXCESS_NS):
            return None
        longer_ns = median(s[peer].wait_ns - s[host].wait_ns for s in self._steps for peer in peers)
        if longer_ns < (quick_ns - peers_ns) / 2:
            return None
        return (
            f"computed for {format_duration(median(computes[host]))} against its peers' "
            f"{format_duration(peers_ns)}, while they waited {format_duration(longer_ns)} longer"
        )
