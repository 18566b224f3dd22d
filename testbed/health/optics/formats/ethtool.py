"""Parses `ethtool -m`, as text or JSON, for SFP (SFF-8472), QSFP (SFF-8636) and CMIS modules."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from testbed.errors import quote
from testbed.health.optics.formats import labels, values
from testbed.health.optics.formats.documents import each_given
from testbed.health.optics.formats.draft import Draft
from testbed.health.optics.formats.transcript import CommandOutput, echoed_port
from testbed.health.optics.formats.values import UnreadableError
from testbed.health.optics.reading import BY_LANE, Flag, Reading

_QUANTITIES = labels.COMMON | {
    "laser tx bias current": "bias_ma",
    "transmit avg optical power": "tx_dbm",
    "receiver signal oma": "rx_dbm",
    "rcvr signal avg optical power": "rx_dbm",
    "rcvr signal oma": "rx_dbm",
}
_LANE_FLAGS = {
    "tx fault": "Tx fault",
    "rx loss of signal": "Rx loss of signal",
    "tx loss of signal": "Tx loss of signal",
    "rx loss of lock": "Rx loss of lock",
    "tx loss of lock": "Tx loss of lock",
    "tx adaptive eq fault": "Tx equaliser fault",
}
_DESCRIBED = ("vendor sn", "vendor pn", "transceiver type", "transmitter technology")
_FAILURES = ("cannot get module eeprom", "netlink error")
_MONITOR_LIKE = re.compile(r"laser (?:[rt]x|bias|output)|module (?:temp|volt)|rx power|transmit ")
_JSON_UNITS = {
    "temperature_c": "C",
    "voltage_v": "V",
    "bias_ma": "mA",
    "tx_dbm": "mW",
    "rx_dbm": "mW",
}


def read(output: CommandOutput) -> Iterator[Reading]:
    """Read each module. One begins at its identifier or, after grep, where a field repeats."""
    draft, named, is_module, has_failed = None, output.port, False, False
    for line in output:
        key, value = labels.split(line)
        if output.tool == "ethtool" and key == "0x0000":
            raise UnreadableError("this is the raw EEPROM; run `ethtool -m` without `hex on`")
        label = labels.parse(key)
        quantity = _QUANTITIES.get(label.what)
        is_failure = line.lower().startswith(_FAILURES)
        is_identifier = key == "identifier" and value.startswith("0x")
        is_state = key == "module state" and value.startswith("0x")  # mlxlink has this key too
        is_own = bool(quantity) or is_failure or is_identifier
        if not (is_own or is_state or key in _DESCRIBED or key in _LANE_FLAGS):
            if draft or not output.port:
                named = echoed_port(line) or named
            continue
        if draft is None or is_identifier:
            is_new = True
        elif is_failure:  # one failure may be reported in several lines
            is_new = bool(named) or not has_failed
        elif quantity:
            is_new = not label.level and draft.has(quantity, label.lane)
        else:
            is_new = key == "vendor sn" and bool(draft.serial)
        if is_new or draft is None:
            if draft and is_module:
                yield draft.reading()
            draft, is_module, has_failed = Draft(named or "", "ethtool"), False, False
        # Other tools have a `Vendor SN` too, so that alone does not make a module.
        named, is_module = None, is_module or is_own or output.tool == "ethtool"
        if is_failure and not has_failed:
            draft.why_unmonitored, has_failed = f"ethtool read no module: {value or line}", True
        elif quantity:
            lane = label.lane if label.lane is not None or quantity not in BY_LANE else 1
            labels.add(draft, quantity, label._replace(lane=lane), value)
        elif key in _LANE_FLAGS:
            _add_lane_flags(draft, key, value.strip("[] ").split(","))
        else:
            _describe(draft, key, value)
        output.take()
    if draft and is_module:
        yield draft.reading()
    elif output.tool == "ethtool":
        why = "ethtool read no module: it printed no decoded fields"
        yield Reading(output.port or "", format="ethtool", missing=(why,), first_lane=1)


def _add_lane_flags(draft: Draft, key: str, states: list[str]) -> None:
    name = _LANE_FLAGS[key]
    for lane, state in enumerate(states[: values.MAX_LANES], 1):
        if values.is_raised(state, name):
            is_fault = key == "tx fault"
            draft.flags.append(values.tx_fault(name, lane) if is_fault else Flag(name, False, lane))


def _describe(draft: Draft, key: str, text: str) -> None:
    if key == "vendor sn":
        draft.serial = values.serial(text)
    elif key == "vendor pn":
        draft.part = text or None
    elif key == "module state":
        draft.flags += values.module_state(text)
    elif key in _DESCRIBED and values.is_copper(text):
        draft.why_unmonitored = values.COPPER
    elif key in ("identifier", "transceiver type"):
        draft.types.append(text)


def read_json(document: Mapping[str, Any]) -> Iterator[Reading]:
    """Parse `ethtool --json -m`, which has the text's labels as keys, and power in mW."""
    if not ("identifier" in document and document.keys() & {"identifier_description", "vendor_sn"}):
        return
    draft = Draft("", "ethtool")
    for name, given in document.items():
        key = name.replace("_", " ").removesuffix(" measurement").removesuffix(" description")
        # Some versions use one key for both a value and its thresholds, and one for each bank.
        for value in each_given(given):
            _add_json(draft, key, value)
    yield draft.reading()


def _add_json(draft: Draft, key: str, value: object) -> None:
    if key == "rx power" and isinstance(value, dict):
        key, value = "laser rx power", value.get("values", value.get("value"))
    label = labels.parse(key)
    if key in _LANE_FLAGS:
        _add_lane_flags(draft, key, list(map(str, value if isinstance(value, list) else [value])))
    elif not (quantity := _QUANTITIES.get(label.what)):
        if _MONITOR_LIKE.match(key) and not key.endswith(("unit", "units", "type")):
            raise UnreadableError(f"{quote(key)} is not a key that ethtool is known to print")
        _describe(draft, key, str(value))
    elif isinstance(value, dict):
        for level, threshold in value.items():
            _add_json(draft, f"{key} {level.replace('_', ' ')}", threshold)
    else:
        items = value if isinstance(value, list) and quantity in BY_LANE else [value]
        first = 1 + (0 if label.level else len(draft.cells.get(quantity, ())))
        for lane, item in enumerate(items, first):
            on_lane = label._replace(lane=values.lane(str(lane)))
            labels.add(draft, quantity, on_lane, str(item), _JSON_UNITS[quantity])
