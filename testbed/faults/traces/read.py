"""Reads a file into a `FaultRecord`. The format is recognised by content, not by file name."""

import gc
import re
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path

from testbed.errors import InputError, at_field, printable
from testbed.faults.traces.csv_columns import find_layout
from testbed.faults.traces.csv_table import read_table
from testbed.faults.traces.infinitehbd import read_infinitehbd
from testbed.faults.traces.log import LogReader
from testbed.faults.traces.record import FaultRecord, RecordBuilder
from testbed.faults.traces.text import lines, open_text
from testbed.faults.traces.unix_time import parse_zone

_JSON = re.compile(r'\s*(\[\s*[\[{\]]|\{\s*["}])')  # dmesg begins with a bracket too
_FIRST_CHARS = 256
_TITLE_LINES = 30  # that may stand above a table's header


def read_record(path: Path, *, year: int | None = None, zone: str | None = None) -> FaultRecord:
    """Read a log, a CSV or the InfiniteHBD trace.

    `year` is the year in which the record begins, and `zone` applies to times that give none.
    """
    with at_field("zone"):
        builder = RecordBuilder() if zone is None else RecordBuilder(zone=parse_zone(zone))
    with at_field("file"), open_text(path) as text, ExitStack() as stack:
        if gc.isenabled():  # it would go through a long record again and again, for nothing
            gc.disable()
            stack.callback(gc.enable)
        if not text:
            raise InputError("the file is empty")
        if _JSON.match(text, 0, _FIRST_CHARS):
            read_infinitehbd(text, builder)
            return builder.finish("infinitehbd")
        rest = lines(text)
        first = list(islice(rest, _TITLE_LINES))
        if layout := find_layout(first):
            read_table(chain(first, rest), layout, year, builder)
            return builder.finish("csv")
        LogReader(builder, year, printable(path.name.partition(".")[0])).read(chain(first, rest))
        return builder.finish("log")
