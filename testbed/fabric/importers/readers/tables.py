"""Reads a cabling table, with a row for each cable or cable end, and a table of devices."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from testbed.errors import quote
from testbed.fabric.graph import LABELS, End
from testbed.fabric.importers.inventory import Inventory, Line, split_end
from testbed.fabric.importers.placeholders import FILL_IN, NOT_VALUES
from testbed.fabric.importers.readers.headings import Side, classify, find_sides
from testbed.fabric.importers.readers.sheets import (
    BLANKS,
    DATE,
    FORMULA,
    TITLE_ROWS,
    Row,
    read_sheets,
)
from testbed.fabric.importers.speeds import speed_key
from testbed.spec import cabling

_HINTS = ("role", "type", "network", *LABELS)
_NO_HEADINGS = (
    "it is in no known format, and no row has headings such as A-Node, A-Port, Z-Node, Z-Port; "
    "name them with `columns`"
)
_SEVERAL_PORTS = re.compile(r"\d(?:, ?| & | and | to |\.\.)[A-Za-z]{0,20}\d|\[\d++-\d++\]")


class _CableRow(NamedTuple):
    line: Line
    ends: list[End]
    hints: list[dict[str, str]]
    speeds: dict[str, str]


def read_cables(data: bytes, inventory: Inventory, columns: Sequence[str] | None) -> None:
    """Add the cables of every sheet that has the headings."""
    cable_rows: list[_CableRow] = []
    found = False
    for rows in filter(None, read_sheets(data, inventory, lambda row: find_sides(row, columns))):
        candidates = (
            (n, find_sides(row.cells, columns)) for n, row in enumerate(rows[:TITLE_ROWS])
        )
        # Of two rows of headings, the one with ports; the other only says Source and Destination.
        headed = sorted(((n, s) for n, s in candidates if s), key=lambda top: not top[1][0]["port"])
        if headed:
            found, (start, sides) = True, headed[0]
            cable_rows += _cable_rows(rows[start], sides, rows[start + 1 :], inventory)
        else:
            inventory.skip(f"sheet {quote(rows[0].line.sheet)}", "no headings for cables")
    if not found:
        if columns:
            raise inventory.error(None, f"no row has the headings {', '.join(columns)}")
        raise inventory.error(None, cabling.why_unread(data, inventory.source, _NO_HEADINGS))
    _add_cables(cable_rows, inventory)


def read_devices(path: Path, inventory: Inventory) -> None:
    """Add the labels in a table of devices to the inventory."""
    table = Inventory(str(path))
    known = {name.casefold(): name for name in inventory.devices}
    for rows in read_sheets(cabling.read(path), table, _device_columns):
        for start, row in enumerate(rows[:TITLE_ROWS]):
            if columns := _device_columns(row.cells):
                for line, cells in rows[start + 1 :]:
                    labels = {key: _hint(cells, [column]) for key, column in columns.items()}
                    if name := labels.pop("node"):
                        with table.at(None):
                            inventory.add_device(known.get(name.casefold(), name), line, labels)
                return
    raise table.error(None, "no row has headings such as Hostname and Role, or Name and Type")


def _device_columns(cells: list[str]) -> dict[str, int]:
    columns: dict[str, int] = {}
    for column, found in enumerate(map(classify, cells)):
        if found and found[1] in ("node", "name", *_HINTS):
            columns.setdefault("node" if found[1] == "name" else found[1], column)
    return columns if "node" in columns and len(columns) > 1 else {}


def _cable_rows(
    headings: Row, sides: tuple[Side, Side], rows: list[Row], inventory: Inventory
) -> Iterator[_CableRow]:
    needed = [side[field] for side in sides for field in ("node", "port")]
    for columns in needed:
        if len(columns) > 1:
            competing = " and ".join(quote(headings.cells[column]) for column in columns)
            raise inventory.error(
                headings.line, f"{competing} are ambiguous; choose with `columns`"
            )
    width = 1 + max(column for columns in needed for column in columns)
    speeds = {text: n for n, text in enumerate(headings.cells) if speed_key(text)}
    for row in rows:
        line, cells = row
        if cells == headings.cells:
            continue
        ends = [_end(cells, side) for side in sides]
        is_comment = cells[0].startswith("#") and cells[0].lower() not in BLANKS
        if is_comment and ([0] in needed or len(cells) < width):
            inventory.skip(line, "a comment")
        elif sum(map(bool, cells)) == 1 and not _is_cut_short(row, rows):
            inventory.skip(f"{line}, {quote(''.join(cells))}", "not a cable")
        elif (len(cells) < width and not line.sheet) or _is_cut_short(row, rows):
            raise inventory.error(line, "the row is cut short")
        elif DATE in (*ends[0], *ends[1]):
            raise inventory.error(line, "the spreadsheet has turned a name into a date")
        elif problem := _not_one_cable(cells, ends):
            raise inventory.error(line, problem)
        elif not (any(ends[0]) and any(ends[1])):
            inventory.skip(line, "a row without two ends")
        elif not all(
            e.node and (e.port or not s["port"]) for e, s in zip(ends, sides, strict=True)
        ):
            raise inventory.error(line, "a node or a port is blank; fill in every row in full")
        else:
            hints = [{key: _hint(cells, side.get(key, [])) for key in _HINTS} for side in sides]
            yield _CableRow(
                line, ends, hints, {key: _cell(cells, [n]) for key, n in speeds.items()}
            )


def _not_one_cable(cells: list[str], ends: list[End]) -> str | None:
    """Why a row whose cells are filled in still does not name the ends of one cable."""
    texts = [*ends[0], *ends[1]]
    if placeholder := next((text for text in texts if text.lower() in NOT_VALUES), None):
        return f"{quote(placeholder)} is not a device or a port; {FILL_IN}"
    if several := next((end.port for end in ends if _SEVERAL_PORTS.search(end.port)), None):
        return f"{quote(several)} is several ports; give each cable a row"
    if all(texts) and not any(map(str.isdigit, "".join(texts))) and find_sides(cells, None):
        return "a second table with other headings starts here; give it a sheet of its own"
    return None


def _is_cut_short(row: Row, rows: list[Row]) -> bool:
    """Whether this is a CSV's last row, truncated: it starts like another but is shortest."""
    if row is not rows[-1] or row.line.sheet or len(rows) < 2:
        return False
    is_like_others = any(row.cells[0] in other.cells for other in rows[:-1]) or len(row.cells) > 2
    return is_like_others and all(len(row.cells) < len(other.cells) for other in rows[:-1])


def _end(cells: list[str], side: Side) -> End:
    node = _cell(cells, side["node"])
    return End(node, _cell(cells, side["port"])) if side["port"] else split_end(node)


def _cell(cells: list[str], columns: list[int]) -> str:
    text = cells[columns[0]] if columns and columns[0] < len(cells) else ""
    return text.removeprefix("'") if FORMULA.match(text) else text


def _hint(cells: list[str], columns: list[int]) -> str:
    """A role, pod, rail or plane. A spine has no rail, so `n/a` is a fair answer here."""
    return "" if (text := _cell(cells, columns)).lower() in BLANKS else text


def _add_cables(cable_rows: list[_CableRow], inventory: Inventory) -> None:
    """Add the cables. Names that differ only in case are merged into the commonest spelling."""
    ends = [end for cable_row in cable_rows for end in cable_row.ends]
    nodes = {name.casefold(): name for name, _ in Counter(e.node for e in ends).most_common()[::-1]}
    ports = {name.casefold(): name for name, _ in Counter(e.port for e in ends).most_common()[::-1]}
    for line, pair, hints, speeds in cable_rows:
        a, b = (End(nodes[node.casefold()], ports[port.casefold()]) for node, port in pair)
        for end, labels in zip((a, b), hints, strict=True):
            inventory.add_device(end.node, line, labels)
        inventory.add_cable(a, b, line, speeds)
