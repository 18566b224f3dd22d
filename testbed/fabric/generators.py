"""Fabrics made from a few numbers. A generator is a short function that returns the cabling."""

from collections import Counter
from itertools import product
from string import ascii_lowercase

from testbed.fabric.graph import Cabling, End, Fabric, Node
from testbed.fabric.mininet import from_topo, load_topo
from testbed.fabric.physical import equip
from testbed.spec.topology import LeafSpine, Mesh, Mininet, Rail, Topology, TwoTier

# A port, the port that it faces, and the rows and columns from the one to the other.
_COMPASS = (("e", "w", 0, 1), ("se", "nw", 1, 1), ("s", "n", 1, 0), ("sw", "ne", 1, -1))


def generate(topology: Topology) -> Fabric:
    return equip(_cable(topology), topology)


def _cable(topology: Topology) -> Fabric:
    match topology:
        case Rail():
            return rail(topology)
        case LeafSpine():
            return leaf_spine(topology)
        case Mesh():
            return mesh(topology)
        case Mininet():
            return from_topo(load_topo(topology), topology)


def rail(spec: Rail) -> Fabric:
    hosts = [Node(f"h{n}", "host", pod=n * spec.pods // spec.hosts) for n in range(spec.hosts)]
    planes = range(spec.planes) if spec.planes > 1 else [None]
    places = product(range(spec.pods), range(spec.rails), planes, range(spec.tors))
    leaves = [Node(f"leaf{n}", "leaf", *place[:3]) for n, place in enumerate(places)]
    ports = spec.rails * spec.ports_per_nic
    uplinks = {host: leaves[(host.pod or 0) * ports :][:ports] for host in hosts}
    return _two_tiers(spec, uplinks, leaves, spec.ports_per_nic)


def leaf_spine(spec: LeafSpine) -> Fabric:
    leaves = [Node(f"leaf{n}", "leaf") for n in range(spec.leaves)]
    uplinks = {
        Node(f"h{n}", "host"): [leaves[n * spec.leaves // spec.hosts]] for n in range(spec.hosts)
    }
    return _two_tiers(spec, uplinks, leaves)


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


def _two_tiers(
    spec: TwoTier, uplinks: dict[Node, list[Node]], leaves: list[Node], ports_per_nic: int = 1
) -> Fabric:
    """Cable each host to its leaves, and every leaf to every spine of its plane."""
    places = product(dict.fromkeys(leaf.plane for leaf in leaves), range(spec.spines))
    spines = [Node(f"spine{n}", "spine", plane=plane) for n, (plane, _) in enumerate(places)]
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
        Cabling(next_port(leaf), next_port(spine), spec.spine_rate or spec.rate)
        for leaf in leaves
        for spine in spines
        if leaf.plane == spine.plane
    ]
    nodes = [*uplinks, *leaves, *spines]
    return Fabric(
        nodes, cables, mtu=spec.mtu, round_trip_ns=spec.round_trip, ports_per_nic=ports_per_nic
    )
