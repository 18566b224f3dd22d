"""The fault kind `group`."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from testbed.errors import FieldError, at_field
from testbed.fabric.graph import Fabric, Port
from testbed.fabric.rails import cabled_rails
from testbed.faults.families import Family
from testbed.faults.fault import Fault
from testbed.faults.kind import Context, FailureMode, Links, OpenEndedFault
from testbed.faults.targets import check_node, link_names, named_port, one_name_per_link
from testbed.faults.traits import Traits
from testbed.spec.model import Count


class Group(OpenEndedFault):
    """Links go down together: a rail, a line card, or any others.

    Give one of `rail`, `links`, or `node` with `ports`.
    """

    kind: Literal["group"] = "group"
    rail: Annotated[Count, Field(ge=0)] | None = None
    """Every host's NIC on this rail goes down."""
    node: str | None = None
    """The node that has the line card."""
    ports: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """The ports of `node` that are on the line card."""
    links: Links | None = None
    """`access` (host to leaf), `fabric` (switch to switch), `all`, or links by name."""
    mode: FailureMode = "carrier"

    family = Family.OUTAGE
    example = "{kind: group, at: 1s, node: leaf0, ports: [swp1, swp2], duration: 1s}"
    traits = Traits(trouble="link-down", seen_by=())

    def expand(self, context: Context) -> Iterator[Fault]:
        target, ports = self.target_and_ports(context.fabric)
        fault = Fault(self.kind, target, self.mode, group=one_name_per_link(ports))
        return self.at_each_onset(fault, context)

    def target_and_ports(self, fabric: Fabric) -> tuple[str, list[Port]]:
        """The group's label in the results, and the first-named end of each of its links."""
        if self.rail is not None:
            return f"rail {self.rail}", _ports_on_rail(self.rail, fabric)
        if self.node is not None:
            check_node(self.node, fabric, "node")
            names = self.ports or ()
            ports = [
                named_port(f"{self.node}:{name}", fabric, "ports", index)
                for index, name in enumerate(names)
            ]
            return f"{self.node}:{','.join(names)}", ports
        wanted = self.links or ""
        with at_field("links"):
            ports = [fabric.port(name) for name in link_names(wanted, fabric)]
        return wanted if isinstance(wanted, str) else " ".join(wanted), ports

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.node is None) != (self.ports is None):
            raise FieldError("a line card needs both node and ports")
        if [self.rail, self.node, self.links].count(None) != 2:
            raise FieldError("give one of rail, links, or node with ports")
        return self


def _ports_on_rail(rail: int, fabric: Fabric) -> list[Port]:
    if fabric.is_mesh or rail >= fabric.nics:
        has = "no rails" if fabric.is_mesh else f"rails 0 to {fabric.nics - 1}"
        raise FieldError(f"this topology has {has}", "rail")
    ports = [port for host in fabric.hosts for port in fabric.ports[host]]
    nics = {port_id: n // fabric.ports_per_nic for port_id, n in cabled_rails(fabric).items()}
    return [port for port in ports if nics.get(port.id) == rail]
