"""Finds a CSV's header, and what each of its columns means."""

import csv
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from testbed.errors import quote
from testbed.faults.traces.record import LineError
from testbed.faults.traces.timestamps import DAY_NS
from testbed.spec.units import MS, US, S

_TITLES = {
    "node": "node nodename host hostname device devicename switch switchname server nodeid",
    "port": "port portname interface interfacename ifname intf iface nic portid portnumber "
    "localport localinterface switchport ifdescr",
    "link": "link cable",
    "start": "start starttime startedat started onset begin downat downtimestamp timedown down "
    "timestamp datetime time at eventtime ts t",
    "date": "date day",
    "end": "end endtime endedat ended stop upat uptimestamp timeup up restored recovered",
    "duration": "duration length downtime outage downfor",
    "state": "state status operstatus operstate event eventtype action",
    "cause": "cause reason description",
    "category": "category class type kind",
}
"""The titles accepted for each column. If a table has two of them, the earlier is used."""
_LIKE_A_PORT = re.compile(r"(?<![a-z])(?:port|interface|intf)", re.IGNORECASE)
_UNITS_NS = {
    "ns": 1,
    "us": US,
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), MS),
    **dict.fromkeys(("s", "sec", "secs", "seconds"), S),
    **dict.fromkeys(("min", "mins", "minutes"), 60 * S),
    **dict.fromkeys(("h", "hr", "hrs", "hours"), 3600 * S),
    **dict.fromkeys(("d", "days"), DAY_NS),
}


class Column(NamedTuple):
    position: int
    title: str
    unit_ns: int | None
    """The unit that the title gives, as in `duration_ms` or `Duration (min)`."""


class Layout(NamedTuple):
    """A table's header: its line number, its delimiter, and the column for each field."""

    line: int
    delimiter: str
    titles: list[str]
    columns: dict[str, Column]


def find_layout(lines: Sequence[str]) -> Layout | None:
    """Find the header of a table of faults among `lines`, or return None."""
    for number, line in enumerate(lines, 1):
        for delimiter in ",;\t|":
            titles = next(csv.reader([line[:4096]], delimiter=delimiter, skipinitialspace=True), [])
            columns = _match_titles(titles)
            if "start" not in columns and "date" in columns:
                columns["start"] = columns.pop("date")
            if len(columns) > 1 and columns.keys() & {"port", "link", "duration", "end", "state"}:
                _check_required(number, titles, columns)
                return Layout(number, delimiter, titles, columns)
    return None


def _check_required(line: int, titles: list[str], columns: dict[str, Column]) -> None:
    """Refuse a header that lacks a required column.

    A port column with an unknown title is refused too: ignoring it would turn each link fault into
    a fault of the whole node.
    """
    like_a_port = [title for title in titles if _LIKE_A_PORT.search(title)]
    if like_a_port and not columns.keys() & {"port", "link"}:
        raise LineError(line, f"if {quote(like_a_port[0])} is the port, call it port")
    for needed in (("node", "link"), ("start",), ("duration", "end", "state")):
        if not columns.keys() & needed:
            found = ", ".join(quote(column.title) for column in columns.values())
            raise LineError(line, f"beside {found}, a column is needed for {' or '.join(needed)}")


def _match_titles(titles: list[str]) -> dict[str, Column]:
    """Match titles to the fields of `_TITLES`."""
    by_name: dict[str, Column] = {}
    for position, title in enumerate(titles):
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", title))
        words = [
            word for word in re.findall(r"[^\W_]+", spaced.lower()) if word not in ("utc", "in")
        ]
        unit_ns = _UNITS_NS.get(words[-1]) if words[1:] else None
        name = "".join(words[:-1] if unit_ns else words)
        by_name.setdefault(name, Column(position, title.strip(), unit_ns))
    if "downtime" in by_name and "uptime" in by_name:  # then they are times of day
        by_name |= {"downat": by_name.pop("downtime"), "upat": by_name.pop("uptime")}
    return {
        field: by_name[found[0]]
        for field, names in _TITLES.items()
        if (found := [name for name in names.split() if name in by_name])
    }
