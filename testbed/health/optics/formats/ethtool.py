"""Parses `ethtool -m`, for SFP (SFF-8472), QSFP (SFF-8636) and CMIS modules."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from testbed.health.optics.formats import values
from testbed.health.optics.formats.transcript import CommandOutput, echoed_port
from testbed.health.optics.reading import BY_LANE, DARK_DBM, NAMES, Flag, Limits, Reading

_QUANTITIES = {
    "module temperature": "temperature_c",
    "module voltage": "voltage_v",
    "laser bias current": "bias_ma",
    "laser tx bias current": "bias_ma",
    "laser output power": "tx_dbm",
    "laser tx power": "tx_dbm",
    "transmit avg optical power": "tx_dbm",
    "laser rx power": "rx_dbm",
    "receiver signal average optical power": "rx_dbm",
    "receiver signal oma": "rx_dbm",
    "rcvr signal avg optical power": "rx_dbm",
    "rcvr signal oma": "rx_dbm",
}
_MONITOR = re.compile(
    rf"(?P<what>{'|'.join(_QUANTITIES)})(?: (?P<level>(?:high|low) (?:alarm|warning)))?"
    r"(?P<threshold> threshold)? ?(?:\(chan(?:nel)? ?(?P<lane>[0-9]{1,2})\))?"
)
_UNITS = {"temperature_c": r"(?:degrees |°)?C", "voltage_v": "V", "bias_ma": "mA"}
_LANE_FLAGS = {
    "tx fault": ("Tx fault", True),
    "rx loss of signal": ("Rx loss of signal", False),
    "tx loss of signal": ("Tx loss of signal", False),
    "rx loss of lock": ("Rx loss of lock", False),
    "tx loss of lock": ("Tx loss of lock", False),
    "tx adaptive eq fault": ("Tx equaliser fault", False),
}
_DESCRIBED = ("vendor sn", "vendor pn", "transceiver type", "transmitter technology")
_FAILURES = ("cannot get module eeprom", "netlink error")
_MAX_LINE_CHARS = 300

Fields = dict[str, str]


def read(output: CommandOutput) -> Iterator[Reading]:
    if output.tool != "ethtool" and not any(":" in line for line in output.lines):
        return
    for port, fields in _modules(output):
        yield _reading(port or "", fields)


def _modules(output: CommandOutput) -> Iterator[tuple[str | None, Fields]]:
    """Yield each module's port and fields.

    A module begins at its identifier or, if grep removed that line, where a field repeats.
    """
    port, fields, named = output.port, Fields(), None
    for line in _split_joined(output.lines):
        key, colon, value = line[:_MAX_LINE_CHARS].partition(":")
        key, value = " ".join(key.lower().split()), value.strip()
        if key.startswith(_FAILURES):
            key = "failure"
        starts_module = key == "failure" or (key == "identifier" and value.startswith("0x"))
        is_state = key == "module state" and value.startswith("0x")  # mlxlink has this key too
        if not (colon and (starts_module or is_state or _is_wanted(key))):
            named = echoed_port(line) or named
            continue
        repeats = key in fields and (key == "vendor sn" or _MONITOR.fullmatch(key))
        # One failure may be reported in several lines.
        follows = starts_module and (named or key == "identifier" or "failure" not in fields)
        if fields and (repeats or follows):
            yield port, fields
            port, fields = None, {}
        if not fields:
            port = port or named
        named = None
        fields.setdefault(key, value)
        if key in ("transceiver type", "transmitter technology") and _is_copper(value):
            fields["copper"] = value
    if fields or output.tool == "ethtool":
        yield port, fields or {"failure": "it printed no decoded fields"}


def _split_joined(lines: list[str]) -> Iterator[str]:
    """Split the lines that `cat` joined because a file lacked its last newline."""
    for line in lines:
        before, found, after = line.partition("\tIdentifier ")
        yield from (before, found + after) if found else (line,)


@lru_cache(maxsize=1024)  # every module of a file has much the same keys
def _is_wanted(key: str) -> bool:
    return key in _DESCRIBED or key in _LANE_FLAGS or bool(_MONITOR.fullmatch(key))


def _is_copper(description: str) -> bool:
    return bool(re.search("copper|passive cable|base-t", description, re.IGNORECASE))


def _reading(port: str, fields: Fields) -> Reading:
    read: dict[str, Any] = {name: {} for name in values.MONITORS if name in BY_LANE}
    limits: dict[str, dict[str, float | None]] = {}
    flags, lanes = [], set()
    for key, text in fields.items():
        if not (found := _MONITOR.fullmatch(key)):
            continue
        name, level = _QUANTITIES[found["what"]], found["level"]
        lane = int(found["lane"] or 1) if name in BY_LANE else None
        if level and found["threshold"]:
            limits.setdefault(name, {})[level.replace(" ", "_")] = _value(name, text)
        elif level:
            if text.lower().startswith("on"):
                flags.append(Flag(f"{NAMES[name]} {level}", level.endswith("alarm"), lane))
        elif lane is None:
            read[name] = _value(name, text)
        else:
            lanes.add(lane)
            if (value := _value(name, text)) is not None:
                read[name][lane] = value
    first_lane = min(lanes | {1})
    unused = _unused_lanes(read, sorted(lanes))
    for name in read.keys() & BY_LANE:
        read[name] = {lane: value for lane, value in read[name].items() if lane not in unused}
    flags += _lane_flags(fields, first_lane)
    flags += values.module_state(fields.get("module state", ""))
    missing = tuple(values.describe_missing(read, values.MONITORS, lanes.difference(unused)))
    if why := _why_unmonitored(fields, read):
        read, limits, flags, missing = {}, {}, [], (why,)
    return Reading(
        port,
        values.serial(fields.get("vendor sn", "")),
        part=fields.get("vendor pn") or None,
        format="ethtool",
        limits={name: Limits(**levels) for name, levels in limits.items()},
        flags=tuple(flag for flag in flags if flag.lane not in unused),
        missing=missing,
        first_lane=first_lane,
        unused_lanes=unused,
        **read,
    )


def _value(name: str, text: str) -> float | None:
    if name in _UNITS:
        found = re.match(rf"(\S+?) *{_UNITS[name]}\b", text)
        return values.number(found[1]) if found else None
    if found := re.search(r"(?:^|[ /])([^ /]+?) *dBm", text):
        return values.power_dbm(found[1])
    found = re.fullmatch(r"(\S+?) *mW", text)
    if not found or (mw := values.number(found[1])) is None or mw < 0:
        return None
    return max(round(10 * math.log10(mw), 2), DARK_DBM) if mw else DARK_DBM


def _lane_flags(fields: Fields, first_lane: int) -> Iterator[Flag]:
    for key, (name, is_alarm) in _LANE_FLAGS.items():
        for lane, state in enumerate(re.findall("Yes|No", fields.get(key, "")), first_lane):
            if state == "Yes":
                yield Flag(name, is_alarm, lane)


def _unused_lanes(read: dict[str, Any], lanes: list[int]) -> tuple[int, ...]:
    """The lanes that the module lacks. For CMIS, ethtool prints whole banks of eight."""

    def is_idle(lane: int) -> bool:
        is_dark = read["rx_dbm"].get(lane) == read["tx_dbm"].get(lane) == DARK_DBM
        return bool(is_dark and read["bias_ma"].get(lane) == 0)

    used = max((n for n, lane in enumerate(lanes, 1) if not is_idle(lane)), default=0)
    return tuple(lanes[used:]) if len(lanes) >= 8 and used in (1, 2, 4, 8) else ()


def _why_unmonitored(fields: Fields, read: dict[str, Any]) -> str | None:
    """Why the module has no diagnostics, or None if it has them.

    A module without diagnostics may print zeros, but no working module is at 0 V.
    """
    if "failure" in fields and len(fields) == 1:
        return f"ethtool read no module: {fields['failure']}"
    has_light = any(dbm > DARK_DBM for name in ("rx_dbm", "tx_dbm") for dbm in read[name].values())
    if has_light or read.get("temperature_c") or read.get("voltage_v"):
        return None
    return values.COPPER if "copper" in fields else values.UNMONITORED
