"""Parses the tables of `show interfaces transceiver [detail]`, which IOS and EOS lay out alike.

The templates in ntc-templates have no lanes or marks, take the thresholds in one fixed order, and
do not cover IOS's `detail`, so they are not used.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from testbed.health.optics.formats import values
from testbed.health.optics.formats.draft import Draft
from testbed.health.optics.formats.transcript import CommandOutput
from testbed.health.optics.formats.values import UnreadableError
from testbed.health.optics.reading import Limits

NO_READINGS = "no readings: an empty cage, a copper cable, or a module without diagnostics"

_HEADING = re.compile(r"port (lane )?((?:\([a-z]{1,12}\) ?){3,6})(?:last update|[a-z ]{0,30})")
_QUANTITIES = {
    "temp": "temperature_c",
    "voltage": "voltage_v",
    "current": "bias_ma",
    "tx power": "tx_dbm",
    "transmit power": "tx_dbm",
    "rx power": "rx_dbm",
    "receive power": "rx_dbm",
}
_QUANTITY = re.compile("|".join(_QUANTITIES))
_LEVEL = re.compile("(high|low) (alarm|warn)")
_ANY_PORT = re.compile(r"[A-Za-z-]{1,30}[0-9]{1,4}(?:/[0-9]{1,4}){0,4}")
# The time of the last update, and the uncalibrated value that may follow a calibrated one.
_IGNORED = re.compile(r"(?:\d{1,5} days?, )?\d{1,5}:\d\d.*|(?:never|Max)$|\([^()]{0,20}\)")
_CELL = re.compile(r"(\S{0,30}[^\s+-])(?: ?(\+\+?|--?)(?= |$))?")


class Table(NamedTuple):
    quantities: list[str]
    levels: list[str]
    """The thresholds that follow the one quantity of a `detail` table."""
    units: list[str]
    has_lanes: bool


def levels_in(heading: str) -> list[str]:
    """The thresholds that a heading names, in its order."""
    found = _LEVEL.findall(heading.lower())
    return [f"{side}_{level.replace('warn', 'warning')}" for side, level in found]


def runs(
    output: CommandOutput, own_port: re.Pattern[str], form: str, table: Table | None = None
) -> Iterator[list[Draft]]:
    """Yield the ports of each run of the command. Tables of another system's ports are left.

    `table` gives the columns of rows that have no heading.
    """
    if not table and "(dBm)" not in output.text and "(Celsius)" not in output.text:
        return
    drafts: dict[str, Draft] = {}
    above, heading_index, port = ["", ""], 0, None
    for spaced in output:
        line = " ".join(spaced.split())
        first, _, rest = line.partition(" ")
        if heading := _HEADING.fullmatch(line.lower()):
            table, port = _table(heading, above), None
            heading_index = output.index
        elif table and (own_port.fullmatch(first) or (port and _is_lane_row(table, first))):
            if not first.isdigit():
                port, line = first, rest
            if len(drafts) > values.MAX_PORTS or _is_repeat(table, drafts.get(port or ""), line):
                yield list(drafts.values())
                drafts = {}
            draft = Draft(port or "", form, why_unmonitored=NO_READINGS)
            _add_row(drafts.setdefault(draft.port, draft), table, line)
            output.take(heading_index)
            output.take()
        elif line.strip("- "):
            if table and port and _ANY_PORT.fullmatch(first) and re.match(r"[-0-9]|N/A", rest):
                raise UnreadableError("this port is not named like the others in its table")
            if table and not port and not _ANY_PORT.fullmatch(first):
                output.take(heading_index)  # the table has no rows
            above, table = [above[1], line.lower()], None
    if table and not port:
        output.take(heading_index)
    yield list(drafts.values())


def _table(heading: re.Match[str], above: list[str]) -> Table | None:
    units = re.findall(r"\((\w+)\)", heading[2])
    quantities = [_QUANTITIES[name] for name in _QUANTITY.findall(above[1])]
    levels = levels_in(above[0]) if "threshold" in above[1] else []
    is_whole = sorted(levels) == sorted(Limits._fields) if levels else len(set(quantities)) > 1
    if is_whole and len(quantities) + len(levels) == len(units):
        return Table(quantities, levels, units, bool(heading[1]))
    return None


def _is_lane_row(table: Table, first: str) -> bool:
    return table.has_lanes and first.isdigit()


def _split_lane(table: Table, row: str) -> tuple[int, str]:
    if not table.has_lanes:
        return 1, row
    lane, _, rest = row.partition(" ")
    return 1 if values.is_placeholder(lane) else values.lane(lane), rest


def _is_repeat(table: Table, draft: Draft | None, row: str) -> bool:
    """Whether the port already has this row's value, so that the command was run again."""
    last = table.quantities[-1]
    is_by_lane = not table.has_lanes or last not in ("temperature_c", "voltage_v")
    return bool(draft and is_by_lane and draft.has(last, _split_lane(table, row)[0]))


def _add_row(draft: Draft, table: Table, row: str) -> None:
    lane, row = _split_lane(table, row)
    cells = _CELL.findall(" ".join(_IGNORED.sub(" ", row).split()))
    width = len(table.units)
    if not table.levels and cells[width:] == [("N/A", "")]:  # the last update
        del cells[width:]
    if len(cells) != width:
        raise UnreadableError(f"the table has {width} columns of values, and this row {len(cells)}")
    for quantity, (text, mark), unit in zip(table.quantities, cells, table.units, strict=False):
        draft.add_value(quantity, lane, text, unit)
        if mark:
            draft.add_flag(quantity, lane, values.MARKS[mark])
    for level, (text, _), unit in zip(table.levels, cells[1:], table.units[1:], strict=False):
        draft.add_limit(table.quantities[0], level, text, unit)
