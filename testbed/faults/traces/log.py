"""Reads one log in one pass, keeping only its events. `log_clock` then gives them their times.

A line that plainly reports a change is read or refused, and never passed over.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain, islice
from sys import intern
from typing import NamedTuple

from testbed.errors import printable
from testbed.faults.traces.log_headers import (
    Header,
    HeaderLayout,
    find_header_layout,
    is_typed,
    leading_header,
    node_in_prompt,
)
from testbed.faults.traces.log_suspects import find_suspect, has_tag, may_be_event
from testbed.faults.traces.log_wrapping import TERMINAL_WIDTHS, continues, rejoin
from testbed.faults.traces.record import LineError, RecordBuilder
from testbed.faults.traces.systems.catalog import (
    DIGITS_AS_ZEROS,
    Message,
    find_message,
    possible_forms,
)
from testbed.faults.traces.systems.form import NO_CHANGE, Link, Ordered, Selected, Started, Suspect
from testbed.faults.traces.timestamps import Timestamp
from testbed.spec import replay as limits

_READ_CHARS = 1000  # of a line; no message that is read is longer
_QUOTED_CHARS = 300
_NEAR_LINES = 100  # in which to look for a time: at the end of a log, and before an event
_MOST_SHAPES = 1 << 16
_NO_CHANGES = frozenset((Started, Ordered, Selected))

Entry = tuple[int, str, Timestamp | None, int | None, Message | None]
"""A line's number in its file, its node, its date, its time since boot, and its message.

An entry with no message only gives a time: of an end of the log, or near a line that has none.
"""


@dataclass
class Log:
    name: str
    lines_before: int
    """Lines are numbered on through all the files of a record."""
    line_count: int = 0
    entries: list[Entry] = field(default_factory=list)
    """In the file's order."""
    linux_switches: set[str] = field(default_factory=set)
    bonds: set[tuple[str, str]] = field(default_factory=set)
    """Each node and bond that the kernel's lines about a bond's members name."""
    suspect_texts: dict[int, str] = field(default_factory=dict)
    """By line number, to quote if the line turns out to be no echo."""
    unreadable: LineError | None = None
    """The first line that is refused for certain. A suspect before it may be refused instead."""
    first_undated: LineError | None = None
    """The error to raise if a change that is timed only from boot has to be given a date."""

    @property
    def has_events(self) -> bool:
        reports = (entry[4].report for entry in self.entries if entry[4])
        return any(not isinstance(report, (Suspect, *_NO_CHANGES)) for report in reports)


class _Shape(NamedTuple):
    """What lines that differ only in their digits have in common."""

    message_at: int
    header: HeaderLayout


_NO_EVENT = _Shape(-1, HeaderLayout())


def unknown_form(number: int, line: str, what: str) -> LineError:
    return _refusal(number, line, f"this seems to be a {what}, in a form that is not known")


def _refusal(number: int, line: str, problem: str) -> LineError:
    text = printable(line.strip())
    shown = text if len(text) <= _QUOTED_CHARS else text[:_QUOTED_CHARS] + "..."
    return LineError(number, f'{problem}: "{shown}"')


class LogReader:
    def __init__(self, log: Log, builder: RecordBuilder, default_node: str, room: int) -> None:
        """`room` is how many more events the record may hold."""
        self._log, self._builder, self._room = log, builder, room
        self._default_node = default_node
        self._prompt_node: str | None = None
        self._shapes: dict[bytes, _Shape] = {}
        self._recent: deque[tuple[int, str]] = deque(maxlen=_NEAR_LINES)
        """The last lines that were no events, since the last search among them for a time."""
        self._wants_time = True
        """Whether to note the next time: at the start, and after an event that had none."""

    def read(self, lines: Iterable[str]) -> None:
        pieces: list[str] = []
        entries, number = self._log.entries, 0
        for number, whole_line in enumerate(chain(lines, [""]), 1):
            line = whole_line[:_READ_CHARS]
            if pieces:
                if continues(pieces, line):
                    pieces.append(line)
                    continue
                self._read_wrapped(number - len(pieces), pieces)
                pieces = []
            if len(line) in TERMINAL_WIDTHS or not self._read_line(number, line):
                pieces = [line]
            if len(entries) > self._room:
                raise LineError(number, f"past the limit of {limits.REPORTS:,} events")
        self._log.line_count = number - 1
        self._note_last_time()

    def _read_wrapped(self, first: int, pieces: list[str]) -> None:
        entry, count = rejoin(pieces)
        for number in range(first + 1, first + count):
            self._skip(number, "the rest of a wrapped line")
        for number, line in [(first, entry), *islice(enumerate(pieces, first), count, None)]:
            if not self._read_line(number, line):
                self._refuse(unknown_form(number, line, has_tag(line) or ""))

    def _read_line(self, number: int, line: str) -> bool:
        """Read a line, or return False if it has the tag of an event and cannot be read."""
        key = line.encode().translate(DIGITS_AS_ZEROS)
        shape = self._shapes.get(key)
        if shape is _NO_EVENT:
            self._pass_over(number, line, NO_CHANGE)
            return True
        message = find_message(line[shape[0] :]) if shape else None
        if not (shape and message):
            if is_typed(line):
                self._prompt_node = node_in_prompt(line) or self._prompt_node
                self._pass_over(number, line, NO_CHANGE)
                return True
            may_match = possible_forms(key)
            if not (may_match and (message := find_message(line))):
                return self._read_other(number, line, None if may_match else key)
            start = len(line) - message.length
            header = find_header_layout(line[:start], from_kernel=message.source == "kernel")
            self._remember(key, shape := _Shape(start, header))
        self._add(number, line, shape[1], message)
        return True

    def _add(self, number: int, line: str, header: HeaderLayout, message: Message) -> None:
        report = message.report
        node = message.node or intern(line[header.node])
        if message.source == "linux-switch":
            self._log.linux_switches.add(node or self._prompt_node or self._default_node)
        elif message.bundle:
            self._log.bonds.add((node or self._prompt_node or self._default_node, message.bundle))
        if type(report) is str:
            self._pass_over(number, line, report)
            return
        read_stamp, read_uptime = header.stamp, header.uptime_ns
        stamp = (read_stamp and read_stamp(line)) or message.stamp
        uptime_ns = read_uptime(line) if read_uptime else None
        if type(report) is Suspect:
            self._add_suspect(number, line, Header(node, stamp, uptime_ns), report)
            return
        if type(report) in _NO_CHANGES:
            self._pass_over(number, line, NO_CHANGE)
        elif stamp:
            self._wants_time = False
        else:
            self._check_undated(number, line, message, uptime_ns)
        self._log.entries.append((number, node or self._unnamed_node(), stamp, uptime_ns, message))

    def _check_undated(self, number: int, line: str, message: Message, uptime: int | None) -> None:
        what = "link event" if isinstance(message.report, Link) else "session change"
        if message.source == "job":
            self._note_last_time()
            self._wants_time = uptime is None
        elif uptime is None:
            self._refuse(_refusal(number, line, f"this {what} has no time that can be read"))
        else:
            self._wants_time = False
            if not self._log.first_undated:
                problem = f"this {what} is timed only from boot, on no clock that the rest share"
                self._log.first_undated = _refusal(number, line, problem)

    def _read_other(self, number: int, line: str, key: bytes | None) -> bool:
        if may_be_event(line):
            if has_tag(line):
                return False
            header = leading_header(line) or Header(None, None, None)
            suspect = find_suspect(line.replace(header.node, "", 1) if header.node else line)
            # The output of `show interfaces` has no times, and says that a port "is down".
            is_timed = header.stamp or header.uptime_ns is not None
            if suspect and (is_timed or suspect.echo_of == "change"):
                self._add_suspect(number, line, header, suspect)
                return True
        if node := node_in_prompt(line):
            self._prompt_node = node
        elif key is not None:
            self._remember(key, _NO_EVENT)
        self._pass_over(number, line, NO_CHANGE)
        return True

    def _add_suspect(self, number: int, line: str, header: Header, suspect: Suspect) -> None:
        self._log.suspect_texts[number] = line
        message = Message(suspect, -1, 0, "device", None, None)
        self._log.entries.append(
            (number, header.node or "", header.stamp, header.uptime_ns, message)
        )

    def _refuse(self, error: LineError) -> None:
        if not self._log.suspect_texts:
            raise error
        self._log.unreadable = self._log.unreadable or error

    def _remember(self, key: bytes, shape: _Shape) -> None:
        if len(self._shapes) == _MOST_SHAPES:
            self._shapes.clear()
        self._shapes[key] = shape

    def _pass_over(self, number: int, line: str, reason: str) -> None:
        if line.strip():
            self._skip(number, reason)
            if self._wants_time and (header := leading_header(line)):
                self._note_time(number, header)
            else:
                self._recent.append((number, line))

    def _note_last_time(self) -> None:
        """Note the time of the last line that has one, unless it is already an entry."""
        last_entry = self._log.entries[-1][0] if self._log.entries else 0
        for number, line in reversed(self._recent):
            if number < last_entry or self._wants_time:
                break
            if header := leading_header(line):
                self._note_time(number, header)
                break
        self._recent.clear()

    def _note_time(self, number: int, header: Header) -> None:
        self._log.entries.append((number, header.node or "", header.stamp, header.uptime_ns, None))
        self._wants_time = False

    def _unnamed_node(self) -> str:
        if self._prompt_node:
            return self._prompt_node
        assumption = f"lines that name no host are {self._default_node}'s, after the file"
        if assumption not in self._builder.assumptions:
            self._builder.assumptions.append(assumption)
        return self._default_node

    def _skip(self, number: int, reason: str) -> None:
        self._builder.skip(self._log.lines_before + number, reason)
