"""Infers pods, rails and planes from the cabling, by majority, so one wrong cable is outvoted."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations

from testbed.fabric.compute_hosts import compute_size
from testbed.fabric.graph import Cabling, End, Fabric
from testbed.fabric.hostlist import natural_key
from testbed.fabric.peers import namings, strays
from testbed.fabric.rails import compute_host_ports, majority, port_indexes
from testbed.fabric.reachability import forwarding_graph, numbered_components
from testbed.spec import limits


def numbered(written: Mapping[str, str]) -> dict[str, int]:
    """Convert a file's labels to numbers. If any is not a number, all are numbered in order."""
    if all(re.fullmatch(r"[0-9]{1,9}(\.0)?", text) for text in written.values()):
        return {node: int(float(text)) for node, text in written.items()}
    order = {text: n for n, text in enumerate(sorted(set(written.values()), key=natural_key))}
    return {node: order[text] for node, text in written.items()}


def _compute_host_ports(access: Sequence[Cabling]) -> int:
    leaves = defaultdict(list)
    for host, leaf, _ in access:
        leaves[host.node].append(leaf.node)
    return compute_size(leaves)


def ports_per_nic(access: Sequence[Cabling]) -> int:
    """How many ports a NIC has, going by lettered names such as `rail0a` and `rail0b`."""
    ends = [cable.a for cable in access]
    ports_of = Counter(end.node for end in ends)
    usual = _compute_host_ports(access)
    letters: dict[tuple[str, str], set[str]] = defaultdict(set)
    for host, port in (end for end in ends if ports_of[end.node] == usual):
        if not re.search(r"\d[a-p]$", port):
            return 1
        letters[host, port[:-1]].add(port[-1])
    widths = set(map(len, letters.values()))
    return widths.pop() if len(widths) == 1 else 1


def extra_ports(access: Sequence[Cabling]) -> set[End]:
    """The extra ports of hosts that have more than a compute host, known by their names.

    They come last among their host's ports, so that its other ports keep their rails.
    """
    ends = [cable.a for cable in access]
    ports_of = Counter(end.node for end in ends)
    usual = _compute_host_ports(access)
    names = {end.port for end in ends if ports_of[end.node] == usual}
    return {end for end in ends if ports_of[end.node] > usual and end.port not in names}


def planes(fabric: Fabric) -> dict[str, int]:
    """Each switch's plane: a separate network of several tiers that serves the same hosts."""
    component_of = numbered_components(forwarding_graph(fabric))
    tiered = {
        component for node, component in component_of.items() if fabric.nodes[node].role != "leaf"
    }
    spans = ({component_of[leaf] for leaf in leaves} for leaves in _intended_leaves(fabric))
    return component_of if any(len(span & tiered) > 1 for span in spans) else {}


def rails(fabric: Fabric) -> dict[str, int]:
    """Each leaf's rail: that of the NIC which its GPU hosts cable to it, if there is just one."""
    belongs_on, gpus = strays(fabric), namings(fabric)
    of_gpus: dict[str, list[int]] = defaultdict(list)
    of_others: dict[str, list[int]] = defaultdict(list)
    for port, index in port_indexes(fabric).items():
        votes = of_gpus if port.node in gpus else of_others
        votes[belongs_on.get(port, port.neighbour)].append(index // fabric.ports_per_nic)
    nics = of_others | of_gpus
    found = {
        leaf: rail
        for leaf, votes in nics.items()
        if (rail := majority(votes)) is not None and 3 * votes.count(rail) >= 2 * len(votes)
    }
    return found if len(set(found.values())) > 1 and 2 * len(found) > len(nics) else {}


def pods(fabric: Fabric) -> dict[str, int]:
    """Each switch's pod: leaves that share most of their hosts, or else meet below the cores."""
    served: Counter[str] = Counter()
    shared: Counter[tuple[str, str]] = Counter()
    most = limits.RAILS if compute_host_ports(fabric) > 1 else 0
    racks = Counter(leaves for leaves in _intended_leaves(fabric) if 1 < len(leaves) <= most)
    for leaves, hosts in racks.items():
        served.update(dict.fromkeys(leaves, hosts))
        shared.update(dict.fromkeys(combinations(sorted(leaves), 2), hosts))
    partners: dict[str, list[str]] = {leaf: [] for leaf in fabric.nodes if leaf in served}
    for (a, b), hosts in shared.items():
        if 2 * hosts > min(served[a], served[b]):
            partners[a].append(b)
            partners[b].append(a)
    if any(partners.values()):
        return numbered_components(partners)
    below = {
        n: others
        for n, others in forwarding_graph(fabric).items()
        if fabric.nodes[n].role != "core"
    }
    has_cores = len(below) + len(fabric.hosts) < len(fabric.nodes)
    return numbered_components(below) if has_cores else {}


def _intended_leaves(fabric: Fabric) -> list[frozenset[str]]:
    """Each host's leaves, as they would be with every stray cable put right."""
    belongs_on = strays(fabric)
    return [
        frozenset(belongs_on.get(port, port.neighbour) for port in fabric.ports[host])
        for host in fabric.hosts
    ]


def host_pods(fabric: Fabric, pod_of: Mapping[str, int]) -> dict[str, int]:
    """Each host's pod: that of most of its leaves."""
    votes = {host: [pod_of.get(leaf) for leaf in fabric.leaves_of(host)] for host in fabric.hosts}
    return {host: pod for host in votes if (pod := majority(votes[host])) is not None}
