"""Reachability in a fabric. Only switches forward, unless the fabric is a mesh."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import combinations

from testbed.errors import InputError
from testbed.fabric.graph import Fabric, Link, Port
from testbed.spec import limits

Neighbours = Mapping[str, Collection[str]]


def forwarding_graph(fabric: Fabric, dead: Collection[Link] = ()) -> dict[str, list[str]]:
    """The forwarding graph: each node that forwards, with its neighbours that also forward."""
    return {node: _forwarders(fabric, node, dead) for node in filter(fabric.forwards, fabric.nodes)}


def _forwarders(fabric: Fabric, node: str, dead: Collection[Link]) -> list[str]:
    neighbours = (port.neighbour for port in fabric.ports[node] if port.link not in dead)
    return list(filter(fabric.forwards, dict.fromkeys(neighbours)))


def distances(neighbours: Neighbours, starts: Iterable[str]) -> dict[str, int]:
    """Each node's hops from the nearest start, nearest first, within the keys of `neighbours`."""
    hops = dict.fromkeys(starts, 0)
    frontier = list(hops)
    for node in frontier:
        for other in neighbours[node]:
            if other not in hops and other in neighbours:
                hops[other] = hops[node] + 1
                frontier.append(other)
    return hops


def components(neighbours: Neighbours) -> Iterator[list[str]]:
    seen: set[str] = set()
    for node in neighbours:
        if node not in seen:
            seen.update(found := list(distances(neighbours, [node])))
            yield found


def numbered_components(neighbours: Neighbours) -> dict[str, int]:
    return {node: n for n, nodes in enumerate(components(neighbours)) for node in nodes}


@lru_cache(maxsize=256)  # every node asks
def is_last_path(fabric: Fabric, dead: frozenset[Link], link: Link) -> bool:
    """Whether losing `link` as well as `dead` would disconnect some pair of hosts.

    Pinned hosts must stay connected on each of their NICs.
    """
    groups = [[fabric.ports[host] for host in fabric.hosts]]
    if fabric.pins_hold and fabric.pinned:
        rails = range(0, max(map(fabric.rails_of, fabric.pinned)), fabric.ports_per_nic)
        groups += [[fabric.nic_ports(host, rail) for host in fabric.pinned] for rail in rails]
    before, after = (_cabled_components(fabric, groups, cut) for cut in (dead, dead | {link}))
    for group in zip(before, after, strict=True):
        alike = Counter(zip(*group, strict=True))
        pairs = [*combinations(alike, 2), *((one, one) for one, n in alike.items() if n > 1)]
        if any(a[0] & b[0] and not a[1] & b[1] for a, b in pairs):
            return True
    return False


def _cabled_components(
    fabric: Fabric, groups: list[list[list[Port]]], dead: Collection[Link]
) -> Iterator[list[frozenset[int]]]:
    """For each group, the components of the forwarding graph that each host's ports reach."""
    component_of = numbered_components(forwarding_graph(fabric, dead))

    def reached(ports: list[Port]) -> frozenset[int]:
        if fabric.is_mesh:
            return frozenset(component_of[port.node] for port in ports)
        neighbours = (port.neighbour for port in ports if port.link not in dead)
        return frozenset(component_of[node] for node in neighbours if node in component_of)

    return (list(map(reached, group)) for group in groups)


def check_runnable(fabric: Fabric) -> None:
    """Refuse a fabric that a lab cannot run, such as one whose hosts are not all joined."""
    if len(fabric.hosts) < 2:
        found = f"only {fabric.hosts[0]}" if fabric.hosts else "none"
        raise InputError(f"a lab needs two hosts, and this fabric has {found}; name them in roles")
    if fabric.is_mesh and len(fabric.hosts) > limits.MESH_HOSTS:
        raise InputError(f"past the limit of {limits.MESH_HOSTS} hosts without switches")
    for host in fabric.hosts:
        if fabric.rails_of(host) > limits.RAILS:
            raise InputError(f"{host} is past the limit of {limits.RAILS} ports on a host")
    if pair := unjoined_hosts(fabric):
        message = f"no path through switches joins {pair[0]} to {pair[1]}"
        raise InputError(f"{message}; take a slice of hosts that are joined")


def unjoined_hosts(fabric: Fabric) -> tuple[str, str] | None:
    """Two hosts that no path through switches joins, if there are any."""
    component_of = numbered_components(forwarding_graph(fabric))
    first_on: dict[frozenset[int], str] = {}
    for host in fabric.hosts:
        reached = frozenset(component_of[node] for node in fabric.leaves_of(host) or [host])
        first_on.setdefault(reached, host)
    pairs = combinations(first_on, 2)
    return next(((first_on[a], first_on[b]) for a, b in pairs if a.isdisjoint(b)), None)
