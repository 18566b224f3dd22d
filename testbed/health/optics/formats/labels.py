"""Parses labels such as `Laser rx power low alarm threshold`, which ethtool and Junos share."""

import re
from functools import lru_cache
from typing import NamedTuple

from testbed.health.optics.formats import values
from testbed.health.optics.formats.draft import Draft

_LABEL = re.compile(
    r"(?P<what>.+?)(?: (?P<side>high|low) (?P<level>alarm|warn)(?:ing)?(?P<threshold> threshold)?)?"
    r" ?(?:\(chan(?:nel)? ?(?P<lane>[0-9]{1,2})\))?"
)
COMMON = {
    "module temperature": "temperature_c",
    "module voltage": "voltage_v",
    "laser bias current": "bias_ma",
    "laser output power": "tx_dbm",
    "laser tx power": "tx_dbm",
    "laser rx power": "rx_dbm",
    "receiver signal average optical power": "rx_dbm",
}


class Label(NamedTuple):
    what: str
    level: str | None
    is_threshold: bool
    lane: int | None


@lru_cache(maxsize=2048)  # every module of a file has much the same labels
def parse(key: str) -> Label:
    """Parse a label that is in lower case, with single spaces."""
    if not (found := _LABEL.fullmatch(key)):
        return Label(key, None, False, None)
    level = found["side"] and f"{found['side']}_{found['level'].replace('warn', 'warning')}"
    lane = int(found["lane"]) if found["lane"] else None
    return Label(found["what"], level, bool(found["threshold"]), lane)


def add(draft: Draft, quantity: str, label: Label, text: str, unit: str = "") -> None:
    """Add the value, threshold or flag that a label stands for."""
    if not label.level:
        draft.add_value(quantity, label.lane, text, unit)
    elif label.is_threshold:
        draft.add_limit(quantity, label.level, text, unit)
    elif values.is_raised(text, "a flag"):
        draft.add_flag(quantity, label.lane, label.level)


def split(line: str) -> tuple[str, str]:
    """A line's label, in lower case, and its value. Both are empty if it has no colon."""
    key, colon, value = line.partition(":")
    return (" ".join(key.lower().split()), value.strip()) if colon else ("", "")
