"""Fabrics made from a few numbers. A generator is a short function that returns the cabling."""

from collections import Counter
from itertools import groupby, product
from string import ascii_lowercase

from testbed.errors import at_field
from testbed.fabric.graph import Cabling, End, Fabric, Node
from testbed.fabric.hostlist import natural
from testbed.fabric.importers import import_fabric
from testbed.fabric.mininet import from_topo, load_topo
from testbed.fabric.physical import equip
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
"""The lower switch, the upper one, and the rate."""


def generate(topology: Topology) -> Fabric:
    fabric = _cable(topology)
    if topology.slice:
        with at_field("slice"):
            fabric = take_slice(fabric, topology.slice)
    return equip(fabric, topology)


def _cable(topology: Topology) -> Fabric:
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
    places = product(range(spec.pods), range(spec.rails), planes, range(spec.tors))
    leaves = [Node(f"leaf{n}", "leaf", *place[:3]) for n, place in enumerate(places)]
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
    """A king's graph, in which every link is a side of two triangles or more."""
    places = product(range(spec.rows), range(spec.columns))
    grid = {place: f"h{n}" for n, place in enumerate(places)}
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
    """Cable each host to its leaves, and those to the tiers above."""
    trunks = _to_cores(spec, leaves) if isinstance(spec, ThreeTier) else _to_spines(spec, leaves)
    used: Counter[str] = Counter()

    def next_port(switch: Node) -> End:
        used[switch.name] += 1
        return End(switch.name, f"swp{used[switch.name]}")

    def host_port(host: Node, number: int) -> End:
        nic, twin = divmod(number, ports_per_nic)
        return End(host.name, f"rail{nic}{ascii_lowercase[twin] if ports_per_nic > 1 else ''}")

    cables = [
        Cabling(host_port(host, number), next_port(leaf), spec.rate)
        for host, its_leaves in uplinks.items()
        for number, leaf in enumerate(its_leaves)
    ]
    cables += [
        Cabling(next_port(lower), next_port(upper), rate_bps)
        for lower, upper, rate_bps in trunks
        for _ in range(parallel)
    ]
    above = sorted(
        {upper for _, upper, _ in trunks}, key=lambda node: (node.tier, natural(node.name))
    )
    nodes = [*uplinks, *leaves, *above]
    return Fabric(
        nodes, cables, mtu=spec.mtu, round_trip_ns=spec.round_trip, ports_per_nic=ports_per_nic
    )


def _to_spines(spec: TwoTier, leaves: list[Node], first: int = 0) -> list[_Trunk]:
    """Every leaf to every spine of its plane. The spines are numbered from `first`."""
    places = product(dict.fromkeys(leaf.plane for leaf in leaves), range(spec.spines))
    spines = [Node(f"spine{n}", "spine", plane=plane) for n, (plane, _) in enumerate(places, first)]
    pairs = ((leaf, spine) for leaf in leaves for spine in spines if leaf.plane == spine.plane)
    return [(leaf, spine, spec.spine_rate or spec.rate) for leaf, spine in pairs]


def _to_cores(spec: ThreeTier, leaves: list[Node]) -> list[_Trunk]:
    """Each group's leaves to its own spines, and each spine to its stripe of its plane's cores."""
    trunks: list[_Trunk] = []
    for group, its_leaves in groupby(leaves, lambda n: (n.pod or 0) * spec.groups // spec.pods):
        trunks += _to_spines(spec, list(its_leaves), group * spec.planes * spec.spines)
    rate_bps = spec.core_rate or spec.spine_rate or spec.rate
    for number, spine in enumerate(dict.fromkeys(spine for _, spine, _ in trunks)):
        first = (spine.plane or 0) * spec.cores
        stripe = range(first + number % spec.stripes, first + spec.cores, spec.stripes)
        trunks += [(spine, Node(f"core{n}", "core", plane=spine.plane), rate_bps) for n in stripe]
    return trunks
