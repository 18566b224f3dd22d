"""The `topology` of a campaign: a generator with its sizes, or a file to import; and a slice."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from testbed.errors import FieldError, quote
from testbed.spec import limits
from testbed.spec.cabling import Format
from testbed.spec.model import Count, Model, written
from testbed.spec.physical import PhysicalLayer
from testbed.spec.units import RATE, TIME, Duration, Rate, S

LinkRate = Annotated[Rate, RATE.between(limits.RATE_BPS[0], limits.SIMULATED.rate_bps)]


DEFAULT_RATE = "20Mbit"


class Slice(Model):
    """Some of a fabric's hosts, and every shortest path between their NICs."""

    hosts: int | tuple[str, ...]
    """A number, or names, ranges such as `h[0-3]`, or patterns such as `dgx-01-*`."""
    placement: Literal["aligned", "scattered"] = "aligned"
    """How a number of hosts is chosen: from as few pods as hold them, or from pods far apart."""
    width: Annotated[Count, Field(ge=1)] | None = None
    """Of the switches that are equally good next hops, keep only this many."""

    @model_validator(mode="before")
    @classmethod
    def _expand_bare_hosts(cls, data: Any) -> Any:
        return data if isinstance(data, dict | Slice) else {"hosts": data}

    @field_validator("hosts", mode="before")
    @classmethod
    def _check_hosts(cls, hosts: Any) -> Any:
        if isinstance(hosts, str):
            return [hosts]
        named = isinstance(hosts, list | tuple) and all(type(host) in (str, int) for host in hosts)
        if not (named or type(hosts) is int):
            raise ValueError(f"expected a number, or a list such as [h0, h1], not {quote(hosts)}")
        if not named and hosts < 2:
            raise ValueError("a slice needs at least two hosts")
        return hosts


class BaseTopology(PhysicalLayer):
    """The keys that every topology takes."""

    mtu: Annotated[Count, Field(ge=576, le=9216)] = 9000
    round_trip: Annotated[Duration, TIME.between(0, S)] = written("100us")
    """The longest round trip that a detector must allow for on one link. It adds no delay."""
    line_rate: LinkRate | None = None
    """The speed of the real links that the hosts' links stand for: by default an imported file's
    own, or else 400Gbit. In the simulator, a `rate` of 1Gbit or more is itself the real one."""
    slice: Slice | None = None
    """Take only this part of the fabric. A number or a list is short for its `hosts`."""


class RatedTopology(BaseTopology):
    """A topology that sets its own link rates, as opposed to scaling an imported file's."""

    rate: LinkRate = written(DEFAULT_RATE)
    """The rate of a host's links."""


class TwoTier(RatedTopology):
    """Hosts cabled to leaves, and leaves cabled to spines."""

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


class RailOptimized(TwoTier):
    """The keys that `rail` and `three-tier` share."""

    rails: Annotated[Count, Field(ge=1, le=limits.RAILS)] = 4
    pods: Annotated[Count, Field(ge=1, le=128)] = 1
    tors: Annotated[Count, Field(ge=1, le=2)] = 1
    """With 2, each NIC has a port on each of two leaves, which hang off the same spines."""
    planes: Annotated[Count, Field(ge=1, le=8)] = 1
    """Separate copies of all the leaves and spines. Each NIC has a port on each plane."""

    @property
    def ports_per_nic(self) -> int:
        return self.tors * self.planes

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (ports := self.rails * self.ports_per_nic) > limits.RAILS:
            message = f"{ports} ports on a host are past the limit of {limits.RAILS}"
            raise FieldError(message, "rails")
        links = ports * (self.hosts + self.pods * self.spines) + self._core_links
        self._check_size(self.pods, "pods", links)
        return self

    @property
    def _core_links(self) -> int:
        return 0


class Rail(RailOptimized):
    """A rail-optimized fabric: in each pod, NIC n of every host is cabled to the same leaf."""

    kind: Literal["rail"] = "rail"


class ThreeTier(RailOptimized):
    """A rail-optimized fabric whose pods form groups. Each has its own spines; cores join them."""

    kind: Literal["three-tier"] = "three-tier"
    pods: Annotated[Count, Field(ge=1, le=128)] = 2
    groups: Annotated[Count, Field(ge=1)] = 2
    spines: Annotated[Count, Field(ge=1)] = 2
    """The number of spines in each group."""
    cores: Annotated[Count, Field(ge=1)] = 2
    uplinks: Annotated[Count, Field(ge=1)] | None = None
    """How many of the cores each spine is cabled to; all by default."""
    core_rate: LinkRate | None = None
    """The rate of a spine's links to the cores; `spine_rate` by default."""

    @property
    def stripes(self) -> int:
        """Spine n of each group is cabled to core m if n and m are equal modulo this number."""
        return self.cores // (self.uplinks or self.cores)

    @property
    def _core_links(self) -> int:
        return self.planes * self.groups * self.spines * (self.uplinks or self.cores)

    @model_validator(mode="after")
    def _check_cores(self) -> Self:
        if self.groups > self.pods:
            raise FieldError(f"{self.pods} pods cannot fill {self.groups} groups", "groups")
        if self.cores % (self.uplinks or 1) or self.spines % self.stripes:
            message = f"{self.spines} spines cannot share {self.cores} cores evenly"
            raise FieldError(f"{message} with {self.uplinks} uplinks each", "uplinks")
        return self


class SuperPod(RatedTopology):
    """The compute fabric of a DGX SuperPOD: pods of 32 hosts with 8 rails, on 64-port switches."""

    kind: Literal["superpod"] = "superpod"
    gpus: Literal[1024, 2048, 4096, 8192, 16384] = 1024

    @field_validator("gpus", mode="before")
    @classmethod
    def _check_gpus(cls, gpus: Any) -> Any:
        if gpus not in (sizes := get_args(cls.model_fields["gpus"].annotation)):
            raise ValueError(f"choose from {', '.join(map(str, sizes))}, or use kind: three-tier")
        return gpus


class LeafSpine(TwoTier):
    """A classic Clos: each host has one NIC, on the leaf of its rack."""

    kind: Literal["leaf-spine"] = "leaf-spine"
    leaves: Annotated[Count, Field(ge=1, le=1024)] = 2

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._check_size(self.leaves, "leaves", self.hosts + self.leaves * self.spines)
        return self


class Mesh(RatedTopology):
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


class Mininet(RatedTopology):
    """A Mininet `Topo`. Its switches become routers, and its links keep their `bw` and `delay`."""

    kind: Literal["mininet"] = "mininet"
    file: str | None = None
    """A file as for `mn --custom`. It is a Python program, and is run."""
    topo: str | None = None
    """A topology as for `mn --topo`, such as `tree,2,3`. By default, the file's only one."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.file is None and self.topo is None:
            raise FieldError("give file, or topo, or both")
        return self


DeviceRole = Literal["host", "switch", "leaf", "spine", "core", "skip"]
GroupNumber = Annotated[Count, Field(ge=0, lt=10**9)]


class Import(BaseTopology):
    """The cabling in another tool's file, which is never run. A bare path is short for this."""

    kind: Literal["import"] = "import"
    file: str
    format: Format | None = None
    """The file's format. By default it is recognised from the content."""
    rate: LinkRate | None = None
    """The rate to scale the fastest host link to: by default 20Mbit, if any is 1Gbit or more.
    The simulator keeps the file's own speeds unless this is given."""
    speed_unit: Literal["bit", "kbit", "Mbit", "Gbit"] | None = None
    """The unit of speeds that are bare numbers. By default it is judged from their size."""
    roles: dict[str, DeviceRole] | None = None
    """Roles by name, range or pattern, as for `pods`, `rails` and `planes`. The last match wins."""
    pods: dict[str, GroupNumber] | None = None
    rails: dict[str, GroupNumber] | None = None
    planes: dict[str, GroupNumber] | None = None
    networks: dict[str, Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]{0,31}$")]] | None = None
    """Switches' networks, by name, range or pattern: `back-end`, or a name such as `storage`."""
    devices: str | None = None
    """A table with a row for each device, and columns for its name and its role or type."""
    columns: tuple[str, str, str, str] | None = None
    """A table's headings for node, port, far node and far port, if they are unusual."""


Topology = Annotated[
    Rail | LeafSpine | ThreeTier | SuperPod | Mesh | Mininet | Import, Field(discriminator="kind")
]
