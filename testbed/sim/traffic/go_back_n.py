"""What random loss costs a queue pair.

The first packet to arrive after a gap draws a NAK, and the sender goes back. It is left to its
timer instead if the gap outlasts all that it can send, or the NAK or the resent packet is lost.
"""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

from testbed.sim.traffic.stage import ACK_BYTES, OVERHEAD_BYTES, PACKETS_AN_ACK, Loss
from testbed.sim.wires import FrameLoss, either


class Packets(NamedTuple):
    in_flight: float
    """Those that are sent before a NAK can come back."""
    ahead: float
    """Those that are sent if nothing comes back."""
    window: float


def go_back_n(
    data: list[FrameLoss], acks: list[FrameLoss], mtu: int, packets: Packets, retries: int
) -> Loss:
    """`data` and `acks` are the lossy ports on each way."""
    size = mtu + OVERHEAD_BYTES
    gap = _any(loss.after_an_arrival(size) for loss in data)
    goes_on = max((loss.after_a_loss(size, 1) for loss in data), default=0)
    gap_packets = min(packets.ahead, 1 / (1 - goes_on)) if goes_on < 1 else packets.ahead
    lost_again = _any(loss.after_a_gap(size, packets.in_flight) for loss in data)
    no_reply = _any(loss.ratio(ACK_BYTES) for loss in acks)
    unmended = _any([goes_on**packets.ahead, no_reply, lost_again]) if retries else 1
    no_acks = no_reply ** max(1, packets.window / PACKETS_AN_ACK) / packets.window
    still_lost = _any(loss.after_a_loss(size, packets.ahead) for loss in data)
    return Loss(
        gap,
        resent=packets.in_flight + gap_packets - 1,
        wait=either(gap * unmended, no_acks),
        failed_retry=either(still_lost, no_reply ** max(1, packets.ahead / PACKETS_AN_ACK)),
        tail=_any(loss.ratio(size) for loss in data),
    )


def _any(chances: Iterable[float]) -> float:
    return reduce(either, chances, 0.0)
