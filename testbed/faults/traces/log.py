"""Reads a switch's or a kernel's log in one pass, keeping only its link events."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from testbed.errors import InputError
from testbed.faults.traces.events import DUPLICATE_WINDOW_NS, StateChange
from testbed.faults.traces.log_headers import Header, node_in_prompt, read_header
from testbed.faults.traces.log_messages import Message, find_message, has_link_tag
from testbed.faults.traces.names import why_ignored
from testbed.faults.traces.pairing import pair_changes
from testbed.faults.traces.record import LineError, RecordBuilder
from testbed.faults.traces.timestamps import MIN_UNIX_TIME_NS, Timestamp, find_timestamp
from testbed.faults.traces.unix_time import unix_times
from testbed.spec import replay as limits
from testbed.spec.units import S

_READ_CHARS = 1000  # of a line; no link message is longer
_EDGE_LINES = 100  # at each end of a log, in which to look for when it begins and ends
_END_OF_TIMESTAMP = re.compile(r":\d\d:\d\d(?:\.\d+)?|\.\d{6}\]")
_PROSE = re.compile(r"[A-Za-z] [a-z]+:? ")
_REBOOT_NS = 60 * S

_LinkEvent = tuple[int, str, Timestamp | None, int | None, Message]
"""A link event: line number, node, calendar time, time since boot, and message."""


class LogReader:
    def __init__(self, builder: RecordBuilder, year: int | None, file_name: str) -> None:
        self._builder, self._year = builder, year
        self._file_name = file_name
        self._prompt_node: str | None = None
        self._used_file_name = False
        self._events: list[_LinkEvent] = []

    def read(self, lines: Iterable[str]) -> None:
        rest = iter(lines)
        first = list(islice(rest, _EDGE_LINES))
        last: deque[str] = deque(maxlen=_EDGE_LINES)
        self._scan(chain(first, rest), last)
        edges = [_first_timed_header(first), _first_timed_header(reversed(last))]
        if not (self._events or any(edges)):
            raise InputError(
                "this is not a log with times in it, a CSV with columns such as "
                "node, port, start and duration, or the InfiniteHBD trace"
            )
        if self._used_file_name:
            assumption = f"lines that name no host are {self._file_name}'s, after the file"
            self._builder.assumptions.append(assumption)
        stamps = (event[2] for event in self._events)
        dated = any(stamps if self._events else (edge and edge.stamp for edge in edges))
        pair_changes(self._by_calendar(edges) if dated else self._by_uptime(edges), self._builder)

    def _scan(self, lines: Iterable[str], last: deque[str]) -> None:
        """Collect the link events. A message that a terminal wrapped is joined to the next line."""
        wrapped = ""
        for number, line in enumerate(chain(lines, [""]), 1):
            last.append(line := line[:_READ_CHARS])
            if wrapped:
                start, wrapped = wrapped, ""
                if not find_timestamp(line) and (joined := _unwrap(start, line)):
                    self._add_event(number - 1, *joined)
                    continue
                self._builder.skip(number - 1, "a link message in a form that is not known")
            clock = _END_OF_TIMESTAMP.search(line)  # what follows it recurs, and so is cached
            if message := find_message(line[clock.end() :] if clock else line):
                self._add_event(number, line, message)
            elif has_link_tag(line):
                wrapped = line
            elif line.strip():
                self._prompt_node = node_in_prompt(line) or self._prompt_node
                self._builder.skip(number, "not a link event")

    def _add_event(self, number: int, line: str, message: Message) -> None:
        if reason := why_ignored(message.port):
            self._builder.skip(number, reason)
            return
        header = line[: -message.length]
        node, stamp, uptime_ns = read_header(header, from_kernel=message.from_kernel)
        if stamp is None and uptime_ns is None:
            self._builder.skip(number, "a link event with no time that can be read")
            return
        if len(self._events) == limits.REPORTS:
            raise LineError(number, f"past the limit of {limits.REPORTS:,} link events")
        if not (node := node or self._prompt_node):
            node, self._used_file_name = self._file_name, True
        self._events.append((number, node, stamp, uptime_ns, message))

    def _by_calendar(self, edges: list[Header | None]) -> Iterator[StateChange]:
        """Yield the link events, timed by their dates."""
        stamps = [(node, stamp) for _, node, stamp, _, _ in self._events if stamp]
        first, last = ([(h.node or "", h.stamp)] if h and h.stamp else [] for h in edges)
        times_ns = unix_times([*first, *stamps, *last], self._year, self._builder)
        edges_ns = [next(times_ns) for _ in first]
        boots_ns: dict[str, int] = {}
        for line, node, stamp, uptime_ns, (port, state, cause, format_id, _, _) in self._events:
            if stamp is None:
                self._builder.skip(line, "a link event with no date, among others that have one")
            elif (t_ns := next(times_ns)) is None:
                self._builder.skip(line, "a link event on a date that does not exist")
            else:
                if uptime_ns is not None:
                    # The kernel's own count is finer than syslog's, but drifts, and starts anew.
                    boot_ns = t_ns - uptime_ns
                    if abs(boots_ns.setdefault(node, boot_ns) - boot_ns) > DUPLICATE_WINDOW_NS:
                        boots_ns[node] = boot_ns
                    t_ns = boots_ns[node] + uptime_ns
                yield StateChange(t_ns, line, node, port, state, cause, format_id)
        self._builder.times_ns += [t_ns for t_ns in (*edges_ns, *times_ns) if t_ns is not None]

    def _by_uptime(self, edges: list[Header | None]) -> Iterator[StateChange]:
        """Yield the link events, timed from boot, for a log that has no dates."""
        self._builder.times_ns += [h.uptime_ns for h in edges if h and h.uptime_ns is not None]
        self._builder.dated = any(
            (t_ns or 0) > MIN_UNIX_TIME_NS for *_, t_ns, _ in self._events[:1]
        )
        clocks_ns: dict[str, tuple[int, int]] = {}
        for line, node, _, uptime_ns, (port, state, cause, format_id, _, _) in self._events:
            now_ns = uptime_ns or 0
            boot_ns, before_ns = clocks_ns.get(node, (0, 0))
            if now_ns + _REBOOT_NS < before_ns / 2:
                boot_ns += before_ns
                self._builder.assumptions.append(
                    f"line {line} follows a restart, which took no time"
                )
            clocks_ns[node] = boot_ns, now_ns
            yield StateChange(boot_ns + now_ns, line, node, port, state, cause, format_id)


def _unwrap(start: str, rest: str) -> tuple[str, Message] | None:
    """Rejoin a wrapped line, trying a break within a word and then a break at a space."""
    for line in (start + rest, f"{start.rstrip()} {rest.lstrip()}"):
        if message := find_message(line):
            return line, message
    return None


def _first_timed_header(lines: Iterable[str]) -> Header | None:
    """The header of the first line that starts with a time. A time inside a banner is ignored."""
    for line in lines:
        found = find_timestamp(line)
        if found and (found.start > 80 or _PROSE.search(line, 0, found.start)):
            continue
        header = read_header(line[: found.end + 80 if found else 24])
        if header.stamp or header.uptime_ns is not None:
            return header
    return None
