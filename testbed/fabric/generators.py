"""Builds a fabric from a topology. Each generator is a short function that returns the cabling."""

from collections import Counter
from itertools import groupby, product
from string import ascii_lowercase

from testbed.errors import at_field
from testbed.fabric.graph import Cabling, End, Fabric, Node
from testbed.fabric.hostlist import natural_key
from testbed.fabric.importers import import_fabric
from testbed.fabric.mininet import from_topo, load_topo
from testbed.fabric.physical import apply_physical_layer
from testbed.fabric.slicing import take_slice
from testbed.spec.topology import (
    Import,
    LeafSpine,
    Mesh,
    Mininet,
    Rail,
    RailOptimized,
    SuperPod,
    ThreeTier,
    Topology,
    TwoTier,
)

# A port, the port that it faces, and the rows and columns from the one to the other.
_COMPASS = (("e", "w", 0, 1), ("se", "nw", 1, 1), ("s", "n", 1, 0), ("sw", "ne", 1, -1))
_SUPERPOD_BPS = 400 * 10**9

_Trunk = tuple[Node, Node, int]
"""A link between switches: the lower switch, the upper switch, and the rate."""


def generate(topology: Topology) -> Fabric:
    fabric = _build(topology)
    if topology.slice:
        with at_field("slice"):
            fabric = take_slice(fabric, topology.slice)
    return apply_physical_layer(fabric, topology)


def _build(topology: Topology) -> Fabric:
    match topology:
        case Rail() | ThreeTier():
            return rail(topology)
        case LeafSpine():
            return leaf_spine(topology)
        case SuperPod():
            return superpod(topology)
        case Import():
            return import_fabric(topology)
        case Mesh():
            return mesh(topology)
        case Mininet():
            return from_topo(load_topo(topology), topology)


def rail(spec: RailOptimized, parallel: int = 1) -> Fabric:
    hosts = [Node(f"h{n}", "host", pod=n * spec.pods // spec.hosts) for n in range(spec.hosts)]
    planes = range(spec.planes) if spec.planes > 1 else [None]
    positions = product(range(spec.pods), range(spec.rails), planes, range(spec.tors))
    leaves = [Node(f"leaf{n}", "leaf", *position[:3]) for n, position in enumerate(positions)]
    ports = spec.rails * spec.ports_per_nic
    uplinks = {host: leaves[(host.pod or 0) * ports :][:ports] for host in hosts}
    return _clos(spec, uplinks, leaves, spec.ports_per_nic, parallel)


def superpod(spec: SuperPod) -> Fabric:
    """Every switch but the top tier's has 32 cables down and 32 up. Two tiers hold eight pods."""
    pods = spec.gpus // 256
    shape = {"hosts": 32 * pods, "rails": 8, "pods": pods}
    shape |= spec.model_dump(include={"rate", "mtu", "round_trip"})
    if pods <= 8:
        fabric = rail(Rail.model_validate(shape | {"spines": 4 * pods}), parallel=8 // pods)
    else:
        top = {"groups": pods // 4, "spines": 32, "cores": 4 * pods, "uplinks": 32}
        fabric = rail(ThreeTier.model_validate(shape | top))
    fabric.scale = _SUPERPOD_BPS / spec.rate
    return fabric


def leaf_spine(spec: LeafSpine) -> Fabric:
    leaves = [Node(f"leaf{n}", "leaf") for n in range(spec.leaves)]
    uplinks = {
        Node(f"h{n}", "host"): [leaves[n * spec.leaves // spec.hosts]] for n in range(spec.hosts)
    }
    return _clos(spec, uplinks, leaves)


def mesh(spec: Mesh) -> Fabric:
    """A grid of hosts, each cabled to its eight neighbours, so every link is in two triangles."""
    positions = product(range(spec.rows), range(spec.columns))
    grid = {position: f"h{n}" for n, position in enumerate(positions)}
    cables = [
        Cabling(End(host, port), End(neighbour, facing), spec.rate)
        for (row, column), host in grid.items()
        for port, facing, down, right in _COMPASS
        if (neighbour := grid.get((row + down, column + right)))
    ]
    nodes = [Node(host, "host") for host in grid.values()]
    return Fabric(nodes, cables, mtu=spec.mtu, round_trip_ns=spec.round_trip)


def _clos(
    spec: TwoTier,
    uplinks: dict[Node, list[Node]],
    leaves: list[Node],
    ports_per_nic: int = 1,
    parallel: int = 1,
) -> Fabric:
    """Cable each host to its leaves, and the leaves to the tiers above."""
    trunks = _to_cores(spec, leaves) if isinstance(spec, ThreeTier) else _to_spines(spec, leaves)
    used: Counter[str] = Counter()

    def next_port(switch: Node) -> End:
        used[switch.name] += 1
        return End(switch.name, f"swp{used[switch.name]}")

    def host_port(host: Node, number: int) -> End:
        nic, port_on_nic = divmod(number, ports_per_nic)
        return End(
            host.name, f"rail{nic}{ascii_lowercase[port_on_nic] if ports_per_nic > 1 else ''}"
        )

    cables = [
        Cabling(host_port(host, number), next_port(leaf), spec.rate)
        for host, own_leaves in uplinks.items()
        for number, leaf in enumerate(own_leaves)
    ]
    cables += [
        Cabling(next_port(lower), next_port(upper), rate_bps)
        for lower, upper, rate_bps in trunks
        for _ in range(parallel)
    ]
    above = sorted(
        {upper for _, upper, _ in trunks}, key=lambda node: (node.tier, natural_key(node.name))
    )
    nodes = [*uplinks, *leaves, *above]
    return Fabric(
        nodes, cables, mtu=spec.mtu, round_trip_ns=spec.round_trip, ports_per_nic=ports_per_nic
    )


def _to_spines(spec: TwoTier, leaves: list[Node], first: int = 0) -> list[_Trunk]:
    """Join every leaf to every spine of its plane. Spines are numbered from `first`."""
    positions = product(dict.fromkeys(leaf.plane for leaf in leaves), range(spec.spines))
    spines = [
        Node(f"spine{n}", "spine", plane=plane) for n, (plane, _) in enumerate(positions, first)
    ]
    pairs = ((leaf, spine) for leaf in leaves for spine in spines if leaf.plane == spine.plane)
    return [(leaf, spine, spec.spine_rate or spec.rate) for leaf, spine in pairs]


def _to_cores(spec: ThreeTier, leaves: list[Node]) -> list[_Trunk]:
    """Join each group's leaves to its spines, and each spine to its stripe of the cores."""
    trunks: list[_Trunk] = []
    for group, own_leaves in groupby(leaves, lambda n: (n.pod or 0) * spec.groups // spec.pods):
        trunks += _to_spines(spec, list(own_leaves), group * spec.planes * spec.spines)
    rate_bps = spec.core_rate or spec.spine_rate or spec.rate
    for number, spine in enumerate(dict.fromkeys(spine for _, spine, _ in trunks)):
        first = (spine.plane or 0) * spec.cores
        stripe = range(first + number % spec.stripes, first + spec.cores, spec.stripes)
        trunks += [(spine, Node(f"core{n}", "core", plane=spine.plane), rate_bps) for n in stripe]
    return trunks
