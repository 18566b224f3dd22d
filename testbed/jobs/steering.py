"""How much of a step each rail should carry, from what the hosts observe. It has no I/O.

A host observes two things: the links that it believes dead, and how long each rail took. A rail
that ends after the others gets less, whether it is slow, lossy or congested. One that would get
very little is benched, since behind a long queue even a little comes late; it is then tried with
spare data that no step waits for.
"""

import math
from collections import Counter, deque
from collections.abc import Sequence
from contextlib import suppress
from statistics import fmean, median, median_low
from typing import NamedTuple

from testbed.errors import InputError
from testbed.fabric.ideal import Pattern
from testbed.fabric.routes import Dead, Router

UNFINISHED = -1.0
"""In place of a rail's time. 0 stands for none to tell."""
PROBE_SHARE = 0.25
"""Of a full one. It is also the least that a rail carries."""

_LATE, _VERY_LATE = 1.12, 1.4  # to be believed if seen twice running; and at once
_STILL_LATE = 1.04
_AIM = 0.92  # to end early costs one rail's time, and to end late costs every rail's
_RISE = 1.4  # at a time, since loss strikes only now and then
_NEARLY_FULL = 0.8
_COLD = 0.75  # for one step after a repair, while TCP's window is still small


def usable_rails(
    router: Router, pattern: Pattern, dead: Dead, rails: int | None = None
) -> set[int]:
    """Rails whose rerouted flows share no NIC; or all, if sharing would carry more.

    `rails` is how many the job has: by default, all that the pattern's hosts share.
    """
    fabric, nics = router.fabric, {}
    rails = rails or fabric.rails_shared_by(pattern.hosts)
    for rail in range(rails) if dead else ():
        with suppress(InputError):  # no path is left
            ports = pattern.loads(router, rail, dead)
            ends = (end for port in ports for end in fabric.ends(port.link))
            nics[rail] = {end for end in ends if fabric.is_host(end.node)}
    usable: set[int] = set()
    for rail in sorted(nics, key=lambda rail: sum(nic.number != rail for nic in nics[rail])):
        if all(nics[rail].isdisjoint(nics[other]) for other in usable):
            usable.add(rail)
    sharing = Counter(nic for its_nics in nics.values() for nic in its_nics)
    pays = len(usable) * max(sharing.values(), default=0) >= len(nics) > 0
    return usable if pays else set(range(rails))


class _Step(NamedTuple):
    shares: list[float]
    probes: list[int]
    lost: list[bool]


class Steering:
    def __init__(self, rails: int) -> None:
        self.shares = [1.0] * rails
        """For the next step, as are `probes`. A full one is 1."""
        self.probes: list[int] = []
        self._lost = [False] * rails
        self._suspects: set[int] = set()
        self._paces: deque[float] = deque(maxlen=15)
        """Of steps that no rail held up: how long one rail alone would have taken."""
        self._timed: _Step | None = None
        """The step before the last, whose times the last one carried."""

    def count(self, lost: list[bool], times: Sequence[Sequence[float]]) -> None:
        """Take in the ballots that a step carried. `times` are by rank, and then by rail."""
        lost = [False] * len(lost) if all(lost) else lost
        timed, self._timed = self._timed, _Step(self.shares, self.probes, self._lost)
        if lost != self._lost:
            pairs = zip(self._lost, lost, strict=True)
            self.shares = [0.0 if out else _COLD if was_out else 1.0 for was_out, out in pairs]
            self._lost, self._suspects = lost, set()
        elif timed and timed.lost != lost:
            self.shares = [float(not out) for out in lost]
        elif timed:
            self._adjust(timed, times)
        self.probes = [
            rail
            for rail, share in enumerate(self.shares)
            if not (share or lost[rail] or rail in self.probes)
            and all(own[rail] != UNFINISHED for own in times)
        ]

    def _adjust(self, timed: _Step, times: Sequence[Sequence[float]]) -> None:
        carried = [rail for rail, share in enumerate(timed.shares) if share]
        told = [rail for rail in carried + timed.probes if all(own[rail] > 0 for own in times)]
        if not set(carried).issubset(told):
            return
        full = [rail for rail in carried if timed.shares[rail] == max(timed.shares)]
        usual = [median_low(own[rail] for rail in full) for own in times]
        pace = sum(timed.shares) * fmean(max(own[rail] for rail in carried) for own in times)
        slowdown = pace / median(self._paces) if self._paces else math.inf
        shares, suspected, self._suspects = list(self.shares), self._suspects, set()
        for rail in (rail for rail in told if shares[rail] or rail in timed.probes):
            if (overall := sum(own[rail] for own in times) / sum(usual)) > _LATE:
                self._suspects.add(rail)
            seen = overall > _VERY_LATE or rail in suspected & self._suspects
            if shares[rail] < 1 or (seen and slowdown > _LATE):
                # The rank that ends last sees the most of it: the rest wait for it on every rail.
                lateness = max(own[rail] / time for own, time in zip(times, usual, strict=True))
                tried = timed.shares[rail] or PROBE_SHARE
                shares[rail] = _next_share(shares[rail], tried, lateness, slowdown)
        if not self._suspects:
            self._paces.append(pace)
        if most := max(shares):
            self.shares = [round(s / most, 2) if s / most >= PROBE_SHARE else 0.0 for s in shares]


def _next_share(present: float, tried: float, lateness: float, slowdown: float) -> float:
    """A rail is to blame for no more than the whole step lost. Ranks drift apart by themselves."""
    if lateness > 1 and slowdown > _STILL_LATE:
        return min(present, _AIM * tried / min(lateness, slowdown))
    if lateness >= 1 or present > tried:  # the last rise has not been timed yet
        return present
    bearable = max(present, _AIM * tried / lateness)
    return min(1.0 if bearable >= _NEARLY_FULL else bearable, _RISE * present or PROBE_SHARE)
