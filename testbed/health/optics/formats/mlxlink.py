"""Parses NVIDIA's `mlxlink -m -c`, or `mstlink`. JSON and text become the same fields."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from testbed.errors import quote
from testbed.health.optics.formats import values
from testbed.health.optics.formats.draft import Draft, describe_missing
from testbed.health.optics.formats.speeds import speeds
from testbed.health.optics.formats.transcript import CommandOutput, echoed_port
from testbed.health.optics.formats.values import UnreadableError
from testbed.health.optics.reading import BY_LANE, Flag, Reading

_MODULE = "Module Info"
_SECTIONS = (
    "Operational Info",
    "Supported Info",
    "Troubleshooting Info",
    _MODULE,
    "Physical Counters and BER Info",
    "Histogram of FEC Errors",
)
_MONITORS = {
    "Temperature [C]": ("temperature_c", "C"),
    "Voltage [mV]": ("voltage_v", "mV"),
    "Bias Current [mA]": ("bias_ma", "mA"),
    "Tx Power Current [dBm]": ("tx_dbm", "dBm"),
    "Rx Power Current [dBm]": ("rx_dbm", "dBm"),
}
_COUNTERS = {
    "Raw Physical BER Per Lane": "ber",
    "Raw Physical Errors Per Lane": "symbol_errors",
    "Effective Physical Errors": "uncorrectables",
    "Link Down Counter": "flaps",
    "Effective Physical BER": "effective_ber",
    "Link Error Recovery Counter": "recoveries",
    "Raw Physical BER": "link_ber",
}
_FLAGS = (
    *("Module FW Fault", "DataPath FW Fault", "Tx Fault", "Tx Adaptive EQ Fault"),
    *("Rx LOS", "Tx LOS", "Rx CDR LOL", "Tx CDR LOL"),
)
_MONITOR = re.compile(r"([^\[\]]*)(?:\[([^\[\]]{1,30}?)\.\.([^\[\]]{1,30})\])?")
_BIN = re.compile(r"\[([0-9]{1,2})(?::[0-9]{1,2})?\][ ,]+(\S+)")
_NO_ERRORS_BER = 1e-200
"""The tool prints 15E-255 where it has counted none."""
_MAX_VALUE_CHARS = 1000

Value = TypeVar("Value")


@dataclass
class _Port:
    module: Draft
    fields: dict[str, str] = field(default_factory=dict)
    """Every field as text, and each section's title."""
    link: dict[str, Any] = field(default_factory=dict)
    link_flags: list[Flag] = field(default_factory=list)

    def add(self, key: str, text: str) -> None:
        if key in self.fields:
            return
        self.fields[key], text = text, text or "N/A"
        if key in _MONITORS:
            self._add_monitor(key, text)
        elif name := _COUNTERS.get(key):
            parse: Callable[[str, str], float | None] = _ber if "BER" in key else values.count
            self.link[name] = _lanes(text, key, parse) if name in BY_LANE else parse(text, key)
        elif key == "Time Since Last Clear [Min]":
            minutes = values.number(text, key)
            self.link["counted_s"] = round(minutes * 60, 3) if minutes and minutes > 0 else None
        elif key == "SNR Media Lanes [dB]":
            self.link["esnr_db"] = {n: x for n, x in _lanes(text, key, values.number).items() if x}
        elif key == "Symbol Errors" and (errors := values.count(text, key)):
            self.link_flags.append(Flag(f"a count of {errors:,} symbol errors after FEC", False))
        elif re.fullmatch("Bin [0-9]+", key) and not values.is_placeholder(text):
            if not (found := _BIN.fullmatch(text)):
                raise UnreadableError(f"{quote(text)} is not a value of {key}")
            if (codewords := values.count(found[2], key)) is not None:
                self.link.setdefault("fec_histogram", {})[int(found[1])] = codewords
        elif key.endswith(("[dBm]", "[mW]")):
            raise UnreadableError(f"{quote(key)} is not a power that mlxlink is known to print")
        else:
            self.module.flags += _module_flags(key, text)

    def _add_monitor(self, key: str, text: str) -> None:
        """Add a value that is written as its lanes and its alarm range: `1.2,1.4 [-9.9..7]`."""
        quantity, unit = _MONITORS[key]
        if not (found := _MONITOR.fullmatch(text)):
            raise UnreadableError(f"{quote(text)} is not a value of {key}")
        cells = found[1].split(",") if quantity in BY_LANE else [found[1]]
        for lane, cell in enumerate(cells):
            self.module.add_value(quantity, values.lane(str(lane)), cell, unit)
        if found[2]:
            self.module.add_limit(quantity, "low_alarm", found[2], unit)
            self.module.add_limit(quantity, "high_alarm", found[3], unit)


def _start(port: str | None) -> _Port:
    return _Port(Draft(port or "", "mlxlink", first_lane=0))


def read_json(document: Mapping[str, Any]) -> Iterator[Reading]:
    result, status = document.get("result"), document.get("status")
    output = result.get("output") if isinstance(result, dict) else None
    is_reply = document.keys() <= {"result", "status"}
    if isinstance(output, dict) and output.keys() & _SECTIONS:
        port = _start(None)
        for title, section in output.items():
            if "DDM" in title or (title in _SECTIONS and not isinstance(section, dict)):
                raise UnreadableError(f"cannot read its {quote(title)}; run `mlxlink -m -c`")
            port.add(title, "")
            for key, value in section.items() if isinstance(section, dict) else ():
                port.add(key, _as_text(value))
        yield _reading(port)
    elif is_reply and isinstance(status, dict) and status.get("code") and "message" in status:
        yield _failure("", str(status["message"]))


def _as_text(value: object) -> str:
    if isinstance(value, dict):
        value = value.get("values", value)
    return ",".join(map(str, value if isinstance(value, list) else [value]))[:_MAX_VALUE_CHARS]


def read(output: CommandOutput) -> Iterator[Reading]:
    """Read each port. One begins where a section repeats or, after grep, where a field does."""
    if output.tool != "mlxlink" and not any(s in output.text for s in (*_SECTIONS, "[dBm]")):
        return
    port, named, failure = None, output.port, ""
    for line in output:
        key, colon, value = line.partition(":")
        key = " ".join(key.split())
        if line in _SECTIONS or (colon and (key in _MONITORS or key in _COUNTERS)):
            if port and key in port.fields:
                yield _reading(port)
                port = None
            port, named = port or _start(named), None
            port.add(key, value.strip())
            output.take()
        elif name := echoed_port(line):
            named = name if port or not output.port else named
        elif line.startswith("-E-"):
            failure = line.removeprefix("-E-")
            if named and named != output.port:  # one port of a loop
                yield from [_reading(port)] if port else []
                yield _failure(named, failure)
                port = named = None
        elif port and colon:
            port.add(key, value.strip())
    if port:
        yield _reading(port)
    elif output.tool == "mlxlink":
        yield _failure(output.port or "", failure or "it printed nothing")


def _failure(port: str, message: str) -> Reading:
    why = " ".join(message[:200].split())
    return Reading(port, format="mlxlink", missing=(f"mlxlink read no port: {why}",))


def _reading(port: _Port) -> Reading:
    fields, draft = port.fields, port.module
    draft.serial = values.serial(fields.get("Vendor Serial Number", ""))
    draft.part = values.serial(fields.get("Vendor Part Number", ""))
    draft.types = [fields.get(key, "") for key in ("Identifier", "Compliance", "Speed")]
    draft.why_unmonitored = _why_unmonitored(fields)
    module = draft.reading()
    link: dict[str, Any] = speeds(fields)
    missing = [*module.missing, *_missing_counters(port)]
    flags = [*module.flags, *port.link_flags]
    if (state := fields.get("State", "Active")) != "Active":
        missing.insert(0, f"the link is not up: its state is {state[:40]}")
    elif "Speed" in fields and not link["speed_bps"]:
        missing.append("no reading of speed")
    if fields.get("State") == "Active" and re.match("[1-9]", fields.get("Status Opcode", "")):
        flags.append(Flag(f'"{fields.get("Recommendation", "a link issue")[:120]}"', False))
    if histogram := port.link.get("fec_histogram"):
        link["fec_histogram"] = dict(sorted(histogram.items()))
    return replace(module, flags=tuple(flags), missing=tuple(missing), **port.link | link)


def _why_unmonitored(fields: Mapping[str, str]) -> str:
    if "unplugged" in fields.get("Recommendation", "") + fields.get("Cable Type", "").lower():
        return values.EMPTY_CAGE
    if not fields.keys() & {_MODULE, *_MONITORS}:
        return "no readings of the module; run mlxlink with -m"
    kind = fields.get("Cable Technology", "") + fields.get("Cable Type", "")
    return (
        values.COPPER if re.search("^copper|passive copper", kind.lower()) else values.UNMONITORED
    )


def _missing_counters(port: _Port) -> list[str]:
    # Older versions, and some devices, have no line for some of these.
    given = {name for key, name in _COUNTERS.items() if key in port.fields}
    if not given:
        return ["no reading of BER or of errors; run mlxlink with -c"]
    expected = (given - {"link_ber"}) | {"uncorrectables"}
    if port.link.get("link_ber") is None:
        expected.add("ber")
    listed = (port.fields.get(key, "") for key, name in _COUNTERS.items() if name in BY_LANE)
    lanes = range(max(text.count(",") for text in listed) + 1)
    return list(describe_missing(port.link, sorted(expected), lanes))


def _ber(text: str, key: str) -> float | None:
    if (ber := values.number(text, key)) is None:
        return None
    if not 0 <= ber <= 1:
        raise UnreadableError(f"{quote(text)} is not a value of {key}")
    return ber if ber > _NO_ERRORS_BER else 0.0


def _lanes(text: str, key: str, parse: Callable[[str, str], Value | None]) -> dict[int, Value]:
    parsed = {values.lane(str(n)): parse(cell, key) for n, cell in enumerate(text.split(","))}
    return {lane: value for lane, value in parsed.items() if value is not None}


def _module_flags(key: str, text: str) -> Iterator[Flag]:
    if key == "Module State":
        yield from values.module_state(text)
    elif key == "DataPath state [per lane]":
        for lane, state in enumerate(map(str.strip, text.split(","))):
            if state.startswith("DP") and state != "DPActivated":
                yield Flag(f"data path state {state[:40]}", False, lane)
    elif (name := key.removesuffix(" [per lane]")) in _FLAGS:
        for n, raised in _lanes(text, key, values.count).items():
            at = None if name == key else n
            if raised:
                yield values.tx_fault(name, at) if name == "Tx Fault" else Flag(name, False, at)
