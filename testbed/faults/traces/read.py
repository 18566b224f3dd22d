"""From a file to a record. The format is known by the content, and never by the name."""

import gc
import re
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path

from testbed.errors import InputError, at_field, printable
from testbed.faults.traces.clocks import parse_zone
from testbed.faults.traces.columns import find_layout
from testbed.faults.traces.infinitehbd import read_infinitehbd
from testbed.faults.traces.log import LogReader
from testbed.faults.traces.record import Draft, Record
from testbed.faults.traces.table import read_table
from testbed.faults.traces.text import lines, open_text

_JSON = re.compile(r'\s*(\[\s*[\[{\]]|\{\s*["}])')  # dmesg begins with a bracket too
_FIRST_CHARS = 256
_TITLE_LINES = 30  # that may stand above a table's header


def read_record(path: Path, *, year: int | None = None, zone: str | None = None) -> Record:
    """`year` is the one in which the record begins, and `zone` is for times that name none."""
    with at_field("zone"):
        draft = Draft() if zone is None else Draft(zone=parse_zone(zone))
    with at_field("file"), open_text(path) as text, ExitStack() as stack:
        if gc.isenabled():  # it would go through a long record again and again, for nothing
            gc.disable()
            stack.callback(gc.enable)
        if not text:
            raise InputError("the file is empty")
        if _JSON.match(text, 0, _FIRST_CHARS):
            read_infinitehbd(text, draft)
            return draft.finish("infinitehbd")
        rest = lines(text)
        first = list(islice(rest, _TITLE_LINES))
        if layout := find_layout(first):
            read_table(chain(first, rest), layout, year, draft)
            return draft.finish("csv")
        LogReader(draft, year, printable(path.name.partition(".")[0])).read(chain(first, rest))
        return draft.finish("log")
