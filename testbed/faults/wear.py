"""How the cause of bit errors changes a link's two optical modules. Every size is an assumption.

The harm grows with the logarithm of the bit error rate, and has its full size at 1e-3.
"""

import math
from typing import Literal, NamedTuple, assert_never

from testbed.fabric.physical import Wear
from testbed.faults import fec
from testbed.spec.limits import LANES

Cause = Literal["dirt", "ageing", "heat"]

_UNHARMED_BER, _LOSSY_BER = 1e-9, 1e-3
_DIRT_DB, _AGEING_DB, _AGEING_BIAS, _HEAT_C, _HEAT_BIAS = 5, 2.5, 0.35, 30, 0.08


class WearLevel(NamedTuple):
    """The wear of the first-named end's module and of the other, from `after_ns` into a fault."""

    after_ns: int
    near: Wear
    far: Wear


def wear(
    cause: Cause, lane: int, direction: str, ber: float, line_rate_bps: int
) -> tuple[Wear, Wear]:
    """The wear at the first-named end and at the other.

    Errors and low Rx power show at the receiver, and an ageing laser's high bias at the sender.
    """
    harm = max(0, math.log(ber / _UNHARMED_BER) / math.log(_LOSSY_BER / _UNHARMED_BER))

    def on_lane(value: float) -> tuple[float, ...]:
        return tuple(value * (number == lane) for number in range(LANES))

    def of_end(sends: bool, receives: bool, is_named: bool) -> Wear:
        worn = Wear()
        if receives:
            per_s = fec.codeword_loss(ber) * line_rate_bps / fec.PAYLOAD_BITS
            dimming_db = _dimming_db(cause) * harm
            bers = (ber,) * LANES if cause == "heat" else on_lane(min(0.5, ber * LANES))
            worn = Wear(bers, on_lane(dimming_db), uncorrectables_per_s=per_s)
        if cause == "ageing" and sends:
            return worn._replace(extra_bias=on_lane(_AGEING_BIAS * harm))
        if cause == "heat" and is_named:
            return worn._replace(extra_bias=(_HEAT_BIAS * harm,) * LANES, heat_c=_HEAT_C * harm)
        return worn

    out, back = direction != "rx", direction != "tx"
    return of_end(out, back, True), of_end(back, out, False)


def _dimming_db(cause: Cause) -> float:
    match cause:
        case "dirt":
            return _DIRT_DB
        case "ageing":
            return _AGEING_DB
        case "heat":
            return 0
        case _:
            assert_never(cause)
