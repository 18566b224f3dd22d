"""The faults that reach beyond one link, or that no link detector can see, as written."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from testbed.errors import FieldError
from testbed.spec.impairments import Direction
from testbed.spec.limits import FLOW_CLASSES
from testbed.spec.model import Count, written
from testbed.spec.timed_fault import Links, Mode, OpenEndedFault, Outage, TimedFault
from testbed.spec.units import Ratio

Names = Annotated[tuple[str, ...], Field(min_length=1)]


class BlackHole(OpenEndedFault):
    """A switch or a link drops the hosts' packets, while detectors' frames still get through."""

    kind: Literal["blackhole"] = "blackhole"
    node: str | None = None
    link: str | None = None
    direction: Direction = "both"
    """On a link. `tx`: only what leaves the first-named end. `rx`: only what comes to it."""
    flows: Ratio = written("100%")
    """The share of flows that it swallows, chosen by their ports, in steps of 12.5%."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.link is None) == (self.node is None):
            raise FieldError("give either link or node")
        if self.node is not None and self.direction != "both":
            raise FieldError("this is for a link; a switch swallows what it forwards", "direction")
        if not self.flows or self.flows * FLOW_CLASSES % 1:
            raise FieldError("must be 12.5%, 25%, 37.5% and so on up to 100%", "flows")
        return self


class MtuMismatch(OpenEndedFault):
    """The first-named end has a lower MTU than its peer, and drops longer packets unannounced."""

    kind: Literal["mtu"] = "mtu"
    link: str
    mtu: Annotated[Count, Field(ge=68)] = 1500


class Swap(OpenEndedFault):
    """The first-named ends of two cables are in each other's ports."""

    kind: Literal["swap"] = "swap"
    link: str
    other: str = Field(alias="with")


class Reboot(TimedFault):
    """A switch loses its links for `duration`, and comes back knowing nothing."""

    kind: Literal["reboot"] = "reboot"
    node: str
    programming: Outage | None = None
    """For how long its ports are then up before it forwards anything."""


class Partition(OpenEndedFault):
    """Every link between these nodes and the rest goes down."""

    kind: Literal["partition"] = "partition"
    nodes: Names
    mode: Mode = "carrier"


class Group(OpenEndedFault):
    """Links that share a fate go down together: a rail, a line card, or any others."""

    kind: Literal["group"] = "group"
    rail: Annotated[Count, Field(ge=0)] | None = None
    """Every host's NIC on this rail."""
    node: str | None = None
    ports: Names | None = None
    """The ports of `node` that are on one line card."""
    links: Links | None = None
    mode: Mode = "carrier"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.node is None) != (self.ports is None):
            raise FieldError("a line card needs both node and ports")
        if [self.rail, self.node, self.links].count(None) != 2:
            raise FieldError("give one of rail, links, or node with ports")
        return self


FabricFault = BlackHole | MtuMismatch | Swap | Reboot | Partition | Group
