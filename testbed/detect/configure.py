"""From a detector as the campaign writes it to one that can be started on this fabric."""

import math
from functools import partial

from testbed.detect.carrier import CarrierMachine
from testbed.detect.heartbeat import HeartbeatMachine
from testbed.detect.machine import Detector
from testbed.detect.paced import TokenMachine
from testbed.spec import detectors as spec
from testbed.spec.units import MS, TIME, US

# Added to every stated worst case: a user-space runtime shares its CPU with the whole lab.
_SCHEDULING_NS = 50 * MS
# The default pause between rounds, for each link. It holds the token to about a third of a core.
_ROUND_NS_PER_LINK = 200 * US
_SHORTEST_ROUND_MS = 2


def configure(detector: spec.Detector, *, links: int, round_trip_ns: int) -> Detector:
    if isinstance(detector, spec.Heartbeat):
        return _heartbeat(detector, round_trip_ns)
    if isinstance(detector, spec.Token):
        return _token(detector, links, round_trip_ns)
    heeds = isinstance(detector, spec.Carrier)
    return Detector(CarrierMachine, heeds, _SCHEDULING_NS, {"runtime": "user"})


def _heartbeat(settings: spec.Heartbeat, round_trip_ns: int) -> Detector:
    start = partial(HeartbeatMachine, interval_ns=settings.interval, multiplier=settings.multiplier)
    # Between the first end's timeout and the other's, one more frame may cross.
    bound_ns = (settings.multiplier + 1) * settings.interval + round_trip_ns + _SCHEDULING_NS
    return Detector(start, settings.carrier, bound_ns, {"runtime": settings.runtime})


def _token(settings: spec.Token, links: int, round_trip_ns: int) -> Detector:
    default_ms = max(_SHORTEST_ROUND_MS, math.ceil(links * _ROUND_NS_PER_LINK / MS))
    interval_ns = settings.interval or default_ms * MS
    limit = settings.misses + round_trip_ns // interval_ns
    start = partial(TokenMachine, interval_ns=interval_ns, limit=limit)
    # One end gives up within limit + 1 rounds; at worst that is when the other starts counting.
    bound_ns = 2 * (limit + 1) * interval_ns + _SCHEDULING_NS
    chosen = {"runtime": settings.runtime, "interval": TIME.show(interval_ns)}
    return Detector(start, settings.carrier, bound_ns, {**chosen, "limit_rounds": limit})
