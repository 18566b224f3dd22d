"""The rail pattern: a host's NIC n leads to the leaf of rail n in its own pod."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from testbed.fabric.graph import Fabric, Link, Port, compute_size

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
    return compute_size(len(fabric.ports[host]) for host in fabric.hosts)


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
