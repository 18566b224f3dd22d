"""Quantities as people write them: `500ms`, `100 Mbps`, `256KiB`, `6/min`, `1%`.

A bare number is never a quantity, unless it is a ratio. In a model each is a plain number in its
base unit (nanoseconds, bits a second, bytes, events a day, parts per billion), and it is written
back with a unit.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, PlainSerializer, WithJsonSchema

from testbed.errors import did_you_mean, quote
from testbed.text.durations import format_duration

US, MS, S = 10**3, 10**6, 10**9

_QUANTITY = re.compile(r"([-+]?(?:\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})(?:[eE][-+]?\d\d?)?)\s*(.*)")


def _number_and_unit(value: object) -> re.Match[str] | None:
    return _QUANTITY.fullmatch(str(value).strip()) if isinstance(value, str | int | float) else None


@dataclass(frozen=True)
class Dimension:
    """One kind of quantity. `units` are for printing, largest last. `spellings` are other ways to
    write each unit, which are only read.
    """

    name: str
    example: str
    units: Mapping[str, int]
    spellings: Mapping[str, str]
    case_sensitive: Mapping[str, int] = field(default_factory=dict)

    def parse(self, value: object) -> Fraction:
        match = _number_and_unit(value)
        if match is None or match[2][:1] in (",", "."):
            raise ValueError(f"{quote(value)} is not a {self.name}; write it like {self.example}")
        number, unit = Fraction(match[1]), "".join(match[2].split())
        if not unit:
            raise ValueError(f"{match[1]} needs a unit, as in {self.example}")
        if number < 0:
            raise ValueError(f"{quote(value)} is negative")
        return number * self._scale(unit)

    def _scale(self, unit: str) -> int:
        if unit in self.case_sensitive:
            return self.case_sensitive[unit]
        for name, scale in self.units.items():
            if unit.lower() in (name.lower(), *self.spellings.get(name, "").split()):
                return scale
        could_be = [name for name in self.units if name.lower().startswith(unit.lower())]
        hint = f"write {' or '.join(could_be)}" if could_be[1:] else did_you_mean(unit, self.units)
        raise ValueError(f"{quote(unit)} is not a unit of {self.name}; {hint}")

    def show(self, amount: float) -> str:
        """`amount` in the largest unit that needs at most three decimals. It parses back."""
        for name, scale in reversed(list(self.units.items())):
            if amount >= scale and (amount * 1000) % scale == 0:
                return f"{amount / scale:.3f}".rstrip("0").rstrip(".") + name
        return f"{amount}{next(iter(self.units))}" if amount else "0" + self._example_unit

    @property
    def _example_unit(self) -> str:
        return self.example.lstrip("0123456789.")

    def at_least(self, low: int) -> AfterValidator:
        return self.between(low, None)

    def between(self, low: int, high: int | None) -> AfterValidator:
        def check(amount: int) -> int:
            if amount < low:
                raise ValueError(f"{self.show(amount)} is below the limit of {self.show(low)}")
            if high is not None and amount > high:
                raise ValueError(f"{self.show(amount)} is past the limit of {self.show(high)}")
            return amount

        return AfterValidator(check)

    def schema(self) -> WithJsonSchema:
        text: dict[str, Any] = {"type": "string", "pattern": r"^\s*[\d.].*[^\d.\s]\s*$"}
        return WithJsonSchema(text | {"examples": [self.example]})


class _Time(Dimension):
    def show(self, amount: float) -> str:
        """`amount` for a person to read, rounded to three decimals."""
        return format_duration(amount, "setting")


def _rate_spellings(prefix: str) -> str:
    return " ".join(
        prefix + ending for ending in ("", "b", "bps", "b/s", "bit/s", "bits", "bits/s")
    )


TIME = _Time(
    "duration",
    "0.5s",
    {"ns": 1, "us": US, "ms": MS, "s": S, "min": 60 * S, "h": 3600 * S},
    {
        "ns": "nsec nanosecond nanoseconds",
        "us": "µs \u03bcs usec microsecond microseconds",
        "ms": "msec msecs millisecond milliseconds",
        "s": "sec secs second seconds",
        "min": "mins minute minutes",
        "h": "hr hrs hour hours",
    },
)
RATE = Dimension(
    "rate",
    "20Mbit",
    {"bit": 1, "kbit": 10**3, "Mbit": 10**6, "Gbit": 10**9},
    {
        "bit": _rate_spellings(""),
        "kbit": _rate_spellings("k"),
        "Mbit": _rate_spellings("m"),
        "Gbit": _rate_spellings("g"),
    },
    case_sensitive={  # a capital B is bytes
        prefix + ending: 8 * scale
        for prefix, scale in {"": 1, "k": 10**3, "K": 10**3, "M": 10**6, "G": 10**9}.items()
        for ending in ("B", "B/s", "Bps")
    },
)
SIZE = Dimension(
    "size",
    "256KiB",
    {
        "B": 1,
        "kB": 10**3,
        "KiB": 2**10,
        "MB": 10**6,
        "MiB": 2**20,
        "GB": 10**9,
        "GiB": 2**30,
        "TB": 10**12,
        "TiB": 2**40,
    },
    {"B": "byte bytes"},
)
FREQUENCY = Dimension(
    "frequency",
    "6/min",
    {"/day": 1, "/h": 24, "/min": 24 * 60, "/s": 24 * 3600},
    {
        "/day": "/d perday",
        "/h": "/hr /hour perhour",
        "/min": "/m /minute permin perminute",
        "/s": "/sec /second persecond hz",
    },
)
DRIFT = Dimension("drift", "50ppm", {"ppb": 1, "ppm": 1000}, {"ppb": "ns/s", "ppm": "us/s µs/s"})


def percent(ratio: float) -> str:
    return f"{100 * ratio:.4g}%"


def _parse_ratio(value: object) -> float:
    match = _number_and_unit(value)
    if match is None or match[2] not in ("", "%"):
        raise ValueError(f"{quote(value)} is not a ratio; write it like 1% or 0.01")
    ratio = Fraction(match[1]) / (100 if match[2] else 1)
    if not 0 <= ratio <= 1:
        hint = f"; did you mean {match[1]}%?" if not match[2] and 1 < ratio <= 100 else ""
        raise ValueError(f"{quote(value)} is outside 0% to 100%{hint}")
    return float(ratio)


Ratio = Annotated[
    float,
    BeforeValidator(_parse_ratio),
    WithJsonSchema({"type": ["number", "string"], "minimum": 0, "maximum": 1, "examples": ["1%"]}),
]
Duration = Annotated[
    int,
    BeforeValidator(lambda v: round(TIME.parse(v))),
    PlainSerializer(lambda ns: format_duration(ns, "exact")),
    TIME.schema(),
]
Rate = Annotated[
    int, BeforeValidator(lambda v: round(RATE.parse(v))), PlainSerializer(RATE.show), RATE.schema()
]
Size = Annotated[
    int, BeforeValidator(lambda v: round(SIZE.parse(v))), PlainSerializer(SIZE.show), SIZE.schema()
]
PerDay = Annotated[
    float,
    BeforeValidator(lambda v: float(FREQUENCY.parse(v))),
    PlainSerializer(FREQUENCY.show),
    FREQUENCY.schema(),
]
Drift = Annotated[
    int,
    BeforeValidator(lambda v: round(DRIFT.parse(v))),
    PlainSerializer(DRIFT.show),
    DRIFT.schema(),
]
