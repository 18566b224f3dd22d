"""From a detector as the campaign writes it to one that can be started on this fabric."""

import math
from functools import partial

from testbed.detect.carrier import CarrierMachine
from testbed.detect.heartbeat import HeartbeatMachine
from testbed.detect.machine import Detector, KernelToken
from testbed.detect.paced import TokenMachine
from testbed.spec import detectors as spec
from testbed.spec.units import MS, TIME, US

# Added to every stated worst case: a user-space runtime shares its CPU with the whole lab.
_SCHEDULING_NS = 50 * MS
# By runtime, the default pause between rounds: so much for each link, rounded up to a step.
# It holds the token to under half a core.
_PACE_NS = {"user": (200 * US, MS), "kernel": (15 * US, 100 * US)}
_SHORTEST_ROUND_NS = {"user": 2 * MS, "kernel": MS}


def configure(
    detector: spec.Detector, *, links: int, round_trip_ns: int, no_kernel: str | None = None
) -> Detector:
    """`no_kernel` is why the kernel runtime cannot be used, where it cannot."""
    if isinstance(detector, spec.Heartbeat):
        return _heartbeat(detector, round_trip_ns)
    if isinstance(detector, spec.Token):
        return _token(detector, links, round_trip_ns, no_kernel)
    heeds = isinstance(detector, spec.Carrier)
    return Detector(CarrierMachine, heeds, _SCHEDULING_NS, {"runtime": "user"})


def _heartbeat(settings: spec.Heartbeat, round_trip_ns: int) -> Detector:
    start = partial(HeartbeatMachine, interval_ns=settings.interval, multiplier=settings.multiplier)
    # Between the first end's timeout and the other's, one more frame may cross.
    bound_ns = (settings.multiplier + 1) * settings.interval + round_trip_ns + _SCHEDULING_NS
    return Detector(start, settings.carrier, bound_ns, {"runtime": settings.runtime})


def _token(settings: spec.Token, links: int, round_trip_ns: int, no_kernel: str | None) -> Detector:
    runtime = settings.runtime or ("user" if no_kernel else "kernel")
    per_link_ns, step_ns = _PACE_NS[runtime]
    scaled_ns = math.ceil(links * per_link_ns / step_ns) * step_ns
    interval_ns = settings.interval or max(_SHORTEST_ROUND_NS[runtime], scaled_ns)
    limit = settings.misses + round_trip_ns // interval_ns
    # One end gives up within limit + 1 rounds; at worst that is when the other starts counting.
    bound_ns = 2 * (limit + 1) * interval_ns + _SCHEDULING_NS
    chosen: dict[str, str | int] = {"runtime": runtime, "interval": TIME.show(interval_ns)}
    chosen["limit_rounds"] = limit
    if no_kernel and not settings.runtime:
        chosen["why_not_kernel"] = no_kernel
    if runtime == "kernel":
        retry_ns = round_trip_ns if settings.hurry and round_trip_ns < interval_ns else None
        return Detector(
            KernelToken(interval_ns, limit, retry_ns), settings.carrier, bound_ns, chosen
        )
    start = partial(TokenMachine, interval_ns=interval_ns, limit=limit)
    return Detector(start, settings.carrier, bound_ns, chosen)
