"""The fault kind `incast`."""

from typing import Annotated, Literal

from pydantic import Field

from testbed.fabric.graph import Fabric
from testbed.fabric.placement import check_hosts
from testbed.faults.actions import Burst
from testbed.faults.background_flows import FLOW_TRAITS, BackgroundFlows
from testbed.spec import limits
from testbed.spec.model import written
from testbed.spec.units import MS, SIZE, TIME, Duration, Size


class Incast(BackgroundFlows):
    """Many hosts send a burst to one at the same moment, again and again."""

    kind: Literal["incast"] = "incast"
    senders: Annotated[tuple[str, ...], Field(min_length=1)] | None = Field(
        default=None, alias="from"
    )
    """A list of the hosts that send. By default, all the other hosts that have the rail."""
    size: Annotated[Size, SIZE.between(1, limits.STEP_BYTES)] = written("128KiB")
    """The size of each flow's burst, up to 1GiB."""
    interval: Annotated[Duration, TIME.between(10 * MS, limits.DURATION_NS)] = written("250ms")
    """The time from one burst to the next, at least 10ms. A flow that is still sending the last
    burst skips this one."""

    example = "{kind: incast, at: 1s, to: h0, size: 64KiB, interval: 100ms}"
    traits = FLOW_TRAITS

    def sending_hosts(self, fabric: Fabric) -> tuple[str, ...]:
        check_hosts(self.senders or (), fabric)
        on_rail = (host for host in fabric.hosts if self.rail < fabric.rails_of(host))
        return self.senders or tuple(host for host in on_rail if host != self.to)

    def burst(self) -> Burst:
        return Burst(self.size, self.interval)
