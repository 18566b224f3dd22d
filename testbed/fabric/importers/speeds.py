"""Parses link speeds as cabling files write them, and scales them to what a lab can carry."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from testbed.errors import InputError, quote
from testbed.spec import limits
from testbed.spec.infiniband import GENERATION, LANE_GBPS
from testbed.spec.topology import DEFAULT_RATE
from testbed.spec.units import RATE

_PREFIXES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_INFINIBAND = re.compile(rf"(?:(\d\d?)x)?({GENERATION})(\d00)?", re.IGNORECASE)
_NUMBER = re.compile(
    r"(?:(\d\d?)x)?(\d{1,15}(?:\.\d{0,15})?(?:e\+?\d\d?)?)"
    r"(?:([kmgt]?)(?:b|bits?|bps|b/s|bits?/s|be|e|ige?|base.*)?)"
)
_HEADING = re.compile(
    r"(?:link|port|cable|interface)?(?:speed|bandwidth|bw|rate|capacity|datarate)"
    r"(?:in)?(raw|[kmg]?b(?:ps|s|its?)?|[kmg])?"
)


class Speed(NamedTuple):
    number: float
    unit_bps: int | None
    """The unit, or None if the file does not give one."""


def find_speed(labels: Mapping[str, str]) -> Speed | None:
    """Find a speed among a cable's labels. The key may give the unit, as in `Speed (Gbps)`."""
    keys = [(match[1], text) for key, text in labels.items() if (match := speed_key(key))]
    for unit, text in sorted(keys, key=lambda key: not key[0]):
        if speed := _parse(text):
            implied = _PREFIXES.get(unit[0], 1) if unit else None
            return Speed(speed.number, speed.unit_bps or implied)
    return None


@lru_cache(maxsize=256)
def speed_key(key: str) -> re.Match[str] | None:
    return _HEADING.fullmatch(re.sub(r"[^a-z]", "", key.lower()))


def likely_unit(largest: float) -> str:
    """Guess the unit of a file's bare numbers: the one that makes them real link speeds."""
    if largest < 1000 or largest == 1600:
        return "Gbit"
    return "Mbit" if largest < 2e6 else "bit"


def choose_scale(speeds: Sequence[int], host_bps: int, rate_bps: int | None) -> float:
    """How many times slower a lab's links are. `rate_bps` is what `host_bps` should become."""
    least, most = limits.RATE_BPS
    if rate_bps:
        most = most if rate_bps < limits.REAL_BPS else limits.SIMULATED.rate_bps
        scale = host_bps / rate_bps
    else:
        wanted = host_bps / float(RATE.parse(DEFAULT_RATE)) if max(speeds) >= limits.REAL_BPS else 1
        scale = min(wanted, min(speeds) / least)
    if not least <= round(min(speeds) / scale) <= round(max(speeds) / scale) <= most:
        real = f"speeds from {RATE.show(min(speeds))} to {RATE.show(max(speeds))}"
        room = f"a lab's {RATE.show(least)} to {RATE.show(most)}"
        raise InputError(f"{real} do not fit {room} at this scale; change rate, or skip nodes")
    return scale


@lru_cache(maxsize=256)
def _parse(written: str) -> Speed | None:
    if not (text := "".join(written.lower().split())):
        return None
    if match := _INFINIBAND.fullmatch(text):
        return Speed(int(match[3] or 0) or int(match[1] or 4) * LANE_GBPS[match[2].upper()], 10**9)
    if re.fullmatch(
        r"[1-9]\d{0,2}(?:[,.']\d00)?(?:[,.']\d00)*[,.']000|\d{1,3}(?:,\d{3})+\D*", text
    ):
        text = re.sub(r"[,.']", "", text)  # thousands
    if not (match := _NUMBER.fullmatch(text.replace(",", "."))):
        raise InputError(
            f"{quote(written)} is not a link speed; write it like 400G, or leave it blank"
        )
    number = int(match[1] or 1) * float(match[2])
    if not number:
        return None
    return Speed(number, _PREFIXES[match[3]] if match.end(2) < len(text) else None)
