"""Finds which rail each host port is cabled to, and the cables that break the rail pattern.

The pattern is that a host's NIC n leads to the leaf of rail n in its own pod.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from testbed.fabric.compute_hosts import compute_size
from testbed.fabric.graph import Fabric, Link, Port

_Vote = TypeVar("_Vote")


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
    """The host cables that lead to another pod, or to another rail or plane than is usual."""
    if fabric.is_mesh:
        return []
    index_of, leaves = port_indexes(fabric), defaultdict(list)
    for port, index in index_of.items():
        leaves[index].append(fabric.nodes[port.neighbour])
    usual = {
        index: {
            key: majority([getattr(leaf, key) for leaf in index_leaves])
            for key in ("rail", "plane")
        }
        for index, index_leaves in leaves.items()
    }
    found = []
    for port in (port for host in fabric.hosts for port in fabric.ports[host]):
        expected = usual[index_of[port]] if port in index_of else {}
        for key, wanted in (expected | {"pod": fabric.nodes[port.node].pod}).items():
            actual = getattr(fabric.nodes[port.neighbour], key)
            if None not in (wanted, actual) and wanted != actual:
                why = f"leads to {port.neighbour} in {key} {actual}, and not to {key} {wanted}"
                found.append(RailViolation(port.link, why))
                break
    return found
