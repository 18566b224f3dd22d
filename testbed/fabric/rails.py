"""The rail pattern: a host's NIC n leads to the leaf of rail n in its own pod."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from testbed.fabric.graph import Fabric, Link
from testbed.spec import limits

_Vote = TypeVar("_Vote")


class Stray(NamedTuple):
    """A cable that breaks the pattern."""

    link: Link
    why: str


def majority(votes: Sequence[_Vote]) -> _Vote | None:
    winners = (vote for vote, n in Counter(votes).most_common(1) if 2 * n > len(votes))
    return next(winners, None)


def usual_ports(fabric: Fabric) -> int:
    """How many ports a host has, going by the hosts that have most of the cables."""
    sizes = Counter(len(fabric.ports[host]) for host in fabric.hosts)
    return max(sizes, key=lambda size: (size * sizes[size], size), default=0)


def complete_hosts(fabric: Fabric) -> list[str]:
    """Those with the usual number of ports, on which a port's place tells its rail."""
    usual = usual_ports(fabric)
    return [host for host in fabric.hosts if len(fabric.ports[host]) == usual <= limits.RAILS]


def strays(fabric: Fabric) -> list[Stray]:
    """A port should lead where most in its place do. On an incomplete host, most of its name."""
    if fabric.is_mesh:
        return []
    complete = set(complete_hosts(fabric))
    votes = defaultdict(list)
    for port in (port for host in complete for port in fabric.ports[host]):
        votes[port.name].append(fabric.nodes[port.neighbour])
        votes[f"#{port.number}"].append(fabric.nodes[port.neighbour])
    usual = {
        (key, label): majority([getattr(leaf, label) for leaf in leaves])
        for key, leaves in votes.items()
        for label in ("rail", "plane")
    }
    found = []
    for port in (port for host in fabric.hosts for port in fabric.ports[host]):
        key = f"#{port.number}" if port.node in complete else port.name
        expected = {label: usual.get((key, label)) for label in ("rail", "plane")}
        expected["pod"] = fabric.nodes[port.node].pod
        for label, wanted in expected.items():
            actual = getattr(fabric.nodes[port.neighbour], label)
            if None not in (wanted, actual) and wanted != actual:
                why = f"leads to {port.neighbour} in {label} {actual}, and not to {label} {wanted}"
                found.append(Stray(port.link, why))
                break
    return found
