"""The fault kind `blackhole`."""

from collections.abc import Iterator
from typing import Literal, Self

from pydantic import model_validator

from testbed.errors import FieldError
from testbed.faults.actions import DropFlows
from testbed.faults.families import Family
from testbed.faults.fault import Fault
from testbed.faults.kind import Context, OpenEndedFault
from testbed.faults.targets import check_switch, named_port
from testbed.faults.traits import Traits
from testbed.spec import limits
from testbed.spec.fault_terms import Direction
from testbed.spec.model import written
from testbed.spec.units import Ratio


class BlackHole(OpenEndedFault):
    """A switch or a link drops the hosts' packets, but not detectors' frames.

    Such a switch still answers detectors and floods link state. The links' class is `degraded`,
    since a link detector is right to find them up.
    """

    kind: Literal["blackhole"] = "blackhole"
    node: str | None = None
    """The switch that drops what it should forward. Give either this or `link`."""
    link: str | None = None
    """The link that drops the packets."""
    direction: Direction = "both"
    """For a link only: `both` ways, `tx` for the packets that leave the first-named end, or `rx`
    for those that come to it."""
    flows: Ratio = written("100%")
    """The share of flows that is dropped, in steps of 12.5%. Flows are picked by three bits of
    their two ports, the same both ways. The ports of `roce` and `ring` are fixed, and are among the
    first picked. gloo's and MPI's vary by trial."""

    family = Family.FORWARDING
    example = "{kind: blackhole, at: 1s, node: spine0, flows: 25%}"
    traits = Traits(trouble="loss", trouble_on_node="node-down", seen_by=())

    def expand(self, context: Context) -> Iterator[Fault]:
        action = DropFlows(round(self.flows * limits.FLOW_CLASSES))
        if self.node is not None:
            check_switch(self.node, context.fabric, "node")
            fault = Fault(self.kind, self.node, "tx", whole_node=True, action=action)
        else:
            named_port(link := self.link or "", context.fabric, "link")
            fault = Fault(self.kind, link, self.direction, action=action)
        return self.at_each_onset(fault, context)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.link is None) == (self.node is None):
            raise FieldError("give either link or node")
        if self.node is not None and self.direction != "both":
            raise FieldError("this is for a link; a switch swallows what it forwards", "direction")
        if not self.flows or self.flows * limits.FLOW_CLASSES % 1:
            raise FieldError("must be 12.5%, 25%, 37.5% and so on up to 100%", "flows")
        return self
