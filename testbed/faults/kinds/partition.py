"""The fault kind `partition`."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from testbed.errors import FieldError
from testbed.faults.families import Family
from testbed.faults.fault import Fault
from testbed.faults.kind import Context, FailureMode, OpenEndedFault
from testbed.faults.targets import check_node, one_name_per_link
from testbed.faults.traits import Traits


class Partition(OpenEndedFault):
    """Every link between some nodes and the rest goes down."""

    kind: Literal["partition"] = "partition"
    nodes: Annotated[tuple[str, ...], Field(min_length=1)]
    """The nodes on one side. Their ports are the first-named ends."""
    mode: FailureMode = "carrier"

    family = Family.OUTAGE
    example = "{kind: partition, at: 1s, nodes: [spine0, spine1], duration: 2s}"
    traits = Traits(trouble="link-down", seen_by=())

    def expand(self, context: Context) -> Iterator[Fault]:
        fabric = context.fabric
        for index, name in enumerate(self.nodes):
            check_node(name, fabric, "nodes", index)
        if set(self.nodes) == fabric.nodes.keys():
            raise FieldError("that is every node, so no link is cut; name one side", "nodes")
        ports = (port for name in self.nodes for port in fabric.ports[name])
        crossing = one_name_per_link(port for port in ports if port.neighbour not in self.nodes)
        fault = Fault(self.kind, " ".join(self.nodes), self.mode, group=crossing)
        return self.at_each_onset(fault, context)
