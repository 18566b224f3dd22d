"""Rules on a module's own thresholds and flags.

A flag says `replace` only if a reading bears it out. Flags stay raised until they are read, and
ethtool up to at least 6.14 prints a CMIS module's flags on the wrong lanes.
"""

from collections.abc import Iterator

from testbed.health.optics.grades import Grade, Reason, on_lane
from testbed.health.optics.module_rules import lasers_off
from testbed.health.optics.reading import NAMES, UNITS, Flag, Limits, Reading, dark_lanes

ORDINARY = {
    "temperature_c": (0, 65),
    "voltage_v": (3.15, 3.45),
    "bias_ma": (4, 10),
    "tx_dbm": (-6, 0.5),
    "rx_dbm": (-6, 0.5),
}
"""Readings at which hardly any module raises an alarm. They test a flag that has no threshold."""

Dark = dict[str, set[int]]


def own_alarms(now: Reading) -> Iterator[Reason]:
    """Check the module's thresholds and flags. A dark lane is left to the rules on power."""
    if not (now.limits or now.flags or now.other_monitors):
        return
    off = lasers_off(now)
    unlit = dark_lanes(now.tx_dbm) | off
    dark = {"rx_dbm": dark_lanes(now.rx_dbm) | off, "tx_dbm": unlit, "bias_ma": unlit}
    yield from _thresholds(now, dark)
    for flag in now.flags:
        yield from _flag(now, flag, dark)
    for name, lane, value, limits in now.other_monitors:
        if crossed := _crossed(value, limits.usable()):
            # Without light these mean little, and one that is not implemented reads zero.
            verdict = crossed[0] if value and not any(dark.values()) else "watch"
            text = f"{on_lane(lane)}{name} {value:g} is {crossed[1]}"
            yield Reason("threshold", verdict, lane, text)


def _thresholds(now: Reading, dark: Dark) -> Iterator[Reason]:
    for quantity, given in now.limits.items():
        limits = given.usable()
        highs = limits._replace(low_alarm=None, low_warning=None)
        for lane, value in _by_lane(now, quantity).items():
            if crossed := _crossed(value, highs if lane in dark.get(quantity, ()) else limits):
                verdict, threshold = crossed
                what = f"{on_lane(lane)}{NAMES[quantity]} {value:g} {UNITS[quantity]}"
                yield Reason("threshold", verdict, lane, f"{what} is {threshold}")


def _flag(now: Reading, flag: Flag, dark: Dark) -> Iterator[Reason]:
    text = f"{on_lane(flag.lane)}{flag.name} is flagged"
    verdict: Grade = "replace" if flag.is_alarm else "watch"
    if not flag.quantity:
        yield Reason("flag", verdict, flag.lane, text)
        return
    level = flag.level or "low_warning"  # a Tx fault is borne out by weak light
    sign = -1 if level.startswith("low") else 1
    threshold = getattr(now.limits.get(flag.quantity, Limits()).usable(), level)
    bound = ORDINARY[flag.quantity][sign > 0] if threshold is None else threshold
    read = _by_lane(now, flag.quantity)
    lanes = read.keys() if flag.lane is None else {flag.lane}
    unlit = dark.get(flag.quantity, set()) if flag.level and sign < 0 else set()
    if lanes and lanes <= unlit:
        return
    own = [read[lane] for lane in lanes if lane in read and lane not in unlit]
    if any(sign * value >= sign * bound for value in own):
        yield Reason("flag", verdict, flag.lane, text)
    elif not own:
        yield Reason("flag", "watch", flag.lane, f"{text}, with no reading to bear it out")
    else:
        is_crossed = threshold is not None and any(sign * x > sign * bound for x in read.values())
        if flag.level and (unlit or is_crossed):
            return  # the flag is another lane's, and that lane has its own reason
        reads = f"{NAMES[flag.quantity]} reads {own[0]:g} {UNITS[flag.quantity]}"
        yield Reason("flag", "watch", flag.lane, f"{text}, though {reads}")


def _by_lane(now: Reading, quantity: str) -> dict[int | None, float]:
    read = getattr(now, quantity)
    return read if isinstance(read, dict) else {} if read is None else {None: read}


def _crossed(value: float, limits: Limits) -> tuple[Grade, str] | None:
    levels: tuple[tuple[Grade, str, float | None, float | None], ...] = (
        ("replace", "alarm", limits.low_alarm, limits.high_alarm),
        ("watch", "warning", limits.low_warning, limits.high_warning),
    )
    for verdict, level, low, high in levels:
        if low is not None and value < low:
            return verdict, f"below the module's low {level}, {low:g}"
        if high is not None and value > high:
            return verdict, f"above the module's high {level}, {high:g}"
    return None
