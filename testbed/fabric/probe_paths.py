"""Chooses probe paths that cover every link and tell any one failure from any other.

Each link gets paths until they share nothing else, or the fabric offers no other path.
"""

import heapq
from collections import Counter

from testbed.fabric.graph import Fabric, Link, Port

Path = tuple[Port, ...]
"""The egress port at each node along the path."""

_MAX_PATHS_PER_LINK = 4
_SHARED_PENALTY = 100  # the cost of passing what a link's paths have in common, in hops


def choose_paths(fabric: Fabric) -> list[Path]:
    paths: list[Path] = []
    crossing: dict[Link, list[Path]] = {link: [] for link in fabric.links}
    load: Counter[Link] = Counter()
    # Paths for the trunks cross the hosts' links too, which then need few of their own.
    for link in sorted(fabric.links, key=fabric.is_access):
        own = {link, *(end.node for end in link.ends)}
        for _ in range(_MAX_PATHS_PER_LINK):
            parts = [_elements(path) - own for path in crossing[link]]
            shared = set.intersection(*parts) if parts else set()
            if parts and not shared:
                break
            path = _path_through(fabric, link, shared, load)
            if path is None or _elements(path) - own in parts:
                break
            paths.append(path)
            for port in path:
                crossing[port.link].append(path)
                load[port.link] += 1
    return paths


def backwards(fabric: Fabric, path: Path) -> Path:
    return tuple(fabric.peer(port) for port in reversed(path))


def _elements(path: Path) -> set[Link | str]:
    """The links and nodes that a path crosses."""
    return {part for port in path for part in (port.link, port.node, port.neighbour)}


def _path_through(
    fabric: Fabric, link: Link, shared: set[Link | str], load: Counter[Link]
) -> Path | None:
    """A path between two hosts over `link` that avoids `shared` where it can."""
    near, far = fabric.ends(link)
    back = _path_to_host(fabric, near.node, {far.node}, shared, load)
    if back is None:
        return None
    behind = {near.node, *(port.neighbour for port in back)}
    onward = _path_to_host(fabric, far.node, behind, shared, load)
    return None if onward is None else (*backwards(fabric, back), near, *onward)


def _path_to_host(
    fabric: Fabric, start: str, excluded: set[str], shared: set[Link | str], load: Counter[Link]
) -> Path | None:
    """The cheapest path to any host, by Dijkstra. Ties go to the least probed links."""
    frontier: list[tuple[float, int, str, Path]] = [(0, 0, start, ())]
    settled = set(excluded)
    while frontier:
        cost, _, node, path = heapq.heappop(frontier)
        if node in settled:
            continue
        if fabric.is_host(node):
            return path
        settled.add(node)
        for port in fabric.ports[node]:
            penalty = (
                _SHARED_PENALTY * len({port.link, port.neighbour} & shared)
                + load[port.link] / _SHARED_PENALTY
            )
            heapq.heappush(frontier, (cost + 1 + penalty, port.id, port.neighbour, (*path, port)))
    return None
