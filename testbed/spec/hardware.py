"""The `hardware` of a campaign: the timings of the real equipment that the simulator stands for."""

from typing import Annotated

from testbed.spec.model import Model, written
from testbed.spec.units import DRIFT, MS, SIZE, TIME, US, Drift, Duration, S, Size

Latency = Annotated[Duration, TIME.between(US, 60 * S)]


class Hardware(Model):
    cable: Annotated[Duration, TIME.between(1, MS)] = written("500ns")
    """The time to cross a link that has no `delay` of its own. Light takes about this long over
    100 m of fibre; that length is an assumption."""
    carrier: Latency = written("1ms")
    """From a port's change of carrier, after any debounce, until its node knows. An assumption."""
    flooding: Latency = written("1ms")
    """The time for a node to pass link state on to the next. An assumption."""
    route: Latency = written("10ms")
    """The time to work out and program new routes. An assumption."""
    detour: Latency = written("100us")
    """The time to switch to routes that `detour` has prepared. An assumption."""
    drift: Annotated[Drift, DRIFT.between(0, 1_000_000)] = written("100ppm")
    """Each node's clock gains or loses at most this. An assumption: Ethernet's tolerance."""
    window: Annotated[Size, SIZE.between(4096, 1 << 30)] = written("4MiB")
    """The most that a connection has in flight at a real rate, or more over long delays. It is the
    default of `NCCL_BUFFSIZE`; that a NIC sends all of it ahead is an assumption. At a lab's rate,
    the lab's own window is used."""
