"""Fabrics made from a few numbers. A generator is a short function that returns the cabling."""

from collections import Counter
from itertools import product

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
    leaves = [
        Node(f"leaf{n}", "leaf", pod=n // spec.rails, rail=n % spec.rails)
        for n in range(spec.pods * spec.rails)
    ]
    by_pod = {pod: leaves[pod * spec.rails :][: spec.rails] for pod in range(spec.pods)}
    return _two_tiers(spec, {host: by_pod[host.pod or 0] for host in hosts}, leaves)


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


def _two_tiers(spec: TwoTier, uplinks: dict[Node, list[Node]], leaves: list[Node]) -> Fabric:
    """Cable each host to its leaves, and every leaf to every spine."""
    spines = [Node(f"spine{n}", "spine") for n in range(spec.spines)]
    used: Counter[str] = Counter()

    def next_port(switch: Node) -> End:
        used[switch.name] += 1
        return End(switch.name, f"swp{used[switch.name]}")

    cables = [
        Cabling(End(host.name, f"rail{rail}"), next_port(leaf), spec.rate)
        for host, its_leaves in uplinks.items()
        for rail, leaf in enumerate(its_leaves)
    ]
    cables += [
        Cabling(next_port(leaf), next_port(spine), spec.spine_rate or spec.rate)
        for leaf in leaves
        for spine in spines
    ]
    nodes = [*uplinks, *leaves, *spines]
    return Fabric(nodes, cables, mtu=spec.mtu, round_trip_ns=spec.round_trip)
