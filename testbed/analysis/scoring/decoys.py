"""Decoys: harmless anomalies in healthy ports' optics readings, to test for false accusations.

Decoys harm nothing, so they need no trial of their own. Each trial is scored with them and without.
"""

from collections.abc import Callable, Collection
from dataclasses import replace
from random import Random

from testbed.journal import Optics

DECOYS = 3
"""How many ports get a decoy in each trial."""

_BURST_NS = 200_000_000

Decoy = Callable[[Optics, int, int], Optics]
"""Alters a reading, given the lane to alter and the time since the decoy began."""


def _high_temperature(reading: Optics, lane: int, age_ns: int) -> Optics:
    return replace(reading, temperature_c=round(reading.temperature_c + 22, 1))


def _low_rx_power(reading: Optics, lane: int, age_ns: int) -> Optics:
    return replace(reading, rx_dbm=_change_lane(reading.rx_dbm, lane, lambda dbm: dbm - 3))


def _high_bias(reading: Optics, lane: int, age_ns: int) -> Optics:
    return replace(reading, bias_ma=_change_lane(reading.bias_ma, lane, lambda ma: ma * 1.25))


def _raised_ber(reading: Optics, lane: int, age_ns: int) -> Optics:
    return replace(reading, ber=_change_lane(reading.ber, lane, lambda _: 3e-6))


def _error_burst(reading: Optics, lane: int, age_ns: int) -> Optics:
    burst = replace(reading, ber=_change_lane(reading.ber, lane, lambda _: 5e-5))
    return burst if age_ns < _BURST_NS else reading


def _change_lane(lanes: list[float], lane: int, change: Callable[[float], float]) -> list[float]:
    return [change(value) if number == lane else value for number, value in enumerate(lanes)]


_DECOY_KINDS: tuple[Decoy, ...] = (
    _high_temperature,
    _low_rx_power,
    _high_bias,
    _raised_ber,
    _error_burst,
)


def with_decoys(
    readings: list[Optics], faulty: Collection[str], end_ns: int, stream: Random
) -> list[Optics]:
    """The altered readings of the nodes that get a decoy. No port on a `faulty` link gets one."""
    lanes = {(it.node, it.port): len(it.rx_dbm) for it in readings if it.link not in faulty}
    chosen = {
        port: (
            stream.choice(_DECOY_KINDS),
            stream.randrange(lanes[port] or 1),
            stream.randrange(end_ns),
        )
        for port in stream.sample(sorted(lanes), min(DECOYS, len(lanes)))
    }

    def overlaid(reading: Optics) -> Optics:
        if (port := (reading.node, reading.port)) not in chosen:
            return reading
        decoy, lane, from_ns = chosen[port]
        return decoy(reading, lane, reading.t_ns - from_ns) if reading.t_ns >= from_ns else reading

    nodes = {node for node, _ in chosen}
    return [overlaid(reading) for reading in readings if reading.node in nodes]
