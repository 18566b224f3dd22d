"""The one place where a length of time becomes text."""

import math
from decimal import Decimal
from typing import Literal

Style = Literal["measured", "setting", "exact"]

_MS, _S = 10**6, 10**9
_MINUTE, _HOUR, _DAY = 60 * _S, 3600 * _S, 86_400 * _S
_DECIMAL_UNITS = (("s", _S), ("ms", _MS), ("us", 10**3), ("ns", 1))


def format_duration(ns: float, style: Style = "measured") -> str:
    """A length of time in the unit that a person would choose.

    A `measured` time is rounded to what a reader can use: `1.8 ms`, `368 ms`, `1.07 s`, `2.5 h`.
    A `setting` is written as in a campaign file, to three decimals: `99s`, `10min`, `7.516s`.
    The `exact` style keeps every decimal of a setting, for files that are read again.
    """
    if ns == math.inf:
        return "never"
    if ns < 0:
        return f"-{format_duration(-ns, style)}"
    return _measured(ns) if style == "measured" else _written(round(ns), exact=style == "exact")


def format_seconds(seconds: float) -> str:
    """A measured time that is held in seconds."""
    return format_duration(seconds * _S)


def format_countdown(seconds: float) -> str:
    """The time that a command still needs, as a stopwatch shows it: `0:42`, `1:05:00`."""
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes}:{rest:02}"
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def _measured(ns: float) -> str:
    for unit, scale in (("days", _DAY), ("h", _HOUR), ("min", _MINUTE)):
        if ns >= 2 * scale:
            return f"{ns / scale:,.1f}".removesuffix(".0") + f" {unit}"
    if ns >= 999.5 * _MS:
        return f"{ns / _S:.{2 if ns < 9.995 * _S else 1}f} s"
    if 0 < ns < _MS / 20:
        return f"{ns / 1000:.2g} µs"
    return f"{ns / _MS:.{1 if ns < 9.95 * _MS else 0}f} ms"


def _written(ns: int, *, exact: bool) -> str:
    if not ns:
        return "0s"
    for unit, scale in (("h", _HOUR), ("min", _MINUTE)):
        if ns % scale == 0:
            return f"{ns // scale}{unit}"
    unit, scale = next((unit, scale) for unit, scale in _DECIMAL_UNITS if ns >= scale)
    amount = Decimal(ns) / scale
    return f"{(amount if exact else round(amount, 3)).normalize():f}{unit}"
