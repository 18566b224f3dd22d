"""Judges one module by every rule. A missing reading is unknown, never healthy.

This runs inside labs, so it and the rules are pure, quick, and import nothing heavy.
"""

from collections.abc import Iterator, Sequence

from testbed.health.optics import alarm_rules, link_rules, module_rules
from testbed.health.optics.day_one import day_one_of
from testbed.health.optics.grades import SEVERITY, Judgement, Reason
from testbed.health.optics.reading import BY_LANE, NAMES, Limits, Reading

RECENT = 3
"""How many of a module's latest readings the rules use, besides its day one."""

_EMPTY_READING = Reading("")
_PER_MODULE = ("temperature_c", "voltage_v", "uncorrectables", "flaps")


def judge(
    reading: Reading, history: Sequence[Reading] = (), neighbours: Sequence[Reading] = ()
) -> Judgement:
    """`history` is this module's, from day one. `neighbours` are its device's other modules."""
    size = len(history)
    ends = (history[0], *(history[n] for n in range(max(1, size - RECENT), size))) if size else ()
    past = [earlier for earlier in ends if earlier.serial == reading.serial]
    first = past[0] if past else _EMPTY_READING
    day_one = day_one_of(reading, history) or _EMPTY_READING
    neighbours_c = [item.temperature_c for item in neighbours if item.temperature_c is not None]
    reasons = [
        *link_rules.ber(reading, past),
        *link_rules.effective_ber(reading),
        *link_rules.counters(reading, past),
        *link_rules.symbol_errors(reading),
        *link_rules.fec_margin(reading),
        *module_rules.rx_power(reading, day_one),
        *module_rules.tx_power(reading),
        *module_rules.bias(reading, day_one),
        *module_rules.temperature(reading, neighbours_c),
        *module_rules.esnr(reading, day_one),
        *alarm_rules.own_alarms(reading),
        *link_rules.speed(reading),
        *(Reason("missing", "unknown", None, item) for item in _missing(reading, first)),
    ]
    reasons.sort(key=lambda reason: -SEVERITY[reason.verdict])
    verdict = reasons[0].verdict if reasons else "healthy"
    return Judgement(verdict, reasons, _not_judged(reading, first, day_one, bool(neighbours_c)))


def _missing(now: Reading, day_one: Reading) -> Iterator[str]:
    """Describe what the source could have given and did not.

    A value that the format never carries is listed by `_not_judged` instead.
    """
    if now.missing:
        yield from now.missing
    elif not (now.rx_dbm or now.ber or now.link_ber is not None or now.temperature_c is not None):
        yield "no readings"
    elif now.symbol_errors and not now.ber and now.link_ber is None:
        yield "no reading of BER"
    elif day_one.format == now.format:
        for name in BY_LANE:
            had, has = getattr(day_one, name), getattr(now, name)
            if not had.keys() <= has.keys():
                lanes = ", ".join(str(lane) for lane in had if lane not in has)
                yield f"no reading of {NAMES[name]} on lane {lanes}, which day one had"
        for name in _PER_MODULE:
            if getattr(now, name) is None and getattr(day_one, name) is not None:
                yield f"no reading of {NAMES[name]}, which day one had"


def _not_judged(
    now: Reading, first: Reading, day_one: Reading, has_neighbours: bool
) -> dict[str, str]:
    given = {
        "ber": now.ber or now.link_ber is not None,
        "uncorrectables": now.uncorrectables is not None,
        "symbol-errors": now.symbol_errors,
        "rx-power": now.rx_dbm,
        "bias": now.bias_ma,
        "temperature": now.temperature_c is not None,
        "esnr": now.esnr_db,
        "flaps": now.flaps is not None,
        "speed": now.speed_bps and now.rated_bps,
    }
    lacks = {rule: "no reading" for rule, has in given.items() if not has}
    for rule, has, had, stored in (
        ("rx-power-drift", now.rx_dbm, day_one.rx_dbm, first.rx_dbm),
        ("bias-drift", now.bias_ma, day_one.bias_ma, first.bias_ma),
        ("esnr-drift", now.esnr_db, day_one.esnr_db, first.esnr_db),
    ):
        if not has.keys() <= had.keys():
            was_dark = stored.keys() - had.keys()
            lacks[rule] = "dark when stored, so no day one" if was_dark else "no day one"
    if now.temperature_c is not None and not has_neighbours:
        lacks["temperature-excess"] = "no neighbours"
    if now.format:
        lacks |= _not_judged_in_file(now)
    return lacks


def _not_judged_in_file(now: Reading) -> dict[str, str]:
    lacks = {} if now.tx_dbm else {"tx-power": "no reading"}
    if all(limits.usable() == Limits() for limits in now.limits.values()):
        lacks["threshold"] = "none given"
    for monitor in now.other_monitors:
        if monitor.limits.usable() == Limits():
            lacks[monitor.name] = "no rule or threshold"
    if now.unused_lanes:
        lacks[f"lanes {now.unused_lanes[0]}-{now.unused_lanes[-1]}"] = "all zero, so unused"
    return lacks
