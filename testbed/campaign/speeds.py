"""The real speed that a fabric stands for."""

from testbed.errors import FieldError
from testbed.fabric.graph import Fabric
from testbed.spec import limits
from testbed.spec.topology import Import, Topology
from testbed.spec.units import RATE

_USUAL_BPS = 400 * 10**9


def keeps_own_speeds(topology: Topology) -> bool:
    """Whether the simulator runs this topology at its file's speeds, and not scaled down."""
    return isinstance(topology, Import) and topology.rate is None


def line_rate_bps(topology: Topology, fabric: Fabric, *, simulated: bool) -> int:
    rate_bps = fabric.host_rate_bps
    if topology.line_rate:
        if topology.line_rate < rate_bps:
            raise FieldError(
                f"must be at least the hosts' rate ({RATE.show(rate_bps)})", "line_rate"
            )
        return topology.line_rate
    if simulated and rate_bps >= limits.REAL_BPS:
        return rate_bps
    if fabric.scale > 1:
        return max(fabric.speed_of(link) for link in fabric.links if fabric.is_access(link))
    return _USUAL_BPS
