"""Parses Arista's `show interfaces transceiver dom`, and `dom thresholds`.

Each `Port` has its module's temperature and voltage, and then each interface's channels.
"""

import re
from collections.abc import Iterator
from copy import deepcopy

from testbed.health.optics.formats import breakouts, port_table, values
from testbed.health.optics.formats.draft import Draft
from testbed.health.optics.formats.eos import PORT
from testbed.health.optics.formats.transcript import CommandOutput
from testbed.health.optics.formats.values import UnreadableError
from testbed.health.optics.reading import Flag, Limits, Reading

_QUANTITIES = {
    "temperature": "temperature_c",
    "case temperature": "temperature_c",
    "voltage": "voltage_v",
    "tx bias current": "bias_ma",
    "optical tx power": "tx_dbm",
    "optical rx power": "rx_dbm",
}
_CAGE = re.compile(r"Port ([0-9]{1,4}(?:/[0-9]{1,4})?)")
_CHANNEL = re.compile(r"(?:Channel|Ch) (\S{1,20})(?: |$)(.*)")
_ROW = re.compile(r"([A-Za-z][^:]{0,60}?)(?: ((?:[-+.]?[0-9]|N/?A\b|-inf).*))?")
_CELL = re.compile(r"[-+.]?[0-9].*|N/?A|-inf")
_INDICATORS = ("ALARM", "WARN", "WARNING")
_MAX_INTERFACES = 16


def read(output: CommandOutput) -> Iterator[Reading]:
    if "TX bias current" not in output.text and "Ch: Channel" not in output.text:
        return
    drafts: list[Draft] = []
    levels: list[str] = []
    name = ""
    for spaced in output:
        line = " ".join(spaced.split())
        if cage := _CAGE.fullmatch(line):
            yield from _readings(drafts)
            drafts, name = [Draft(cage[0], "eos", why_unmonitored=port_table.NO_READINGS)], ""
        elif ":" not in line and len(named := port_table.levels_in(line)) == len(Limits._fields):
            levels = named
        elif not drafts:
            continue
        elif PORT.fullmatch(line):
            if len(drafts) > _MAX_INTERFACES:
                raise UnreadableError(f"{drafts[0].port} has over {_MAX_INTERFACES} interfaces")
            drafts.append(deepcopy(drafts[0]))
            drafts[-1].port = line
        elif channel := _CHANNEL.fullmatch(line):
            _add_row(drafts[-1], name, values.lane(channel[1]), channel[2], levels)
            output.take()
        elif row := _ROW.fullmatch(line):
            name = row[1]
            if row[2]:
                _add_row(drafts[-1], name, None, row[2], levels)
                output.take()
            elif name.lower().startswith(tuple(_QUANTITIES)) and name.lower() not in _QUANTITIES:
                raise UnreadableError("this row has no value")
    yield from _readings(drafts)


def _readings(drafts: list[Draft]) -> Iterator[Reading]:
    if len(drafts) > 2:
        yield from breakouts.as_siblings(drafts[0].port, [it.reading() for it in drafts[1:]])
    elif drafts:
        yield drafts[-1].reading()


def _add_row(draft: Draft, name: str, lane: int | None, row: str, levels: list[str]) -> None:
    words = row.split()
    indicator = words.pop().lower() if words and words[-1].upper() in _INDICATORS else None
    cells = [word for word in words if _CELL.fullmatch(word)]
    unit = " ".join(dict.fromkeys(word for word in words if not _CELL.fullmatch(word)))
    if len(cells) in (2, 2 + len(levels)) and words[-1] == "N/A":  # in the place of the unit
        cells.pop()
    if len(cells) not in (1, 1 + len(levels)):
        raise UnreadableError(f"expected a value{' and four thresholds' * bool(levels)}")
    thresholds = dict(zip(levels, cells[1:], strict=False))
    if quantity := _QUANTITIES.get(name.lower()):
        draft.add_value(quantity, lane, cells[0], unit)
        for level, text in thresholds.items():
            draft.add_limit(quantity, level, text, unit)
    else:
        for its_level, text in ({None: cells[0]} | thresholds).items():
            with_unit = text if values.is_placeholder(text) else f"{text} {unit}"
            draft.add_other(name, lane, with_unit, its_level)
    if indicator:
        draft.flags.append(Flag(f"{name} {indicator}", False, lane))
