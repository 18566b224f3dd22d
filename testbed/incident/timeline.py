"""One timeline over all the logs. Lines that repeat one event are folded into a row."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from testbed.faults.traces.events import DUPLICATE_WINDOW_NS, JobEvent, SessionChange
from testbed.incident.evidence import DeviceDown, Evidence, LinkFault, both_ends
from testbed.incident.failures import ECHO_NS
from testbed.incident.findings import Findings
from testbed.spec.units import S
from testbed.text.durations import format_duration
from testbed.text.wording import counted, some_of

MOST_ROWS = 24
"""That are printed. The JSON has them all."""
_NEAR_NS = 3600 * S
_FEW_SESSIONS = 3
_WORDS = {
    "retry-exceeded": "ran out of retries (status 12)",
    "completion-error": "had an error completion",
    "watchdog": "was stopped by its watchdog",
    "failed": "failed",
    "finished": "finished",
    "cancelled": "was cancelled",
    "port-error": "saw a port go down",
    "port-active": "saw a port come up",
}
_TIMINGS = {"by": "by this time", "after": "after this time", "unknown": "at no stated time"}
_REASONS = {
    "timeout": "timed out",
    "peer": "went down, on its peer's word",
    "carrier": "went down with its port",
    "bfd": "went down with BFD",
    "admin": "was shut",
    "other": "went down",
}

Event = TypeVar("Event", SessionChange, JobEvent)


@dataclass(frozen=True)
class Row:
    t_ns: int
    kind: str
    """`fault`, `shut`, `session` or `job`."""
    place: str
    what: str
    lines: tuple[int, ...]
    """Its evidence, with the line that first reports it first."""
    length_ns: int | None = None
    role: str | None = None
    """`cause` or `failure`."""
    is_timed: bool = True


def rows_of(found: Findings) -> list[Row]:
    evidence, cause = found.evidence, found.cause if found.failure else None
    blamed = {*cause.burst, cause.fault} if cause else set()
    error = found.failure.error if found.failure else None
    rows, folded = [], set()
    for fault in evidence.faults:
        if not (device := evidence.devices.get(fault)):
            began_in_time = not error or error.timing != "exact" or fault.start_ns <= error.t_ns
            is_cause = fault in blamed and (began_in_time or fault is (cause and cause.fault))
            rows.append(_fault_row(fault, "cause" if is_cause else None))
        elif device not in folded:
            folded.add(device)
            rows.append(
                _device_row(device, "cause" if blamed.intersection(device.faults) else None)
            )
    rows += _session_rows(evidence)
    for events in _folded(
        evidence.record.job_events, lambda it: (it.kind, it.timing), ECHO_NS // 4
    ):
        rows.append(_job_row(events, "failure" if error in events else None))
    return sorted(rows, key=lambda it: (not it.is_timed, it.t_ns, it.lines[0]))


def nearest(rows: Sequence[Row], found: Findings) -> list[Row]:
    """The rows to print: those of the cause and the failure, and then the closest to them."""
    anchors_ns = [it.t_ns for it in rows if it.role and it.is_timed]
    if found.cause:
        anchors_ns.append(found.cause.fault.start_ns)
    elif not anchors_ns:
        anchors_ns = [it[0].start_ns for it in found.suspects.worst(float("inf"))[:1]]
    first_ns, last_ns = min(anchors_ns, default=0), max(anchors_ns, default=0)

    def distance(index: int) -> tuple[bool, bool, int]:
        row = rows[index]
        away_ns = min(abs(row.t_ns - first_ns), abs(row.t_ns - last_ns))
        return row.role != "failure", not row.role, away_ns

    closest = sorted(sorted(range(len(rows)), key=distance)[:MOST_ROWS])
    is_whole = len(rows) <= MOST_ROWS
    return [rows[it] for it in closest if is_whole or rows[it].role or distance(it)[2] < _NEAR_NS]


def how_long(fault: LinkFault) -> str:
    if fault.outage.up_unlogged:
        return "for a time that was not logged"
    if fault.length_ns is None:
        return "until the logs end"
    if not fault.length_ns:
        return "for less than the log's clock shows"
    is_estimate = fault.is_silent or fault.outage.ended_by != "carrier"
    return f"for {'about ' * is_estimate}{format_duration(fault.length_ns)}"


def _fault_row(fault: LinkFault, role: str | None) -> Row:
    outage = fault.outage
    what = f"{'shut' if fault.is_shut else 'down'} {how_long(fault)}"
    if fault.is_silent:
        what = f"silent {how_long(fault)}, seen only by {outage.seen_by.upper()}"
    elif outage.cause:
        what += f" ({outage.cause})"
    if not fault.link or fault.is_stand_in:
        what += f", on the {fault.network} network" if fault.network else ", not in the cabling"
    kind, lines = "shut" if fault.is_shut else "fault", (outage.line, *outage.also_on)
    return Row(fault.start_ns, kind, fault.place, what, lines, fault.length_ns, role)


def _device_row(device: DeviceDown, role: str | None) -> Row:
    first, longest = device.faults[0], max(device.faults, key=lambda it: it.end_ns - it.start_ns)
    lines = (line for it in device.faults for line in (it.outage.line, *it.outage.also_on))
    is_shut = all(it.is_shut for it in device.faults)
    what = f"{device.links} {'shut' if is_shut else 'down'}, the longest {how_long(longest)}"
    kind = "shut" if is_shut else "fault"
    return Row(first.start_ns, kind, device.node, what, tuple(lines), longest.length_ns, role)


def _session_rows(evidence: Evidence) -> Iterator[Row]:
    def alike(it: SessionChange) -> Hashable:
        return it.protocol, it.up, it.up or it.reason

    for changes in _folded(evidence.record.sessions, alike, DUPLICATE_WINDOW_NS):
        first = changes[0]
        name, did = first.protocol.upper(), "came up" if first.up else _REASONS[first.reason]
        if len(changes) > _FEW_SESSIONS:
            nodes = some_of(list(dict.fromkeys(it.node for it in changes)))
            what = f"{name} {did}, in {counted(len(changes), 'session')}"
            yield Row(first.t_ns, "session", nodes, what, tuple(it.line for it in changes))
            continue
        for it in changes:
            port = evidence.places.port(it)
            place = both_ends(port.link) if port else f"{it.node} to {it.peer_node or it.peer}"
            yield Row(it.t_ns, "session", place, f"{name} {did}", (it.line,))


def _job_row(events: Sequence[JobEvent], role: str | None) -> Row:
    first = events[0]
    what = f"{'the' if role else 'a'} job {_WORDS[first.kind]}"
    if first.kind in ("failed", "finished", "cancelled") and first.detail:
        what += f" ({first.detail[:60]})"
    if len(events) > 1:
        what += f", in {counted(len(events), 'line')}"
    if first.timing in _TIMINGS:
        what += f", {_TIMINGS[first.timing]}"
    nodes = some_of(list(dict.fromkeys(it.node for it in events)))
    lines = tuple(it.line for it in events)
    return Row(first.t_ns, "job", nodes, what, lines, None, role, first.timing != "unknown")


def _folded(
    events: Iterable[Event], alike: Callable[[Event], Hashable], within_ns: int
) -> list[list[Event]]:
    """Groups of like events, each within that time of its group's first."""
    groups: list[list[Event]] = []
    latest: dict[Hashable, list[Event]] = {}
    for event in events:
        group = latest.get(key := alike(event))
        if not group or event.t_ns - group[0].t_ns > within_ns:
            group = latest[key] = []
            groups.append(group)
        group.append(event)
    return groups
