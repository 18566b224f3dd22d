"""Reads an incident's logs into evidence: one clock, one fault for each event, and one window."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from math import inf

from testbed.errors import FieldError, InputError, at_field, did_you_mean, quote
from testbed.faults.traces.link_ends import one_fault_each
from testbed.faults.traces.read import read_record
from testbed.faults.traces.record import FaultRecord, Outage
from testbed.faults.traces.window import parse_record_time_ns
from testbed.incident import clocks
from testbed.incident.evidence import Evidence, Places, devices_down
from testbed.incident.request import Request
from testbed.incident.setup import Setup
from testbed.spec.units import S
from testbed.text.durations import format_duration
from testbed.text.wording import counted


def read_logs(request: Request) -> FaultRecord:
    seen = set()
    for path in request.logs:
        if path.resolve() in seen:
            raise FieldError(f"{quote(path)} is given twice", "file")
        seen.add(path.resolve())
    if not seen:
        raise FieldError("give at least one log", "file")
    record = read_record(*request.logs, year=request.year, zone=request.zone)
    if not record.files:
        record = replace(record, files=((str(request.logs[0]), 0),))
    return record


def has_only_bgp(record: FaultRecord) -> bool:
    """Whether a hold timer ran out, and nothing shows that the fabric runs BFD."""
    has_bfd = any("bfd" in (it.protocol, it.reason) for it in record.sessions)
    return not has_bfd and any(it.reason == "timeout" for it in record.sessions)


def gather(record: FaultRecord, places: Places, request: Request, setup: Setup) -> Evidence:
    nodes = [it.node for each in (record.faults, record.job_events) for it in each]
    if record.faults and not any(map(places.knows, set(nodes))):
        hint = did_you_mean(nodes[0], places.fabric.nodes)
        raise InputError(
            f"the topology has none of the logs' devices, such as {quote(nodes[0])}; {hint}"
        )
    shifts_ns = clocks.given_shifts(record, request.shifts)
    record = clocks.shifted(record, shifts_ns)
    skews = clocks.corrections(record, places.port, _trust(record, places), shifts_ns)
    corrected_ns = {it.other.node: -it.ahead_ns for it in skews}
    record = clocks.shifted(record, corrected_ns)
    record = (merged := one_fault_each(record, places.fabric)).record
    since_ns, until_ns = _window_ns(record, request)
    record = replace(
        record,
        sessions=tuple(it for it in record.sessions if since_ns <= it.t_ns < until_ns),
        job_events=tuple(
            it
            for it in record.job_events
            if it.timing == "unknown" or since_ns <= it.t_ns < until_ns
        ),
    )
    faults = [
        it
        for it in places.link_faults(record, setup.unnoticed_ns)
        if it.start_ns < until_ns
        and (it.start_ns if it.outage.up_unlogged else it.end_ns) >= since_ns
    ]
    assumed = (*merged.guesses(), *record.assumptions)
    notes = (*map(_describe, skews), *(f"{it[0].upper()}{it[1:]}." for it in assumed))
    devices = devices_down(faults, places.fabric)
    return Evidence(record, places, faults, devices, notes, shifts_ns | corrected_ns)


def _window_ns(record: FaultRecord, request: Request) -> tuple[float, float]:
    with at_field("since"):
        since_ns = -inf if request.since is None else parse_record_time_ns(request.since, record)
    with at_field("until"):
        until_ns = inf if request.until is None else parse_record_time_ns(request.until, record)
    if until_ns <= since_ns:
        raise FieldError(
            f"{quote(request.until)} is not later than {quote(request.since)}", "until"
        )
    if since_ns > record.ends_ns:
        raise FieldError(f"the logs end before {quote(request.since)}", "since")
    if until_ns <= record.begins_ns:
        raise FieldError(f"the logs begin after {quote(request.until)}", "until")
    return since_ns, until_ns


def _trust(record: FaultRecord, places: Places) -> Callable[[str], tuple[int, ...]]:
    """Ranks a device's clock: by the other hosts whose errors its outages fit, then by whether it
    logged an error itself, and then by whether it is a host.
    """
    errors_ns: dict[str, list[int]] = defaultdict(list)
    for event in record.job_events:
        if event.kind == "retry-exceeded":
            errors_ns[places.node(event.node) or event.node].append(event.t_ns)
    for times_ns in errors_ns.values():
        times_ns.sort()
    reports: dict[str, list[Outage]] = defaultdict(list)
    for report in record.faults:
        reports[report.node].append(report)

    def fits(report: Outage, times_ns: list[int]) -> bool:
        at = bisect_right(times_ns, report.start_ns)
        within_ns = 2 * (report.duration_ns or 0) + S
        return at < len(times_ns) and times_ns[at] - report.start_ns < within_ns

    @cache
    def trust_in(name: str) -> tuple[int, ...]:
        node = places.node(name)
        others = (times_ns for host, times_ns in errors_ns.items() if host != node)
        witnesses = sum(any(fits(it, times_ns) for it in reports[name]) for times_ns in others)
        return witnesses, node in errors_ns, bool(node and places.fabric.is_host(node))

    return trust_in


def _describe(skew: clocks.Skew) -> str:
    wrong, right = skew.other.node, skew.one.node
    side = "after" if skew.ahead_ns > 0 else "before"
    return (
        f"The clocks disagree: {wrong} logged {counted(skew.outages, 'outage')} of its link to "
        f"{right} {format_duration(abs(skew.ahead_ns))} {side} "
        f"{right} did. Its times are corrected by that here; --shift sets a clock by hand."
    )
