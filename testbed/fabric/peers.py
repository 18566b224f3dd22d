"""Compares each GPU host's cabling with that of its peers, the hosts that share most of its leaves.

Nothing is assumed about the design: a leaf may carry one rail, several, or all of a rack's. A port
is compared only with ports of the same name, on hosts that name their ports alike.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

from testbed.fabric.compute_hosts import compute_size, is_service
from testbed.fabric.graph import End, Fabric, Port

_MOST_CANDIDATES = 16  # of the groups on a leaf, and of the ways to name ports, that are tried

Naming = frozenset[str]
"""The names of a complete host's ports."""


def namings(fabric: Fabric) -> dict[str, Naming]:
    """Each GPU host's way of naming its ports. A storage host need not follow the rails."""
    names = {host: frozenset(port.name for port in fabric.ports[host]) for host in fabric.hosts}
    usual = compute_size({host: fabric.leaves_of(host) for host in fabric.hosts})
    hosts = [host for host in fabric.hosts if 2 * len(names[host]) > usual]
    hosts = [host for host in hosts if not is_service(host)] or hosts
    complete = Counter(names[host] for host in hosts if len(names[host]) == usual)
    common = [naming for naming, _ in complete.most_common(_MOST_CANDIDATES)]
    return {
        host: next((n for n in common if n <= names[host] or names[host] <= n), names[host])
        for host in hosts
    }


def strays(fabric: Fabric) -> dict[Port, str]:
    """The host ports whose cables are in the wrong place, each with the leaf that it belongs on."""
    naming_of = namings(fabric)
    position = {name: number for number, name in enumerate(fabric.nodes)}
    hosts_on = Counter(leaf for host in fabric.hosts for leaf in fabric.leaves_of(host))
    found: dict[Port, str] = {}
    for group in _groups(fabric, naming_of):
        by_naming = defaultdict(list)
        for host in group:
            named = (
                p for p in fabric.ports[host] if End(host, p.name) not in fabric.invented_ports
            )
            by_naming[naming_of[host]].append([p for p in named if p.name in naming_of[host]])
        for hosts in by_naming.values():
            found |= _strays_among(hosts, position, hosts_on)
    return found


def _groups(fabric: Fabric, hosts: Iterable[str]) -> list[list[str]]:
    """Group hosts around the commonest sets of leaves that most of their cables lead to."""
    alike = defaultdict(list)
    for host in hosts:
        alike[tuple(sorted(fabric.leaves_of(host)))].append(host)
    groups: list[tuple[Counter[str], list[str]]] = []
    on_leaf: dict[str, list[int]] = defaultdict(list)
    for leaves in sorted(alike, key=lambda leaves: (-len(alike[leaves]), -len(leaves))):
        own = Counter(leaves)
        nearby = sorted({number for leaf in own for number in on_leaf[leaf][:_MOST_CANDIDATES]})
        home = next((n for n in nearby if 2 * (own & groups[n][0]).total() > len(leaves)), None)
        if home is None:
            for leaf in own:
                on_leaf[leaf].append(len(groups))
            groups.append((own, alike[leaves]))
        else:
            groups[home][1].extend(alike[leaves])
    return [members for _, members in groups]


def _strays_among(
    hosts: Sequence[Sequence[Port]], position: Mapping[str, int], hosts_on: Mapping[str, int]
) -> Iterator[tuple[Port, str]]:
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for port in (port for ports in hosts for port in ports):
        votes[port.name][port.neighbour] += 1
    expected = _most_orderly(hosts, position)
    for name, leaves in votes.items():
        leaf, number = leaves.most_common(1)[0]
        if 2 * number > leaves.total():
            expected[name] = leaf
    in_order = [expected.get(port.name) for port in max(hosts, key=len)]
    for ports in hosts:
        remaining = iter(in_order)
        if all(port.neighbour in remaining for port in ports):
            continue  # with a NIC missing, the rest may have been numbered afresh
        for port in ports:
            leaf, alike = expected.get(port.name, port.neighbour), votes[port.name][port.neighbour]
            # Many hosts on another leaf, or a leaf that only they use, are a rack of their own.
            is_rare = alike <= max(1, len(hosts) // 4) and hosts_on[port.neighbour] > alike
            if leaf != port.neighbour and (is_rare or port.neighbour in in_order):
                yield port, leaf


def _most_orderly(hosts: Sequence[Sequence[Port]], position: Mapping[str, int]) -> dict[str, str]:
    """Where two hosts outvote each other, the cabling of the one whose leaves are in even order."""
    if len(hosts) != 2:
        return {}
    one, other = ({port.name: port.neighbour for port in ports} for ports in hosts)

    def is_orderly(leaves: Mapping[str, str]) -> bool:
        steps = {position[b] - position[a] for a, b in pairwise(leaves.values())} - {0}
        shares = set(Counter(leaves.values()).values())
        return len(shares) == 1 and len(steps) <= 1 and all(step > 0 for step in steps)

    if is_orderly(one) == is_orderly(other) or one.items().isdisjoint(other.items()):
        return {}
    return one if is_orderly(one) else other
