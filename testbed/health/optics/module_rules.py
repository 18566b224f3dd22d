"""Rules on a module's own diagnostics: optical power, bias, temperature and eSNR.

Differences are rounded before they are compared, so that -1.88 to -3.88 dBm is exactly 2 dB.
"""

from collections.abc import Iterator, Sequence

from testbed.health.optics.grades import Reason
from testbed.health.optics.reading import (
    DARK_DBM,
    NAMES,
    NO_LIGHT_DBM,
    OFF_DBM,
    OFF_MA,
    Limits,
    Reading,
)

WATCH_DRIFT_DB, REPLACE_DROP_DB, LANE_SPREAD_DB = 1, 2, 2
FLOOR_DBM = -20
"""The low limit for a module that gives none. Only long-reach receivers work below it."""
WATCH_BIAS_RISE, REPLACE_BIAS_RISE = 0.05, 0.15
WATCH_C, REPLACE_C, ABOVE_NEIGHBOURS_C = 60, 65, 10
WATCH_SNR_DB, REPLACE_SNR_DB, SNR_DROP_DB = 20, 18, 1


def rx_power(now: Reading, day_one: Reading) -> Iterator[Reason]:
    brightest = max((*now.rx_dbm.values(), *now.sibling_rx_dbm), default=DARK_DBM)
    for lane, dbm in now.rx_dbm.items():
        if dbm <= NO_LIGHT_DBM:
            text = f"lane {lane} receives no light; check the fibre and the far end"
            yield Reason("rx-power", "watch", lane, text)
            continue  # darkness is not drift, and says nothing against this module
        if dbm < FLOOR_DBM:
            yield from _below_floor(now, "rx-power", "rx_dbm", lane, dbm)
        if brightest - dbm > WATCH_DRIFT_DB and (gap := round(brightest - dbm, 6)) > LANE_SPREAD_DB:
            text = f"lane {lane} Rx power is {gap:.3g} dB below the brightest lane"
            yield Reason("rx-power", "watch", lane, text)
        loss = day_one.rx_dbm.get(lane, dbm) - dbm
        if abs(loss) > WATCH_DRIFT_DB and abs(loss := round(loss, 6)) > WATCH_DRIFT_DB:
            text = f"lane {lane} Rx power is {abs(loss):.3g} dB {_above_or_below(-loss)} day one"
            yield Reason("rx-power", "replace" if loss >= REPLACE_DROP_DB else "watch", lane, text)


def tx_power(now: Reading) -> Iterator[Reason]:
    off = lasers_off(now)
    for lane in sorted(off | now.tx_dbm.keys()):
        if lane in off:
            text = f"lane {lane} sends no light: its laser is off, as on a port that is shut"
            yield Reason("tx-power", "watch", lane, text)
        elif (dbm := now.tx_dbm[lane]) <= NO_LIGHT_DBM:
            yield Reason("tx-power", "watch", lane, f"lane {lane} sends no light")
        elif dbm < FLOOR_DBM:
            yield from _below_floor(now, "tx-power", "tx_dbm", lane, dbm)


def lasers_off(now: Reading) -> set[int]:
    """The lanes with next to no bias and next to no light."""
    if not (now.format or now.tx_dbm):  # a lab's modules have no Tx power to tell by
        return set()
    return {
        lane
        for lane, ma in now.bias_ma.items()
        if ma < OFF_MA and now.tx_dbm.get(lane, DARK_DBM) < OFF_DBM
    }


def _below_floor(now: Reading, rule: str, quantity: str, lane: int, dbm: float) -> Iterator[Reason]:
    own = now.limits.get(quantity, Limits()).usable()
    if own.low_alarm is None and own.low_warning is None:
        what = f"lane {lane} {NAMES[quantity]} {dbm:g} dBm"
        yield Reason(rule, "watch", lane, f"{what} is below an assumed floor, {FLOOR_DBM}")


def bias(now: Reading, day_one: Reading) -> Iterator[Reason]:
    for lane, ma in now.bias_ma.items():
        first = day_one.bias_ma.get(lane)
        rise = ma / first - 1 if first else 0
        if abs(rise) > WATCH_BIAS_RISE and abs(rise := round(rise, 6)) > WATCH_BIAS_RISE:
            text = f"lane {lane} bias is {abs(rise) * 100:.3g}% {_above_or_below(rise)} day one"
            yield Reason("bias", "replace" if rise >= REPLACE_BIAS_RISE else "watch", lane, text)


def temperature(now: Reading, neighbours_c: Sequence[float]) -> Iterator[Reason]:
    if (celsius := now.temperature_c) is None:
        return
    if celsius > REPLACE_C:
        yield Reason("temperature", "replace", None, f"module at {celsius:g} °C, above {REPLACE_C}")
    elif celsius >= WATCH_C:
        yield Reason("temperature", "watch", None, f"module at {celsius:g} °C, not below {WATCH_C}")
    if neighbours_c and (excess := round(celsius - _median(neighbours_c), 6)) >= ABOVE_NEIGHBOURS_C:
        text = f"module at {celsius:g} °C, {excess:.3g} above its neighbours"
        # A file that names no parts may be comparing a module with ones that draw less power.
        is_like_them = now.part or not now.format
        yield Reason("temperature", "replace" if is_like_them else "watch", None, text)


def esnr(now: Reading, day_one: Reading) -> Iterator[Reason]:
    for lane, db in now.esnr_db.items():
        if now.rx_dbm.get(lane, 0) <= NO_LIGHT_DBM:
            continue
        fall = day_one.esnr_db.get(lane, db) - db
        if fall > 0 and round(fall, 6) >= SNR_DROP_DB:
            text = f"lane {lane} eSNR fell {fall:.3g} dB since day one, to {db:g} dB"
            yield Reason("esnr", "replace" if db <= REPLACE_SNR_DB else "watch", lane, text)
        elif db <= WATCH_SNR_DB:
            text = f"lane {lane} eSNR {db:g} dB is not above {WATCH_SNR_DB}"
            yield Reason("esnr", "watch", lane, text)


def _above_or_below(change: float) -> str:
    return "above" if change > 0 else "below"


def _median(values: Sequence[float]) -> float:
    ordered, middle = sorted(values), len(values) // 2
    return (ordered[middle] + ordered[~middle]) / 2
