"""Parses NVIDIA's `mlxlink -m -c`, or `mstlink`. JSON and text become the same fields."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from testbed.health.optics.formats import values
from testbed.health.optics.formats.speeds import speeds
from testbed.health.optics.formats.transcript import CommandOutput, echoed_port
from testbed.health.optics.reading import BY_LANE, Flag, Limits, Reading

_MODULE, _COUNTERS = "Module Info", "Physical Counters and BER Info"
_SECTIONS = (
    "Operational Info",
    "Supported Info",
    "Troubleshooting Info",
    _MODULE,
    _COUNTERS,
    "Histogram of FEC Errors",
)
_MONITORS = {
    "Temperature [C]": ("temperature_c", 1),
    "Voltage [mV]": ("voltage_v", 1000),
    "Bias Current [mA]": ("bias_ma", 1),
    "Tx Power Current [dBm]": ("tx_dbm", 1),
    "Rx Power Current [dBm]": ("rx_dbm", 1),
}
_FAULTS = ("Module FW Fault", "DataPath FW Fault", "Tx Fault")
_LOSSES = ("Rx LOS", "Tx LOS", "Rx CDR LOL", "Tx CDR LOL", "Tx Adaptive EQ Fault")
_BIN = re.compile(r"\[([0-9]{1,2})(?::[0-9]{1,2})?\][ ,]+([0-9]+)")
_NO_ERRORS_BER = 1e-200
"""The tool prints 15E-255 where it has counted none."""
_MAX_VALUE_CHARS = 1000

Fields = dict[str, str]
Value = TypeVar("Value")


def read_json(document: Mapping[str, Any]) -> Iterator[Reading]:
    result, status = document.get("result"), document.get("status")
    output = result.get("output") if isinstance(result, dict) else None
    fields = Fields()
    for title in _SECTIONS:
        if isinstance(output, dict) and isinstance(section := output.get(title), dict):
            fields |= {title: ""} | {key: _as_text(value) for key, value in section.items()}
    if fields:
        yield _reading("", fields)
    elif isinstance(status, dict) and status.get("code") and "message" in status:
        yield _failure("", str(status["message"]))


def _as_text(value: object) -> str:
    if isinstance(value, dict):
        value = value.get("values")
    items = value[: values.MAX_LANES] if isinstance(value, list) else [value]
    return ",".join("" if isinstance(item, list | dict) else str(item) for item in items)[
        :_MAX_VALUE_CHARS
    ]


def read(output: CommandOutput) -> Iterator[Reading]:
    if output.tool != "mlxlink" and set(_SECTIONS).isdisjoint(output.lines):
        return
    port, fields, named, failure = output.port, Fields(), None, ""
    for line in output.lines:
        if line in _SECTIONS:
            if line in fields:
                yield _reading(port or "", fields)
                port, fields = None, {}
            port, named = port if fields else port or named, None
            fields[line] = ""
        elif name := echoed_port(line):
            named = name
        elif line.startswith("-E-"):
            failure = line.removeprefix("-E-")
        elif fields:
            key, _, value = line[:_MAX_VALUE_CHARS].partition(":")
            fields.setdefault(" ".join(key.split()), value.strip())
    if fields:
        yield _reading(port or "", fields)
    elif output.tool == "mlxlink":
        yield _failure(port or "", failure or "it printed nothing")


def _failure(port: str, message: str) -> Reading:
    why = " ".join(message[:200].split())
    return Reading(port, format="mlxlink", missing=(f"mlxlink read no port: {why}",))


def _reading(port: str, fields: Fields) -> Reading:
    monitors, limits, no_monitors = _monitors(fields)
    counters, no_counters = _counters(fields)
    link: dict[str, Any] = speeds(fields)
    missing = [*no_monitors, *no_counters]
    if (state := fields.get("State", "Active")) != "Active":
        missing.insert(0, f"the link is not up: its state is {state[:40]}")
    elif "Speed" in fields and not link["speed_bps"]:
        missing.append("no reading of speed")
    snr = _lanes(fields.get("SNR Media Lanes [dB]", ""), values.number)
    bins = (_BIN.fullmatch(text) for key, text in fields.items() if key.startswith("Bin "))
    return Reading(
        port,
        values.serial(fields.get("Vendor Serial Number", "")),
        part=values.serial(fields.get("Vendor Part Number", "")),
        format="mlxlink",
        esnr_db={lane: db for lane, db in snr.items() if db},
        fec_histogram=dict(sorted((int(item[1]), int(item[2])) for item in bins if item)),
        limits=limits,
        flags=(*_flags(fields), *(item for item in _states(fields) if monitors or item.is_alarm)),
        missing=tuple(missing),
        **monitors,
        **counters,
        **link,
    )


def _monitors(fields: Fields) -> tuple[dict[str, Any], dict[str, Limits], list[str]]:
    """Parse the module's values, each written as lanes and alarm range: `1.2,1.4 [-9.9..7]`."""
    if _MODULE not in fields:
        return {}, {}, ["no readings of the module; run mlxlink with -m"]
    read: dict[str, Any] = {}
    limits, lanes = {}, 0
    for key, (name, scale) in _MONITORS.items():
        listed, _, bounds = fields.get(key, "").partition("[")
        parse = values.power_dbm if name.endswith("dbm") else values.number
        found = {lane: round(item / scale, 6) for lane, item in _lanes(listed, parse).items()}
        if name in BY_LANE:
            read[name], lanes = found, max(lanes, listed.count(",") + 1)
        else:
            read[name] = None if "," in listed else found.get(0)
        low, _, high = bounds.partition("]")[0].partition("..")
        if (least := parse(low)) is not None and (most := parse(high)) is not None:
            limits[name] = Limits(round(least / scale, 6), None, None, round(most / scale, 6))
    # A cable that measures nothing prints zeros, and 0 dBm would pass for good light.
    by_lane = (*read["bias_ma"].values(), *read["rx_dbm"].values())
    if not any((read["temperature_c"], read["voltage_v"], *by_lane)):
        return {}, {}, [_why_unmonitored(fields)]
    return read, limits, list(values.describe_missing(read, values.MONITORS, range(lanes)))


def _why_unmonitored(fields: Fields) -> str:
    if "unplugged" in fields.get("Recommendation", "") + fields.get("Cable Type", "").lower():
        return "no module is plugged in"
    kind = fields.get("Cable Technology", "") + fields.get("Cable Type", "")
    return (
        values.COPPER if re.search("^copper|passive copper", kind.lower()) else values.UNMONITORED
    )


def _counters(fields: Fields) -> tuple[dict[str, Any], list[str]]:
    if _COUNTERS not in fields:
        return {}, ["no reading of BER or of errors; run mlxlink with -c"]
    keys = {
        "ber": "Raw Physical BER Per Lane",
        "symbol_errors": "Raw Physical Errors Per Lane",
        "uncorrectables": "Effective Physical Errors",
        "flaps": "Link Down Counter",
        "effective_ber": "Effective Physical BER",
        "recoveries": "Link Error Recovery Counter",
    }
    text = {name: fields.get(key, "") for name, key in keys.items()}
    minutes = values.number(fields.get("Time Since Last Clear [Min]", ""))
    read = {
        "ber": _lanes(text["ber"], _ber),
        "symbol_errors": _lanes(text["symbol_errors"], values.count),
        "uncorrectables": values.count(text["uncorrectables"]),
        "flaps": values.count(text["flaps"]),
        "effective_ber": _ber(text["effective_ber"]),
        "recoveries": values.count(text["recoveries"]),
        "link_ber": _ber(fields.get("Raw Physical BER", "")),
        "counted_s": round(minutes * 60, 3) if minutes and minutes > 0 else None,
    }
    # Older versions, and some devices, have no line for some of these.
    expected = {name for name, key in keys.items() if key in fields} | {"uncorrectables"}
    if read["link_ber"] is None:
        expected.add("ber")
    lanes = range(max(text["ber"].count(","), text["symbol_errors"].count(",")) + 1)
    return read, list(values.describe_missing(read, sorted(expected), lanes))


def _ber(text: str) -> float | None:
    if (ber := values.number(text)) is None or not 0 <= ber <= 1:
        return None
    return ber if ber > _NO_ERRORS_BER else 0.0


def _lanes(text: str, parse: Callable[[str], Value | None]) -> dict[int, Value]:
    parsed = enumerate(map(parse, text.split(",")[: values.MAX_LANES]))
    return {lane: value for lane, value in parsed if value is not None}


def _states(fields: Fields) -> Iterator[Flag]:
    yield from values.module_state(fields.get("Module State", ""))
    for lane, state in _lanes(fields.get("DataPath state [per lane]", ""), str.strip).items():
        if state.startswith("DP") and state != "DPActivated":
            yield Flag(f"data path state {state[:40]}", False, lane)


def _flags(fields: Fields) -> Iterator[Flag]:
    for name in (*_FAULTS, *_LOSSES):
        if values.count(fields.get(name, "")):
            yield Flag(name, name in _FAULTS)
        for lane, state in _lanes(fields.get(f"{name} [per lane]", ""), values.count).items():
            if state:
                yield Flag(name, name in _FAULTS, lane)
    if fields.get("State") == "Active" and values.count(fields.get("Status Opcode", "")):
        yield Flag(f'"{fields.get("Recommendation", "a link issue")[:120]}"', False)
