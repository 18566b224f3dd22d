"""Groups a job's events into failures, since one failure is logged by every rank, in stages."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from testbed.faults.traces.events import JobEvent
from testbed.spec.units import S

_STAGES = {"retry-exceeded": 0, "completion-error": 1, "watchdog": 2, "failed": 3}
"""The order in which a failure is usually logged. The earlier says more about its cause."""
ECHO_NS = 120 * S
"""How long other ranks, and the scheduler, may take to report the same failure."""


@dataclass(eq=False)
class Failure:
    events: list[JobEvent] = field(default_factory=list)

    @property
    def error(self) -> JobEvent:
        """The first of the events that say the most."""
        return min(self.events, key=lambda it: (_STAGES[it.kind], it.timing != "exact"))

    @property
    def stage(self) -> int:
        return _STAGES[self.error.kind]


def is_failure(event: JobEvent) -> bool:
    return event.kind in _STAGES


def failures_in(events: Iterable[JobEvent], watchdog_ns: int) -> list[Failure]:
    """A job may hang after its error, so a later stage can follow by as much as the watchdog."""
    failures: list[Failure] = []
    furthest = 0
    for event in events:
        if (stage := _STAGES.get(event.kind)) is None:
            continue
        earlier = failures[-1].events if failures else []
        wait_ns = ECHO_NS + watchdog_ns * (stage > furthest)
        # An error after the scheduler's word, and well after it, is of the job's next run.
        is_rerun = furthest == _STAGES["failed"] and stage < furthest and len(earlier) > 0
        is_rerun = is_rerun and event.t_ns - earlier[-1].t_ns > ECHO_NS // 4
        if not earlier or is_rerun or event.t_ns - earlier[-1].t_ns > wait_ns:
            failures.append(Failure())
            furthest = stage
        failures[-1].events.append(event)
        furthest = max(furthest, stage)
    return failures
