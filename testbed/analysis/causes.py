"""What can cost a job time: the faults, and the false alarms that no fault brought about.

A fault stays in force for as long as the network keeps its links out of use, so a hold-down, a
drain, or the false alarms that a pause draws are part of what that fault costs.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from testbed import journal
from testbed.analysis.record import Record
from testbed.analysis.scoring.cases import CORRUPTING
from testbed.analysis.spans import Spans
from testbed.analysis.usage import Usage


@dataclass(frozen=True)
class Cause:
    fault: int | None
    """The fault's number, or None for false alarms."""
    start_ns: int
    end_ns: float
    in_use: bool
    """The job was using its links or its host, or it has neither."""
    erratic: bool = True
    """It can strike at any moment. A dead link that the job has got round does not."""
    blocks: bool = True
    """It can stop a step outright, where an impairment or a load only hinders it."""
    corrupts: bool = False


def find_causes(
    record: Record,
    job: str,
    held_down: Mapping[str, Spans],
    usage: Usage,
    in_use: Mapping[int, bool | None],
) -> list[Cause]:
    """In order of their starts. `held_down` has when each healthy link was believed down."""
    found, explained, drains = [], set[tuple[str, int]](), _drains(record)
    # The latest fault on a link has the first claim to explain why it was held down.
    for fault in sorted(record.injections, key=lambda it: (not it.start.links, -it.onset_ns)):
        onset_ns, end_ns = usage.exposure(fault) or (fault.onset_ns, fault.repair_ns)
        start, bound_ns = fault.start, record.trial.detect_bound_ns
        for link in _links_at_risk(fault.start, record.trial, held_down):
            # A session that flaps as it comes back is still recovering from the fault.
            until_ns = fault.repair_ns
            for start_ns, stop_ns in held_down[link].starting_from(fault.onset_ns):
                if start_ns > until_ns + bound_ns or (link, start_ns) in explained:
                    break
                explained.add((link, start_ns))
                until_ns, end_ns = max(until_ns, stop_ns), max(end_ns, stop_ns)
        for link in drains.keys() & fault.start.links:
            for start_ns, stop_ns in drains[link].starting_from(fault.onset_ns):
                if start_ns > fault.repair_ns + bound_ns:
                    break
                end_ns = max(end_ns, stop_ns)
        dead, used = start.effect == "dead", in_use[start.fault] is not False
        blocks = dead or start.black_hole or (start.kind == "pause" and bool(in_use[start.fault]))
        traits = {"erratic": not dead, "blocks": blocks, "corrupts": start.kind in CORRUPTING}
        found.append(Cause(start.fault, onset_ns, end_ns, used, **traits))
    own = set(record.trial.job_links.get(job, record.trial.links))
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


def _links_at_risk(fault: journal.Fault, trial: journal.Trial, among: Iterable[str]) -> list[str]:
    """A fault's own links; else those of its nodes; else, for a busy machine, all."""
    if fault.links:
        return [link for link in fault.links if link in among]
    nodes = set(fault.nodes)
    return [link for link in among if not nodes or not nodes.isdisjoint(trial.links[link][:2])]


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
