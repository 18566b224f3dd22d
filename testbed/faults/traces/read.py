"""Reads files into a `FaultRecord`. The format is recognised by content, not by file name."""

import gc
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

from testbed.errors import InputError, at_field, printable
from testbed.faults.traces.csv_columns import find_layout
from testbed.faults.traces.csv_table import read_table
from testbed.faults.traces.infinitehbd import read_infinitehbd
from testbed.faults.traces.log import Log, LogReader
from testbed.faults.traces.log_clock import add_events
from testbed.faults.traces.record import FaultRecord, RecordBuilder
from testbed.faults.traces.text import lines, open_text
from testbed.faults.traces.unix_time import parse_zone
from testbed.spec import replay as limits

_JSON = re.compile(r'\s*(\[\s*[\[{\]]|\{\s*["}])')  # dmesg begins with a bracket too
_FIRST_CHARS = 256
_TITLE_LINES = 30  # that may stand above a table's header


def read_record(*paths: Path, year: int | None = None, zone: str | None = None) -> FaultRecord:
    """Read a CSV, the InfiniteHBD trace, or any number of logs onto one clock.

    `year` is the year in which the record begins, and `zone` applies to times that give none.
    """
    with at_field("zone"):
        builder = RecordBuilder() if zone is None else RecordBuilder(zone=parse_zone(zone))
    logs: list[Log] = []
    with at_field("file"), _without_garbage_collection():
        for path in paths:
            log = Log(printable(str(path)), sum(log.line_count for log in logs))
            builder.files.append((log.name, log.lines_before))
            with open_text(path) as text:
                if not text:
                    raise InputError("the file is empty")
                rest = lines(text)
                is_json = _JSON.match(text, 0, _FIRST_CHARS)
                first = [] if is_json else list(islice(rest, _TITLE_LINES))
                layout = find_layout(first)
                if paths[1:] and (is_json or layout):
                    raise InputError("this is not a log, and only logs can be read together")
                if is_json:
                    read_infinitehbd(text, builder)
                    return builder.finish("infinitehbd")
                if layout:
                    read_table(chain(first, rest), layout, year, builder)
                    return builder.finish("csv")
                node = printable(path.name.partition(".")[0])
                room = limits.REPORTS - sum(len(log.entries) for log in logs)
                LogReader(log, builder, node, room).read(chain(first, rest))
                if not log.entries:
                    raise InputError(
                        "this is not a log with times in it, a CSV with columns such as "
                        "node, port, start and duration, or the InfiniteHBD trace"
                    )
            logs.append(log)
        add_events(logs, year, builder)
        return builder.finish("log")


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """The collector would go through a long record again and again, for nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
