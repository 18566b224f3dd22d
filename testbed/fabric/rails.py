"""Finds which rail each host port is cabled to, and the cables that break the rail pattern.

The pattern is that a GPU host's NIC n leads where NIC n of the other hosts in its pod does.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, TypeVar

from testbed.fabric.compute_hosts import compute_size
from testbed.fabric.graph import BACK_END, End, Fabric, Link, Port
from testbed.fabric.peers import Naming, namings, strays

_Vote = TypeVar("_Vote")
_LABELS = ("rail", "plane", "pod")


class RailViolation(NamedTuple):
    """A cable that breaks the rail pattern."""

    link: Link
    why: str


def majority(votes: Sequence[_Vote]) -> _Vote | None:
    winners = (vote for vote, n in Counter(votes).most_common(1) if 2 * n > len(votes))
    return next(winners, None)


def compute_host_ports(fabric: Fabric) -> int:
    """How many ports a compute host has."""
    return compute_size({h: [port.neighbour for port in fabric.ports[h]] for h in fabric.hosts})


def complete_hosts(fabric: Fabric) -> list[str]:
    """The hosts with the usual number of ports. On these, a port's index is its rail."""
    usual = compute_host_ports(fabric)
    return [host for host in fabric.hosts if len(fabric.ports[host]) == usual]


def port_indexes(fabric: Fabric) -> dict[Port, int]:
    """Each host port's index. On an incomplete host, the index that its name has on others."""
    found = {port: port.number for host in complete_hosts(fabric) for port in fabric.ports[host]}
    by_name = defaultdict(list)
    for port, index in found.items():
        by_name[port.name].append(index)
    usual = {name: n for name in by_name if (n := majority(by_name[name])) is not None}
    ports = (port for host in fabric.hosts for port in fabric.ports[host] if port.name in usual)
    return {port: usual[port.name] for port in ports} | found


def cabled_rails(fabric: Fabric) -> dict[int, int]:
    """The rail of each host port, by its id, whatever order a job has put the ports in.

    On a complete host, that is the port's index. On another host, it is the index of the complete
    hosts' ports on the same leaf, or else of those with the same name. A host has one port on a
    rail at most, so its extra ports are left out.
    """
    if fabric.cabled_rails:
        return fabric.cabled_rails
    complete, by_name = dict.fromkeys(complete_hosts(fabric)), port_indexes(fabric)
    found, on_leaf = {}, defaultdict(list)
    for port in (port for host in complete for port in fabric.ports[host]):
        found[port.id] = port.number
        on_leaf[port.neighbour].append(port.number)
    by_leaf = {leaf: majority(numbers) for leaf, numbers in on_leaf.items()}
    for host in (host for host in fabric.hosts if host not in complete):
        clues = [(by_leaf.get(p.neighbour), by_name.get(p), p) for p in fabric.ports[host]]
        clues.sort(key=lambda clue: (clue[0] is None, clue[0] != clue[1]))  # the surest go first
        taken: set[int] = set()
        for rail_by_leaf, rail_by_name, port in clues:
            if rails := [
                r for r in (rail_by_leaf, rail_by_name) if r is not None and r not in taken
            ]:
                found[port.id] = rails[0]
                taken.add(rails[0])
    return found


def rail_violations(fabric: Fabric) -> list[RailViolation]:
    """The GPU hosts' cables that lead to the wrong leaf, rail, plane, pod or network."""
    if fabric.is_mesh:
        return []
    naming_of = namings(fabric)
    found = _off_their_labels(fabric, naming_of) | _off_their_network(fabric, naming_of)
    for port, leaf in strays(fabric).items():
        reasons = (_why(fabric, port, key, getattr(fabric.nodes[leaf], key)) for key in _LABELS)
        found[port] = next(filter(None, reasons), f"leads to {port.neighbour}, and not to {leaf}")
    return [RailViolation(port.link, found[port]) for port in sorted(found, key=lambda p: p.id)]


def _off_their_labels(fabric: Fabric, naming_of: Mapping[str, Naming]) -> dict[Port, str]:
    """The cables whose leaves have other labels than those of like ports, or than their hosts."""
    alike, pods_on = defaultdict(list), defaultdict(list)
    for port in (port for host in naming_of for port in fabric.ports[host]):
        pods_on[port.neighbour].append(fabric.nodes[port.node].pod)
        naming = naming_of[port.node]
        is_named = End(port.node, port.name) not in fabric.invented_ports
        if is_named and port.name in naming and len(fabric.ports[port.node]) >= len(naming):
            alike[naming, port.name].append(port)
    wanted: list[tuple[Port, str, int | None]] = []
    for key in ("plane", "rail"):
        label = {name: getattr(node, key) for name, node in fabric.nodes.items()}
        usual = {like: majority([label[p.neighbour] for p in alike[like]]) for like in alike}
        # A second cluster has planes of its own, which no other port's name accounts for.
        in_use = {(naming, value) for (naming, _), value in usual.items()}
        for like, ports in alike.items():
            judged = (port for port in ports if (like[0], label[port.neighbour]) in in_use)
            wanted += ((port, key, usual[like]) for port in judged)
    # A leaf that serves several pods alike is in none of them.
    in_one_pod = {
        leaf
        for leaf, pods in pods_on.items()
        if len(pods) - pods.count(fabric.nodes[leaf].pod) <= max(1, len(pods) // 4) < len(pods) - 1
    }
    wanted += (
        (port, "pod", fabric.nodes[host].pod)
        for host in naming_of
        for port in fabric.ports[host]
        if port.neighbour in in_one_pod
    )
    return {port: why for port, key, value in wanted if (why := _why(fabric, port, key, value))}


def _off_their_network(fabric: Fabric, hosts: Collection[str]) -> dict[Port, str]:
    """The back-end cables in ports that hosts with the same ports cable to another network."""
    networks: dict[str, dict[str, str]] = {
        host: {port.name: BACK_END for port in fabric.ports[host]} for host in hosts
    }
    for end, cable in fabric.other_ports.items():
        if end.node in networks and end not in fabric.invented_ports:
            networks[end.node][end.port] = cable.network
    alike = defaultdict(list)
    for host, by_port in networks.items():
        alike[frozenset(by_port)].append(host)
    found = {}
    for names, peers in alike.items():
        usual = {name: majority([networks[host][name] for host in peers]) for name in names}
        for port in (port for host in peers for port in fabric.ports[host]):
            if (network := usual[port.name]) not in (None, BACK_END):
                found[port] = f"leads to {port.neighbour}, and not to the {network} network"
    return found


def _why(fabric: Fabric, port: Port, key: str, wanted: int | None) -> str | None:
    actual = getattr(fabric.nodes[port.neighbour], key)
    if None in (wanted, actual) or wanted == actual:
        return None
    return f"leads to {port.neighbour} in {key} {actual}, and not to {key} {wanted}"
