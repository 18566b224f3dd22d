"""The base class of background flows: TCP that fills queues and leaves every link healthy."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from testbed.errors import FieldError, at_field
from testbed.fabric.graph import Fabric
from testbed.fabric.placement import check_host
from testbed.fabric.routes import Router
from testbed.faults.actions import Burst, SendFlows
from testbed.faults.families import Family
from testbed.faults.fault import Fault
from testbed.faults.kind import Context, OpenEndedFault
from testbed.faults.traits import Traits
from testbed.spec import limits
from testbed.spec.model import Count

FLOW_TRAITS = Traits(
    trouble="congestion", seen_by=("queues", "one-way delay"), sends_traffic=True, congests=True
)


class BackgroundFlows(OpenEndedFault):
    family = Family.CONGESTION

    to: str
    """The host that receives. Its link may carry at most 60,000 full frames a second."""
    rail: Annotated[Count, Field(ge=0)] = 0
    """The rail of every flow."""
    flows: Annotated[Count, Field(ge=1, le=limits.BACKGROUND_FLOWS)] = 1
    """The TCP connections from each sender, up to 256 from all senders together."""

    @abstractmethod
    def sending_hosts(self, fabric: Fabric) -> tuple[str, ...]:
        """The hosts that send. An error raised here is blamed on the key `from`."""

    @abstractmethod
    def burst(self) -> Burst | None:
        """What each flow sends at a time, or None to send without a break."""

    def expand(self, context: Context) -> Iterator[Fault]:
        """The fault's links are all those that its flows may take."""
        fabric = context.fabric
        with at_field("to"):
            check_host(self.to, fabric)
        self._check_rail(self.to, fabric)
        senders = self._checked_senders(fabric)
        self._check_load(len(senders), fabric)
        router = Router(fabric)
        address = router.addresses.of(self.to, self.rail)
        ports = (port for sender in senders for port in router.spread(sender, address))
        links = tuple(dict.fromkeys(port.link.name for port in ports))
        action = SendFlows(senders * self.flows, self.to, self.rail, self.burst())
        origin = f"{len(senders)} hosts" if senders[1:] else senders[0]
        target = f"{origin} to {self.to}, rail {self.rail}"
        fault = Fault(self.kind, target, None, action=action, group=links)
        return self.at_each_onset(fault, context)

    def _checked_senders(self, fabric: Fabric) -> tuple[str, ...]:
        with at_field("from"):
            if self.to in (senders := self.sending_hosts(fabric)):
                raise FieldError(f"{self.to} cannot send to itself")
        if not senders:
            raise FieldError(f"no other host has rail {self.rail}", "rail")
        for sender in senders:
            self._check_rail(sender, fabric)
        return senders

    def _check_rail(self, host: str, fabric: Fabric) -> None:
        if self.rail >= fabric.rails_of(host):
            raise FieldError(f"{host}'s last rail is {fabric.rails_of(host) - 1}", "rail")

    def _check_load(self, senders: int, fabric: Fabric) -> None:
        if (flows := senders * self.flows) > limits.BACKGROUND_FLOWS:
            raise FieldError(
                f"{flows:,} flows are past the limit of {limits.BACKGROUND_FLOWS}", "flows"
            )
        frames_per_s = fabric.ports[self.to][self.rail].link.rate_bps // (8 * fabric.mtu)
        if frames_per_s > limits.SATURATING_FRAMES:
            raise FieldError(
                f"its link takes {frames_per_s:,} frames a second, past the limit of "
                f"{limits.SATURATING_FRAMES:,}; lower topology.rate",
                "to",
            )
