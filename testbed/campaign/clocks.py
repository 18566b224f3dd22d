"""A campaign's `clocks`: checks the probe interval, and draws each node's offset and drift."""

from random import Random

from testbed.errors import FieldError
from testbed.fabric.graph import Fabric
from testbed.journal.clocks import reference
from testbed.monitor.clock_probes import ClockProbeSettings, Skew
from testbed.monitor.probe_socket import FRAME_BYTES
from testbed.spec import limits
from testbed.spec.clocks import Clocks
from testbed.spec.units import MS, TIME, S, percent

PROGRAM = "testbed.monitor.clock_probes"

_DEFAULT_INTERVAL_NS, _DEFAULT_PROBES_PER_S = 50 * MS, 1_200
_MAX_LINK_SHARE = 0.05


def check(clocks: Clocks, fabric: Fabric, duration_ns: int) -> None:
    """Refuse a probe interval that would overload the lab or a link, or outlast the trial."""
    ports, interval_ns = 2 * len(fabric.links), _interval_ns(clocks, fabric, duration_ns)
    bounds_ns = {
        f"{limits.CLOCK_PROBES:,} probes a second": ports * S // limits.CLOCK_PROBES,
        f"{limits.CLOCK_PROBES_IN_ALL:,} probes in a trial": ports
        * duration_ns
        // limits.CLOCK_PROBES_IN_ALL,
        f"{percent(_MAX_LINK_SHARE)} of the slowest link": _link_limited_interval_ns(fabric),
    }
    limit, least_ns = max(bounds_ns.items(), key=lambda bound: bound[1])
    if interval_ns < least_ns:
        raise FieldError(
            f"probing {ports:,} ports every {TIME.show(interval_ns)} is past the limit of {limit}; "
            f"give at least {TIME.show(_round_up_to_ms(least_ns))}",
            "interval",
        )
    if clocks.interval and clocks.interval > duration_ns:
        raise FieldError(f"must be at most the duration ({TIME.show(duration_ns)})", "interval")


def settings(clocks: Clocks, fabric: Fabric, seed: int, duration_ns: int) -> ClockProbeSettings:
    skews = {node: _draw(clocks, Random(f"{seed}/clock/{node}")) for node in fabric.nodes}
    skews[reference((link.ends[0].node, link.ends[1].node) for link in fabric.links)] = Skew(0, 0.0)
    return ClockProbeSettings(_interval_ns(clocks, fabric, duration_ns), skews, seed)


def _draw(clocks: Clocks, stream: Random) -> Skew:
    offset_ns, drift_ppb = (round(n * stream.uniform(-1, 1)) for n in (clocks.offset, clocks.drift))
    return Skew(offset_ns, drift_ppb / 1000)


def _interval_ns(clocks: Clocks, fabric: Fabric, duration_ns: int) -> int:
    """The campaign's interval, or else the default, lengthened to keep within the limits."""
    apart_ns = max(S // _DEFAULT_PROBES_PER_S, -(-duration_ns // limits.CLOCK_PROBES_IN_ALL))
    slowest = (2 * len(fabric.links) * apart_ns, _link_limited_interval_ns(fabric))
    return clocks.interval or _round_up_to_ms(max(_DEFAULT_INTERVAL_NS, *slowest))


def _link_limited_interval_ns(fabric: Fabric) -> int:
    """The shortest interval at which probes keep within their share of the slowest link."""
    slowest_bps = min(link.rate_bps for link in fabric.links)
    return round(8 * FRAME_BYTES * S / (_MAX_LINK_SHARE * slowest_bps))


def _round_up_to_ms(ns: int) -> int:
    return -(-ns // MS) * MS
