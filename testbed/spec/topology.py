"""The `topology` of a campaign: which generator, and how large."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from testbed.errors import FieldError
from testbed.spec import limits
from testbed.spec.model import Count, written
from testbed.spec.physical import PhysicalLayer
from testbed.spec.units import RATE, TIME, Duration, Rate, S

LinkRate = Annotated[Rate, RATE.between(*limits.RATE_BPS)]


class Cabled(PhysicalLayer):
    """What the links of every topology have in common."""

    rate: LinkRate = written("20Mbit")
    """The rate of a host's links."""
    mtu: Annotated[Count, Field(ge=576, le=9216)] = 9000
    round_trip: Annotated[Duration, TIME.between(0, S)] = written("100us")
    """The longest round trip that a detector must allow for on one link. It adds no delay."""


class TwoTier(Cabled):
    """What `rail` and `leaf-spine` have in common."""

    hosts: Annotated[Count, Field(ge=2)] = 4
    spines: Annotated[Count, Field(ge=0)] = 2
    spine_rate: LinkRate | None = None
    """The rate of a leaf's links to the spines; `rate` by default."""

    def _check_size(self, groups: int, key: str, links: int) -> None:
        if groups > self.hosts:
            raise FieldError(f"{self.hosts} hosts cannot fill {groups} {key}", key)
        if groups > 1 and not self.spines:
            raise FieldError(f"nothing joins the {groups} {key}: add spines", "spines")
        if links > limits.DESCRIBED_LINKS:
            message = f"{links:,} links are past the limit of {limits.DESCRIBED_LINKS:,}"
            raise FieldError(message, "hosts" if self.hosts > self.spines else "spines")


class Rail(TwoTier):
    """A rail-optimized fabric: in each pod, NIC n of every host is cabled to the same leaf."""

    kind: Literal["rail"] = "rail"
    rails: Annotated[Count, Field(ge=1, le=limits.RAILS)] = 4
    pods: Annotated[Count, Field(ge=1, le=128)] = 1
    tors: Annotated[Count, Field(ge=1, le=2)] = 1
    """With 2, each NIC has a port on each of two leaves, which hang off the same spines."""
    planes: Annotated[Count, Field(ge=1, le=8)] = 1
    """Copies of all the leaves and spines, which no cable joins. Each NIC has a port on each."""

    @property
    def ports_per_nic(self) -> int:
        return self.tors * self.planes

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (ports := self.rails * self.ports_per_nic) > limits.RAILS:
            message = f"{ports} ports on a host are past the limit of {limits.RAILS}"
            raise FieldError(message, "rails")
        self._check_size(self.pods, "pods", ports * (self.hosts + self.pods * self.spines))
        return self


class LeafSpine(TwoTier):
    """A classic Clos: each host has one NIC, on the leaf of its rack."""

    kind: Literal["leaf-spine"] = "leaf-spine"
    leaves: Annotated[Count, Field(ge=1, le=1024)] = 2

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._check_size(self.leaves, "leaves", self.hosts + self.leaves * self.spines)
        return self


class Mesh(Cabled):
    """No switches: a grid of hosts that forward, each cabled to the up to eight around it."""

    kind: Literal["mesh"] = "mesh"
    rows: Annotated[Count, Field(ge=2)] = 3
    columns: Annotated[Count, Field(ge=2)] = 3

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (hosts := self.rows * self.columns) > limits.MESH_HOSTS:
            message = f"{hosts:,} hosts are past the limit of {limits.MESH_HOSTS} in a mesh"
            raise FieldError(message, "rows" if self.rows > self.columns else "columns")
        return self


class Mininet(Cabled):
    """A Mininet `Topo`. Its switches become routers, and its links keep their `bw` and `delay`."""

    kind: Literal["mininet"] = "mininet"
    file: str | None = None
    """As for `mn --custom`. It is a Python program, and is run."""
    topo: str | None = None
    """As for `mn --topo`, such as `tree,2,3`. By default, the file's only one."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.file is None and self.topo is None:
            raise FieldError("give file, or topo, or both")
        return self


Topology = Annotated[Rail | LeafSpine | Mesh | Mininet, Field(discriminator="kind")]
