"""A fabric: hosts, switches and the cables between their ports. It exists without a network.

Names are the user's, of any length. The lab maps them to whatever the kernel accepts.

A cabling file may hold several networks. The fabric's nodes, links and ports are those of the back
end alone, so no job or route can use another. The rest are in `Fabric.other_networks`, and
`Fabric.cable_at` says which network any port is on, and where its cable leads.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

from testbed.errors import InputError, did_you_mean, quote
from testbed.fabric.addressing import Addressing
from testbed.fabric.compute_hosts import compute_size
from testbed.fabric.physical import Physical

if TYPE_CHECKING:
    import networkx as nx

Role = Literal["host", "leaf", "spine", "core"]
ROLES: tuple[Role, ...] = get_args(Role)
"""From the bottom tier up."""
LABELS = ("pod", "rail", "plane")

BACK_END = "back-end"
"""The name of the network that carries the GPUs' traffic."""

ETHERNET_HEADER = 14


@dataclass(frozen=True)
class Node:
    name: str
    role: Role
    pod: int | None = None
    rail: int | None = None
    plane: int | None = None

    @property
    def tier(self) -> int:
        return ROLES.index(self.role)

    @property
    def labels(self) -> dict[str, str | int]:
        """The node's role, and its pod, rail and plane where they are set."""
        values = {key: getattr(self, key) for key in ("role", *LABELS)}
        return {key: value for key, value in values.items() if value is not None}


class End(NamedTuple):
    node: str
    port: str

    def __str__(self) -> str:
        return f"{self.node}:{self.port}"


class Cabling(NamedTuple):
    """One line of a cabling plan. A host's end comes first."""

    a: End
    b: End
    rate_bps: int


class Network(NamedTuple):
    """A network beside the back end. It is listed, and never emulated."""

    name: str
    """`front-end`, `storage` or `management`, with a number if there are several, or the user's."""
    nodes: tuple[Node, ...]
    """Every node that its cables reach, including any that are in the back end too."""
    switches: tuple[str, ...]
    """The switches that are its own."""
    cables: tuple[Cabling, ...]
    """Their rates are the real speeds, or 0 where the file gives none."""


class CableAt(NamedTuple):
    """The cable in a port."""

    network: str
    """`BACK_END`, or the name of one of the other networks."""
    far: End


@dataclass(frozen=True, eq=False)
class Link:
    index: int
    name: str
    ends: tuple[End, End]
    rate_bps: int


@dataclass(frozen=True, eq=False)
class Port:
    """One end of a link, as its node sees it."""

    link: Link
    side: int
    number: int
    """The index among the node's ports. On a host under leaves, this is its rail."""

    @cached_property
    def node(self) -> str:
        return self.link.ends[self.side].node

    @property
    def name(self) -> str:
        return self.link.ends[self.side].port

    @cached_property
    def neighbour(self) -> str:
        return self.link.ends[1 - self.side].node

    @property
    def id(self) -> int:
        """Unique in the fabric. The other end's is `id ^ 1`."""
        return 2 * self.link.index + self.side


class Fabric:
    def __init__(
        self,
        nodes: Iterable[Node],
        cables: Iterable[Cabling],
        *,
        mtu: int = 9000,
        round_trip_ns: int = 100_000,
        ports_per_nic: int = 1,
    ) -> None:
        self.nodes = {node.name: node for node in nodes}
        self.mtu = mtu
        self.round_trip_ns = round_trip_ns
        self.ports_per_nic = ports_per_nic
        """A NIC's ports are consecutive. Each has an address, so a job sees it as a rail."""
        self.physical = Physical()
        self.addressing = Addressing()
        self.aliases: dict[End, str] = {}
        """What a device calls a port, where its cabling file has another name."""
        self.invented_ports: frozenset[End] = frozenset()
        """The ports that the source file does not name. No device knows them by our names."""
        self.other_networks: tuple[Network, ...] = ()
        """The source file's other networks. `aliases` and `invented_ports` cover them too."""
        self.has_stated_networks = False
        """Whether the user or the source file says which switches are the back end."""
        self.is_slice = False
        self.skipped: list[str] = []
        """What the source file had and the fabric leaves out, each as `thing: reason`."""
        self.notes: list[str] = []
        """What the importer had to assume about the source file."""
        self.scale = 1.0
        """How many times faster the real links are."""
        self.cabled_rails: dict[int, int] = {}
        """Once hosts' ports are reordered for a job, the rail that each port's id had before."""
        self.pinned: frozenset[str] = frozenset()
        """The hosts whose traffic on a rail keeps to that rail's NIC."""
        self.pins_hold = True
        """If False, pinned traffic may leave its NIC while any link is believed dead."""
        self.links: list[Link] = []
        self.ports: dict[str, list[Port]] = {name: [] for name in self.nodes}
        self._by_end: dict[End, Port] = {}
        plan = list(cables)
        parallel = Counter(frozenset((a.node, b.node)) for a, b, _ in plan)
        for a, b, rate_bps in plan:
            by_port = not self.forwards(a.node) or parallel[frozenset((a.node, b.node))] > 1
            by_port |= "--" in f"{a.node}-"  # which would not read back as NODE--NODE
            name = str(a) if by_port else f"{a.node}--{b.node}"
            self._add_link(Link(len(self.links), name, (a, b), rate_bps))

    def _add_link(self, link: Link) -> None:
        self.links.append(link)
        for side, end in enumerate(link.ends):
            if end in self._by_end:
                raise InputError(f"port {quote(end)} is cabled twice")
            self._by_end[end] = Port(link, side, len(self.ports[end.node]))
            self.ports[end.node].append(self._by_end[end])

    def with_ports_in_order(self, order: Mapping[str, Sequence[Port]]) -> Fabric:
        """A copy with these nodes' ports renumbered. Links and port ids stay the same."""
        new = {
            port: replace(port, number=number)
            for node, ports in self.ports.items()
            for number, port in enumerate(order.get(node, ports))
        }
        other = copy(self)
        other.ports = {
            n: [new[p] for p in order.get(n, node_ports)] for n, node_ports in self.ports.items()
        }
        other._by_end = {end: new[port] for end, port in self._by_end.items()}
        other.physical = replace(
            self.physical,
            debounce_ns={new[port]: ns for port, ns in self.physical.debounce_ns.items()},
            queues={new[port]: queue for port, queue in self.physical.queues.items()},
        )
        return other

    def with_rates(self, rate_of: Callable[[Link], int]) -> Fabric:
        """A copy whose links have other rates, which are taken to be the real ones."""
        links = {link: replace(link, rate_bps=rate_of(link)) for link in self.links}
        new = {port: replace(port, link=links[port.link]) for port in self._by_end.values()}
        other, physical = copy(self), self.physical
        vars(other).pop("graph", None)
        other.links, other.scale = list(links.values()), 1.0
        other.ports = {node: [new[port] for port in ports] for node, ports in self.ports.items()}
        other._by_end = {end: new[port] for end, port in self._by_end.items()}
        other.physical = replace(
            physical,
            delay_ns={links[link]: ns for link, ns in physical.delay_ns.items()},
            training_ns={links[link]: ns for link, ns in physical.training_ns.items()},
            debounce_ns={new[port]: ns for port, ns in physical.debounce_ns.items()},
            queues={new[port]: queue for port, queue in physical.queues.items()},
        )
        return other

    def with_pins(self, hosts: Iterable[str], *, hold: bool = True) -> Fabric:
        """A copy in which these hosts are pinned. A mesh has no rails, so none of its hosts is."""
        other = copy(self)
        other.pinned, other.pins_hold = frozenset(() if self.is_mesh else hosts), hold
        return other

    def with_addressing(self, addressing: Addressing) -> Fabric:
        other = copy(self)
        other.addressing = addressing
        return other

    @cached_property
    def graph(self) -> nx.MultiGraph[str]:
        """The fabric for NetworkX. An edge's key is its pair of ports, so parallel cables count."""
        import networkx as nx  # a lab's processes never need it, and start faster without

        graph: nx.MultiGraph[str] = nx.MultiGraph()
        for node in self.nodes.values():
            graph.add_node(node.name, **node.labels)
        for link in self.links:
            a, b = link.ends
            graph.add_edge(a.node, b.node, key=link.ends, name=link.name, rate_bps=link.rate_bps)
        return graph

    @cached_property
    def hosts(self) -> list[str]:
        return [name for name in self.nodes if self.is_host(name)]

    @cached_property
    def rails(self) -> int:
        """How many rails a compute host has. A job asks `rails_shared_by` about its own hosts."""
        return 1 if self.is_mesh else compute_size({h: self.leaves_of(h) for h in self.hosts})

    @cached_property
    def compute_hosts(self) -> list[str]:
        """The hosts that have all the rails, unlike a storage or management host."""
        return [host for host in self.hosts if self.rails_of(host) >= self.rails]

    @property
    def nics(self) -> int:
        """How many NICs a compute host has."""
        return self.rails // self.ports_per_nic

    @cached_property
    def is_mesh(self) -> bool:
        """Whether the fabric has no switches, in which case the hosts forward."""
        return len(self.hosts) == len(self.nodes)

    @property
    def host_rate_bps(self) -> int:
        """The rate of the fastest link of any host."""
        return max(port.link.rate_bps for host in self.hosts for port in self.ports[host])

    @property
    def frame_bytes(self) -> int:
        """The size of a full frame."""
        return self.mtu + ETHERNET_HEADER

    def speed_of(self, link: Link) -> int:
        """The real link's speed in bit/s, rounded to remove the error of scaling."""
        return (
            round(float(f"{link.rate_bps * self.scale:.5g}")) if self.scale != 1 else link.rate_bps
        )

    def rails_of(self, host: str) -> int:
        """How many rails a host has: one for each port, or one in all in a mesh."""
        return 1 if self.is_mesh else len(self.ports[host])

    def rails_shared_by(self, hosts: Iterable[str]) -> int:
        """How many rails each of these hosts has, and so how many a job on them uses."""
        return min(map(self.rails_of, hosts))

    def nic_ports(self, host: str, rail: int) -> list[Port]:
        """All the ports of the NIC that has this rail's port. Empty if the host lacks the rail."""
        first = rail - rail % self.ports_per_nic
        return self.ports[host][first : first + self.ports_per_nic]

    def default_queue_bytes(self, link: Link) -> int:
        """The depth of a port's queue, unless one is set: 128 frames, and at least 50 ms."""
        return max(128 * self.frame_bytes, link.rate_bps // 8 // 20)

    def least_burst_bytes(self, link: Link) -> int:
        """What a port that has been idle may send at once."""
        return max(self.frame_bytes, link.rate_bps * self.physical.catch_up_ns // (8 * 10**9))

    def leaves_of(self, host: str) -> tuple[str, ...]:
        """A host's leaves in order of rail. In a mesh it has none."""
        return () if self.is_mesh else tuple(port.neighbour for port in self.ports[host])

    def forwards(self, node: str) -> bool:
        return self.is_mesh or not self.is_host(node)

    def is_host(self, node: str) -> bool:
        return self.nodes[node].role == "host"

    def is_access(self, link: Link) -> bool:
        return any(self.is_host(end.node) for end in link.ends)

    def ends(self, link: Link) -> tuple[Port, Port]:
        return self._by_end[link.ends[0]], self._by_end[link.ends[1]]

    def peer(self, port: Port) -> Port:
        return self._by_end[port.link.ends[1 - port.side]]

    def cable_at(self, end: End) -> CableAt | None:
        """The network that a port is on, and its cable's far end. None if it has no cable."""
        if port := self._by_end.get(end):
            return CableAt(BACK_END, port.link.ends[1 - port.side])
        return self.other_ports.get(end)

    @cached_property
    def other_ports(self) -> dict[End, CableAt]:
        """Both ends of every cable of the other networks."""
        return {
            near: CableAt(network.name, far)
            for network in self.other_networks
            for a, b, _ in network.cables
            for near, far in ((a, b), (b, a))
        }

    def node(self, name: str) -> Node:
        if name not in self.nodes:
            for end, cable in self.other_ports.items():
                if end.node == name:
                    raise _outside_back_end(name, cable.network)
            raise InputError(f"there is no node {quote(name)}; {did_you_mean(name, self.nodes)}")
        return self.nodes[name]

    def port(self, name: str) -> Port:
        """The first-named end of the link `node:port` or `node--node`."""
        node, colon, port = (part.strip() for part in name.partition(":"))
        if colon:
            if found := self._by_end.get(End(node, port)):
                return found
            if cable := self.other_ports.get(End(node, port)):
                raise _outside_back_end(name, cable.network)
            names = [port.name for port in self.ports[self.node(node).name]]
            in_full = len(names) < 3 or self.is_mesh
            listed = ", ".join(names) if in_full else f"{names[0]} to {names[-1]}"
            hint = did_you_mean(port, names)
            raise InputError(f"{quote(name)}: {node} has ports {listed}; {hint}")
        node, dashes, other = (part.strip() for part in name.partition("--"))
        if not dashes:
            hint = did_you_mean(name, (link.name for link in self.links))
            raise InputError(f"{quote(name)} is not NODE:PORT or NODE--NODE; {hint}")
        between = [port for port in self.ports.get(node, ()) if port.neighbour == other]
        if not between:
            for end, cable in self.other_ports.items():
                if (end.node, cable.far.node) == (node, other):
                    raise _outside_back_end(name, cable.network)
            ports = self.ports[self.node(node).name]
            self.node(other)
            hint = did_you_mean(other, (port.neighbour for port in ports))
            raise InputError(f"{quote(name)}: no cable joins {node} to {other}; {hint}")
        if len(between) > 1:
            choices = ", ".join(f"{node}:{port.name}" for port in between)
            raise InputError(f"{quote(name)} is ambiguous: name one of {choices}")
        return between[0]


def _outside_back_end(name: str, network: str) -> InputError:
    cause = f"{quote(name)} is on the {network} network, and only the back end carries the job"
    return InputError(f"{cause}; topology.networks can move it there")
