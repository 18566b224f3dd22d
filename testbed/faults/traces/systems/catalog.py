"""Finds the message in a line of a log, by trying the forms of every system in turn."""

from functools import lru_cache
from typing import NamedTuple

from testbed.faults.traces.names import why_ignored
from testbed.faults.traces.systems import (
    eos,
    frr,
    huawei,
    ios,
    junos,
    linux,
    nccl,
    netiron,
    networkd,
    nxos,
    slurm,
    sonic,
)
from testbed.faults.traces.systems.form import Link, Report
from testbed.faults.traces.timestamps import Timestamp, parse_timestamp

# The kernel's wordings are the least distinctive, and so come last.
_SYSTEMS = (ios, eos, nxos, junos, sonic, frr, huawei, netiron, nccl, slurm, networkd, linux)
_FORMS = tuple(enumerate(form for system in _SYSTEMS for form in system.FORMS))
_KEYWORDS = frozenset(form.keyword for _, form in _FORMS)


class Message(NamedTuple):
    report: Report
    format_id: int
    """The index of the form that matched. One change is often logged in several."""
    length: int
    """The characters from the message's start to the end of the line. The rest is header."""
    from_kernel: bool
    node: str | None
    stamp: Timestamp | None


def has_keyword(text: str) -> bool:
    return any(map(text.__contains__, _KEYWORDS))


@lru_cache(maxsize=1 << 17)  # a flapping port says the same again and again
def find_message(text: str) -> Message | None:
    for format_id, (keyword, pattern, read, from_kernel) in _FORMS:
        if keyword in text and (match := pattern.search(text)):
            fields = {name: part for name, part in match.groupdict().items() if part is not None}
            report = read(fields)
            if isinstance(report, Link):
                report = why_ignored(report.port) or report
            stamp = parse_timestamp(fields["time"]) if "time" in fields else None
            length = len(text) - match.start()
            return Message(report, format_id, length, from_kernel, fields.get("node"), stamp)
    return None
