"""A module's day one, from which drift is measured: each quantity's first usable reading by lane.

Counters are taken from the very first reading only, since a count first seen later may have grown
since.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from testbed.health.optics.reading import NO_LIGHT_DBM, Reading, dark_lanes

_DRIFTING = {
    "rx_dbm": (NO_LIGHT_DBM, "rx_dbm"),
    "bias_ma": (0, "tx_dbm"),
    "esnr_db": (0, "rx_dbm"),
}
"""For each quantity, the value that it must exceed, and the power whose lane must be lit."""

QuantityLane = tuple[str, int]
"""A quantity and a lane."""


def drift_lanes(reading: Reading) -> set[QuantityLane]:
    return {(name, lane) for name in _DRIFTING for lane in getattr(reading, name)}


def usable_drift_lanes(reading: Reading) -> set[QuantityLane]:
    return {(name, lane) for name in _DRIFTING for lane in _usable(reading, name)}


def day_one_of(now: Reading, history: Sequence[Reading]) -> Reading | None:
    """The module's first reading, with unusable values replaced from later readings."""
    if history and history[0].serial == now.serial and _has_no_gaps(history[0], now):
        return history[0]
    own = (earlier for earlier in history if earlier.serial == now.serial)
    if (first := next(own, None)) is None:
        return None
    found: dict[str, Any] = {name: _usable(first, name) for name in _DRIFTING}
    for earlier in own:
        if all(getattr(now, name).keys() <= found[name].keys() for name in _DRIFTING):
            break
        found = {name: _usable(earlier, name) | found[name] for name in _DRIFTING}
    return replace(first, **found)


def _has_no_gaps(first: Reading, now: Reading) -> bool:
    """Whether the first reading has no gaps. This is the usual case, so it is checked cheaply."""
    rx, bias, esnr = first.rx_dbm, first.bias_ma, first.esnr_db
    return (
        now.rx_dbm.keys() <= rx.keys()
        and now.bias_ma.keys() <= bias.keys()
        and now.esnr_db.keys() <= esnr.keys()
        and min([0, *rx.values(), *first.tx_dbm.values()]) > NO_LIGHT_DBM
        and min([1, *bias.values(), *esnr.values()]) > 0
    )


def _usable(reading: Reading, name: str) -> dict[int, float]:
    minimum, light = _DRIFTING[name]
    dark = dark_lanes(getattr(reading, light))
    read: dict[int, float] = getattr(reading, name)
    return {lane: value for lane, value in read.items() if value > minimum and lane not in dark}
