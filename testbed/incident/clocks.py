"""Puts devices on one clock: as the user says, and where a link's two ends plainly disagree.

`Merger` says which reports are alike, and lines up the two ends of one link. An incident needs
more: the whole device's lines must move, its job's too, and towards the clock that is right.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from operator import attrgetter
from typing import NamedTuple

from testbed.errors import InputError, at_field, quote
from testbed.fabric.graph import Port
from testbed.fabric.hostlist import select
from testbed.faults.traces.events import DUPLICATE_WINDOW_NS
from testbed.faults.traces.record import FaultRecord, Outage
from testbed.faults.traces.same_link import Merger
from testbed.incident.request import parse_time_ns
from testbed.spec.units import S

_FURTHEST_NS = 26 * 3600 * S  # between two zones
_REPORTS_COMPARED = 40  # of each end of a link
_DRIFT_NS, _ZONE_STEP_NS = 600 * S, 1800 * S

_Reports = tuple[list[Outage], list[Outage]]


class Skew(NamedTuple):
    """Two devices logged the same outages of the links between them, at different times."""

    one: Outage
    other: Outage
    """One such outage, as each of them reported it."""
    outages: int

    @property
    def ahead_ns(self) -> int:
        """How far the other's clock is ahead."""
        return self.other.start_ns - self.one.start_ns


def given_shifts(record: FaultRecord, shifts: Iterable[str]) -> dict[str, int]:
    """Each node's correction, from options such as `leaf*=-1h`."""
    events = (record.faults, record.admin_downs, record.sessions, record.job_events)
    by_node: dict[str, int] = {}
    for shift in shifts:
        pattern, equals, time = (part.strip() for part in shift.rpartition("="))
        with at_field("shift"):
            if not (equals and pattern):
                raise InputError(f"{quote(shift)} is not NODES=TIME, as in leaf1=-2h")
            known = dict.fromkeys(it.node for each in events for it in each)
            nodes = select(pattern, known, "device in the logs")
        by_ns = parse_time_ns(time.lstrip("+-"), "--shift")
        if by_ns > 366 * 24 * 3600 * S:
            raise InputError("--shift: must be at most a year; see --year")
        by_node |= dict.fromkeys(nodes, -by_ns if time.startswith("-") else by_ns)
    return by_node


def shifted(record: FaultRecord, by_node: Mapping[str, int]) -> FaultRecord:
    if not by_node:
        return record

    def moved(outages: Iterable[Outage]) -> tuple[Outage, ...]:
        each = (it._replace(start_ns=it.start_ns + by_node.get(it.node, 0)) for it in outages)
        return tuple(sorted(each, key=attrgetter("start_ns", "line")))

    sessions = [it._replace(t_ns=it.t_ns + by_node.get(it.node, 0)) for it in record.sessions]
    events = [it._replace(t_ns=it.t_ns + by_node.get(it.node, 0)) for it in record.job_events]
    faults, admin_downs = moved(record.faults), moved(record.admin_downs)
    times_ns = [record.begins_ns, record.ends_ns, *(it.t_ns for it in sessions)]
    times_ns += [it.t_ns for it in events]
    times_ns += [it.start_ns + up for it in faults for up in (0, it.duration_ns or 0)]
    return replace(
        record,
        faults=faults,
        admin_downs=admin_downs,
        sessions=tuple(sorted(sessions, key=attrgetter("t_ns", "line"))),
        job_events=tuple(sorted(events, key=attrgetter("t_ns", "line"))),
        begins_ns=min(times_ns),
        ends_ns=max(times_ns),
    )


def corrections(
    record: FaultRecord,
    port_of: Callable[[Outage], Port | None],
    trust_in: Callable[[str], tuple[int, ...]],
    set_by_hand: Collection[str],
) -> list[Skew]:
    """Where neighbours never agree on a time, the `other` of each is the clock to move.

    The record's reports have not been merged. A clock that was set by hand is kept, then one that
    agrees with a third, then the one that disagrees with fewer, and then the more trusted.
    """
    merger = Merger(record.epoch_ns)
    agreeing: set[str] = set()
    found: list[Skew] = []
    for links in _reports_of_both_ends(record.faults, port_of):
        if any(_coincide(*link, merger) for link in links):
            agreeing.update(reports[0].node for reports in links[0])
        elif skew := _common_offset(links, merger):
            found.append(skew)
    disputes = Counter(report.node for skew in found for report in skew[:2])

    def standing(report: Outage) -> tuple[int, ...]:
        node = report.node
        return node in set_by_hand, node in agreeing, -disputes[node], *trust_in(node)

    moved: dict[str, Skew] = {}
    for one, other, outages in found:
        wrong, right = sorted((one, other), key=standing)
        is_kept = wrong.node in agreeing or wrong.node in set_by_hand
        if not is_kept and not moved.keys() & {one.node, other.node}:
            moved[wrong.node] = Skew(right, wrong, outages)
    return list(moved.values())


def _reports_of_both_ends(
    faults: Iterable[Outage], port_of: Callable[[Outage], Port | None]
) -> Iterable[list[_Reports]]:
    """For each pair of neighbours, what both reported of each link between them."""
    reports: dict[Port, list[Outage]] = defaultdict(list)
    for fault in faults:
        if fault.seen_by == "carrier" and (port := port_of(fault)):
            reports[port].append(fault)
    by_id = {port.id: each for port, each in reports.items()}
    links: dict[tuple[str, str], list[_Reports]] = defaultdict(list)
    for port, ours in reports.items():
        if port.side == 0 and (theirs := by_id.get(port.id ^ 1)):
            links[port.node, port.neighbour].append((ours, theirs))
    return links.values()


def _coincide(ours: Sequence[Outage], theirs: Sequence[Outage], merger: Merger) -> bool:
    """Whether either end reported one of the other's first outages at the same time."""
    return any(
        abs(it.start_ns - first.start_ns) <= DUPLICATE_WINDOW_NS
        and (None in (first.duration_ns, it.duration_ns) or merger.alike(first, it))
        for firsts, others in ((ours[:3], theirs), (theirs[:3], ours))
        for first, it in product(firsts, others)
    )


def _common_offset(links: Sequence[_Reports], merger: Merger) -> Skew | None:
    """The offset that matches the most reports, if it matches all those of the quieter end."""
    links = [(ours[:_REPORTS_COMPARED], theirs[:_REPORTS_COMPARED]) for ours, theirs in links]
    pairs = [
        Skew(one, other, 0)
        for ours, theirs in links
        for one, other in product(ours, theirs)
        if one.duration_ns is not None
        and (other.duration_ns is None or merger.alike(one, other))
        and DUPLICATE_WINDOW_NS < abs(other.start_ns - one.start_ns) <= _FURTHEST_NS
    ]
    by_second = Counter(it.ahead_ns // S for it in pairs)

    def matches(pair: Skew) -> int:
        return sum(by_second[pair.ahead_ns // S + step] for step in (-1, 0, 1))

    fewest = sum(min(len(ours), len(theirs)) for ours, theirs in links)
    best = max(pairs, key=matches, default=None)
    if not best or matches(best) < fewest:
        return None
    # One pair of like outages may be chance, unless drift or a zone would put them so far apart.
    is_likely = abs(best.ahead_ns) < _DRIFT_NS or (best.ahead_ns + 60 * S) % _ZONE_STEP_NS < 120 * S
    return best._replace(outages=fewest) if fewest > 1 or is_likely else None
