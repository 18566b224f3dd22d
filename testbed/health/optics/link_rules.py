"""Rules on what a link delivers: bit errors, lost codewords, flaps and speed."""

from collections.abc import Iterator, Sequence

from testbed.health.optics.grades import Reason, format_ratio, on_lane
from testbed.health.optics.reading import Reading

HEALTHY_BER, RISING_BER, REPLACE_BER = 1e-7, 1e-6, 1e-5
RISE = 2
"""Tools print a BER to one digit, so less than a doubling may be rounding."""
DOMINANT_SHARE = 0.8
NOTABLE_BER = 2e-8
"""Below this BER, healthy lanes differ a hundredfold, so one often has most errors."""
CORRECTABLE_SYMBOLS, NEARLY_LOST_SYMBOLS = 15, 12
REPLACE_EFFECTIVE_BER = 1e-12
"""The loosest error ratio that Ethernet's optical links are specified to deliver."""
_HAVE_2X_PORTS = ("HDR", "NDR", "XDR")
"""HDR100, NDR200 and split ports have two lanes, and mlxlink does not say how many a port has."""


def ber(now: Reading, past: Sequence[Reading]) -> Iterator[Reason]:
    for lane, value in now.ber.items():
        if value >= HEALTHY_BER:
            yield _ber_reason(lane, value, [previous.ber.get(lane) for previous in past])
    if now.link_ber is not None and now.link_ber >= HEALTHY_BER:
        explained_by_a_lane = now.link_ber <= max(now.ber.values(), default=0)
        if not explained_by_a_lane:
            yield _ber_reason(None, now.link_ber, [previous.link_ber for previous in past])


def _ber_reason(lane: int | None, value: float, earlier: Sequence[float | None]) -> Reason:
    what = f"{on_lane(lane)}BER {format_ratio(value)}"
    if value > REPLACE_BER:
        return Reason("ber", "replace", lane, f"{what} is above {format_ratio(REPLACE_BER)}")
    if value <= RISING_BER:
        return Reason("ber", "watch", lane, f"{what} is not below {format_ratio(HEALTHY_BER)}")
    lowest = min((previous for previous in earlier if previous is not None), default=value)
    trend = f" and rising, from {format_ratio(lowest)}" if value >= RISE * lowest else ""
    return Reason("ber", "watch", lane, f"{what} is above {format_ratio(RISING_BER)}{trend}")


def effective_ber(now: Reading) -> Iterator[Reason]:
    if not (value := now.effective_ber):
        return
    what = f"BER after FEC {format_ratio(value)}"
    if value > REPLACE_EFFECTIVE_BER:
        text = f"{what} is above {format_ratio(REPLACE_EFFECTIVE_BER)}"
        yield Reason("effective-ber", "replace", None, text)
    elif not now.uncorrectables:  # that rule would report the same errors
        yield Reason("effective-ber", "watch", None, f"{what} is not 0")


def counters(now: Reading, past: Sequence[Reading]) -> Iterator[Reason]:
    if now.uncorrectables:
        earlier = [previous.uncorrectables for previous in past]
        yield _counter_reason(
            "uncorrectables", "uncorrectable codeword", now.uncorrectables, earlier
        )
    if now.flaps:
        yield _counter_reason("flaps", "flap", now.flaps, [previous.flaps for previous in past])
    if now.recoveries:
        text = (
            f"the link retrained after errors {now.recoveries:,} time{'s' * (now.recoveries > 1)}"
        )
        yield Reason("recoveries", "watch", None, text)


def _counter_reason(rule: str, noun: str, count: int, earlier: Sequence[int | None]) -> Reason:
    """Judge a counter. Any count is new, unless day one already had it."""
    what = f"{count:,} {noun}{'s' * (count != 1)}"
    # If day one had no count, a later reading does not stand in for it.
    has_day_one = bool(earlier) and earlier[0] is not None
    known = [previous for previous in earlier if previous is not None] if has_day_one else []
    if set(known) == {count}:
        return Reason(rule, "watch", None, f"{what}, none since day one")
    if known and 0 < known[0] < count and known == sorted(known) and known[-1] <= count:
        what += f", {count - known[0]:,} since day one"
    return Reason(rule, "replace", None, what)


def symbol_errors(now: Reading) -> Iterator[Reason]:
    errors = now.symbol_errors
    if len(errors) < 2 or not (total := sum(errors.values())):
        return
    lane = max(errors, key=errors.__getitem__)
    if (share := errors[lane] / total) < DOMINANT_SHARE:
        return
    rate = now.ber.get(lane, (now.link_ber or 0) * share * len(errors))
    if now.counted_s and now.speed_bps:
        rate = max(rate, errors[lane] * len(errors) / (now.counted_s * now.speed_bps))
    if rate >= NOTABLE_BER:
        text = f"lane {lane} has {share:.0%} of the symbol errors"
        yield Reason("symbol-errors", "watch", lane, text)


def fec_margin(now: Reading) -> Iterator[Reason]:
    if now.fec_histogram:
        worst = max((symbols for symbols, count in now.fec_histogram.items() if count), default=0)
        if worst >= NEARLY_LOST_SYMBOLS:
            text = f"a codeword had {worst} bad symbols, and FEC corrects {CORRECTABLE_SYMBOLS}"
            yield Reason("fec-margin", "watch", None, text)


def speed(now: Reading) -> Iterator[Reason]:
    if now.speed_bps and now.rated_bps and now.speed_bps < now.rated_bps:
        text = f"runs at {_format_speed(now.speed_bps)}, rated {_format_speed(now.rated_bps)}"
        yield Reason("speed", "replace", None, text)
    elif (now.generation, now.rated_generation) == ("QDR", "FDR10"):
        # The two have the same nominal rate, but QDR carries a fifth less data.
        yield Reason("speed", "replace", None, "runs at QDR, rated FDR10")
    if now.width and now.rated_width and now.width < now.rated_width:
        text = f"runs on {now.width} of {now.rated_width} lanes"
        if now.width == 2 and now.generation in _HAVE_2X_PORTS:
            yield Reason("speed", "watch", None, f"{text}, which is right only for a 2x port")
        else:
            yield Reason("speed", "replace", None, text)


def _format_speed(bps: int) -> str:
    return f"{bps / 1e9:g}G" if bps >= 10**9 else f"{bps / 1e6:g}M"
