"""What can cost a job time: the faults, and the false alarms that no fault caused.

A fault stays in force for as long as the network keeps its links out of use, so a hold-down, a
drain, or the false alarms that a pause causes are part of what that fault costs.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from testbed import journal
from testbed.analysis.fault_traits import traits_of
from testbed.analysis.job.usage import Usage
from testbed.analysis.record import InjectedFault, Record
from testbed.analysis.spans import Spans


@dataclass(frozen=True)
class Cause:
    fault: int | None
    """The fault's number, or None for false alarms."""
    start_ns: int
    end_ns: float
    in_use: bool
    """The job was using the fault's links or host. True too if the fault has neither."""
    intermittent: bool = True
    """The cause can slow any step while it lasts. A dead link cannot, once it is routed round."""
    blocks: bool = True
    """The cause can stop a step outright. An impairment or a load only slows it."""
    corrupts: bool = False
    """The cause can make a step's result wrong."""


def find_causes(
    record: Record,
    job: str,
    held_down: Mapping[str, Spans],
    usage: Usage,
    in_use: Mapping[int, bool | None],
) -> list[Cause]:
    """The causes, by start time. `held_down` has when each healthy link was believed down."""
    found, explained, drains = [], set[tuple[str, int]](), _drains(record)
    own = set(record.trial.job_links.get(job, record.trial.links))
    bound_ns, faults = record.trial.detect_bound_ns, record.injections[::-1]
    held_after: dict[int, list[tuple[str, float]]] = defaultdict(list)

    def explain(fault: InjectedFault, link: str, from_ns: float, to_ns: float) -> None:
        # A session that flaps again as it comes back is still recovering from the fault.
        for start_ns, stop_ns in held_down[link].starting_from(from_ns):
            if start_ns > to_ns + bound_ns or (link, start_ns) in explained:
                break
            explained.add((link, start_ns))
            held_after[fault.start.fault].append((link, stop_ns))
            to_ns = max(to_ns, stop_ns)

    ever_held = [
        link for link, spans in held_down.items() if spans.next_start(-math.inf) < math.inf
    ]
    # If several faults could explain why a link was held down, the latest one does.
    for fault in faults:
        for link in held_down.keys() & fault.start.links:
            explain(fault, link, fault.onset_ns, fault.repair_ns)
    for fault in faults:
        for link, from_ns, to_ns in _collateral_links(fault, record.trial, ever_held):
            explain(fault, link, from_ns, to_ns)
    for fault in faults:
        start, held = fault.start, held_after[fault.start.fault]
        onset_ns, end_ns = usage.exposure(fault) or (fault.onset_ns, fault.repair_ns)
        end_ns = max([end_ns, *(stop_ns for _, stop_ns in held)])
        for link in drains.keys() & start.links:
            for start_ns, stop_ns in drains[link].overlapping(fault.onset_ns, fault.repair_ns):
                end_ns = max(end_ns, stop_ns) if start_ns >= fault.onset_ns else end_ns
        spread = any(link in own and link not in start.links for link, _ in held)
        dead, used = start.effect == "dead", spread or in_use[start.fault] is not False
        declared = traits_of(start)
        blocks = dead or start.black_hole or (declared.stops_node and bool(in_use[start.fault]))
        traits = {"intermittent": not dead, "blocks": blocks, "corrupts": declared.corrupts_results}
        found.append(Cause(start.fault, onset_ns, end_ns, used, **traits))
    for on_path in (True, False):
        alarms = (
            span
            for link, spans in held_down.items()
            if (link in own) == on_path
            for span in spans.overlapping(-math.inf, record.end_ns)
            if (link, span[0]) not in explained
        )
        found += [Cause(None, *span, on_path) for span in _merged(alarms)]
    return sorted(found, key=lambda cause: (cause.start_ns, cause.fault or 0))


def _collateral_links(
    fault: InjectedFault, trial: journal.Trial, links: Iterable[str]
) -> Iterator[tuple[str, float, float]]:
    """The other links on which a fault can cause false alarms, each with a start and an end.

    A detector that blames links by their paths can name the wrong one as a fault begins or ends,
    and for as long as a black hole lasts. A stopped node, or a busy machine, fools any detector.
    """
    start, onset_ns, repair_ns = fault.start, fault.onset_ns, fault.repair_ns
    for link in links:
        if start.links and not start.black_hole:
            yield from ((link, onset_ns, onset_ns), (link, repair_ns, repair_ns))
        elif start.links or not start.nodes or {*start.nodes} & {*trial.links[link][:2]}:
            yield link, onset_ns, repair_ns


def _drains(record: Record) -> dict[str, Spans]:
    drains: dict[str, Spans] = defaultdict(Spans)
    for remedy in record.within(journal.Remedy):
        if remedy.refused is None:
            drains[remedy.target].mark(remedy.t_ns, not remedy.lifted)
    return drains


def _merged(spans: Iterable[tuple[int, float]]) -> Iterator[tuple[int, float]]:
    if not (ordered := sorted(spans)):
        return
    start_ns, end_ns = ordered[0]
    for next_start_ns, next_end_ns in ordered:
        if next_start_ns > end_ns:
            yield start_ns, end_ns
            start_ns = next_start_ns
        end_ns = max(end_ns, next_end_ns)
    yield start_ns, end_ns
