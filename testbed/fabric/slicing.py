"""Cuts out a part of a fabric that is small enough to run. Nodes and ports keep their names."""

from collections import defaultdict
from itertools import chain, zip_longest

from testbed.errors import InputError
from testbed.fabric.graph import Cabling, Fabric
from testbed.fabric.hostlist import select
from testbed.fabric.physical import Physical
from testbed.fabric.rails import complete_hosts
from testbed.fabric.reachability import distances, forwarding_graph
from testbed.spec.topology import Slice


def take_slice(fabric: Fabric, spec: Slice) -> Fabric:
    if fabric.is_mesh:
        raise InputError("a mesh cannot be sliced, since its paths lead through other hosts")
    if isinstance(spec.hosts, int):
        hosts = _choose_hosts(fabric, spec.hosts, scattered=spec.placement == "scattered")
    else:
        known = dict.fromkeys(fabric.hosts)
        hosts = [host for pattern in spec.hosts for host in select(pattern, known, "host")]
    if len(set(hosts)) < 2:
        raise InputError("a slice needs at least two hosts")
    joined = {frozenset((host, leaf)) for host in hosts for leaf in fabric.leaves_of(host)}
    joined |= _switch_pairs(
        fabric, {leaf for host in hosts for leaf in fabric.leaves_of(host)}, spec.width
    )
    links = [link for link in fabric.links if frozenset(end.node for end in link.ends) in joined]
    kept = set(chain(*joined))
    part = Fabric(
        (node for node in fabric.nodes.values() if node.name in kept),
        (Cabling(*link.ends, link.rate_bps) for link in links),
        mtu=fabric.mtu,
        round_trip_ns=fabric.round_trip_ns,
        ports_per_nic=fabric.ports_per_nic,
    )
    delays_ns, pairs = fabric.physical.delay_ns, zip(links, part.links, strict=True)
    part.physical = Physical({new: delays_ns[old] for old, new in pairs if old in delays_ns})
    part.skipped, part.scale = fabric.skipped, fabric.scale
    part.aliases, part.invented_ports = fabric.aliases, fabric.invented_ports
    part.other_networks, part.is_slice = fabric.other_networks, True
    part.has_stated_networks = fabric.has_stated_networks
    whole = f"{len(fabric.hosts):,} hosts and {len(fabric.links):,} links"
    part.notes = [*fabric.notes, f"this is a slice of {whole}"]
    return part


def _choose_hosts(fabric: Fabric, wanted: int, *, scattered: bool) -> list[str]:
    """Choose hosts, preferring complete ones, since a job leaves out those with fewer NICs."""
    if wanted > len(fabric.hosts):
        raise InputError(f"the fabric has only {len(fabric.hosts):,} hosts, and not {wanted:,}")
    by_leaves = defaultdict(list)
    for host in complete_hosts(fabric):
        by_leaves[fabric.leaves_of(host)].append(host)
    pods = list(by_leaves.values())
    if scattered:
        apart = pods[:: max(1, len(pods) // wanted)]
        best = list(filter(None, chain(*zip_longest(*apart))))
    else:
        best = list(chain(*sorted(pods, key=lambda pod: -min(len(pod), wanted))))
    rest = sorted(fabric.hosts, key=fabric.rails_of, reverse=True)
    return list(dict.fromkeys(chain(best, rest)))[:wanted]


def _switch_pairs(fabric: Fabric, leaves: set[str], width: int | None) -> set[frozenset[str]]:
    """The pairs of adjacent switches on the shortest paths between the leaves."""
    neighbours, hops = forwarding_graph(fabric), set[frozenset[str]]()
    order = {node: number for number, node in enumerate(fabric.nodes)}
    for others in neighbours.values():
        others.sort(key=order.__getitem__)  # so that a width has every leaf keep the same spines
    for goal in leaves:
        distance, on_a_path = distances(neighbours, [goal]), set(leaves)
        for node in reversed(distance):
            if node in on_a_path:
                nearer = [n for n in neighbours[node] if distance[n] < distance[node]][:width]
                on_a_path.update(nearer)
                hops.update(frozenset((node, other)) for other in nearer)
    return hops
