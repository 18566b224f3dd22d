"""Gathers one module's values as a format's reader finds them, and makes a reading of them."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from testbed.errors import quote
from testbed.health.optics.formats import media, values
from testbed.health.optics.formats.values import UnreadableError
from testbed.health.optics.reading import (
    BY_LANE,
    DARK_DBM,
    NAMES,
    NO_LIGHT_DBM,
    OFF_DBM,
    OFF_MA,
    UNITS,
    Flag,
    Limits,
    Monitor,
    Reading,
)
from testbed.text.wording import join

ESSENTIAL = ("temperature_c", "rx_dbm")
"""What every tool prints. Some leave the other quantities out if a module lacks them."""

_OTHER = re.compile(rf"({values.NUMBER}) ?(?![0-9.,])(.{{0,60}})")
_NOT_A_LANES_POWER = re.compile(
    r"sig|total|aggr|channel power|target|config|requested", re.IGNORECASE
)
_NO_POWER = re.compile(r"- ?inf(?:inity)?(?: ?dBm?)?", re.IGNORECASE)


@dataclass
class Draft:
    port: str
    format: str
    expected: Collection[str] = tuple(UNITS)
    """The quantities whose absence makes the port unknown, besides any printed with no value."""
    first_lane: int = 1
    serial: str | None = None
    part: str | None = None
    why_unmonitored: str = values.UNMONITORED
    """What to say if the module turns out to have no readings."""
    lane_count: int | None = None
    """How many lanes the module says that it has. A twin-port module may count one port's."""
    types: list[str] = field(default_factory=list)
    """What the output calls the module's form and standards, besides its part."""
    cells: dict[str, dict[int | None, float | None]] = field(default_factory=dict)
    limits: dict[str, Limits] = field(default_factory=dict)
    flags: list[Flag] = field(default_factory=list)
    others: dict[tuple[str, int | None], float] = field(default_factory=dict)
    other_limits: dict[str, Limits] = field(default_factory=dict)

    def has(self, quantity: str, lane: int | None) -> bool:
        return self._lane(quantity, lane) in self.cells.get(quantity, ())

    def add_value(self, quantity: str, lane: int | None, text: str, unit: str = "") -> None:
        value = values.measure(quantity, text, unit)
        if self.has(quantity, lane) and quantity in BY_LANE:
            raise UnreadableError(f"a second {NAMES[quantity]}, with no port or lane of its own")
        # Some tools repeat the module's temperature and voltage for each lane.
        cells, lane = self.cells.setdefault(quantity, {}), self._lane(quantity, lane)
        cells[lane] = max((x for x in (value, cells.get(lane)) if x is not None), default=None)

    def add_limit(self, quantity: str, level: str, text: str, unit: str = "") -> None:
        _set_limit(self.limits, quantity, level, values.measure(quantity, text, unit))

    def add_flag(self, quantity: str, lane: int | None, level: str) -> None:
        name = f"{NAMES[quantity]} {level.replace('_', ' ')}"
        lane = lane if quantity in BY_LANE else None
        self.flags.append(Flag(name, level.endswith("alarm"), lane, quantity, level))

    def add_other(self, name: str, lane: int | None, text: str, level: str | None = None) -> None:
        """Add a monitor that has no rule of its own or, with `level`, one of its thresholds."""
        if values.is_placeholder(text):
            return
        if _NO_POWER.fullmatch(text.strip()) and _NOT_A_LANES_POWER.search(name):
            return  # the lanes themselves say that they are dark
        if not (found := _OTHER.fullmatch(text.strip())):
            raise UnreadableError(f"{quote(text)} is not a value of {quote(name)}")
        if re.search("dBm|mW", found[2]) and not _NOT_A_LANES_POWER.search(name):
            raise UnreadableError(f"{quote(name)} is not a power that this format is known to have")
        value = values.number(found[1], quote(name))
        if level:
            _set_limit(self.other_limits, name[:60], level, value)
        elif value is not None:
            self.others[name[:60], lane] = value

    def reading(self) -> Reading:
        lanes = sorted(
            {lane for cells in self.cells.values() for lane in cells if lane is not None}
        )
        unused = self._unused(lanes)
        read: dict[str, Any] = {}
        for name in UNITS:
            cells = self.cells.get(name, {}).items()
            found = {lane: x for lane, x in cells if x is not None and lane not in unused}
            read[name] = found if name in BY_LANE else found.get(None)
        limits, flags = self.limits, [flag for flag in self.flags if flag.lane not in unused]
        is_optical = any(read["bias_ma"].values()) or self._has_limits("rx_dbm")
        is_copper = self.why_unmonitored == values.COPPER and not is_optical
        if _is_monitored(read) and not is_copper:
            self._drop_unmeasured(read)
            expected = [name for name in UNITS if name in self.expected or name in self.cells]
            missing = tuple(describe_missing(read, expected, set(lanes).difference(unused)))
        else:
            # An active copper cable measures these two. The rest, and its flags, are noise.
            read = {name: read[name] or None for name in ("temperature_c", "voltage_v")}
            limits = {name: limits[name] for name in read if read[name] and name in limits}
            if self.cells:
                flags = [flag for flag in flags if flag.is_alarm and not flag.quantity]
            missing, unused = (self.why_unmonitored,), ()
        return Reading(
            self.port,
            self.serial,
            part=self.part,
            format=self.format,
            limits=limits,
            flags=tuple(dict.fromkeys(flags)),
            other_monitors=tuple(
                Monitor(name, lane, value, self.other_limits.get(name, Limits()))
                for (name, lane), value in self.others.items()
                if lane not in unused
            ),
            missing=missing,
            first_lane=min([self.first_lane, *lanes]),
            unused_lanes=unused,
            **read,
        )

    def _drop_unmeasured(self, read: dict[str, Any]) -> None:
        """Drop the zeros that a module gives for what it does not measure.

        No module works at 0 V, and no laser shines without bias. A module whose lasers all draw
        current, with no Tx power and no thresholds for it, has no Tx monitor.
        """
        bias, tx = read["bias_ma"], read["tx_dbm"]
        read["voltage_v"] = read["voltage_v"] or None
        read["bias_ma"] = {n: ma for n, ma in bias.items() if ma or tx.get(n, DARK_DBM) < OFF_DBM}
        is_driven = len(bias) > 1 and min(bias.values()) >= OFF_MA
        if is_driven and set(tx.values()) == {DARK_DBM} and not self._has_limits("tx_dbm"):
            read["tx_dbm"] = {}

    def _names(self) -> list[str]:
        return [self.part or "", *self.types]

    def _has_limits(self, quantity: str) -> bool:
        return self.limits.get(quantity, Limits()).usable() != Limits()

    def _lane(self, quantity: str, lane: int | None) -> int | None:
        return None if quantity not in BY_LANE else self.first_lane if lane is None else lane

    def _unused(self, lanes: list[int]) -> tuple[int, ...]:
        """The lanes that the module lacks. Tools print four or eight, however many it has."""
        bias, tx, rx = (self.cells.get(name, {}) for name in ("bias_ma", "tx_dbm", "rx_dbm"))

        def is_idle(n: int, lane: int) -> bool:
            if self.lane_count:
                return n > self.lane_count and not bias.get(lane)
            light = (tx.get(lane, DARK_DBM), rx.get(lane))
            return bias.get(lane) == 0 and all(x is not None and x <= NO_LIGHT_DBM for x in light)

        used = max((n for n, lane in enumerate(lanes, 1) if not is_idle(n, lane)), default=0)
        used = used and max(used, self.lane_count or media.least_lanes(self._names()))
        return tuple(lanes[used:]) if len(lanes) >= 4 and used in (1, 2, 4, 8) else ()


def _set_limit(limits: dict[str, Limits], name: str, level: str, value: float | None) -> None:
    """Set a threshold. Where each lane repeats the module's, the first lane's stand."""
    known = limits.get(name, Limits())
    if value is not None and getattr(known, level) is None:
        limits[name] = known._replace(**{level: value})


def _is_monitored(read: Mapping[str, Any]) -> bool:
    """Whether the module measures anything. One that does not may print zeros, even as 0 dBm."""
    if read["temperature_c"] or read["voltage_v"] or any(read["bias_ma"].values()):
        return True
    if read["temperature_c"] is None and read["voltage_v"] is None:
        return bool(read["rx_dbm"] or read["tx_dbm"])
    return any(dbm not in (0, DARK_DBM) for dbm in read["rx_dbm"].values())


def describe_missing(
    read: Mapping[str, Any], expected: Collection[str], lanes: Collection[int]
) -> Iterator[str]:
    """Yield a sentence on the quantities with no value, and one on each that lacks some lanes."""
    if absent := [name for name in expected if read.get(name) in (None, {})]:
        yield f"no reading of {join((NAMES[name] for name in absent), 'or')}"
    for name in expected:
        if name in BY_LANE and name not in absent and (lost := set(lanes) - read[name].keys()):
            yield f"no reading of {NAMES[name]} on lane {', '.join(map(str, sorted(lost)))}"
