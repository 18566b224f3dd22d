"""The rail pattern: a host's NIC n leads to the leaf of rail n in its own pod."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from testbed.fabric.compute import compute_size
from testbed.fabric.graph import Fabric, Link, Port

_Vote = TypeVar("_Vote")


class Stray(NamedTuple):
    """A cable that breaks the pattern."""

    link: Link
    why: str


def majority(votes: Sequence[_Vote]) -> _Vote | None:
    winners = (vote for vote, n in Counter(votes).most_common(1) if 2 * n > len(votes))
    return next(winners, None)


def usual_ports(fabric: Fabric) -> int:
    """How many ports a compute host has."""
    return compute_size({h: [port.neighbour for port in fabric.ports[h]] for h in fabric.hosts})


def complete_hosts(fabric: Fabric) -> list[str]:
    """Those with the usual number of ports, on which a port's place tells its rail."""
    usual = usual_ports(fabric)
    return [host for host in fabric.hosts if len(fabric.ports[host]) == usual]


def places(fabric: Fabric) -> dict[Port, int]:
    """Each host port's place. On an incomplete host, that which its name has on complete ones."""
    found = {port: port.number for host in complete_hosts(fabric) for port in fabric.ports[host]}
    by_name = defaultdict(list)
    for port, place in found.items():
        by_name[port.name].append(place)
    usual = {name: n for name in by_name if (n := majority(by_name[name])) is not None}
    ports = (port for host in fabric.hosts for port in fabric.ports[host] if port.name in usual)
    return {port: usual[port.name] for port in ports} | found


def cabled_rails(fabric: Fabric) -> dict[int, int]:
    """The rail of each host port, by its id, whatever order a job has put the ports in.

    On a complete host, that is the port's place. On another host, it is the place of the complete
    hosts' ports on the same leaf, or else of those with the same name. A host has one port on a
    rail at most, so its extra ports are left out.
    """
    if fabric.cabled_rails:
        return fabric.cabled_rails
    complete, by_name = dict.fromkeys(complete_hosts(fabric)), places(fabric)
    found, on_leaf = {}, defaultdict(list)
    for port in (port for host in complete for port in fabric.ports[host]):
        found[port.id] = port.number
        on_leaf[port.neighbour].append(port.number)
    by_leaf = {leaf: majority(numbers) for leaf, numbers in on_leaf.items()}
    for host in (host for host in fabric.hosts if host not in complete):
        clues = [(by_leaf.get(p.neighbour), by_name.get(p), p) for p in fabric.ports[host]]
        clues.sort(key=lambda clue: (clue[0] is None, clue[0] != clue[1]))  # the surest go first
        taken: set[int] = set()
        for leafs_rail, names_rail, port in clues:
            if rails := [r for r in (leafs_rail, names_rail) if r is not None and r not in taken]:
                found[port.id] = rails[0]
                taken.add(rails[0])
    return found


def strays(fabric: Fabric) -> list[Stray]:
    """A port should lead to its host's pod, and to the rail and plane that most in its place do."""
    if fabric.is_mesh:
        return []
    place_of, leaves = places(fabric), defaultdict(list)
    for port, place in place_of.items():
        leaves[place].append(fabric.nodes[port.neighbour])
    usual = {
        place: {key: majority([getattr(leaf, key) for leaf in its]) for key in ("rail", "plane")}
        for place, its in leaves.items()
    }
    found = []
    for port in (port for host in fabric.hosts for port in fabric.ports[host]):
        expected = usual[place_of[port]] if port in place_of else {}
        for key, wanted in (expected | {"pod": fabric.nodes[port.node].pod}).items():
            actual = getattr(fabric.nodes[port.neighbour], key)
            if None not in (wanted, actual) and wanted != actual:
                why = f"leads to {port.neighbour} in {key} {actual}, and not to {key} {wanted}"
                found.append(Stray(port.link, why))
                break
    return found
