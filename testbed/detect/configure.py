"""From a detector as the campaign writes it to one that can be started on this fabric."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from testbed.detect import plugins, policy
from testbed.detect.carrier import CarrierMachine
from testbed.detect.heartbeat import HeartbeatMachine, first_session
from testbed.detect.machine import Bfd, Detector, InKernel, ProbeMesh, RealPeer, Start
from testbed.detect.paced import TokenMachine, first_end
from testbed.detect.phi import PhiMachine, deviations
from testbed.errors import FieldError
from testbed.spec import detectors as spec
from testbed.spec import limits, policies
from testbed.spec.units import MS, TIME, US, S

# Added to every stated worst case: a runtime shares its CPU with the whole lab.
SCHEDULING_NS = 50 * MS
# By runtime, the token's default pause between rounds: so much for each link, rounded up to a
# step. It bounds the CPU that the token takes.
_PACE_NS = {"user": (200 * US, MS), "kernel": (18 * US, 100 * US)}
_DELAY_PACE_NS = 150 * US  # more for a link with a standing delay, whose frames a relay may hold
_SHORTEST_ROUND_NS = {"user": 2 * MS, "kernel": MS}


@dataclass(frozen=True)
class Setting:
    """Where a detector is to run."""

    links: int
    round_trip_ns: int
    no_kernel: str | None = None
    """Why the kernel runtime cannot be used, where it cannot."""
    delayed_links: int = 0


def configure(detector: spec.Detector, setting: Setting) -> Detector:
    match detector:
        case spec.Heartbeat():
            made = _heartbeat(detector, setting)
        case spec.Phi():
            made = _phi(detector, setting)
        case spec.Token():
            made = _token(detector, setting)
        case spec.FrrBfd() | spec.BirdBfd():
            bfd = Bfd(detector.interval, detector.multiplier)
            made = _peer(RealPeer("frr" if detector.kind == "frr-bfd" else "bird", bfd), setting)
        case spec.FrrBgp():
            guard = Bfd(detector.bfd.interval, detector.bfd.multiplier) if detector.bfd else None
            made = _peer(RealPeer("frr", guard, detector.hold // S, detector.owns_routes), setting)
        case spec.Probe():
            made = _probe(detector, setting)
        case spec.Plugin():
            made = plugins.load(detector.plugin, detector.options)
        case _:
            heeds = isinstance(detector, spec.Carrier)
            made = Detector(CarrierMachine, 0, heeds_carrier=heeds, starts_up=True)
    return replace(
        made,
        bound_ns=made.bound_ns + SCHEDULING_NS,
        heeds_carrier=made.heeds_carrier and getattr(detector, "carrier", True),
        policy=_policy(detector.policy),
        mechanisms={"runtime": made.runtime, **made.mechanisms},
    )


def _heartbeat(heartbeat: spec.Heartbeat, setting: Setting) -> Detector:
    interval_ns, multiplier = heartbeat.interval, heartbeat.multiplier
    # Between the first end's timeout and the other's, one more frame may cross.
    bound_ns = (multiplier + 1) * interval_ns + setting.round_trip_ns
    if heartbeat.runtime == "user":
        start = partial(HeartbeatMachine, interval_ns=interval_ns, multiplier=multiplier)
        return Detector(start, bound_ns, interval_ns=interval_ns)
    state = partial(
        first_session, interval_ns=interval_ns, multiplier=multiplier, echo=heartbeat.echo
    )
    return Detector(
        InKernel("heartbeat", state, interval_ns, _retry(interval_ns, setting)), bound_ns
    )


def _phi(phi: spec.Phi, setting: Setting) -> Detector:
    spread_ns = phi.interval // 10 if phi.least_spread is None else phi.least_spread
    start = partial(
        PhiMachine, interval_ns=phi.interval, threshold=phi.threshold, least_spread_ns=spread_ns
    )
    # It adapts, so has no true worst case. This allows for gaps that spread by half an interval.
    patience_ns = deviations(phi.threshold) * max(spread_ns, phi.interval // 2)
    bound_ns = 2 * phi.interval + round(patience_ns) + setting.round_trip_ns
    return Detector(start, bound_ns, interval_ns=phi.interval)


def _token(token: spec.Token, setting: Setting) -> Detector:
    runtime = token.runtime or ("user" if setting.no_kernel else "kernel")
    per_link_ns, step_ns = _PACE_NS[runtime]
    round_ns = setting.links * per_link_ns + setting.delayed_links * _DELAY_PACE_NS
    scaled_ns = math.ceil(round_ns / step_ns) * step_ns
    interval_ns = token.interval or max(_SHORTEST_ROUND_NS[runtime], scaled_ns)
    limit = token.misses + setting.round_trip_ns // interval_ns
    chosen: dict[str, str | int] = {"interval": TIME.show(interval_ns), "limit_rounds": limit}
    if setting.no_kernel and not token.runtime:
        chosen["why_not_kernel"] = setting.no_kernel
    start: Start | InKernel = partial(TokenMachine, interval_ns=interval_ns, limit=limit)
    if runtime == "kernel":
        retry_ns = _retry(interval_ns, setting) if token.hurry else None
        start = InKernel("token", partial(first_end, limit=limit), interval_ns, retry_ns)
    # One end gives up within limit + 1 rounds; at worst that is when the other starts counting.
    bound_ns = 2 * (limit + 1) * interval_ns
    return Detector(start, bound_ns, mechanisms=chosen, interval_ns=interval_ns)


def _peer(peer: RealPeer, setting: Setting) -> Detector:
    timeout_ns = 0
    if bfd := peer.bfd:
        timeout_ns = bfd.multiplier * bfd.interval_ns
        if (frames := 2 * setting.links * S // bfd.interval_ns) > limits.DAEMON_FRAMES:
            raise FieldError(
                f"on this fabric that is {frames:,} frames a second, past the daemons' limit of "
                f"{limits.DAEMON_FRAMES:,}; lengthen it, or use a smaller fabric",
                *(("bfd", "interval") if peer.bgp_hold_s else ("interval",)),
            )
    if peer.bgp_hold_s:  # a session that has just come up is not yet guarded by BFD
        timeout_ns = peer.bgp_hold_s * S
    # An end that has given up may fall silent, and leave its peer a whole timeout of its own.
    return Detector(peer, 2 * timeout_ns + setting.round_trip_ns)


def _probe(probe: spec.Probe, setting: Setting) -> Detector:
    if setting.links > limits.PROBED_LINKS:
        message = f"{setting.links:,} links are past the limit of {limits.PROBED_LINKS} for probe"
        raise FieldError(message)
    # A mesh has about a path for each link, and each is probed both ways.
    if (probes := 2 * setting.links * probe.flows * S // probe.interval) > limits.PROBES:
        raise FieldError(
            f"on this fabric that is about {probes:,} probes a second, past the limit of "
            f"{limits.PROBES:,}; lengthen it, or use fewer flows",
            "interval",
        )
    mesh = ProbeMesh(probe.interval, probe.misses, probe.flows)
    return Detector(mesh, (probe.misses + 2) * probe.interval + setting.round_trip_ns)


def _retry(interval_ns: int, setting: Setting) -> int | None:
    """Over a delay every end waits in every round, so extra rounds would never stop."""
    hurries = setting.round_trip_ns < interval_ns and not setting.delayed_links
    return setting.round_trip_ns if hurries else None


def _policy(written: policies.Policy | None) -> Callable[[], policy.Policy] | None:
    match written:
        case policies.HoldDown():
            return partial(policy.HoldDown, written.time)
        case policies.Dampening():
            thresholds = (written.suppress, written.reuse)
            return partial(policy.Dampening, written.half_life, *thresholds, written.longest)
        case policies.Disable():
            return partial(policy.Disable, written.flaps, written.within)
    return None
