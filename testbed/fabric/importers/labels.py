"""Pods, rails and planes, from a fabric's shape. Majorities decide, so a wrong cable does not."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations

from testbed.fabric.compute import compute_size
from testbed.fabric.graph import Cabling, End, Fabric
from testbed.fabric.hostlist import natural
from testbed.fabric.rails import majority, places, usual_ports
from testbed.fabric.reach import numbered_components, trunks
from testbed.spec import limits


def numbered(written: Mapping[str, str]) -> dict[str, int]:
    """A file's own labels. If any is not a number, all are numbered in their order."""
    if all(re.fullmatch(r"[0-9]{1,9}(\.0)?", text) for text in written.values()):
        return {node: int(float(text)) for node, text in written.items()}
    order = {text: n for n, text in enumerate(sorted(set(written.values()), key=natural))}
    return {node: order[text] for node, text in written.items()}


def _usual_ports(access: Sequence[Cabling]) -> int:
    leaves = defaultdict(list)
    for host, leaf, _ in access:
        leaves[host.node].append(leaf.node)
    return compute_size(leaves)


def ports_per_nic(access: Sequence[Cabling]) -> int:
    """Above 1 if compute hosts' ports are lettered alike, as `rail0a` and `rail0b` are."""
    ends = [cable.a for cable in access]
    ports_of = Counter(end.node for end in ends)
    usual = _usual_ports(access)
    letters: dict[tuple[str, str], set[str]] = defaultdict(set)
    for host, port in (end for end in ends if ports_of[end.node] == usual):
        if not re.search(r"\d[a-p]$", port):
            return 1
        letters[host, port[:-1]].add(port[-1])
    widths = set(map(len, letters.values()))
    return widths.pop() if len(widths) == 1 else 1


def extra_ports(access: Sequence[Cabling]) -> set[End]:
    """On hosts with more ports than a compute host, those whose names no compute host has.

    They come last among their host's ports, so that its other ports keep their rails.
    """
    ends = [cable.a for cable in access]
    ports_of = Counter(end.node for end in ends)
    usual = _usual_ports(access)
    names = {end.port for end in ends if ports_of[end.node] == usual}
    return {end for end in ends if ports_of[end.node] > usual and end.port not in names}


def planes(fabric: Fabric) -> dict[str, int]:
    """Networks of several tiers that no cable joins, and that serve the same hosts."""
    part_of = numbered_components(trunks(fabric))
    tiered = {part for node, part in part_of.items() if fabric.nodes[node].role != "leaf"}
    spans = ({part_of[leaf] for leaf in fabric.leaves_of(host)} for host in fabric.hosts)
    return part_of if any(len(span & tiered) > 1 for span in spans) else {}


def rails(fabric: Fabric) -> dict[str, int]:
    """A leaf is on the rail of the NIC that most of its hosts cable to it."""
    nics = defaultdict(list)
    for port, place in places(fabric).items():
        nics[port.neighbour].append(place // fabric.ports_per_nic)
    found = {leaf: rail for leaf in nics if (rail := majority(nics[leaf])) is not None}
    return found if len(set(found.values())) > 1 and 2 * len(found) > len(nics) else {}


def pods(fabric: Fabric) -> dict[str, int]:
    """Leaves that share most of their hosts. Where none do, those that meet below the cores."""
    served: Counter[str] = Counter()
    shared: Counter[tuple[str, str]] = Counter()
    most = limits.RAILS if usual_ports(fabric) > 1 else 0
    homes = (frozenset(fabric.leaves_of(host)) for host in fabric.hosts)
    racks = Counter(leaves for leaves in homes if 1 < len(leaves) <= most)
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
    below = {n: others for n, others in trunks(fabric).items() if fabric.nodes[n].role != "core"}
    has_cores = len(below) + len(fabric.hosts) < len(fabric.nodes)
    return numbered_components(below) if has_cores else {}


def hosts_pods(fabric: Fabric, pod_of: Mapping[str, int]) -> dict[str, int]:
    """A host is in the pod of most of its leaves."""
    votes = {host: [pod_of.get(leaf) for leaf in fabric.leaves_of(host)] for host in fabric.hosts}
    return {host: pod for host in votes if (pod := majority(votes[host])) is not None}
