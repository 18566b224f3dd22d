"""Filters a journal down to what an operator could see.

Diagnosis sees a trial only through this. Only the kinds of event named here get through. That
leaves out the faults, the true clocks, the counts that the injector takes around each fault, the
names of the trial and its scenario, and whether a step's result was right. A node's events are
given that node's own clock time, and then corrected by the offsets that the probes measure.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import TypeVar, cast

from testbed import journal
from testbed.health.clocks import Delays, Estimate, estimate, one_way_delays

E = TypeVar("E", bound=journal.Event)

_FROM_NODES = (journal.Counters, journal.Optics, journal.Verdict)
_FROM_ELSEWHERE = (
    journal.Alarm,
    journal.Job,
    journal.Miswired,
    journal.Remedy,
    journal.Restore,
    journal.Shares,
)


@dataclass(frozen=True, eq=False)
class Observed:
    links: dict[str, tuple[str, str, int]]
    """Each link's two nodes, and its rated speed."""
    hosts: frozenset[str]
    job_hosts: dict[str, list[str]]
    job_links: dict[str, frozenset[str]]
    longest_delay_ns: int
    start_ns: int
    """The start of the baseline, which runs to time zero. The rest is compared with it."""
    end_ns: int
    steps: dict[str, list[int]]
    """By job, the times at which its first rank ended a step."""
    delays: dict[tuple[str, str], Delays]
    """The probes' one-way delays, by link and sender."""
    events: dict[type, list[journal.Event]]

    def all(self, kind: type[E]) -> list[E]:
        """The events of one kind, in order of time."""
        return cast(list[E], self.events.get(kind, []))

    def far_end(self, link: str, node: str) -> str:
        a, b, _ = self.links[link]
        return b if node == a else a

    @cached_property
    def counters(self) -> dict[tuple[str, str], list[journal.Counters]]:
        """The counter readings, by link and node."""
        found = defaultdict(list)
        for reading in self.all(journal.Counters):
            found[reading.link, reading.node].append(reading)
        return dict(found)

    @cached_property
    def used_links(self) -> frozenset[str]:
        """The links that some job uses in a healthy fabric."""
        return frozenset[str]().union(*self.job_links.values())

    @cached_property
    def links_at(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for link, (a, b, _) in self.links.items():
            found[a].append(link)
            found[b].append(link)
        return dict(found)


def observe(events: Iterable[journal.Event]) -> Observed:
    by_type: dict[type, list[journal.Event]] = defaultdict(list)
    for event in events:
        by_type[type(event)].append(event)
    return observe_by_type(by_type)


def observe_by_type(events: Mapping[type, list[journal.Event]]) -> Observed:
    """As `observe`, for events that are already grouped by their class."""
    by_type = defaultdict(list, events)
    trial = cast(journal.Trial, by_type[journal.Trial][0])
    ends = {link: (a, b) for link, (a, b, _) in trial.links.items()}
    probes = cast(list[journal.Probes], by_type[journal.Probes])
    estimates = estimate(probes, ends) if probes else {}
    clocks = {clock.node: clock for clock in cast(list[journal.Clock], by_type[journal.Clock])}
    kept: dict[type, list[journal.Event]] = {}
    for kind in (*_FROM_NODES, *_FROM_ELSEWHERE):
        found = [event for event in by_type[kind] if event.t_ns <= trial.duration_ns]
        if clocks and kind in _FROM_NODES:
            found = [_restamped(event, clocks, estimates) for event in found]
        kept[kind] = sorted(found, key=attrgetter("t_ns"))
    ends_ns = defaultdict(list)
    for step in cast(list[journal.Step], by_type[journal.Step]):
        if step.rank == 0 and step.t_ns <= trial.duration_ns:
            ends_ns[step.job].append(step.t_ns)
    return Observed(
        trial.links,
        frozenset(trial.hosts),
        trial.job_hosts,
        {job: frozenset(links) for job, links in trial.job_links.items()},
        trial.longest_delay_ns,
        -trial.warmup_ns,
        min(trial.duration_ns, max(of_type[-1].t_ns for of_type in by_type.values() if of_type)),
        dict(ends_ns),
        one_way_delays(probes, ends, estimates) if probes else {},
        kept,
    )


def _restamped(
    event: journal.Event, clocks: dict[str, journal.Clock], estimates: dict[str, Estimate]
) -> journal.Event:
    """The event with the time that its node's clock gave, corrected by the estimated offset."""
    node = event.values()["node"]
    own_ns = clocks[node].reading(event.t_ns) if node in clocks else event.t_ns
    return replace(event, t_ns=estimates[node].corrected(own_ns) if node in estimates else own_ns)
