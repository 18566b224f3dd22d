"""Puts the entries of one or more logs on one clock, and adds them to a record as events."""

from collections.abc import Iterator, Sequence
from itertools import islice

from testbed.errors import InputError
from testbed.faults.traces.events import (
    DUPLICATE_WINDOW_NS,
    JobEvent,
    SessionChange,
    StateChange,
)
from testbed.faults.traces.log import Entry, Log
from testbed.faults.traces.pairing import pair_changes
from testbed.faults.traces.record import LineError, RecordBuilder
from testbed.faults.traces.systems.form import Job, Link, Session
from testbed.faults.traces.text import blaming
from testbed.faults.traces.timestamps import MIN_UNIX_TIME_NS
from testbed.faults.traces.unix_time import unix_times
from testbed.spec.units import S

_REBOOT_NS = 60 * S


def add_events(logs: Sequence[Log], year: int | None, builder: RecordBuilder) -> None:
    changes: list[StateChange] = []
    if _is_dated(logs):
        stamps = [[(entry[1], entry[2]) for entry in log.entries if entry[2]] for log in logs]
        times_ns = unix_times(stamps, year, builder)
        for log, of_log in zip(logs, stamps, strict=True):
            with blaming(log.name):
                if log.first_undated:
                    raise log.first_undated
                timed = _by_calendar(log.entries, islice(times_ns, len(of_log)))
                _add_log(log, timed, changes, builder)
    else:
        for log in logs:
            _add_log(log, _by_uptime(log.entries, builder), changes, builder)
        builder.dated = min(builder.times_ns, default=0) > MIN_UNIX_TIME_NS
    end_ns = max(builder.times_ns, default=0)
    builder.job_events[:] = (
        event._replace(t_ns=end_ns) if event.timing == "unknown" else event
        for event in builder.job_events
    )
    if not changes:
        _refuse_port_events(builder)
    pair_changes(changes, builder)


def _is_dated(logs: Sequence[Log]) -> bool:
    """Whether to go by dates. Times since boot serve only in one log whose events have no date."""
    entries = logs[0].entries
    if logs[1:] or not logs[0].first_undated:
        return bool(logs[1:]) or any(entry[2] for entry in entries)
    return any(entry[2] and entry[4] for entry in entries)


def _by_calendar(entries: list[Entry], times_ns: Iterator[int | None]) -> Iterator[int | None]:
    boots_ns: dict[str, int] = {}
    for line, node, stamp, uptime_ns, message in entries:
        t_ns = next(times_ns) if stamp else None
        if t_ns is None:
            if stamp and message:
                raise LineError(line, "there is no such date as this line's; check `year`")
        elif uptime_ns is not None and message:
            # The kernel's own count is finer than syslog's, but drifts, and starts anew.
            boot_ns = t_ns - uptime_ns
            if abs(boots_ns.setdefault(node, boot_ns) - boot_ns) > DUPLICATE_WINDOW_NS:
                boots_ns[node] = boot_ns
            t_ns = boots_ns[node] + uptime_ns
        yield t_ns


def _by_uptime(entries: list[Entry], builder: RecordBuilder) -> Iterator[int | None]:
    clocks_ns: dict[str, tuple[int, int]] = {}
    for line, node, _, now_ns, message in entries:
        if now_ns is None or message is None:
            yield now_ns
            continue
        boot_ns, before_ns = clocks_ns.get(node, (0, 0))
        if now_ns + _REBOOT_NS < before_ns / 2:
            boot_ns += before_ns
            builder.assumptions.append(f"line {line} follows a restart, which took no time")
        clocks_ns[node] = boot_ns, now_ns
        yield boot_ns + now_ns


def _add_log(
    log: Log, times_ns: Iterator[int | None], changes: list[StateChange], builder: RecordBuilder
) -> None:
    known_ns: list[int] = []
    untimed: list[JobEvent] = []
    for (line, node, _, _, message), t_ns in zip(log.entries, times_ns, strict=True):
        line += log.lines_before
        report = message[0] if message else None
        if t_ns is None:
            if isinstance(report, Link):
                report = Job(
                    "port-active" if report.state == "up" else "port-error", "", None, report.port
                )
            if isinstance(report, Job):
                untimed.append(JobEvent(0, line, node, *report, timing="unknown"))
            continue
        if untimed:
            window_ns = max(t_ns - known_ns[-1], 0) if known_ns else None
            builder.job_events += (
                event._replace(t_ns=t_ns, timing="by", window_ns=window_ns) for event in untimed
            )
            untimed.clear()
        known_ns.append(t_ns)
        if message and type(report) is Link:
            port, state, cause, bus = report
            changes.append(StateChange(t_ns, line, node, port, state, cause, message[1], "", bus))
        elif type(report) is Session:
            builder.sessions.append(SessionChange(t_ns, line, node, *report))
        elif type(report) is Job:
            builder.job_events.append(JobEvent(t_ns, line, node, *report))
    if known_ns:
        untimed = [event._replace(t_ns=known_ns[-1], timing="after") for event in untimed]
        builder.times_ns += min(known_ns), max(known_ns)
    builder.job_events += untimed


def _refuse_port_events(builder: RecordBuilder) -> None:
    """Refuse a record whose only reports of a port are ones that cannot be made into a fault."""
    for event in builder.job_events:
        if event.kind == "port-error":
            name, before = next(file for file in reversed(builder.files) if file[1] < event.line)
            raise InputError(
                f"{name}:{event.line - before}: NCCL reports a port error here, but not both when "
                "and on which device; add the host's kernel log or the switch's log"
            )
