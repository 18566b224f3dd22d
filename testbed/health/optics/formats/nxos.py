"""Parses NX-OS's `show interface transceiver details`, as text or `| json`.

The template in ntc-templates drops the serial, the marks beside values, empty cages, and any row
that it does not expect, so it is not used.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from testbed.health.optics.formats import breakouts, values
from testbed.health.optics.formats.documents import naming_port, objects
from testbed.health.optics.formats.draft import ESSENTIAL, Draft
from testbed.health.optics.formats.transcript import CommandOutput
from testbed.health.optics.formats.values import UnreadableError
from testbed.health.optics.reading import Flag, Reading

_ROWS = {
    "Temperature": "temperature_c",
    "Voltage": "voltage_v",
    "Current": "bias_ma",
    "Tx Power": "tx_dbm",
    "Rx Power": "rx_dbm",
}
_KEYS = {
    "temperature_c": ("temperature", "temp", "C"),
    "voltage_v": ("voltage", "volt", "V"),
    "bias_ma": ("current", "current", "mA"),
    "tx_dbm": ("tx_pwr", "tx_pwr", "dBm"),
    "rx_dbm": ("rx_pwr", "rx_pwr", "dBm"),
}
"""The JSON key of each value, the start of its thresholds' keys, and their unit."""
_LEVELS = {
    "alrm_hi": "high_alarm",
    "alrm_lo": "low_alarm",
    "warn_hi": "high_warning",
    "warn_lo": "low_warning",
}
"""The thresholds, in the order of the text's columns."""
_PORT = re.compile(r"(?:Eth(?:ernet)?|fc|mgmt)[0-9]{1,4}(?:/[0-9]{1,4}){0,3}")
_PRESENCE = re.compile(r"(?:(\S{1,40}) )?(?:transceiver|sfp) is (present|not \w{1,20})")
_LANE = re.compile(r"Lane Number ?: ?(\S{1,20}).*")
_ROW = re.compile(rf"(?:Optical )?({'|'.join(_ROWS)})(?: ?:)?(?: |$)(?!Alarms|Measurement)(.*)")
_OTHER_ROW = re.compile(rf"([A-Za-z][^:=]{{0,40}}?) ((?:{values.NUMBER}|N/A) .*)")
_CELL = re.compile(
    r"(\S{0,30}[^\s+-](?: (?!N/?A\b)[A-Za-z%][^\s+-]{0,10})?)(?: ?(\+\+?|--?)(?= |$))?"
)
_FAULTS = re.compile(r"T(?:ransmit|x) Fault [Cc]ount ?[=:] ?(.*)")
_ZEROS = {"bias_ma": "0 mA", "rx_dbm": "0 mW"}
_TABLE_STARTS = ("SFP Detail Diagnostics", "SFP Diagnostics", "Lane Number")
_NO_DETAILS = "no readings; `show interface transceiver details` prints them"
_STATES = {
    "present": _NO_DETAILS,
    "not present": values.EMPTY_CAGE,
    "not applicable": "a fixed port, which takes no module",
}


def read(output: CommandOutput) -> Iterator[Reading]:
    if any(sign in output.text for sign in ("transceiver is ", "sfp is ", *_TABLE_STARTS)):
        yield from breakouts.join_lanes(draft.reading() for draft in _drafts(output))


def _drafts(output: CommandOutput) -> Iterator[Draft]:
    draft, named, lane, in_table = None, "", None, False
    for spaced in output:
        line = " ".join(spaced.split())
        if _PORT.fullmatch(line):
            named = line
        elif (presence := _PRESENCE.fullmatch(line)) or (
            line.startswith(_TABLE_STARTS) and (named or not draft)
        ):
            if draft:
                yield draft
            state = presence[2] if presence else "present"
            draft = _start((presence and presence[1]) or named, state)
            named, lane, in_table = "", None, False
        if not draft:
            continue
        if found := _LANE.fullmatch(line):
            lane = values.lane(found[1])
        elif "High" in line and "Low" in line:
            if not line.endswith("High Low High Low"):
                raise UnreadableError("these are not NX-OS's columns of thresholds")
            in_table = True
        elif row := _ROW.fullmatch(line):
            _add_row(draft, _ROWS[row[1]], _own_lane(draft, lane), row[2])
            output.take()
        elif found := _FAULTS.fullmatch(line):
            _add_faults(draft, lane, found[1])
        elif line.startswith("Note:"):
            in_table = False
        elif in_table and (row := _OTHER_ROW.fullmatch(line)):
            for (text, _), level in zip(_cells(row[2]), (None, *_LEVELS.values()), strict=False):
                draft.add_other(row[1], lane, text, level)
            output.take()
        else:
            _describe(draft, line)
    if draft:
        yield draft


def _start(port: str, state: str) -> Draft:
    why = _STATES.get(state, f"a transceiver is {state}")
    return Draft(port, "nxos", ESSENTIAL, why_unmonitored=why)


def _own_lane(draft: Draft, lane: int | None) -> int:
    """The lane that a table is of. One of a breakout's ports may list its own with no number."""
    if lane is not None:
        return lane
    is_breakout = draft.port.count("/") == 2 and "QSFP" in (draft.part or "").upper()
    return breakouts.last_number(draft.port) if is_breakout else 1


def _describe(draft: Draft, line: str) -> None:
    key, _, text = line.partition(" is ")
    if key.lower() == "serial number":
        draft.serial = values.serial(text)
    elif key == "type":
        draft.part = values.serial(text)
    has_copper_length = "for copper" in key and "AOC" not in (draft.part or "")
    if has_copper_length or (key == "type" and values.is_copper(text)):
        draft.why_unmonitored = values.COPPER
    elif key == "DOM" and draft.why_unmonitored == _NO_DETAILS:
        draft.why_unmonitored = values.UNMONITORED


def _cells(row: str) -> list[tuple[str, str]]:
    """A row's value and thresholds, each with its unit, and with any mark beside it."""
    cells = _CELL.findall(row)
    if len(cells) not in (1, 1 + len(_LEVELS)):
        raise UnreadableError("expected a value and four thresholds")
    return cells


def _add_row(draft: Draft, quantity: str, lane: int, row: str) -> None:
    (text, mark), *thresholds = _cells(row)
    _add_value(draft, quantity, lane, text)
    if mark:
        draft.add_flag(quantity, lane, values.MARKS[mark])
    for (text, _), level in zip(thresholds, _LEVELS.values(), strict=False):
        draft.add_limit(quantity, level, text)
    if draft.why_unmonitored == _NO_DETAILS:
        draft.why_unmonitored = values.UNMONITORED


def _add_value(draft: Draft, quantity: str, lane: int, text: str, unit: str = "") -> None:
    """NX-OS prints zero as N/A. In a module that measures, that is no bias or no light.

    Tx power stays missing, since many modules that work do not measure it.
    """
    measures = any(draft.cells.get("temperature_c", {}).values())
    if measures and quantity in _ZEROS and values.is_placeholder(text):
        text = _ZEROS[quantity]
    draft.add_value(quantity, lane, text, unit)


def _add_faults(draft: Draft, lane: int | None, text: str) -> None:
    if faults := values.count(text, "the transmit fault count"):
        draft.flags.append(Flag(f"a transmit fault count of {faults:,}", False, lane))


def read_json(document: Mapping[str, Any]) -> Iterator[Reading]:
    rows = [*_table(document, "interface"), *_nested_rows(document)]
    yield from breakouts.join_lanes(_from_json(row).reading() for row in rows if "sfp" in row)


def _nested_rows(document: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """The ports of a switch with Fibre Channel, which nests them deeper, in the usual shape."""
    for port in _table(document, "interface_trans"):
        for module in _table(port, "calib"):
            details = [it for row in _table(module, "calibration") for it in _table(row, "detail")]
            lanes = [lane for detail in details for lane in _table(detail, "lane") or [detail]]
            yield {
                **module,
                "interface": port.get("interface_sfp", ""),
                "sfp": str(module.get("sfp", "present")).removeprefix("sfp is "),
                "TABLE_lane": {"ROW_lane": lanes},
            }


def _table(parent: Mapping[str, Any], name: str) -> list[Mapping[str, Any]]:
    tables = objects(parent.get(f"TABLE_{name}"))
    return [row for table in tables for row in objects(table.get(f"ROW_{name}"))]


def _from_json(row: Mapping[str, Any]) -> Draft:
    draft = _start(str(row.get("interface", "")), str(row["sfp"])[:40])
    _describe(draft, f"type is {row.get('type', '')}")
    _describe(draft, f"serial number is {row.get('serialnum', '')}")
    if "len_cu" in row:
        _describe(draft, f"Link length supported for copper is {row['len_cu']} m")
    with naming_port(draft.port):
        lanes = _table(row, "lane") or [row]
        for n, fields in enumerate(lanes, 1):
            number = fields.get("lane_number", n if lanes[1:] else None)
            lane = _own_lane(draft, None if number is None else values.lane(str(number)))
            _add_json_lane(draft, lane, fields)
    return draft


def _add_json_lane(draft: Draft, lane: int, fields: Mapping[str, Any]) -> None:
    for quantity, (key, stem, unit) in _KEYS.items():
        if key in fields or f"{stem}_alrm_hi" in fields:  # what the text gives as N/A is left out
            _add_value(draft, quantity, lane, str(fields.get(key)), unit)
        for suffix, level in _LEVELS.items():
            draft.add_limit(quantity, level, str(fields.get(f"{stem}_{suffix}")), unit)
        if mark := values.MARKS.get(str(fields.get(f"{stem}_flag")).strip()):
            draft.add_flag(quantity, lane, mark)
    for name, value in fields.items():
        if f"{name}_alrm_hi" in fields and name not in ("current", "tx_pwr", "rx_pwr"):
            draft.add_other(name, lane, str(value))
            for suffix, level in _LEVELS.items():
                draft.add_other(name, lane, str(fields.get(f"{name}_{suffix}")), level)
    _add_faults(draft, lane, str(fields.get("xmit_faults", fields.get("tx_faults"))))
