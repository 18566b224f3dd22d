"""Parses single values, and describes those that a source left out."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from testbed.health.optics.reading import BY_LANE, DARK_DBM, NAMES, Flag

MAX_LANES = 64
MONITORS = ("temperature_c", "voltage_v", "bias_ma", "tx_dbm", "rx_dbm")
"""The quantities that a module with diagnostics measures. Every format can carry them."""

COPPER = "a copper cable, which has no optical readings"
UNMONITORED = "the module gives no diagnostics"

_NUMBER = re.compile(r"[-+]?(?:\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})(?:[eE][-+]?\d{1,3})?", re.ASCII)
_LARGEST = 1e12
_UNREADY = re.compile("LowPwr|PwrUp|PwrDn|Fault")
_NO_SERIAL = re.compile(r"n/?a|none|null|unknown|unspecified|[<\[(]?redacted.?|<.*>|[\W_0x]*", re.I)


def number(text: str) -> float | None:
    if _NUMBER.fullmatch(text := text.strip()) and abs(value := float(text)) < _LARGEST:
        return value
    return None


def power_dbm(text: str) -> float | None:
    value = DARK_DBM if text.strip().lower() == "-inf" else number(text)
    return None if value is None else max(value, DARK_DBM)


def count(text: str) -> int | None:
    """Parse a counter. Firmware sets every bit of a counter that it does not support."""
    if re.fullmatch(r"[0-9]{1,19}", text := text.strip()) and int(text) < 2**63 - 1:
        return int(text)
    return None


def serial(text: str) -> str | None:
    """Parse a serial. A placeholder gives None, or all modules with it would share a history."""
    return None if _NO_SERIAL.fullmatch(text := text.strip()[:80]) else text


def module_state(text: str) -> Iterator[Flag]:
    """Flag a CMIS state other than Ready. Only Fault is an alarm: the host sets the others."""
    if found := _UNREADY.search(text):
        yield Flag(f"module state {found[0]}", found[0] == "Fault")


def describe_missing(
    read: Mapping[str, Any], expected: Collection[str], lanes: Collection[int]
) -> Iterator[str]:
    """Yield a sentence on the quantities with no value, and one on each that lacks some lanes."""
    absent = [name for name in expected if read.get(name) in (None, {})]
    if absent:
        *others, last = (NAMES[name] for name in absent)
        yield f"no reading of {', '.join(others)}{' or ' * bool(others)}{last}"
    for name in expected:
        if name in BY_LANE and name not in absent and (lost := set(lanes) - read[name].keys()):
            yield f"no reading of {NAMES[name]} on lane {', '.join(map(str, sorted(lost)))}"
