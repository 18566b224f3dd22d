"""Chooses the faults that a replay plays, and when.

Lengths and gaps are the logs' own. Only a time with no change that is longer than the watchdog is
shortened, to just over it, since no stall can outlast that. A suspect keeps its length up to an
hour, so that a longer watchdog can be tried on it.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import inf
from typing import Any, NamedTuple

from testbed.fabric.graph import Link
from testbed.incident.cause import Cause, Suspects, bursts, span_ns
from testbed.incident.evidence import LinkFault
from testbed.incident.setup import Budget
from testbed.spec.replay import INSTANT_NS
from testbed.spec.units import MS, S
from testbed.text.durations import format_duration

MOST_FAULTS = 100
"""In one replay, besides the first of each of the cause's links."""
_FEWEST_FAULTS, _FAULTS_TIMES_LINKS = 8, 50_000
WHOLE_NS = 3600 * S
"""A suspect that is no longer than this is never shortened."""
_RELATED_NS = 60 * S
"""A link's outages with less than this between them could meet in one stall."""
_LEAD_NS = S
_LONGEST_FLAP_NS = 24 * 3600 * S


class Played(NamedTuple):
    fault: LinkFault
    link: Link
    at_ns: int
    length_ns: int | None
    """None if it lasts to the end of the replay."""

    def as_entry(self) -> dict[str, Any]:
        """The fault as a campaign writes it."""
        entry = {
            "kind": "fail" if self.length_ns is None else "flap",
            "at": format_duration(self.at_ns, "exact"),
            "link": str(self.link.ends[0]),
        }
        if self.length_ns is not None:
            entry["duration"] = format_duration(self.length_ns, "exact")
        return entry | ({"mode": "silent"} if self.fault.is_silent else {})


@dataclass(frozen=True)
class Schedule:
    played: list[Played]
    idle_hosts: list[str]
    """Hosts that cannot have been in the job, since it outlived a fatal outage of theirs."""
    left_out: int
    """The related faults that are past the most that a replay plays."""
    outlived: LinkFault | None = None
    """An earlier outage of the cause's link that is not played, since it would have been fatal."""

    def duration_ns(self, budget: Budget) -> int:
        """A time by which the job is dead or running again. Under failover it may wait twice."""
        longest_ns = max(budget.watchdog_ns, WHOLE_NS)
        ends_ns = (it.at_ns + min(it.length_ns or 0, longest_ns) for it in self.played)
        wait_ns = 2 * budget.error_ns + 4 * budget.compute_ns + 2 * S
        return -(-(max(ends_ns) + wait_ns) // S) * S

    def in_the_logs_ns(self, t_ns: int) -> int:
        """A time of the replay, on the logs' clock."""
        last = next((it for it in reversed(self.played) if it.at_ns <= t_ns), self.played[0])
        return last.fault.start_ns + t_ns - last.at_ns


def most_faults(links: int) -> int:
    """Every node hears of each fault, so a larger fabric's replay plays fewer."""
    return min(MOST_FAULTS, max(_FEWEST_FAULTS, _FAULTS_TIMES_LINKS // links))


def around(
    cause: Cause, suspects: Suspects, budget: Budget, most: int, *, may_drop_hosts: bool
) -> Schedule:
    """The cause's links' related outages, and whatever else was in force during the fatal wait.

    A later fault elsewhere is left out: it is no part of the incident, and may be its clean-up.
    """
    fitted = budget._replace(ib_timeout=cause.ib_timeout)
    core = {*cause.burst, *(cause.device.faults if cause.device else ())}
    own = (it for it in suspects.faults if it.link in cause.links)
    related = [f for it in bursts(own, _RELATED_NS) if core.intersection(it) for f in it]
    if outlived := _last_outlived(related, cause, suspects, fitted):
        related = [it for it in related if it in core or it.start_ns > outlived.start_ns]
    begins_ns = cause.fault.start_ns - min(fitted.timeout_ns, _RELATED_NS)
    ends_ns = cause.fault.start_ns + fitted.error_ns
    others = [
        it for it in _in_force(suspects.faults, begins_ns, ends_ns) if it.link not in cause.links
    ]
    idle = _idle_hosts(others, suspects, fitted, ends_ns - 2 * S) if may_drop_hosts else set()
    idle -= {link.ends[0].node for link in cause.links if link}
    chosen = [*related, *_without(others, idle)]
    first = {cause.fault, *(cause.device.faults if cause.device else ())}
    fatal = {it for it in chosen if it.end_ns >= begins_ns and it.start_ns < ends_ns}
    chosen.sort(
        key=lambda it: (it not in first, it not in fatal, abs(it.start_ns - cause.fault.start_ns))
    )
    most = max(most, min(len(fatal - first), MOST_FAULTS)) + len(first)
    return replace(_timed(chosen, most, budget, idle, core), outlived=outlived)


def _last_outlived(
    related: Iterable[LinkFault], cause: Cause, suspects: Suspects, budget: Budget
) -> LinkFault | None:
    """The last outage before the cause's that would kill the replay, and did not kill the job."""
    earlier = (it for it in related if it.end_ns < cause.burst[0].start_ns)
    fatal = [
        burst[-1]
        for burst in bursts(filter(suspects.is_access, earlier), budget.timeout_ns)
        if suspects.known_span_ns(burst) > budget.survives_ns
    ]
    return max(fatal, key=lambda it: it.start_ns, default=None)


def between(
    begins_ns: float,
    ends_ns: float,
    suspects: Suspects,
    budget: Budget,
    most: int,
    *,
    may_drop_hosts: bool,
) -> Schedule:
    """With no cause to go by, the worst of the faults that were in force between two times."""
    faults = _in_force(suspects.faults, begins_ns, ends_ns)
    idle = _idle_hosts(faults, suspects, budget, begins_ns) if may_drop_hosts else set()
    wanted = set(_without(faults, idle))
    chosen = [it for burst in suspects.worst(ends_ns) for it in burst if it in wanted]
    return _timed(chosen, most, budget, idle, ())


def _in_force(faults: Iterable[LinkFault], begins_ns: float, ends_ns: float) -> list[LinkFault]:
    return [
        it
        for it in faults
        if it.start_ns < ends_ns
        and (it.start_ns if it.outage.up_unlogged else it.end_ns) >= begins_ns
    ]


def _idle_hosts(
    faults: Iterable[LinkFault], suspects: Suspects, budget: Budget, alive_at_ns: float
) -> set[str]:
    return {
        it.link.ends[0].node
        for it in filter(suspects.is_access, faults)
        if it.link
        and not it.outage.up_unlogged
        and span_ns([it]) > budget.survives_ns
        and it.start_ns + budget.error_ns < alive_at_ns
    }


def _without(faults: Iterable[LinkFault], hosts: Collection[str]) -> list[LinkFault]:
    return [it for it in faults if it.link and it.link.ends[0].node not in hosts]


def _timed(
    faults: Sequence[LinkFault],
    most: int,
    budget: Budget,
    idle_hosts: Iterable[str],
    suspected: Collection[LinkFault],
) -> Schedule:
    kept = sorted(faults[:most], key=lambda it: it.start_ns)
    ends_ns = {it: _played_end_ns(it, kept, is_suspected=it in suspected) for it in kept}
    changes_ns = sorted({*(it.start_ns for it in kept), *ends_ns.values()} - {inf})
    at_ns = dict.fromkeys(changes_ns[:1], _LEAD_NS)
    whole = [it for it in kept if it in suspected and span_ns([it]) <= WHOLE_NS]
    for before_ns, t_ns in pairwise(changes_ns):
        is_whole = any(it.start_ns <= before_ns < it.end_ns for it in whole)
        longest_ns = inf if is_whole else budget.watchdog_ns + 10 * S
        at_ns[t_ns] = at_ns[before_ns] + int(min(t_ns - before_ns, longest_ns))
    played = []
    for fault, end_ns in ends_ns.items():
        length_ns = at_ns.get(end_ns, inf) - at_ns[fault.start_ns]
        if fault.link:
            lasts_ns = int(length_ns) if length_ns <= _LONGEST_FLAP_NS else None
            played.append(Played(fault, fault.link, at_ns[fault.start_ns], lasts_ns))
    return Schedule(played, sorted(idle_hosts), len(faults) - len(kept))


def _played_end_ns(fault: LinkFault, faults: Iterable[LinkFault], *, is_suspected: bool) -> float:
    """A length that is not known is the longest that it can be for a suspect, or else brief."""
    if not fault.outage.up_unlogged:
        return max(fault.end_ns, fault.start_ns + (MS if fault.length_ns else INSTANT_NS))
    if not is_suspected:
        return fault.start_ns + INSTANT_NS
    later = (it for it in faults if it.link is fault.link and it.start_ns > fault.start_ns + MS)
    return min((it.start_ns for it in later), default=inf)
