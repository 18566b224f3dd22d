"""Reads a CSV with a row for each fault, or for each down and up. A bad row is an error."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from testbed.errors import InputError, printable, quote
from testbed.faults.traces.csv_cells import CellParser
from testbed.faults.traces.csv_columns import Layout
from testbed.faults.traces.events import State, StateChange
from testbed.faults.traces.pairing import DUPLICATE, pair_changes
from testbed.faults.traces.record import LineError, Outage, RecordBuilder, scope_of
from testbed.faults.traces.timestamps import MIN_UNIX_TIME_NS, Timestamp
from testbed.faults.traces.unix_time import unix_times
from testbed.spec import replay as limits

Row = dict[str, str]

_STATES: dict[State, str] = {
    "up": "up linkup ifup faultend",
    "down": "down linkdown ifdown faultstart lowerlayerdown errdisabled",
    "admin": "admindown administrativelydown admin shutdown disabled",
}
_STATE_OF = {word: state for state, words in _STATES.items() for word in words.split()}
_NOT_DATA = re.compile(r"#(?!N/A$|[\w/]{1,6}[!?]$).*|```|total", re.IGNORECASE)
_PLACEHOLDER = re.compile(
    r"[-–—?]{1,3}|#?n/a|<?na>?|n\.a\.|null|nil|none|nan|unknown|tbd|\\n|#[\w/]{1,6}[!?]",
    re.IGNORECASE,
)
_IF_EMPTY = {
    "node": "name the node, or remove the row",
    "link": "name the link, or remove the row",
    "port": "leave it empty only if the whole node failed",
    "duration": "leave it empty only if the fault never ended",
    "end": "leave it empty only if the fault never ended",
}


def read_table(
    lines: Iterable[str], layout: Layout, year: int | None, builder: RecordBuilder
) -> None:
    rows = dict(_rows(lines, layout, builder))
    written = (row.get(key, "") for row in rows.values() for key in ("start", "end"))
    cells = CellParser(written, decimal_comma=layout.delimiter != ",")
    times_ns = _times(rows, cells, layout, year, builder)
    reports, seen = [], set()
    for line, row in rows.items():
        node, port = _node_and_port(line, row)
        start_ns, cause, category = times_ns[line, "start"], row["cause"], row["category"]
        state = _STATE_OF.get("".join(filter(str.isalpha, row["state"].lower())))
        if not layout.columns.keys() & {"duration", "end"}:
            if state is None:
                raise LineError(line, f"state {quote(row['state'])} is not up, down or admin-down")
            reports.append(StateChange(start_ns, line, node, port, state, cause, 0, category))
            continue
        duration_ns = None
        if row["duration"]:
            try:
                duration_ns = cells.duration_ns(row["duration"], layout.columns["duration"])
            except InputError as error:
                raise LineError(line, f"duration: {error}") from None
        elif row["end"] and (duration_ns := times_ns[line, "end"] - start_ns) < 0:
            raise LineError(line, f"it ends at {quote(row['end'])}, before it starts")
        if (same := (node, port, start_ns, duration_ns, cause, category)) in seen:
            builder.skip(line, DUPLICATE)
            continue
        seen.add(same)
        outage = Outage(node, port, start_ns, duration_ns, line, cause, category)
        outages = builder.admin_downs if state == "admin" else builder.faults
        outages.append(outage._replace(scope=scope_of(node, port)))
    pair_changes(reports, builder)


def _rows(
    lines: Iterable[str], layout: Layout, builder: RecordBuilder
) -> Iterator[tuple[int, Row]]:
    """Yield each row's line number and its cells by field, skipping comments and totals."""
    body = (line + "\n" for line in islice(lines, layout.line, None))
    reader = csv.reader(body, delimiter=layout.delimiter, skipinitialspace=True)
    blank = dict.fromkeys(("node", "port", "link", "date", "end", "duration", "state"), "")
    blank |= {"cause": "", "category": ""}
    width = 1 + max(column.position for column in layout.columns.values())
    next_line = layout.line + 1
    try:
        for number, cells in enumerate(reader):
            line, next_line = next_line, layout.line + reader.line_num + 1
            if number == limits.REPORTS:
                raise LineError(line, f"past the limit of {limits.REPORTS:,} rows")
            if not any(cell.strip(" \t-=") for cell in cells):
                continue
            if cells == layout.titles or _NOT_DATA.fullmatch(cells[0]):
                builder.skip(line, "a comment, a total, or the header again")
                continue
            if any(map(str.strip, cells[len(layout.titles) :])):
                raise LineError(line, "this row has more cells than the header; quote its commas")
            needed = (c for key, c in layout.columns.items() if key not in ("cause", "category"))
            if len(cells) < width and (missing := [c for c in needed if c.position >= len(cells)]):
                raise LineError(line, f"this row ends before its {quote(missing[0].title)}")
            cells += [""] * (width - len(cells))
            row = blank | {
                key: cells[column.position].strip() for key, column in layout.columns.items()
            }
            _refuse_placeholders(line, row, layout)
            for key in ("start", "end") if row["date"] else ():
                if ":" in row[key][:3]:  # a time of day
                    row[key] = f"{row['date']} {row[key]}"
            yield line, row
    except csv.Error as error:
        raise LineError(next_line, f"not valid CSV: {error}") from None


def _refuse_placeholders(line: int, row: Row, layout: Layout) -> None:
    """Refuse a cell such as `n/a`. Taken as empty, it would make a fault far worse than it was."""
    for key, advice in _IF_EMPTY.items():
        if _PLACEHOLDER.fullmatch(row[key]):
            title = printable(layout.columns[key].title)
            raise LineError(line, f"{title}: {quote(row[key])} is not a value; {advice}")


def _times(
    rows: dict[int, Row],
    cells: CellParser,
    layout: Layout,
    year: int | None,
    builder: RecordBuilder,
) -> dict[tuple[int, str], int]:
    """Every start and end in nanoseconds, by line number and field."""
    counts_ns: dict[tuple[int, str], int] = {}
    stamps: dict[tuple[int, str], Timestamp] = {}
    for line, row in rows.items():
        for key in ("start", "end") if row["end"] else ("start",):
            try:
                time = cells.time(row[key], layout.columns[key])
            except InputError as error:
                raise LineError(line, f"{key}: {error}") from None
            if isinstance(time, Timestamp):
                stamps[line, key] = time
            else:
                counts_ns[line, key] = time
            if stamps and counts_ns:
                raise LineError(line, f"{key}: {quote(row[key])} is unlike the times before it")
    builder.dated = bool(counts_ns) and min(counts_ns.values()) >= MIN_UNIX_TIME_NS
    times_ns = (
        unix_times([[("", stamp) for stamp in stamps.values()]], year, builder) if stamps else ()
    )
    for (line, key), t_ns in zip(stamps, times_ns, strict=True):
        if t_ns is None:
            raise LineError(line, f"{key}: there is no such date as {quote(rows[line][key])}")
        counts_ns[line, key] = t_ns
    return counts_ns


def _node_and_port(line: int, row: Row) -> tuple[str, str | None]:
    if row["node"]:
        return row["node"], row["port"] or row["link"] or None
    node, _, port = row["link"].partition(":")
    if not node:
        raise LineError(line, "this row names no node")
    return node.strip(), port.strip() or None
