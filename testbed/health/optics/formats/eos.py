"""Parses Arista's `show interfaces transceiver`: the summary, `detail`, and `| json`."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from testbed.health.optics.formats import values
from testbed.health.optics.formats.transcript import CommandOutput
from testbed.health.optics.reading import BY_LANE, NAMES, Flag, Limits, Reading

_HEADINGS = {
    "temp": "temperature_c",
    "voltage": "voltage_v",
    "current": "bias_ma",
    "tx power": "tx_dbm",
    "rx power": "rx_dbm",
}
_HEADING = re.compile("|".join(_HEADINGS))
_LEVEL = re.compile("(high|low) (alarm|warn)")
_KEYS = dict(
    zip(("temperature", "voltage", "txBias", "txPower", "rxPower"), values.MONITORS, strict=True)
)
_ROW = re.compile(r"((?:Et|Ma)[a-z]{0,10}\d{1,4}(?:/\d{1,4}){0,2})(?: (.*))?")
# The time of the last update, and the uncalibrated value that may follow a calibrated one.
_IGNORED = re.compile(r"(?:\d+ days?, )?\d+:\d\d.*|never$|\([^()]*\)")
_MARKS = {"++": "high alarm", "+": "high warning", "-": "low warning", "--": "low alarm"}
_CELL = re.compile(r"(\S*[^\s+-])(?: ?(\+\+?|--?)(?= |$))?")
_MAX_LANES, _SAME_MODULE_C = 8, 1
_MAX_LINE_CHARS = 300


@dataclass
class _Port:
    read: dict[str, float | None] = field(default_factory=dict)
    limits: dict[str, Limits] = field(default_factory=dict)
    marks: list[tuple[str, str]] = field(default_factory=list)

    def set_value(self, name: str, text: str, mark: str = "") -> None:
        self.read[name] = values.power_dbm(text) if name.endswith("dbm") else values.number(text)
        if mark and self.read[name] is not None:
            self.marks.append((name, _MARKS[mark]))


def read(output: CommandOutput) -> Iterator[Reading]:
    # Every reader is shown every line, and looking for headings in them all is slow.
    if not any(line.startswith(("Et", "Ma")) and _ROW.match(line) for line in output.lines):
        return
    ports: dict[str, _Port] = {}
    columns: list[str] = []
    levels: list[str] = []
    for line in output.lines:
        line = " ".join(line[:_MAX_LINE_CHARS].split())
        if not (row := _ROW.fullmatch(line)):
            columns, levels = _headings(line.lower(), columns, levels)
        elif columns:
            if row[1] in ports and columns[0] in ports[row[1]].read:  # the command, run again
                yield from _readings(ports)
                ports = {}
            _parse_row(ports.setdefault(row[1], _Port()), row[2] or "", columns, levels)
    yield from _readings(ports)


def _headings(line: str, columns: list[str], levels: list[str]) -> tuple[list[str], list[str]]:
    """The quantities and thresholds of the table that this line is in, in the table's order."""
    named = [_HEADINGS[heading] for heading in _HEADING.findall(line)]
    if len(found := _LEVEL.findall(line)) == len(Limits._fields):
        return [], [f"{side}_{level.replace('warn', 'warning')}" for side, level in found]
    if len(set(named)) == len(named) == len(_HEADINGS):
        return named, []
    if len(named) == 1 and levels and line.count("threshold") == len(levels):
        return named, levels
    is_another_table = line.startswith("port ") and "(" not in line
    return [] if is_another_table else columns, levels


def _parse_row(port: _Port, row: str, columns: list[str], levels: list[str]) -> None:
    cells = _CELL.findall(" ".join(_IGNORED.sub(" ", row).split()))
    width = len(columns) + len(levels)
    if not levels and cells[width:] == [("N/A", "")]:  # the last update
        del cells[width:]
    if len(cells) != width:  # there is no telling which cell is gone
        cells = [("", "")] * width
    for name, cell in zip(columns, cells, strict=False):
        port.set_value(name, *cell)
    thresholds = [values.number(text) for text, _ in cells[len(columns) :]]
    if any(value is not None for value in thresholds):
        port.limits[columns[0]] = Limits(**dict(zip(levels, thresholds, strict=True)))


def _readings(ports: dict[str, _Port]) -> Iterator[Reading]:
    """Yield a reading for each port, with the Rx power of its module's other lanes."""
    cages: dict[str, list[str]] = {}
    for name in ports:
        cages.setdefault(name.rpartition("/")[0], []).append(name)
    shared = {cage for cage, names in cages.items() if cage and _are_lanes(names, ports)}
    for name, port in ports.items():
        if (cage := name.rpartition("/")[0]) not in shared:
            yield _reading(name, {1: port})
            continue
        others = (ports[other].read.get("rx_dbm") for other in cages[cage] if other != name)
        sibling_dbm = tuple(dbm for dbm in others if dbm is not None)
        yield replace(_reading(name, {_lane(name): port}), cage=cage, sibling_rx_dbm=sibling_dbm)


def _are_lanes(names: list[str], ports: dict[str, _Port]) -> bool:
    """Whether ports are lanes of one module.

    Et3/1 and Et3/2 are lanes on a fixed switch, and separate modules on a chassis.
    """
    if not all(1 <= _lane(name) <= _MAX_LANES for name in names):
        return False
    temperatures = [c for name in names if (c := ports[name].read.get("temperature_c")) is not None]
    return (
        names[0].count("/") == 2
        or not temperatures
        or max(temperatures) - min(temperatures) <= _SAME_MODULE_C
    )


def _lane(name: str) -> int:
    return values.count(name.rpartition("/")[2]) or 0


def _reading(name: str, lanes: dict[int, _Port]) -> Reading:
    read: dict[str, Any] = {}
    for quantity in values.MONITORS:
        found = {
            n: item for n, port in lanes.items() if (item := port.read.get(quantity)) is not None
        }
        read[quantity] = found if quantity in BY_LANE else max(found.values(), default=None)
    flags = tuple(
        Flag(f"{NAMES[what]} {level}", level.endswith("alarm"), lane if what in BY_LANE else None)
        for lane, port in lanes.items()
        for what, level in port.marks
    )
    missing = tuple(values.describe_missing(read, values.MONITORS, lanes))
    if all(value in (None, {}) for value in read.values()):
        missing = ("no readings: an empty cage, a copper cable, or a module without diagnostics",)
    limits = next(iter(lanes.values())).limits
    return Reading(
        name, format="eos", first_lane=1, limits=limits, flags=flags, missing=missing, **read
    )


def read_json(document: Mapping[str, Any]) -> Iterator[Reading]:
    """Parse the JSON form. It has serials, so the ports of one module are joined."""
    interfaces = document.get("interfaces")
    if not isinstance(interfaces, dict):
        return
    given = {name: item for name, item in interfaces.items() if isinstance(item, dict)}
    if not any(
        not item or item.keys() & {"vendorSn", "mediaType", *_KEYS} for item in given.values()
    ):
        return
    modules: dict[tuple[str, str | None], list[str]] = {}
    for name, fields in given.items():
        serial = values.serial(str(fields.get("vendorSn", "")))
        has_lane = serial and "/" in name and 1 <= _lane(name) <= _MAX_LANES
        modules.setdefault((name.rpartition("/")[0] if has_lane else name, serial), []).append(name)
    for (_, serial), names in modules.items():
        names.sort(key=_lane)
        media = str(given[names[0]].get("mediaType", ""))
        is_parallel = len(names) > 1 or ("/" in names[0] and re.match(r"(40|[1248]00)G", media))
        lanes = {_lane(name) if is_parallel else 1: _from_json(given[name]) for name in names}
        port = names[0] + f"-{_lane(names[-1])}" * (len(names) > 1)
        yield replace(_reading(port, lanes), serial=serial, part=media or None)


def _from_json(fields: Mapping[str, Any]) -> _Port:
    port, details = _Port(), fields.get("details")
    for key, name in _KEYS.items():
        port.set_value(name, str(fields.get(key)))
        if isinstance(details, dict) and isinstance(levels := details.get(key), dict):
            order = ("lowAlarm", "lowWarn", "highWarn", "highAlarm")
            port.limits[name] = Limits(*(values.number(str(levels.get(item))) for item in order))
    return port
