"""Reads an incident's logs into evidence: one clock, one fault for each event, and one window."""

from dataclasses import replace
from math import inf

from testbed.errors import FieldError, InputError, at_field, did_you_mean, quote
from testbed.faults.traces.events import JobEvent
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
    return clocks.shifted(record, clocks.given_shifts(record, request.shifts))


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
    errors = [it for it in record.job_events if it.kind == "retry-exceeded"]
    skews = clocks.corrections(record.faults, places.port, lambda it: _trust(it, errors, places))
    record = clocks.shifted(record, {it.other.node: -it.ahead_ns for it in skews})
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
    return Evidence(record, places, faults, devices_down(faults, places.fabric), notes)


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


def _trust(report: Outage, errors: list[JobEvent], places: Places) -> int:
    """The clock to keep is that of the job's error, or one that fits it, or else a host's."""
    node, lasted_ns = places.node(report.node), 2 * (report.duration_ns or 0) + S
    if any(places.node(it.node) == node for it in errors):
        return 4
    fits = any(0 < it.t_ns - report.start_ns < lasted_ns for it in errors)
    return 2 * fits + bool(node and places.fabric.is_host(node))


def _describe(skew: clocks.Skew) -> str:
    wrong, right = skew.other.node, skew.one.node
    side = "after" if skew.ahead_ns > 0 else "before"
    return (
        f"The clocks disagree: {wrong} logged {counted(skew.outages, 'outage')} of its link to "
        f"{right} {format_duration(abs(skew.ahead_ns))} {side} "
        f"{right} did. Its times are corrected by that here; --shift sets a clock by hand."
    )
