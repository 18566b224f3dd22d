"""Finds the fault whose timing accounts for a job's failure. A replay then tests it.

An error completion comes between r and r + 1 timeouts after the queue pair's last progress, and
only if the path was dead at each retry. So its time points back at an onset, and at a timeout.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from math import inf
from typing import NamedTuple

from testbed.fabric.graph import Link
from testbed.faults.traces.events import JobEvent
from testbed.incident.evidence import DeviceDown, Evidence, LinkFault
from testbed.incident.failures import ECHO_NS, Failure
from testbed.incident.setup import Budget
from testbed.spec.retries import NCCL_DEFAULTS
from testbed.spec.units import S

SLACK_NS = S
"""How far apart two well-kept logs may put one instant, since many count whole seconds."""
_USUAL_TIMEOUTS = range(14, 25)
_FURTHEST_NS = 3600 * S


class Fit(IntEnum):
    """How well a fault accounts for the failure, the best first."""

    BUDGET = 0
    """It outlasted the budget, and the error came when that ran out."""
    OTHER_BUDGET = 1
    """That holds for another NCCL_IB_TIMEOUT."""
    IN_FORCE = 2
    """It was in force at the error, which came at no budget's end."""
    LONG_ENOUGH = 3
    """It outlasted the budget, and the logs do not say when the job's error came."""
    TOO_SHORT = 4
    """It began at the right time, but seems to have ended too soon."""


@dataclass(frozen=True)
class Cause:
    fault: LinkFault
    """The outage at whose onset the fatal wait began, or the longest of a burst."""
    burst: tuple[LinkFault, ...]
    """That link's outages, with less than a timeout between each and the next."""
    fit: Fit
    ib_timeout: int
    """The timeout under which it fits."""
    device: DeviceDown | None

    @property
    def links(self) -> set[Link | None]:
        return {it.link for it in (self.device.faults if self.device else self.burst)}


class _Suspect(NamedTuple):
    fault: LinkFault
    fit: Fit
    ib_timeout: int
    miss_ns: float
    """How far it is from a perfect fit."""


def bursts(faults: Iterable[LinkFault], gap_ns: int) -> Iterator[tuple[LinkFault, ...]]:
    """Each link's outages, grouped where it was up for less than `gap_ns` between them."""
    by_link: dict[Link | None, list[list[LinkFault]]] = defaultdict(list)
    for fault in faults:
        groups = by_link[fault.link]
        if not groups or fault.start_ns - _known_end_ns(groups[-1][-1]) >= gap_ns:
            groups.append([])
        groups[-1].append(fault)
    return (tuple(group) for groups in by_link.values() for group in groups)


def span_ns(burst: Sequence[LinkFault]) -> float:
    return max(it.end_ns for it in burst) - burst[0].start_ns


def is_timed(error: JobEvent) -> bool:
    """Whether the logs say when a queue pair ran out of retries."""
    return error.kind == "retry-exceeded" and error.timing == "exact"


def miss_ns(after_ns: float, budget: Budget) -> float | None:
    """How far an error that long after an onset is from the budget's end, or None if too far.

    It may be late by a timeout and a step's compute, since nothing need be in flight at the onset.
    """
    early_ns = max(budget.survives_ns, 0.75 * budget.error_ns) - after_ns
    late_ns = after_ns - budget.error_ns
    if early_ns > SLACK_NS or late_ns > SLACK_NS + budget.timeout_ns + budget.compute_ns:
        return None
    return max(0, early_ns, late_ns)


def window_ns(error: JobEvent, budget: Budget) -> tuple[float, float]:
    """The times between which the fault behind this event must have begun."""
    if error.timing == "unknown":
        return -inf, inf
    waited_ns = budget.watchdog_ns + ECHO_NS
    if error.timing == "after":
        return error.t_ns - waited_ns, inf
    if error.timing == "by":
        return error.t_ns - waited_ns - (error.window_ns or _FURTHEST_NS), error.t_ns + SLACK_NS
    if error.kind == "watchdog":
        return error.t_ns - waited_ns, error.t_ns - budget.watchdog_ns + ECHO_NS / 2
    return error.t_ns - waited_ns, error.t_ns + SLACK_NS


class Suspects:
    """The outages of the links that the job could have been using."""

    def __init__(self, evidence: Evidence, hosts: Collection[str], budget: Budget) -> None:
        self._evidence, self._budget = evidence, budget
        fabric, ours = evidence.fabric, set(hosts)
        self.faults = [
            fault
            for fault in evidence.faults
            if fault.link
            and (
                fabric.is_mesh
                or not fabric.is_access(fault.link)
                or fault.link.ends[0].node in ours
            )
        ]

    def is_access(self, fault: LinkFault) -> bool:
        return bool(fault.link and self._evidence.fabric.is_access(fault.link))

    def cause_of(self, failure: Failure) -> Cause | None:
        error, places = failure.error, self._evidence.places
        if error.kind == "completion-error":  # the other statuses are not those of a dead path
            return None
        reporters = {places.node(it.node) for it in failure.events if it.kind == error.kind}

        def is_reporter(fault: LinkFault) -> bool:
            return bool(fault.link and fault.link.ends[0].node in reporters)

        def rank(it: _Suspect) -> tuple[float, ...]:
            harm = self._harm(it.fault)
            best_first = harm == 2, it.fit == Fit.TOO_SHORT, harm, it.fit, it.fault.is_stand_in
            return *best_first, not is_reporter(it.fault), it.miss_ns

        suspects = self._by_its_time(error.t_ns) if is_timed(error) else self._near(error)
        # Routes move round a link between switches that loses carrier, so its fit must be exact.
        likely = (it for it in suspects if self._harm(it.fault) < 2 or it.fit <= Fit.OTHER_BUDGET)
        best = min(likely, key=rank, default=None)
        return best and self.cause(best.fault, best.fit, best.ib_timeout)

    def worst(self, before_ns: float) -> list[tuple[LinkFault, ...]]:
        """The bursts that could do most harm, the worst first. A shut is not among them."""
        found = bursts(
            (it for it in self.faults if it.start_ns < before_ns and not it.is_shut),
            self._budget.timeout_ns,
        )
        return sorted(found, key=lambda it: (self._harm(it[0]), -self.known_span_ns(it)))

    def known_span_ns(self, burst: Sequence[LinkFault]) -> float:
        """How long a burst is known to have lasted."""
        ends_ns = max(self._evidence.record.ends_ns, burst[-1].start_ns)
        return min(max(map(_known_end_ns, burst)), ends_ns) - burst[0].start_ns

    def cause(self, fault: LinkFault, fit: Fit, ib_timeout: int) -> Cause:
        gap_ns = self._budget._replace(ib_timeout=ib_timeout).timeout_ns
        on_link = (it for it in self.faults if it.link is fault.link)
        burst = next(it for it in bursts(on_link, min(gap_ns, ECHO_NS)) if fault in it)
        return Cause(fault, burst, fit, ib_timeout, self._evidence.devices.get(fault))

    def _harm(self, fault: LinkFault) -> int:
        """0 for a NIC's link, 1 for a fault that routes may not escape, and 2 for the rest."""
        if self.is_access(fault):
            return 0
        return 1 if fault.is_silent or fault in self._evidence.devices else 2

    def _by_its_time(self, error_ns: int) -> Iterator[_Suspect]:
        own = self._budget
        furthest_ns = max(_FURTHEST_NS, own.watchdog_ns)
        near = [it for it in self.faults if -SLACK_NS <= error_ns - it.start_ns <= furthest_ns]
        for ib_timeout in dict.fromkeys([own.ib_timeout, *_USUAL_TIMEOUTS]):
            budget = own._replace(ib_timeout=ib_timeout)
            needed_ns = budget.survives_ns - min(SLACK_NS, budget.survives_ns // 4)
            for burst in bursts(near, budget.timeout_ns):
                ends_ns = max(it.end_ns for it in burst)
                for fault in burst:
                    after_ns = error_ns - fault.start_ns
                    later_ns = min(max(0, after_ns - budget.error_ns), fault.doubt_ns)
                    miss = miss_ns(after_ns - later_ns, budget)
                    # Within a clock's slack, any brief flap would fit one of the short timeouts.
                    if miss is None or (budget != own and miss > budget.survives_ns / 4):
                        continue
                    if ends_ns - fault.start_ns >= needed_ns:
                        fit = Fit.BUDGET if budget == own else Fit.OTHER_BUDGET
                        yield _Suspect(fault, fit, ib_timeout, miss)
                    elif budget == own and fault.start_ns < error_ns:
                        yield _Suspect(fault, Fit.TOO_SHORT, ib_timeout, error_ns - ends_ns)
        for fault in near:
            after_ns = error_ns - fault.start_ns
            met_last_retry = _known_end_ns(fault) >= error_ns - after_ns / (own.ib_retry_cnt + 1)
            if met_last_retry and 0 < after_ns < own.watchdog_ns:
                yield _Suspect(fault, Fit.IN_FORCE, own.ib_timeout, after_ns)

    def _near(self, error: JobEvent) -> Iterator[_Suspect]:
        own = self._budget
        earliest_ns, latest_ns = window_ns(error, own)
        near = (it for it in self.faults if earliest_ns <= it.start_ns <= latest_ns)
        # The scheduler's word alone is too little to suspect a fault that only the oldest dies of.
        oldest = sorted(NCCL_DEFAULTS)[error.kind == "failed"]
        shortest_ns = own._replace(ib_timeout=oldest).survives_ns
        for burst in bursts(near, own.timeout_ns):
            longest = max(burst, key=lambda it: it.end_ns - it.start_ns)
            began_ns, lasted_ns = burst[0].start_ns, span_ns(burst)
            miss: float = abs(error.t_ns - own.watchdog_ns * (error.kind == "watchdog") - began_ns)
            if error.timing == "exact" and not _follows(error.t_ns - began_ns, own):
                continue
            if error.timing in ("exact", "by"):
                lasted_ns = min(lasted_ns, error.t_ns + SLACK_NS - began_ns)
            elif error.timing == "unknown":
                miss = -self.known_span_ns(burst)
            if lasted_ns >= own.survives_ns:
                yield _Suspect(longest, Fit.LONG_ENOUGH, own.ib_timeout, miss)
            elif lasted_ns >= shortest_ns:
                yield _Suspect(longest, Fit.TOO_SHORT, own.ib_timeout, -lasted_ns)


def _follows(after_ns: int, budget: Budget) -> bool:
    """A job exits soon after its error, or else hangs until its watchdog fires."""
    return after_ns <= budget.error_ns + ECHO_NS or after_ns >= budget.watchdog_ns - ECHO_NS / 2


def _known_end_ns(fault: LinkFault) -> float:
    """A port whose up was not logged may have come back at once."""
    return fault.start_ns if fault.outage.up_unlogged else fault.end_ns
