"""Decides how much of a step each rail carries, from what the hosts observe. It has no I/O.

A host observes which links it believes dead, and how long each rail took. A rail that finishes
after the others gets a smaller share, whether it is slow, lossy or congested. A rail whose share
would be very small is taken out of use, since behind a long queue even a little data arrives late.
It is then probed with extra data that no step waits for.
"""

import math
from collections import deque
from collections.abc import Hashable, Sequence
from statistics import fmean, median, median_low
from typing import NamedTuple

UNFINISHED = -1.0
"""The time reported for a transfer that is still running. A time of 0 means no measurement."""
PROBE_SHARE = 0.25
"""The size of a probe, as a fraction of a full share. It is also the smallest share."""

_LATE, _VERY_LATE = 1.12, 1.4  # act after two steps this late; act after one
_STILL_LATE = 1.04
_TARGET_FINISH = 0.92  # finishing early idles one rail, but finishing late idles all the others
_MAX_INCREASE = 1.4  # per adjustment, since loss shows only in some steps
_NEARLY_FULL = 0.8
_SHARE_AFTER_REPAIR = 0.75  # for one step, while the congestion window is still small


class _StepPlan(NamedTuple):
    """How one step used the rails."""

    shares: list[float]
    probes: list[int]
    lost: list[bool]


class Steering:
    """One rank's copy of the steering state. Every rank gets the same votes, so all agree."""

    def __init__(self, rails: int) -> None:
        self.shares = [1.0] * rails
        """Each rail's share of the next step. A full share is 1."""
        self.probes: list[int] = []
        """The unused rails to probe during the next step."""
        self._lost = [False] * rails
        self._suspects: set[int] = set()
        self._healthy_times: deque[float] = deque(maxlen=15)
        """Recent steps that no rail delayed, as the time that a single rail would have taken."""
        self._timed_step: _StepPlan | None = None
        """The step that the next votes measure: a step's times travel with the step after it."""

    @property
    def state(self) -> Hashable:
        """All that later decisions depend on, besides the votes."""
        plans = (_StepPlan(self.shares, self.probes, self._lost), self._timed_step or ())
        frozen = tuple(tuple(part) for plan in plans for part in plan)
        return frozen, frozenset(self._suspects), tuple(self._healthy_times)

    def on_votes(self, lost: list[bool], times: Sequence[Sequence[float]]) -> None:
        """Plan the next step from the votes that the last one carried.

        `lost` says for each rail whether any rank voted it out. `times` is indexed by rank and
        rail.
        """
        lost = [False] * len(lost) if all(lost) else lost
        timed, self._timed_step = self._timed_step, _StepPlan(self.shares, self.probes, self._lost)
        if lost != self._lost:
            pairs = zip(self._lost, lost, strict=True)
            self.shares = [
                0.0 if out else _SHARE_AFTER_REPAIR if was_out else 1.0 for was_out, out in pairs
            ]
            self._lost, self._suspects = lost, set()
        elif timed and timed.lost != lost:
            self.shares = [float(not out) for out in lost]
        elif timed:
            self._adjust(timed, times)
        self.probes = [
            rail
            for rail, share in enumerate(self.shares)
            if not (share or lost[rail] or rail in self.probes)
            and all(rank_times[rail] != UNFINISHED for rank_times in times)
        ]

    def _adjust(self, timed: _StepPlan, times: Sequence[Sequence[float]]) -> None:
        """Shrink the shares of late rails and grow those of rails that finished early."""
        carried = [rail for rail, share in enumerate(timed.shares) if share]
        measured = [
            rail
            for rail in carried + timed.probes
            if all(rank_times[rail] > 0 for rank_times in times)
        ]
        if not set(carried).issubset(measured):
            return
        full = [rail for rail in carried if timed.shares[rail] == max(timed.shares)]
        typical = [median_low(rank_times[rail] for rail in full) for rank_times in times]
        step_time = sum(timed.shares) * fmean(
            max(rank_times[rail] for rail in carried) for rank_times in times
        )
        slowdown = step_time / median(self._healthy_times) if self._healthy_times else math.inf
        shares, suspected, self._suspects = list(self.shares), self._suspects, set()
        for rail in (rail for rail in measured if shares[rail] or rail in timed.probes):
            if (overall := sum(rank_times[rail] for rank_times in times) / sum(typical)) > _LATE:
                self._suspects.add(rail)
            is_late = overall > _VERY_LATE or rail in suspected & self._suspects
            if shares[rail] < 1 or (is_late and slowdown > _LATE):
                # Use the worst rank's ratio: the others wait for that rank on every rail.
                lateness = max(
                    rank_times[rail] / time for rank_times, time in zip(times, typical, strict=True)
                )
                tried = timed.shares[rail] or PROBE_SHARE
                shares[rail] = _next_share(shares[rail], tried, lateness, slowdown)
        if not self._suspects:
            self._healthy_times.append(step_time)
        if largest := max(shares):
            self.shares = [
                round(s / largest, 2) if s / largest >= PROBE_SHARE else 0.0 for s in shares
            ]


def _next_share(current: float, tried: float, lateness: float, slowdown: float) -> float:
    """A rail's new share, given how late it finished with the share `tried`.

    The cut is limited to the whole step's slowdown, since ranks also drift apart on healthy rails.
    """
    if lateness > 1 and slowdown > _STILL_LATE:
        return min(current, _TARGET_FINISH * tried / min(lateness, slowdown))
    if lateness >= 1 or current > tried:  # the last increase has not been timed yet
        return current
    sustainable = max(current, _TARGET_FINISH * tried / lateness)
    return min(
        1.0 if sustainable >= _NEARLY_FULL else sustainable, _MAX_INCREASE * current or PROBE_SHARE
    )
