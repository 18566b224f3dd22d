"""Fabrics made from a few numbers. A generator is a short function that returns the cabling."""

from collections import Counter

from testbed.fabric.graph import Cabling, End, Fabric, Node
from testbed.spec.topology import LeafSpine, Rail, Topology, TwoTier


def generate(topology: Topology) -> Fabric:
    return rail(topology) if isinstance(topology, Rail) else leaf_spine(topology)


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
