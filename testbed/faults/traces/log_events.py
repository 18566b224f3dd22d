"""Turns the entries of logs into a record's link changes, session changes and job events."""

from collections.abc import Sequence
from functools import partial

from testbed.faults.traces.events import JobEvent, SessionChange, StateChange
from testbed.faults.traces.log import Log, unknown_form
from testbed.faults.traces.log_clock import entry_times
from testbed.faults.traces.log_echoes import ECHO, SuspectLine, first_unexplained
from testbed.faults.traces.log_sessions import add_sessions
from testbed.faults.traces.names import LOGICAL_PORT, is_bundle, why_ignored_on_linux_switch
from testbed.faults.traces.not_faults import (
    BOOTING_NS,
    Order,
    Start,
    with_shuts,
    without_first_states,
    without_late_commands,
)
from testbed.faults.traces.pairing import pair_changes
from testbed.faults.traces.record import LineError, RecordBuilder
from testbed.faults.traces.systems.catalog import Message
from testbed.faults.traces.systems.form import (
    Job,
    Link,
    Notification,
    Ordered,
    Selected,
    Session,
    Started,
    Suspect,
)
from testbed.faults.traces.text import blaming

_UNPLACED_PORT_ERROR = (
    'NCCL\'s "port error" does not say both when it happened and on which device; '
    "add the host's kernel log or the switch's log"
)
_new_change = partial(tuple.__new__, StateChange)  # twice as quick as the class's own constructor


def add_events(logs: Sequence[Log], year: int | None, builder: RecordBuilder) -> None:
    events = _Events(builder, logs)
    for log, times_ns in zip(logs, entry_times(logs, year, builder), strict=True):
        events.add_log(log, times_ns)
    for log in logs:
        log.entries.clear()  # they take more memory than everything that is made from them
    add_sessions(events.sessions, builder)
    _refuse_unread(logs, events, builder)
    end_ns = max(builder.times_ns, default=0)
    builder.job_events[:] = [
        event._replace(t_ns=end_ns) if event.timing == "unknown" else event
        for event in builder.job_events
    ]
    changes = without_first_states(events.changes, events.starts, builder)
    changes = without_late_commands(changes, builder)
    pair_changes(with_shuts(changes, events.orders, builder), builder)


class _Events:
    def __init__(self, builder: RecordBuilder, logs: Sequence[Log]) -> None:
        self._builder = builder
        self._linux_switches = {node for log in logs for node in log.linux_switches}
        self._bonds = {bond for log in logs for bond in log.bonds}
        self._with_own_names = self._linux_switches | {node for node, _ in self._bonds}
        self._selected: dict[str, str | None] = {}
        self.orders: list[Order] = []
        self.changes: list[StateChange] = []
        self.starts: list[Start] = []
        self.sessions: list[tuple[SessionChange, bool]] = []
        self.suspects: list[SuspectLine] = []

    def add_log(self, log: Log, times_ns: list[int | None]) -> None:
        untimed: list[JobEvent] = []
        last_ns = None
        for (number, node, _, uptime_ns, message), t_ns in zip(log.entries, times_ns, strict=True):
            line = log.lines_before + number
            if t_ns is not None:
                if untimed:
                    window_ns = None if last_ns is None else max(t_ns - last_ns, 0)
                    self._builder.job_events += (
                        event._replace(t_ns=t_ns, timing="by", window_ns=window_ns)
                        for event in untimed
                    )
                    untimed.clear()
                last_ns = t_ns
                if message and (message[6] or uptime_ns is not None):
                    self._note_port(t_ns, node, uptime_ns, message)
            if message is None:
                continue
            report = message[0]
            if node in self._with_own_names and (why := self._why_ignored(node, report)):
                self._builder.skip(line, why)
            elif type(report) is Link and t_ns is not None:
                port, state, cause, bus = report
                change = t_ns, line, node, port, state, cause, message[1], "", bus
                self.changes.append(_new_change(change))
            elif isinstance(report, Suspect):
                self.suspects.append(SuspectLine(t_ns, line, node, report))
                self._builder.skip(line, ECHO)
            elif t_ns is not None:
                self._add_timed(t_ns, line, node, report)
            elif job := _as_job(report):
                untimed.append(JobEvent(0, line, node, *job, timing="unknown"))
        if last_ns is not None:
            untimed = [event._replace(t_ns=last_ns, timing="after") for event in untimed]
            known_ns = [t_ns for t_ns in times_ns if t_ns is not None]
            self._builder.times_ns += min(known_ns), max(known_ns)
        self._builder.job_events += untimed

    def _why_ignored(self, node: str, report: object) -> str | None:
        """Why a port is ignored on this node, though its name could be a real port's."""
        if not (isinstance(report, (Link, Suspect)) and (port := report.port)):
            return None
        why = why_ignored_on_linux_switch(port) if node in self._linux_switches else None
        if self._bonds and (node, port) in self._bonds:
            why = LOGICAL_PORT
        # Of a bundle with a usual name only a shut is left, which explains its members' downs.
        return None if why and is_bundle(port) else why

    def _note_port(self, t_ns: int, node: str, uptime_ns: int | None, message: Message) -> None:
        """Note a port's description, and whether its device has only just booted."""
        if not isinstance(link := message.report, Link):
            return
        if message.description:
            self._builder.descriptions[node, link.port] = message.description
        if uptime_ns is not None and uptime_ns < BOOTING_NS:
            boot_ns = t_ns - uptime_ns
            self.starts.append(Start(boot_ns, boot_ns + BOOTING_NS, node, link.port))

    def _add_timed(self, t_ns: int, line: int, node: str, report: object) -> None:
        if isinstance(report, Session):
            self.sessions.append((SessionChange(t_ns, line, node, *report), False))
        elif isinstance(report, Started):
            self.starts.append(Start.logged(t_ns, node, report.port))
        elif isinstance(report, Selected):
            self._selected[node] = report.port
        elif isinstance(report, Ordered):
            port = self._selected.get(node) if report.of_selection else None
            self.orders.append(Order.logged(t_ns, node, port, restart=report.restart))
        elif isinstance(report, Notification):
            self.sessions.append((SessionChange(t_ns, line, node, *report.session), True))
        elif isinstance(report, Job):
            self._builder.job_events.append(JobEvent(t_ns, line, node, *report))


def _as_job(report: object) -> Job | None:
    """A port event that NCCL gave no time is only a job's evidence, and no fault."""
    if isinstance(report, Link):
        return Job("port-active" if report.state == "up" else "port-error", device=report.port)
    return report if isinstance(report, Job) else None


def _refuse_unread(logs: Sequence[Log], events: _Events, builder: RecordBuilder) -> None:
    """Refuse the first line that may be the only report of a fault, and that was not read."""
    started = {start.node for start in events.starts if start.port is None}
    suspects = [
        it for it in events.suspects if not (it.suspect.echo_of == "node" and it.node in started)
    ]
    suspect = first_unexplained(suspects, events.changes, builder.sessions)
    port_errors = [event.line for event in builder.job_events if event.kind == "port-error"]
    for log in logs:
        errors = [log.unreadable] if log.unreadable else []
        if suspect and (text := log.suspect_texts.get(number := suspect.line - log.lines_before)):
            errors.append(unknown_form(number, text, suspect.suspect.about))
        if port_errors and not (events.changes or builder.sessions):
            number = port_errors[0] - log.lines_before
            if number <= log.line_count:
                errors.append(LineError(number, _UNPLACED_PORT_ERROR))
        if errors:
            with blaming(log.name):
                raise min(errors, key=lambda error: error.line)
