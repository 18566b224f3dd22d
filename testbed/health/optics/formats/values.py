"""Parses single values. A tool's word for no value gives None, and anything else is refused."""

import math
import re
from collections.abc import Callable, Iterator

from testbed.errors import InputError, quote
from testbed.health.optics.reading import DARK_DBM, NAMES, UNITS, Flag

MAX_LANES, MAX_PORTS = 64, 10_000

COPPER = "a copper cable, which has no optical readings"
UNMONITORED = "the module gives no diagnostics"
EMPTY_CAGE = "no module is plugged in"

NUMBER = r"[-+]?(?:[0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})(?:[eE][-+]?[0-9]{1,3})?"
MARKS = {"++": "high_alarm", "+": "high_warning", "-": "low_warning", "--": "low_alarm"}
"""What Cisco and Arista print beside a value that has crossed a threshold."""

_NUMBER = re.compile(NUMBER)
_MEASURE = re.compile(rf"({NUMBER}|- ?inf(?:inity)?) ?(?:degrees |°)?([a-zµμ]{{0,12}})")
_PLACEHOLDER = re.compile(r"(?:n/?a|unknown|none)(?: ?(?:n/a|c|v|volts|ma|dbm))?|not supported")
_LARGEST = 1e12
_UNREADY = re.compile("LowPwr|PwrUp|PwrDn|Fault")
_NO_SERIAL = re.compile(r"n/?a|none|null|unknown|unspecified|[<\[(]?redacted.?|<.*>|[\W_0x]*", re.I)


class UnreadableError(InputError):
    """Something is not what its format prints there. The caller adds the line or the port."""


def _from_mw(mw: float) -> float:
    return round(10 * math.log10(mw), 2) if mw > 0 else -math.inf if mw == 0 else math.nan


_CONVERSIONS: dict[str, dict[str, Callable[[float], float]]] = {
    "°C": {"c": float, "celsius": float}
    | dict.fromkeys(("f", "fahrenheit"), lambda degrees: round((degrees - 32) / 1.8, 2)),
    "V": {"v": float, "volts": float, "mv": lambda mv: round(mv / 1000, 6)},
    "mA": {"ma": float, "milliamperes": float},
    "dBm": {"dbm": float, "mw": _from_mw},
}
"""For each of our units, the ones that tools print, the most exact first."""


def is_placeholder(text: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(text.strip().lower()))


def measure(quantity: str, text: str, unit: str = "") -> float | None:
    """Parse a value such as `3.29Volts` or `0.5 mW / -3.01 dBm`. A bare number is in `unit`."""
    if is_placeholder(text):
        return None
    conversions = _CONVERSIONS[UNITS[quantity]]
    given = {}
    for part in " ".join(text.lower().split()).split("/", 2):
        found = _MEASURE.fullmatch(part.strip())
        if not found or (its_unit := found[2] or unit.lower()) not in conversions:
            raise _not_a_value(NAMES[quantity], text)
        if its_unit in given:
            raise _not_a_value(NAMES[quantity], text)
        given[its_unit] = float(found[1].replace(" ", ""))
    value = next(convert(given[name]) for name, convert in conversions.items() if name in given)
    if UNITS[quantity] == "dBm" and value < DARK_DBM:
        return DARK_DBM
    if not abs(value) < _LARGEST:
        raise _not_a_value(NAMES[quantity], text)
    return value


def number(text: str, name: str) -> float | None:
    if is_placeholder(text):
        return None
    if not _NUMBER.fullmatch(text.strip()) or not math.isfinite(value := float(text)):
        raise _not_a_value(name, text)
    return value


def count(text: str, name: str) -> int | None:
    """Parse a counter. Firmware sets every bit of a counter that it does not support."""
    if is_placeholder(text):
        return None
    if not re.fullmatch(r"[0-9]{1,20}", text.strip()):
        raise _not_a_value(name, text)
    return int(text) if int(text) < 2**63 - 1 else None


def lane(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,2}", text.strip()) or int(text) > MAX_LANES:
        raise UnreadableError(f"{quote(text)} is not a lane")
    return int(text)


def is_raised(text: str, name: str) -> bool:
    """Parse the state of a flag."""
    state = text.strip().lower()
    if state not in ("on", "yes", "true", "off", "no", "false") and not is_placeholder(state):
        raise _not_a_value(name, text)
    return state in ("on", "yes", "true")


def serial(text: str) -> str | None:
    """Parse a serial. A placeholder gives None, or all modules with it would share a history."""
    return None if _NO_SERIAL.fullmatch(text := text.strip()[:80]) else text


def module_state(text: str) -> Iterator[Flag]:
    """Flag a CMIS state other than Ready. Only Fault is an alarm: the host sets the others."""
    if found := _UNREADY.search(text):
        yield Flag(f"module state {found[0]}", found[0] == "Fault")


def tx_fault(name: str, lane: int | None) -> Flag:
    return Flag(name, True, lane, "tx_dbm")


def is_copper(description: str) -> bool:
    return bool(re.search(r"copper|passive cable|base-?t\b", description, re.IGNORECASE))


def _not_a_value(name: str, text: str) -> UnreadableError:
    return UnreadableError(f"{quote(text.strip())} is not a value of {name}")
