"""Reads a switch's or a kernel's log in one pass, keeping only what it says about links."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from testbed.errors import InputError
from testbed.faults.traces.clocks import unix_times
from testbed.faults.traces.headers import Header, prompted_node, read_header
from testbed.faults.traces.messages import ECHO_NS, Message, find_message, is_cut_short
from testbed.faults.traces.names import why_no_cable
from testbed.faults.traces.pairing import Report, pair
from testbed.faults.traces.record import Draft, LineError
from testbed.faults.traces.stamps import UNIX_NS, Stamp, find_stamp
from testbed.spec import replay as limits
from testbed.spec.units import S

_READ_CHARS = 1000  # of a line; no link message is longer
_EDGE_LINES = 100  # at each end of a log, in which to look for when it begins and ends
_CLOCK = re.compile(r":\d\d:\d\d(?:\.\d+)?|\.\d{6}\]")
_PROSE = re.compile(r"[A-Za-z] [a-z]+:? ")
_REBOOT_NS = 60 * S

_Entry = tuple[int, str, Stamp | None, int | None, Message]
"""A link message with its line, its node, and its time by the calendar and since booting."""


class LogReader:
    def __init__(self, draft: Draft, year: int | None, file_name: str) -> None:
        self._draft, self._year = draft, year
        self._file_name = file_name
        self._prompted: str | None = None
        self._nameless = False
        self._entries: list[_Entry] = []

    def read(self, lines: Iterable[str]) -> None:
        rest = iter(lines)
        first = list(islice(rest, _EDGE_LINES))
        last: deque[str] = deque(maxlen=_EDGE_LINES)
        self._scan(chain(first, rest), last)
        edges = [_edge(first), _edge(reversed(last))]
        if not (self._entries or any(edges)):
            raise InputError(
                "this is not a log with times in it, a CSV with columns such as "
                "node, port, start and duration, or the InfiniteHBD trace"
            )
        if self._nameless:
            assumption = f"lines that name no host are {self._file_name}'s, after the file"
            self._draft.assumptions.append(assumption)
        stamps = (entry[2] for entry in self._entries)
        dated = any(stamps if self._entries else (edge and edge.stamp for edge in edges))
        pair(self._by_calendar(edges) if dated else self._by_uptime(edges), self._draft)

    def _scan(self, lines: Iterable[str], last: deque[str]) -> None:
        """A terminal may have wrapped a message, so one that is cut short waits for a line."""
        held = ""
        for number, line in enumerate(chain(lines, [""]), 1):
            last.append(line := line[:_READ_CHARS])
            if held:
                start, held = held, ""
                if not find_stamp(line) and (joined := _join(start, line)):
                    self._take(number - 1, *joined)
                    continue
                self._draft.skip(number - 1, "a link message in a form that is not known")
            clock = _CLOCK.search(line)  # what follows it recurs, and so is cached
            if message := find_message(line[clock.end() :] if clock else line):
                self._take(number, line, message)
            elif is_cut_short(line):
                held = line
            elif line.strip():
                self._prompted = prompted_node(line) or self._prompted
                self._draft.skip(number, "not a link event")

    def _take(self, number: int, line: str, message: Message) -> None:
        if reason := why_no_cable(message.port):
            self._draft.skip(number, reason)
            return
        header = line[: -message.length]
        node, stamp, uptime_ns = read_header(header, from_kernel=message.from_kernel)
        if stamp is None and uptime_ns is None:
            self._draft.skip(number, "a link event with no time that can be read")
            return
        if len(self._entries) == limits.REPORTS:
            raise LineError(number, f"past the limit of {limits.REPORTS:,} link events")
        if not (node := node or self._prompted):
            node, self._nameless = self._file_name, True
        self._entries.append((number, node, stamp, uptime_ns, message))

    def _by_calendar(self, edges: list[Header | None]) -> Iterator[Report]:
        stamps = [(node, stamp) for _, node, stamp, _, _ in self._entries if stamp]
        first, last = ([(h.node or "", h.stamp)] if h and h.stamp else [] for h in edges)
        times_ns = unix_times([*first, *stamps, *last], self._year, self._draft)
        edges_ns = [next(times_ns) for _ in first]
        boots_ns: dict[str, int] = {}
        for line, node, stamp, uptime_ns, (port, state, cause, voice, _, _) in self._entries:
            if stamp is None:
                self._draft.skip(line, "a link event with no date, among others that have one")
            elif (t_ns := next(times_ns)) is None:
                self._draft.skip(line, "a link event on a date that does not exist")
            else:
                if uptime_ns is not None:
                    # The kernel's own count is finer than syslog's, but drifts, and starts anew.
                    boot_ns = t_ns - uptime_ns
                    if abs(boots_ns.setdefault(node, boot_ns) - boot_ns) > ECHO_NS:
                        boots_ns[node] = boot_ns
                    t_ns = boots_ns[node] + uptime_ns
                yield Report(t_ns, line, node, port, state, cause, voice)
        self._draft.times_ns += [t_ns for t_ns in (*edges_ns, *times_ns) if t_ns is not None]

    def _by_uptime(self, edges: list[Header | None]) -> Iterator[Report]:
        self._draft.times_ns += [h.uptime_ns for h in edges if h and h.uptime_ns is not None]
        self._draft.dated = any((t_ns or 0) > UNIX_NS for *_, t_ns, _ in self._entries[:1])
        clocks_ns: dict[str, tuple[int, int]] = {}
        for line, node, _, uptime_ns, (port, state, cause, voice, _, _) in self._entries:
            now_ns = uptime_ns or 0
            boot_ns, before_ns = clocks_ns.get(node, (0, 0))
            if now_ns + _REBOOT_NS < before_ns / 2:
                boot_ns += before_ns
                self._draft.assumptions.append(f"line {line} follows a restart, which took no time")
            clocks_ns[node] = boot_ns, now_ns
            yield Report(boot_ns + now_ns, line, node, port, state, cause, voice)


def _join(start: str, rest: str) -> tuple[str, Message] | None:
    """Whether the break fell at a space, or within a word."""
    for line in (start + rest, f"{start.rstrip()} {rest.lstrip()}"):
        if message := find_message(line):
            return line, message
    return None


def _edge(lines: Iterable[str]) -> Header | None:
    """The first line with a time at its head. One in the midst of a banner does not count."""
    for line in lines:
        found = find_stamp(line)
        if found and (found.start > 80 or _PROSE.search(line, 0, found.start)):
            continue
        header = read_header(line[: found.end + 80 if found else 24])
        if header.stamp or header.uptime_ns is not None:
            return header
    return None
