"""Parses Arista's `show interfaces transceiver`: the summary, `detail`, and any `| json`."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from testbed.errors import quote
from testbed.health.optics.formats import breakouts, port_table, values
from testbed.health.optics.formats.breakouts import last_number
from testbed.health.optics.formats.documents import naming_port
from testbed.health.optics.formats.draft import Draft
from testbed.health.optics.formats.transcript import CommandOutput
from testbed.health.optics.formats.values import UnreadableError
from testbed.health.optics.reading import BY_LANE, Reading

PORT = re.compile(r"(?:Et|Ma)[a-z]{0,10}[0-9]{1,4}(?:/[0-9]{1,4}){0,2}")

_KEYS = {
    "temperature": ("temperature_c", "C"),
    "voltage": ("voltage_v", "V"),
    "txBias": ("bias_ma", "mA"),
    "txPower": ("tx_dbm", "dBm"),
    "rxPower": ("rx_dbm", "dBm"),
}
_LEVELS = {
    "lowAlarm": "low_alarm",
    "lowWarn": "low_warning",
    "highWarn": "high_warning",
    "highAlarm": "high_alarm",
}
_SUMMARY = port_table.Table(
    [quantity for quantity, _ in _KEYS.values()], [], [unit for _, unit in _KEYS.values()], False
)
_FILTERED = re.compile(r"\btr[a-z]{0,9} {0,9}\| {0,9}(?:i|grep|e|b)")
_SUMMARY_ROW = re.compile(r"[0-9]:[0-9]{2}:[0-9]{2} ago")
_PARALLEL = re.compile(r"(?:40|[1248]00)G(?!.{0,9}-(?:DWDM|ZR\b|ZRP))")


def read(output: CommandOutput) -> Iterator[Reading]:
    for drafts in port_table.runs(output, PORT, "eos", _filtered_summary(output)):
        readings = {draft.port: draft.reading() for draft in drafts}
        cages: dict[str, list[Draft]] = {}
        for draft in drafts:
            cages.setdefault(draft.port.rpartition("/")[0], []).append(draft)
        for cage, ports in cages.items():
            if cage and _are_lanes([readings[draft.port] for draft in ports]):
                lanes = [_on_own_lane(draft).reading() for draft in ports]
                readings |= {it.port: it for it in breakouts.as_siblings(cage, lanes)}
        yield from readings.values()


def _filtered_summary(output: CommandOutput) -> port_table.Table | None:
    """The summary's columns, if `| include` has removed their heading."""
    is_filtered = _FILTERED.search(output.command) and _SUMMARY_ROW.search(output.text)
    return _SUMMARY if is_filtered and "(dBm)" not in output.text else None


def _are_lanes(ports: list[Reading]) -> bool:
    """Whether ports are lanes of one module.

    Et3/1 and Et3/2 are lanes on a fixed switch, and separate modules on a chassis.
    """
    if not all(_has_lane(port.port) for port in ports):
        return False
    temperatures = [port.temperature_c for port in ports if port.temperature_c is not None]
    return (
        ports[0].port.count("/") == 2
        or not temperatures
        or max(temperatures) - min(temperatures) <= breakouts.SAME_MODULE_C
    )


def _has_lane(port: str) -> bool:
    return 1 <= last_number(port) <= breakouts.MAX_BREAKOUT


def _on_own_lane(draft: Draft) -> Draft:
    """A port's one lane, with the number that its name gives it."""
    if any(lane not in (None, 1) for cells in draft.cells.values() for lane in cells):
        return draft
    own = last_number(draft.port)
    cells = {
        name: {lane and own: value for lane, value in cells.items()}
        for name, cells in draft.cells.items()
    }
    flags = [flag._replace(lane=flag.lane and own) for flag in draft.flags]
    return replace(draft, cells=cells, flags=flags)


def read_json(document: Mapping[str, Any]) -> Iterator[Reading]:
    """Parse the JSON forms. They have serials, so the ports of one module are joined."""
    interfaces = document.get("interfaces")
    if not isinstance(interfaces, dict):
        return
    given = {name: item for name, item in interfaces.items() if isinstance(item, dict)}
    known = {"vendorSn", "parameters", *_KEYS}
    if any(given.values()) and not any(item.keys() & known for item in given.values()):
        return
    if odd := interfaces.keys() - given.keys():
        raise UnreadableError(f"port {quote(min(odd))} is not given once, as an object")
    modules: dict[tuple[str, str | None], list[Draft]] = {}
    for name, fields in given.items():
        with naming_port(name):
            draft = _from_json(name, fields)
        cage = name.rpartition("/")[0] if draft.serial and _has_lane(name) else name
        modules.setdefault((cage, draft.serial), []).append(draft)
    for drafts in modules.values():
        drafts.sort(key=lambda draft: last_number(draft.port))
        is_fast = _PARALLEL.match(drafts[0].part or "")
        is_parallel = len(drafts) > 1 or (is_fast and _has_lane(drafts[0].port))
        ports = [(_on_own_lane(draft) if is_parallel else draft).reading() for draft in drafts]
        yield from breakouts.join_lanes(ports)


def _from_json(port: str, fields: Mapping[str, Any]) -> Draft:
    draft = Draft(port, "eos", why_unmonitored=port_table.NO_READINGS)
    draft.serial = values.serial(str(fields.get("vendorSn", "")))
    draft.part = str(fields.get("mediaType", "")) or None
    details = _object(fields, "details")
    for key in filter(fields.__contains__, _KEYS):
        _add(draft, key, None, fields[key], _object(details, key))
    if "totalRxPower" in fields:  # a coherent module may have no other Rx power
        key = "totalRxPower" if "rxPower" in fields else "rxPower"
        _add(draft, key, None, fields["totalRxPower"], _object(details, "totalRxPower"))
    for key in (parameters := _object(fields, "parameters")):  # from `dom | json`
        parameter = _object(parameters, key)
        for channel, value in _object(parameter, "channels").items():
            lane = None if channel == "-" else values.lane(channel)
            _add(draft, key, lane, value, _object(parameter, "threshold"), parameter.get("unit"))
    return draft


def _add(
    draft: Draft,
    key: str,
    lane: int | None,
    value: object,
    thresholds: Mapping[str, Any],
    unit: object = None,
) -> None:
    levels = {level: str(thresholds.get(name)) for name, level in _LEVELS.items()}
    if key not in _KEYS:
        if type(value) is int or (isinstance(value, float) and math.isfinite(value)):
            for level, text in ({None: str(value)} | levels).items():
                draft.add_other(key, lane, text, level)
        return
    quantity, usual = _KEYS[key]
    draft.add_value(quantity, lane if quantity in BY_LANE else None, str(value), str(unit or usual))
    for level, text in levels.items():
        draft.add_limit(quantity, level, text, str(unit or usual))


def _object(fields: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    if not isinstance(value := fields.get(key) or {}, dict):
        raise UnreadableError(f"{quote(key)} is not an object")
    return value
