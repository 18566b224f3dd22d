"""Reads files into a `FaultRecord`. The format is recognised by content, not by file name."""

import gc
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Literal

from testbed.errors import InputError, at_field, printable
from testbed.faults.traces.csv_columns import find_layout
from testbed.faults.traces.csv_table import read_table
from testbed.faults.traces.infinitehbd import read_infinitehbd
from testbed.faults.traces.log import Log, LogReader, unknown_form
from testbed.faults.traces.log_events import add_events
from testbed.faults.traces.log_headers import is_log_entry, node_in_prompt
from testbed.faults.traces.other_formats import seeming_format
from testbed.faults.traces.record import FaultRecord, RecordBuilder
from testbed.faults.traces.text import Text, lines, open_text
from testbed.faults.traces.unix_time import parse_zone
from testbed.spec import replay as limits

_JSON = re.compile(r'\s*(\[\s*[\[{\]]|\{\s*["}])')  # dmesg begins with a bracket too
_SIGN_OF_LOG = re.compile(r" NCCL (?:INFO|WARN) |^Syslog logging:|^Log(?:ging)? [Bb]uffer")
_FIRST_CHARS = 256
_SAMPLE_LINES = 1000  # by which to judge whether a file with no events is a log
_FEW_LINES = 10
_TITLE_LINES = 30  # that may stand above a table's header


def read_record(*paths: Path, year: int | None = None, zone: str | None = None) -> FaultRecord:
    """Read a CSV, the InfiniteHBD trace, or any number of logs onto one clock.

    `year` is the year in which the record begins, and `zone` applies to times that give none.
    """
    with at_field("zone"):
        builder = RecordBuilder() if zone is None else RecordBuilder(zone=parse_zone(zone))
    logs: list[Log] = []
    with at_field("file"), without_garbage_collection():
        for path in paths:
            log = Log(printable(str(path)), sum(log.line_count for log in logs))
            builder.files.append((log.name, log.lines_before))
            with open_text(path) as text:
                if form := _read_table(text, year, builder, is_alone=not paths[1:]):
                    return builder.finish(form)
                node = printable(path.name.partition(".")[0])
                room = limits.REPORTS - sum(len(log.entries) for log in logs)
                LogReader(log, builder, node, room).read(text.lines())
                if not log.has_events:
                    _check_is_log(text.head, log)
            logs.append(log)
        add_events(logs, year, builder)
        return builder.finish("log")


def _read_table(
    text: Text, year: int | None, builder: RecordBuilder, *, is_alone: bool
) -> Literal["csv", "infinitehbd"] | None:
    """Read the text if it is JSON or a CSV, and return its format."""
    if not text.head:
        raise InputError("the file is empty")
    is_json = _JSON.match(text.head, 0, _FIRST_CHARS)
    try:
        layout = None if is_json else find_layout(list(islice(lines(text.head), _TITLE_LINES)))
        if not (is_json or layout):
            return None
        if not is_alone:
            raise InputError("this is not a log, and only logs can be read together")
        if layout is None:
            read_infinitehbd(text.whole(), builder)
            return "infinitehbd"
    except InputError:
        _refuse_other_format(text.head)
        raise
    read_table(text.lines(), layout, year, builder)
    return "csv"


def _check_is_log(text: str, log: Log) -> None:
    """Refuse a file with no events, unless it is plainly a log. Many outputs have a date or two."""
    first = [line for line in islice(lines(text), _SAMPLE_LINES) if line.strip()]
    timed = sum(map(is_log_entry, first))
    if timed * 2 <= len(first):
        _refuse_other_format(text)
    if timed < _FEW_LINES and timed * 20 <= len(first) and not any(map(_is_sign_of_log, first)):
        for number, line in log.suspect_texts.items():
            raise unknown_form(number, line, "link event")
        raise InputError(
            "this is not a log with times in it, a CSV with columns such as "
            "node, port, start and duration, or the InfiniteHBD trace"
        )


def _is_sign_of_log(line: str) -> bool:
    """A job's log may have no times, and a switch's buffer may be empty."""
    return bool(_SIGN_OF_LOG.search(line) or node_in_prompt(line))


def _refuse_other_format(text: str) -> None:
    if name := seeming_format(text):
        raise InputError(f"this is no record of faults; it seems to be {name}") from None


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """The collector would go through a long record again and again, for nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
